"""Models of format 1, which held an unnormalised pairwise density or a sparse precision matrix."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from expx.data import Kind
from expx.density import Model
from expx.density.fitting.chain import fit_chain
from expx.density.gaussian import GaussianDensity
from expx.density.marginals.normal import NormalMarginal
from expx.density.marginals.support import UNLIMITED
from expx.density.normal_scores import ScoreGaussian
from expx.density.ordered import Ordered
from expx.density.storage import Arrays, read_edges, read_statistics, read_warp, split
from expx.runtime.workers import Workers
from expx.simulation.chains import Block, new_counters, run_all, schedule
from expx.simulation.field import Field
from expx.simulation.gibbs import LANES
from expx.simulation.measure import Grid
from expx.simulation.sampling import positions
from expx.statistics.dictionary.function import Statistic

FAMILIES = ("gaussian", "pairwise")
# About this many cells are drawn from an old model, in a number of rows between these.
CELLS, ROWS = 2_000_000, (4096, 10_240)
ANNEALING_STEPS, SETTLING_STEPS, STEERED_SWEEPS = 60, 39, 5


def migrate(meta: Mapping[str, Any], arrays: Arrays, kinds: Sequence[Kind]) -> Model:
    """The model of an old file. A Gaussian one is the same distribution, and a pairwise one is fitted to its draws."""
    size = len(kinds)
    edges = read_edges(arrays, size)
    if meta["family"] == "gaussian":
        columns = zip(split("warps", arrays), arrays["margins"].reshape(size, 3), split("levels", arrays), strict=True)
        marginals = tuple(
            NormalMarginal(read_warp(knots), float(centre), float(scale), levels, bool(counting), UNLIMITED)
            for knots, (centre, scale, counting), levels in columns
        )
        entries = arrays["diagonal"].reshape(size), arrays["entries"].reshape(len(edges))
        return Model(edges, [], partial(_gaussian, marginals, edges, *entries))
    statistics = read_statistics(arrays)
    old = [
        _Column(*each) for each in zip(statistics, meta["measures"], arrays["tails"].reshape(size, 2, 2), strict=True)
    ]
    # The sampler checks no bounds, so every length is checked here.
    grids = tuple(column.grid() for column in old)
    nodes, blocks = sum(len(grid.nodes) for grid in grids), np.array([each.size for each in statistics])[edges]
    prefix = "calibrated_" * ("calibrated_theta" in arrays)
    theta, log_mass = arrays[f"{prefix}theta"].reshape(blocks.prod(axis=1).sum()), arrays[f"{prefix}log_mass"]
    field = Field(grids, edges, theta, log_mass.reshape(nodes), arrays["reference"].reshape(nodes))
    # A Poisson model has no `shares`, as its marginals were not meant to be the data's.
    return Model(edges, statistics, partial(_refit, field, old, kinds, bool(len(arrays["shares"]))))


def _gaussian(
    marginals: tuple[NormalMarginal, ...], edges: np.ndarray, diagonal: np.ndarray, entries: np.ndarray, _: Workers
) -> Ordered:
    precision = np.diag(diagonal)
    precision[edges[:, 0], edges[:, 1]] = precision[edges[:, 1], edges[:, 0]] = entries
    whitener = np.linalg.cholesky(precision[::-1, ::-1]).T[::-1, ::-1].astype(np.float32)
    return Ordered(np.arange(len(marginals)), GaussianDensity(marginals, ScoreGaussian(whitener)))


class _Column(NamedTuple):
    """The nodes are the statistic's knots and atoms. `tails` has the scale and shape of a power law at each end."""

    statistic: Statistic
    measure: str
    tails: np.ndarray

    def kind(self, kind: Kind) -> Kind:
        if self.measure == "levels":
            return kind if kind == "categorical" else "ordinal"
        return "count" if self.measure == "counts" else "zero_inflated" if len(self.statistic.atoms) else "continuous"

    def grid(self) -> Grid:
        knots, atoms = self.statistic.knots, self.statistic.atoms
        points = np.append(np.full(len(knots), float(self.measure != "line")), np.ones(len(atoms)))
        np.add.at(points, [0, len(knots) - 1], self.tails[:, 0])
        widths = (np.diff(knots) - (self.measure == "counts")) * (self.measure in ("line", "counts"))
        return Grid(np.append(knots, atoms), self.statistic.values, points, np.append(widths, np.zeros(1 + len(atoms))))

    def values(self, node: np.ndarray, fraction: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The values of drawn nodes. The last knot on either side stands for its tail too."""
        grid, counting = self.grid(), self.measure == "counts"
        x = np.ceil(grid.values_at(node, fraction)) if counting else grid.values_at(node, fraction)
        for sign, end, (scale, shape) in zip((-1, 1), (0, len(self.statistic.knots) - 1), self.tails, strict=True):
            rows = np.flatnonzero((node == end) & (fraction < 0) & (scale > 0))
            survival = np.minimum((1 - rng.random(len(rows))) * grid.points[end] / scale, 1)
            distance = shape * scale * np.expm1(-np.log(survival) / shape)
            x[rows] += sign * (np.ceil(distance) if counting else distance)
        return np.full(len(x), np.nan) if self.measure == "empty" else x


def _refit(field: Field, old: Sequence[_Column], kinds: Sequence[Kind], steered: bool, workers: Workers) -> Ordered:
    rng = np.random.default_rng(0)
    drawn = zip(old, *positions(_run_chains(field, steered, rng, workers)), strict=True)
    values = np.array([column.values(node, fraction, rng) for column, node, fraction in drawn]).T
    kinds = [column.kind(kind) for column, kind in zip(old, kinds, strict=True)]
    return fit_chain(values, np.ones(len(values)), kinds, [column.statistic for column in old], field.edges, workers)


def _run_chains(field: Field, steered: bool, rng: np.random.Generator, workers: Workers) -> list[Block]:
    """Annealed Gibbs chains. Left alone, many an old model drifts to a corner far from its data, unless `steered`."""
    size = len(field.grids)
    count = int(np.clip(CELLS // size, *ROWS)) // LANES
    blocks = [Block.start(field, np.ones(size, bool), new_counters(rng)) for _ in range(count)]
    betas = np.append(schedule(field, ANNEALING_STEPS), np.ones(SETTLING_STEPS))
    for step in range(0, len(betas) - 1, STEERED_SWEEPS):
        if steered and step:
            _steer(field, blocks, rng)
        run_all(field, blocks, betas[step : step + STEERED_SWEEPS + 1], workers)
    return blocks


def _steer(field: Field, blocks: list[Block], rng: np.random.Generator) -> None:
    """Deal out each column's nodes anew from its marginal, in the order of the chains' present values."""
    (nodes, fractions), features = positions(blocks), []
    for s, (grid, log_mass) in enumerate(zip(field.grids, field.by_column(field.reference), strict=True)):
        ranks = (np.arange(nodes.shape[1]) + rng.random()) / nodes.shape[1]
        order = (nodes[s] + fractions[s].clip(0)).argsort()
        nodes[s, order] = special.softmax(log_mass).cumsum()[:-1].searchsorted(ranks)
        features.append(grid.table.T[:, nodes[s]])
    for block, node, own in zip(
        blocks, np.hsplit(nodes, len(blocks)), np.hsplit(np.vstack(features), len(blocks)), strict=True
    ):
        block.node[:], block.features[:] = node, own
