"""One column on its own: a grid that follows its values, and a smooth estimate of its distribution there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from expx.data import Kind
from expx.density.grid import NO_TAILS, Grid
from expx.density.knots import MAX_NODES
from expx.density.ragged import Ragged, matrix, ragged, vector
from expx.density.smoothing import PRIOR_ROWS, bin_linearly, smooth_marginal, without_atoms
from expx.density.table import column_blocks
from expx.kernels import kernel
from expx.statistics.function import Statistic
from expx.workers import Workers


@dataclass(frozen=True)
class Marginal:
    """A column's grid, the weight of rows at each node, and the log of each node's smoothed probability."""

    grid: Grid
    counts: np.ndarray
    log_mass: np.ndarray


def learn_marginals(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    statistics: Sequence[Statistic],
    precisions: Ragged,
    workers: Workers,
) -> list[Marginal]:
    """Fit every column. `precisions`, those of its statistics given its neighbours, set the spacing."""
    smooth, counts = np.isin(kinds, ["continuous", "zero_inflated", "count"]), np.array(kinds) == "count"
    knots, atoms, tables = [
        ragged([getattr(each, part) for each in statistics]) for part in ("knots", "atoms", "values")
    ]

    def fit(_: None, block: range) -> list[Marginal]:
        x, shares = _sorted(values.T[block.start : block.stop], weights)
        estimates = _smooth_columns(block.start, x, shares, smooth, counts, knots, atoms, tables, precisions)
        found = {s: rest for s, *rest in estimates}
        return [
            _on_line(statistics[s].atoms, *found[s]) if s in found else level_marginal(x[b], shares[b], statistics[s])
            for b, s in enumerate(block)
        ]

    return [marginal for part in workers.map(fit, None, column_blocks(values.shape)) for marginal in part]


@kernel
def _smooth_columns(
    first: int, x: np.ndarray, weights: np.ndarray, smooth: np.ndarray, counts: np.ndarray,
    knots: Ragged, atoms: Ragged, values: Ragged, precisions: Ragged,
) -> list[Any]:  # fmt: skip
    """For each column that is to be `smooth` and has values enough: its number, whether it counts, and its estimate."""
    found = []
    for s in range(first, first + len(x)):
        rest, shares, at_atoms = without_atoms(x[s - first], weights[s - first], vector(atoms, s))
        if smooth[s] and len(rest) and rest[0] != rest[-1]:
            counting = counts[s]
            for i in range(len(rest) if counting else 0):
                counting &= rest[i] == np.rint(rest[i])
            own = vector(knots, s), matrix(values, s), matrix(precisions, s)
            found.append((s, counting, smooth_marginal(rest, shares, at_atoms, *own, counting)))
    return found


def _on_line(atoms: np.ndarray, counting: bool, estimate: tuple[np.ndarray, ...]) -> Marginal:
    knots, values, tails, counts, log_mass = estimate
    return Marginal(Grid(Statistic(knots, values, atoms), "counts" if counting else "line", tails), counts, log_mass)


def poisson_marginal(x: np.ndarray, weights: np.ndarray) -> Marginal:
    """A Poisson column with B(x) = x, cut off three standard deviations above the largest count."""
    x, weights = sorted_cells(x, weights)
    if x[0] < 0 or (x != np.rint(x)).any():
        raise ValueError("The Poisson model needs counts: whole numbers that are not negative.")
    top = np.ceil(x[-1] + 3 * np.sqrt(x[-1]) + 3)
    # The standard deviation is √x, so even steps in √x keep the resolution.
    roots = np.linspace(0, np.sqrt(top), min(int(4 * np.sqrt(top)), 4 * MAX_NODES))
    knots = np.arange(top + 1) if top < MAX_NODES else np.unique(np.rint(roots**2))
    grid = Grid(Statistic(knots, knots[:, None]), "counts", NO_TAILS)
    log_mass = np.log(grid.weights) + knots * np.log(np.average(x, weights=weights)) - special.gammaln(knots + 1)
    return Marginal(grid, bin_linearly(knots, x, weights, np.zeros(0)), normalised(log_mass))


def _sorted(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column, or each row of a block of them, in order with the missing cells last; and the weights in that order."""
    if weights.min() == weights.max():
        x = np.array(x, float, order="C")
        x.sort()
        return x, np.full(x.shape, weights[0], float)
    order = np.ascontiguousarray(x.argsort())
    return np.take_along_axis(x, order, -1).astype(float, order="C"), weights[order]


def sorted_cells(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observed values in order, with their weights, which must be positive."""
    x, weights = _sorted(x, weights)
    count = x.searchsorted(np.nan)
    return x[:count], weights[:count]


def recounted(marginal: Marginal, x: np.ndarray, weights: np.ndarray) -> Marginal:
    """The same marginal with the counts of only these rows."""
    cells = without_atoms(*_sorted(x, weights), marginal.grid.statistic.atoms)
    return replace(marginal, counts=bin_linearly(marginal.grid.knots, *cells))


def normalised(log_mass: np.ndarray) -> np.ndarray:
    shifted = log_mass - log_mass.max()
    return shifted - np.log(np.exp(shifted).sum())


def level_marginal(x: np.ndarray, weights: np.ndarray, statistic: Statistic) -> Marginal:
    """A column on the values that it was seen to take. `x` is sorted, and may end in missing cells."""
    x = x[: x.searchsorted(np.nan)]
    if not len(x):
        return Marginal(
            Grid(Statistic(np.zeros(1), np.zeros((1, statistic.size))), "empty", NO_TAILS), *np.zeros((2, 1))
        )
    firsts = np.flatnonzero(np.concatenate(([True], x[1:] != x[:-1])))
    levels, counts = x[firsts], np.add.reduceat(weights[: len(x)], firsts)
    grid = Grid(Statistic(levels, statistic(levels)), "levels", NO_TAILS)
    return Marginal(grid, counts, normalised(np.log(counts + PRIOR_ROWS / len(levels))))
