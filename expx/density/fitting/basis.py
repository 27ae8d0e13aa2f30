"""The features through which a column moves, and is moved by, its neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from expx.density.chain.conditionals import LARGEST_SCORE
from expx.density.marginals.marginal import Marginal
from expx.statistics.dictionary.function import Statistic

# The first and last node stand for infinity.
FAR = 1e4
FINE_POINTS = 400
FEWEST_NODES, MOST_NODES = 14, 48
# The features move by about this many standard deviations from one node to the next.
NODE_SPACING = 0.5
MOST_FEATURES, MOST_CONTRASTS = 5, 12
GENERIC_CURVES = 3
BIAS_WAVES, MOST_TILT_FUNCTIONS = 8, 18
# A feature is dropped when those before it explain all but this share of its variance.
NOVELTY = 0.02


@dataclass(frozen=True, eq=False)
class Basis:
    """Orthonormal features, linear in z between `nodes`: z itself, the rest of the first `learned`, and generic ones.

    `table` is (nodes, features). `atom_scores` is as in `Conditionals`, and `masses` is the marginal on the nodes.
    """

    nodes: np.ndarray
    atom_scores: np.ndarray
    table: np.ndarray
    learned: int
    masses: np.ndarray

    @cached_property
    def tilt_table(self) -> np.ndarray:
        """The features, then functions that undo what a tilt does to the marginal: their squares, and a few waves."""
        waves = np.cos(np.pi * special.ndtr(self.table[:, :1] / 1.3) * np.arange(1, BIAS_WAVES))
        functions = np.hstack([self.table, self.table[:, : self.learned] ** 2, waves])
        found, kept = orthonormal(functions, self.masses, MOST_TILT_FUNCTIONS)
        return np.hstack([self.table, found[:, kept >= self.table.shape[1]]], dtype=np.float32)

    @staticmethod
    def interpolate(table: np.ndarray, segment: np.ndarray, t: np.ndarray) -> np.ndarray:
        """A (nodes, functions) table at located scores, as (functions, rows)."""
        table = np.ascontiguousarray(table.T, np.float32)
        return np.asarray(table.take(segment, axis=1) + np.diff(table).take(segment, axis=1) * t.astype(np.float32))

    def locate(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The segment of each score, and how far along it the score lies."""
        segment = (self.nodes.searchsorted(z, "right") - 1).clip(0, len(self.nodes) - 2)
        return segment, (z - self.nodes[segment]) / (np.diff(self.nodes)[segment] + 1e-12)

    def inputs(self, z: np.ndarray) -> np.ndarray:
        """What the column gives to the conditionals of others, as (features, rows)."""
        segment, t = self.locate(z)
        features = self.interpolate(self.table, segment, t)
        features[:1] = z.clip(-LARGEST_SCORE, LARGEST_SCORE)
        return features


def build_basis(marginal: Marginal, statistic: Statistic, unordered: bool) -> Basis:
    """Nodes that follow a column's statistics, and its features there."""
    if not marginal.varies:
        return Basis(np.array([-FAR, FAR]), np.array([0.0, np.nan]), np.zeros((2, 0)), 0, np.full(2, 0.5))
    cuts, order = marginal.cuts.clip(-FAR, FAR), marginal.cuts[:, 0].argsort()
    spans = np.concatenate([[-FAR], cuts[order].ravel(), [FAR]]).reshape(-1, 2)
    inner = np.zeros(0) if marginal.warp is None else _inner_nodes(marginal, statistic)
    nodes, scores, atoms = [], [], []
    for k, (low, high) in enumerate(spans):
        if low < high:
            between = inner[(inner > low + 0.01) & (inner < high - 0.01)]
            # Features are read just inside a span, and stay as they are towards infinity.
            points = np.concatenate([[low + 1e-6], between, [high - 1e-6]])
            points[[0, -1]] = np.where([low == -FAR, high == FAR], points[[1, -2]], points[[0, -1]])
            nodes += [low, *between, high]
            scores += points.tolist()
            atoms += [np.nan] * len(points)
        if k < len(order):
            score = marginal.atom_scores[order[k]]
            nodes, scores, atoms = [*nodes, *cuts[order[k]]], [*scores, score, score], [*atoms, score, np.nan]
    z, widths = np.array(scores), np.diff(special.ndtr(nodes))
    masses, x = (np.append(widths, 0) + np.append(0, widths)) / 2, marginal.values(z)
    heaviest = marginal.atoms[np.diff(special.ndtr(marginal.cuts))[:, 0].argsort(kind="stable")[::-1]]
    indicators = x[:, None] == heaviest[: 1 if marginal.counting else MOST_CONTRASTS]
    angles = np.pi * special.ndtr(z / 1.5)[:, None] * np.arange(2, 2 + GENERIC_CURVES)
    generic = indicators if unordered else np.hstack([indicators * (marginal.warp is not None), np.cos(angles)])
    most = MOST_CONTRASTS if unordered else MOST_FEATURES + bool(len(heaviest))
    table, kept = orthonormal(np.column_stack([z, statistic(x), generic]), masses, most)
    learned = len(kept) if unordered else int((kept <= statistic.size).sum())
    return Basis(np.array(nodes), np.array(atoms), table, learned, masses)


def _inner_nodes(marginal: Marginal, statistic: Statistic) -> np.ndarray:
    """Scores across the data, closer where the statistics move fast and where many rows lie."""
    assert marginal.warp is not None
    low, high = marginal.warp.knots[1, [0, -1]].clip(-4, 4)
    z = np.linspace(low, high, FINE_POINTS)
    steps = np.diff(np.column_stack([z * 1.5, statistic(marginal.values(z))]), axis=0)
    # A jump at an atom needs no more nodes than a steep slope does.
    lengths = np.minimum(np.linalg.norm(steps, axis=1), NODE_SPACING) * np.exp(-(z[1:] ** 2) / 10)
    arc = np.append(0, lengths.cumsum())
    count = int(np.clip(arc[-1] / NODE_SPACING, FEWEST_NODES, MOST_NODES))
    return np.interp(np.linspace(0, arc[-1], count), arc, z)


def orthonormal(functions: np.ndarray, masses: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Gram–Schmidt on the centred columns of `functions` under `masses`: the results, and which columns gave them."""
    rest = functions - masses @ functions
    variances, found = masses @ rest**2, []
    kept: list[int] = []
    for k in range(rest.shape[1]):
        variance = masses @ rest[:, k] ** 2
        if variance > NOVELTY * variances[k] + 1e-12 and len(kept) < most:
            found.append(rest[:, k] / np.sqrt(variance))
            kept.append(k)
            rest = rest - np.outer(found[-1], (masses * found[-1]) @ rest)
    return np.reshape(found, (len(kept), len(masses))).T, np.array(kept, int)
