"""The functions from which each column's statistics are built, ordered from smooth to rough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from expx.runtime.devices import library_of, normal_quantile, share_out, to_host
from expx.runtime.kernels import kernel
from expx.runtime.loops import interpolate_rows
from expx.runtime.workers import Workers
from expx.statistics.dictionary.function import Statistic
from expx.statistics.dictionary.knots import Grids, Layout, lay_grids
from expx.statistics.dictionary.log_density import fit_log_densities, is_lumpy

ATOM_FEATURES = 2
ROWS_PER_WAVE = 8
SMALLEST_PRIOR = 1e-6
CELLS_PER_TASK = 1 << 17
VALUES_PER_TASK = 1 << 21


@dataclass(frozen=True)
class Dictionary:
    """d functions for each of p columns, uncorrelated and of unit variance on the data (or zero, as padding).

    `position` (p, n) is each row's fractional state. At each state, `mass` is the share of rows, `score` the normal
    score, and `tables` (p, states, d) the functions. These four lie on the device that built them.

    `states` holds each column's `knots` and then its atoms. `prior` (p, d) is the share of a typical statistic's
    variance that each function carries. `references` (p, 2, d) holds the unit coefficients of the normal score and of
    the log-density, one of which often is the statistic or is close to it. `lumpy` marks densities with several humps,
    and `unordered` categories.
    """

    states: list[np.ndarray]
    knots: np.ndarray
    unordered: np.ndarray
    lumpy: np.ndarray
    prior: np.ndarray
    references: np.ndarray
    position: Any
    mass: Any
    score: Any
    tables: Any

    def tabulate(self, directions: np.ndarray, columns: slice = slice(None)) -> Any:
        """The (columns, k, states) values of the functions whose coefficients are `directions` (p, k, d)."""
        tables = self.tables[columns].transpose(0, 2, 1)
        return library_of(tables).asarray(directions[columns], dtype=np.float32) @ tables

    def statistic(self, column: int, table: np.ndarray) -> Statistic:
        """Some tabulated functions (k, states) of one column, as functions of its value."""
        states, knots = self.states[column], self.knots[column]
        return Statistic(states[:knots], np.ascontiguousarray(table[:, : len(states)].T, float), states[knots:])


def evaluate(tables: np.ndarray, sizes: np.ndarray, position: Any, workers: Workers) -> Any:
    """The (Σ sizes, n) values of the functions tables[s, :sizes[s]], on the device that holds `position`."""
    xp, starts, rows = library_of(position), np.r_[0, np.cumsum(sizes)], position.shape[1]
    result, scale = xp.empty((int(starts[-1]), rows), np.float32), xp.ones(rows, np.float32)

    def fill(_: None, block: range) -> None:
        here, out = slice(block.start, block.stop), result[starts[block.start] : starts[block.stop]]
        evaluate_into(out, xp.asarray(tables[here]), sizes[here], position[here], scale)

    pool, blocks = share_out(xp, workers, len(sizes), tables.shape[1] * rows, VALUES_PER_TASK)
    pool.map(fill, None, blocks)
    return result


def evaluate_into(out: Any, tables: Any, sizes: np.ndarray, position: Any, scale: Any) -> None:
    """As `evaluate`, for one block on one device, and times each row's `scale`. Missing cells give zero."""
    xp, (_, most, states) = library_of(position), tables.shape
    tables = xp.ascontiguousarray(tables)
    if xp is np:
        return _fill(tables, position, scale, np.r_[0, np.cumsum(sizes)], out)
    owner, k = (xp.asarray(index) for index in np.nonzero(np.arange(most) < sizes[:, None]))
    where = position[owner]
    below = xp.floor(xp.maximum(where, 0))
    at = below.astype(np.int64) + ((owner * most + k) * states)[:, None]
    lower, upper = tables.ravel()[at], tables.ravel()[at + 1]
    out[...] = (lower + (where - below) * (upper - lower)) * (scale * (where >= 0))


