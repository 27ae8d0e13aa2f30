"""The functions from which each column's statistics are built, ordered from smooth to rough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from expx.kernels import kernel
from expx.statistics.function import Statistic
from expx.statistics.grid import Grid, lay_grid
from expx.statistics.marginal import fit_log_densities, is_lumpy
from expx.workers import Workers

ATOM_FEATURES = 2
ROWS_PER_WAVE = 8
SMALLEST_PRIOR = 1e-6
CELLS_PER_TASK = 2_000_000


@dataclass(frozen=True)
class Dictionary:
    """d functions for each of p columns, uncorrelated and of unit variance on the data (or zero, as padding).

    `position` (p, n) is each row's fractional state. At each state, `mass` is the share of rows, `score` the normal
    score, and `tables` (p, states, d) the functions. `prior` (p, d) is the share of a typical statistic's variance
    that each function carries. `landmarks` (p, 2, d) holds the unit coefficients of the normal score and of the
    log-density, one of which often is the statistic or is close to it. `lumpy` marks densities with several humps.
    """

    grids: list[Grid]
    position: np.ndarray
    lumpy: np.ndarray
    mass: np.ndarray
    score: np.ndarray
    tables: np.ndarray
    prior: np.ndarray
    landmarks: np.ndarray

    def tabulate(self, directions: np.ndarray) -> np.ndarray:
        """The (p, k, states) values of the functions whose coefficients are `directions` (p, k, d)."""
        return np.asarray(directions @ self.tables.transpose(0, 2, 1))

    def statistic(self, column: int, table: np.ndarray) -> Statistic:
        """Some tabulated functions (k, states) of one column, as functions of its value."""
        grid = self.grids[column]
        return Statistic(grid.knots, np.ascontiguousarray(table[:, : len(grid.rank)].T), grid.atoms)


def evaluate(
    tables: np.ndarray, sizes: np.ndarray, position: np.ndarray, scale: np.ndarray, workers: Workers
) -> np.ndarray:
    """The (Σ sizes, n) values of the functions tables[s, :sizes[s]], times each row's `scale`; 0 where missing."""
    starts, result = np.r_[0, np.cumsum(sizes)], np.empty((sizes.sum(), position.shape[1]), np.float32)
    tables, scale = np.ascontiguousarray(tables, np.float32), scale.astype(np.float32)

    def fill(_: None, block: range) -> None:
        here = slice(block.start, block.stop)
        _fill(tables[here], position[here], scale, starts[block.start : block.stop + 1], result)

    pool = workers.local() if result.size > CELLS_PER_TASK // 4 else Workers(1)
    pool.map(fill, None, pool.blocks(len(sizes), max(1, CELLS_PER_TASK // position.shape[1])))
    return result


@kernel
def _fill(tables: np.ndarray, position: np.ndarray, scale: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    for s in range(len(position)):
        for k in range(starts[s + 1] - starts[s]):
            table, row = tables[s, k], out[starts[s] + k]
            for i in range(len(row)):
                where = max(position[s, i], np.float32(0.0))
                below = np.uint32(where)
                value = table[below] + (where - np.float32(below)) * (table[below + np.uint32(1)] - table[below])
                row[i] = value * scale[i] if position[s, i] >= 0 else 0.0


def cosine_count(rows: float) -> int:
    """How many cosines a column gets. Growth as n^(1/5) is what gives a smooth density the n^(−4/5) risk."""
    return int(np.clip(round(4 * rows**0.2), 4, 24))


def build_dictionary(values: np.ndarray, weights: np.ndarray, kinds: Sequence[str], workers: Workers) -> Dictionary:
    """The dictionary of every column of a table."""
    cosines, categorical = cosine_count(weights.sum()), np.array(kinds) == "categorical"
    knot_count, widest_gap = 8 * int(np.clip(cosines * 2 // 3, 8, 12)), 1 / (ROWS_PER_WAVE * cosines)
    levels = [len(np.unique(values[:, s])) for s in np.flatnonzero(categorical)]
    states = max([knot_count + 12, *levels]) + 1  # Room for the atoms, and one spare for interpolation to read.
    position = np.empty(values.shape[::-1], np.float32)
    blocks = workers.blocks(len(kinds), max(1, min(64, CELLS_PER_TASK // len(values))))

    def lay(_: None, block: range) -> list[Grid]:
        return [lay_grid(values[:, s], weights, kinds[s], knot_count, widest_gap, position[s]) for s in block]

    def whiten(_: None, block: range) -> tuple[np.ndarray, ...]:
        here = slice(block.start, block.stop)
        return _whitened(grids[here], curves[here], categorical[here], states, cosines)

    # Short columns spend their time in the interpreter, where threads only get in each other's way.
    sorters = workers.local() if len(values) > 3000 else Workers(1)
    grids = [grid for part in sorters.map(lay, None, blocks, "Sorting columns") for grid in part]
    curves = fit_log_densities(np.array([grid.histogram for grid in grids]), cosines, workers)
    lumpy = is_lumpy(curves) & np.isin(kinds, ["continuous", "zero_inflated"])
    return Dictionary(
        grids, position, lumpy, *map(np.concatenate, zip(*workers.local().map(whiten, None, blocks), strict=True))
    )


def _whitened(
    grids: list[Grid], curves: np.ndarray, categorical: np.ndarray, states: int, cosines: int
) -> tuple[np.ndarray, ...]:
    """The mass, score, tables, prior and landmarks of some columns."""
    rank, packed, mass, square, overlap, log_density = np.zeros((6, len(grids), states))
    rank += 0.5
    atoms, bins = np.zeros((len(grids), states, ATOM_FEATURES)), np.linspace(0, 1, curves.shape[1])
    for s, (g, curve) in enumerate(zip(grids, curves, strict=True)):
        used = len(g.rank)
        rank[s, :used], packed[s, :used], mass[s, :used] = g.rank, g.packed, g.mass
        square[s, :used], overlap[s, :used] = g.square, g.overlap
        log_density[s, :used] = np.interp(g.place, bins, curve)
        for k, atom in enumerate(np.argsort(-g.mass[len(g.knots) :], kind="stable")[:ATOM_FEATURES]):
            atoms[s, len(g.knots) + atom, k] = 1.0

    def covary(table: np.ndarray) -> np.ndarray:
        """M·table, where M is the tridiagonal second moment of the interpolation weights."""
        result = square[..., None] * table
        result[:, :-1] += overlap[:, :-1, None] * table[:, 1:]
        result[:, 1:] += overlap[:, :-1, None] * table[:, :-1]
        return result

    def centred(table: np.ndarray) -> np.ndarray:
        return np.asarray(table - mass[:, None] @ table)

    score = ndtri(rank.clip(1e-12, 1 - 1e-12))
    special = centred(np.dstack([score, log_density, atoms]))
    variance = (special * covary(special)).sum(1, keepdims=True)
    special *= (variance > 1e-12) / np.sqrt(np.maximum(variance, 1e-12))
    of_range, of_rank = np.arange(1, cosines + 1), np.arange(1, cosines // 2 + 1)
    raw = np.dstack(  # Each function's scale is its prior deviation.
        [
            special * np.array([0.7, 0.15, *[0.7] * ATOM_FEATURES]),
            centred(np.cos(np.pi * packed[..., None] * of_range)) / np.sqrt(1 + (of_range / 4) ** 2),
            centred(np.cos(np.pi * rank[..., None] * of_rank)) / of_rank,
        ]
    )
    for s in np.flatnonzero(categorical).tolist():  # Levels have no order: one indicator each, the commonest first.
        common = np.argsort(-mass[s], kind="stable")[: min(raw.shape[2], len(grids[s].rank))]
        raw[s], special[s] = 0.0, 0.0
        raw[s, :, : len(common)] = np.eye(states)[:, common] - mass[s, common]

    prior, rotation = (part[..., ::-1] for part in np.linalg.eigh(raw.transpose(0, 2, 1) @ covary(raw)))
    kept = prior > np.maximum(SMALLEST_PRIOR * prior[:, :1], 1e-12)  # Ties make many directions dependent.
    tables = raw @ (rotation * (kept / np.sqrt(np.maximum(prior, 1e-12)))[:, None])
    prior = np.where(kept, prior, 0.0)
    landmarks = covary(special[..., :2]).transpose(0, 2, 1) @ tables
    landmarks /= np.maximum(np.linalg.norm(landmarks, axis=2, keepdims=True), 1e-12)
    return mass, score, tables, prior / np.maximum(prior.sum(1, keepdims=True), 1e-12), landmarks