@kernel
def _fill(tables: np.ndarray, position: np.ndarray, scale: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    for s in range(len(position)):
        interpolate_rows(tables[s], position[s], scale, out[starts[s] : starts[s + 1]])


def cosine_count(rows: float) -> int:
    """How many cosines a column gets. Growth as n^(1/5) is what gives a smooth density the n^(−4/5) risk."""
    return int(np.clip(round(4 * rows**0.2), 4, 24))


def build_dictionary(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[str],
    workers: Workers,
    xp: Any = np,
    level_scores: Mapping[int, np.ndarray] | None = None,
) -> Dictionary:
    """The dictionary of every column of a table, built on the array library `xp`.

    A category's `level_scores`, one for each of its values in order, stand in for its normal score.
    """
    cosines, categorical = cosine_count(weights.sum()), np.array(kinds) == "categorical"
    knots = 8 * int(np.clip(cosines * 2 // 3, 8, 12))
    levels = [len(np.unique(values[:, s])) for s in np.flatnonzero(categorical)]
    states = max([knots + 12, *levels]) + 1  # Room for the atoms, and one spare for interpolation to read.
    layout, position = Layout(knots, states, 1 / (ROWS_PER_WAVE * cosines)), xp.empty(values.shape[::-1], np.float32)
    rows = slice(None) if weights.all() else xp.asarray(np.flatnonzero(weights))
    shares, unordered = xp.asarray(weights)[rows], xp.asarray(categorical)
    scored = np.zeros((len(kinds), states))
    for s, scores in (level_scores or {}).items():
        scored[s, : len(scores)] = scores
    has_atoms = xp.asarray(np.array(kinds) == "zero_inflated")

    def lay(_: None, block: range) -> Grids:
        here = slice(block.start, block.stop)
        x = xp.ascontiguousarray(xp.asarray(values.T[here]))
        if not isinstance(rows, slice):  # Rows of no weight only need to be told from missing ones.
            position[here] = -xp.isnan(x).astype(np.float32)
        found, position[here, rows] = lay_grids(x[:, rows], shares, has_atoms[here], unordered[here], layout)
        return found

    def whiten(_: None, block: range) -> tuple[Any, ...]:
        here = slice(block.start, block.stop)
        own = Grids(*(part[here] for part in grids))
        return _whitened(own, xp.asarray(curves[here]), categorical[here], xp.asarray(scored[here]), cosines)

    pool, blocks = share_out(xp, workers, len(kinds), len(values) + 4 * states, CELLS_PER_TASK)
    grids = Grids(*map(xp.concatenate, zip(*pool.map(lay, None, blocks, "Sorting columns"), strict=True)))
    curves = fit_log_densities(grids.histogram, cosines, workers)
    pool, blocks = share_out(xp, workers, len(kinds), 2 * cosines * states, CELLS_PER_TASK)
    prior, references, score, tables = map(xp.concatenate, zip(*pool.map(whiten, None, blocks), strict=True))
    return Dictionary(
        [row[:used] for row, used in zip(to_host(grids.value), to_host(grids.used).tolist(), strict=True)],
        to_host(grids.knots),
        categorical,
        is_lumpy(curves) & np.isin(kinds, ["continuous", "zero_inflated"]),
        to_host(prior),
        to_host(references),
        position,
        grids.mass,
        score,
        tables,
    )


def _whitened(grids: Grids, curves: Any, categorical: np.ndarray, scored: Any, cosines: int) -> tuple[Any, ...]:
    """The prior, references, score and tables of some columns. Functions are held as (columns, functions, states)."""
    xp, mass, (columns, states) = library_of(curves), grids.mass, grids.mass.shape
    state, bins = xp.arange(states), grids.place * (curves.shape[1] - 1)
    below = xp.minimum(bins.astype(np.int64), curves.shape[1] - 2)
    lower, upper = (xp.take_along_axis(curves, below + side, 1) for side in (0, 1))
    score = normal_quantile(xp.where(state < grids.used[:, None], grids.rank.clip(1e-12, 1 - 1e-12), 0.5))
    score = xp.where(xp.asarray(categorical)[:, None], scored, score)

    def indicators(share: Any, count: int) -> Any:
        """One for each of the `count` states with the largest positive share."""
        return (xp.argsort(-share, axis=1, kind="stable")[:, :count, None] == state) & (share > 0)[:, None]

    def covary(functions: Any) -> Any:
        """functions·M, where M is the tridiagonal second moment of the interpolation weights."""
        result = grids.square[:, None] * functions
        result[..., :-1] += grids.overlap[:, None, :-1] * functions[..., 1:]
        result[..., 1:] += grids.overlap[:, None, :-1] * functions[..., :-1]
        return result

    def waves(of: Any, frequencies: np.ndarray, deviations: np.ndarray) -> Any:
        angles = of.astype(np.float32)[:, None] * xp.asarray(np.pi * frequencies[:, None], dtype=np.float32)
        return xp.cos(angles) * xp.asarray(deviations[:, None])

    special = xp.zeros((columns, 2 + ATOM_FEATURES, states))
    special[:, 0], special[:, 1] = score, lower + (bins - below) * (upper - lower)
    special[:, 2:] = indicators(mass * (state >= grids.knots[:, None]), ATOM_FEATURES)
    special -= special @ mass[..., None]
    variance = (special * covary(special)).sum(2, keepdims=True)
    special *= (variance > 1e-12) / xp.sqrt(xp.maximum(variance, 1e-12))
    of_range, of_rank = np.arange(1, cosines + 1), np.arange(1, cosines // 2 + 1)
    raw = xp.concatenate(  # Each function's scale is its prior deviation.
        [
            special * xp.asarray(np.array([0.7, 0.15, *[0.7] * ATOM_FEATURES])[:, None]),
            waves(grids.packed, of_range, 1 / np.sqrt(1 + (of_range / 4) ** 2)),
            waves(grids.rank, of_rank, 1 / of_rank),
        ],
        axis=1,
    )
    if categorical.any():  # Levels have no order: one indicator each, the commonest first.
        unordered = xp.asarray(np.flatnonzero(categorical))
        raw[unordered], special[unordered, 1:] = indicators(mass[unordered], raw.shape[1]).astype(float), 0.0
    raw -= raw @ mass[..., None]

    prior, rotation = (part[..., ::-1] for part in xp.linalg.eigh(covary(raw) @ raw.transpose(0, 2, 1)))
    kept = prior > xp.maximum(SMALLEST_PRIOR * prior[:, :1], 1e-12)  # Ties make many directions dependent.
    tables = raw.transpose(0, 2, 1) @ (rotation * (kept / xp.sqrt(xp.maximum(prior, 1e-12)))[:, None])
    prior = xp.where(kept, prior, 0.0)
    references = covary(special[:, :2]) @ tables
    references /= xp.maximum(xp.sqrt((references**2).sum(2, keepdims=True)), 1e-12)
    return prior / xp.maximum(prior.sum(1, keepdims=True), 1e-12), references, score, tables.astype(np.float32)
