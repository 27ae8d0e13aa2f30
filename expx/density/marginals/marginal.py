"""One column's distribution, as a map to a standard normal score z. A value with a mass owns an interval of z."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from expx.data import Kind
from expx.data.columns.kinds import HEAVY_TIE_SHARE
from expx.density.marginals.cells import Cells
from expx.density.marginals.histogram import smooth_histogram
from expx.density.marginals.support import UNLIMITED, Support, find_support, with_ties
from expx.density.marginals.warp import Warp
from expx.statistics.dictionary.function import Statistic

# What a value loses that the column cannot take, such as a new level, so that its score is low but finite.
UNSEEN_LOG_MASS = -20.0
# The weight, in rows, that is spread over the levels so that none has too small a mass.
PRIOR_ROWS = 0.5
MOST_COUNT_ATOMS = 64
# A count whose interval starts beyond this score has too little mass to be an atom.
LAST_ATOM_SCORE = 5.5


@dataclass(frozen=True, eq=False)
class Marginal:
    """`atoms` are the values that have a mass, rising, and `cuts` their (atoms, 2) intervals of z.

    Other values go through `warp`, if there is one, on an axis that is opened by `opening` at each atom. If the
    column is `counting`, they must be whole. `spread` is a robust standard deviation.
    """

    atoms: np.ndarray
    cuts: np.ndarray
    warp: Warp | None
    opening: float
    counting: bool
    spread: float
    support: Support

    @cached_property
    def atom_scores(self) -> np.ndarray:
        """The mean of z over each atom's interval."""
        heights = np.exp(-(self.cuts**2) / 2) / np.sqrt(2 * np.pi)
        return (heights[:, 0] - heights[:, 1]) / np.diff(special.ndtr(self.cuts))[:, 0]

    @property
    def varies(self) -> bool:
        return self.warp is not None or len(self.atoms) > 1

    def scores(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z, and what turns a log-density of z, or the log mass of an interval, into that of x. NaN stays NaN."""
        z, log_slopes = (x * 0.0, x * 0.0) if self.warp is None else self.warp.forward(self._opened(x))
        if self.counting:
            log_slopes[np.abs(x - np.rint(x)) > 0] += UNSEEN_LOG_MASS
        if not len(self.atoms):
            return z, log_slopes
        after = self.atoms.searchsorted(x)
        floor, ceiling = np.append(-np.inf, self.cuts[:, 1])[after], np.append(self.cuts[:, 0], np.inf)[after]
        nearest = (self.atoms[:-1] / 2 + self.atoms[1:] / 2).searchsorted(x)
        distance = np.abs(x - self.atoms[nearest])
        # A value for which the atoms leave no room stands for the nearest of them.
        at_atom = ((distance == 0) | (floor >= ceiling) | (self.warp is None)) & ~np.isnan(x)
        penalty = UNSEEN_LOG_MASS * (distance > 0) - 2 * (np.log(distance + self.spread) - np.log(self.spread))
        z = np.where(at_atom, self.atom_scores[nearest], z.clip(floor + 1e-9, ceiling - 1e-9))
        return z, np.where(at_atom, penalty, log_slopes)

    def values(self, z: np.ndarray) -> np.ndarray:
        """The values that have these scores."""
        x = np.full(z.shape, np.nan) if self.warp is None else self.warp.inverse(z)
        if not len(self.atoms):
            return x
        order = self.cuts[:, 0].argsort()
        passed = self.cuts[order, 0].searchsorted(z, "right")
        atom = order[np.maximum(passed - 1, 0)]
        return np.where((passed > 0) & (z <= self.cuts[atom, 1]), self.atoms[atom], x - self.opening * passed)

    def _opened(self, x: np.ndarray) -> np.ndarray:
        return x + self.opening * self.atoms.searchsorted(x) if self.opening else x


def fit_marginal(x: np.ndarray, weights: np.ndarray, kind: Kind, statistic: Statistic) -> Marginal:
    """Estimate the distribution of a column's observed cells."""
    cells = Cells.of(x, weights)
    if not len(cells.values):
        return Marginal(np.zeros(0), np.zeros((0, 2)), None, 0.0, False, 1.0, UNLIMITED)
    tied = np.isin(cells.values, statistic.atoms) | (cells.counts >= HEAVY_TIE_SHARE * cells.total) & (
        cells.counts > cells.counts.min()
    )
    tied &= kind == "zero_inflated"
    if kind not in ("continuous", "zero_inflated", "count") or (~tied).sum() < 2:
        unordered = kind == "categorical" and statistic.size > 0
        return _of_levels(cells, statistic(cells.values)[:, 0] if unordered else cells.values)
    if kind == "count" and cells.whole:
        return _of_counts(cells)
    marginal = _of_line(cells, tied)
    support = with_ties(marginal.support, cells, lambda ranks: marginal.values(special.ndtri(ranks)))
    # An atom is drawn as itself already.
    return replace(marginal, support=support._replace(ties=support.ties[~np.isin(support.ties[:, 0], marginal.atoms)]))


def _of_levels(cells: Cells, keys: np.ndarray) -> Marginal:
    """The levels take their intervals in the order of their `keys`."""
    order, cuts = keys.argsort(kind="stable"), np.empty((len(keys), 2))
    ends = _scores_between(np.concatenate([[0], cells.counts[order] + PRIOR_ROWS / len(keys), [0]]))
    cuts[order] = np.column_stack([ends[:-1], ends[1:]])
    return Marginal(cells.values, cuts, None, 0.0, False, cells.spread, find_support(cells))


def _of_counts(cells: Cells) -> Marginal:
    """Small counts are atoms. The mass of a larger one is the density there."""
    start = min(cells.values[0], 0.0)
    edges, shares = smooth_histogram(cells, start)
    tail = 1 / cells.total
    warp = Warp.of_histogram(edges, _scores_between(np.concatenate([[1e-3 * tail], shares, [tail]])))
    atoms = start + np.arange(min(cells.values[-1] - start + 4, MOST_COUNT_ATOMS))
    ends = np.append(-np.inf, warp.forward(atoms + 0.5)[0])
    ends = ends[: ends.searchsorted(LAST_ATOM_SCORE) + 1]
    atoms, support = atoms[: len(ends) - 1], find_support(cells)._replace(lower=start)
    return Marginal(atoms, np.column_stack([ends[:-1], ends[1:]]), warp, 0.0, True, cells.spread, support)


def _of_line(cells: Cells, tied: np.ndarray) -> Marginal:
    """A density, beside a mass at each `tied` value."""
    rest, atoms = Cells(cells.values[~tied], cells.counts[~tied]), cells.values[tied]
    edges, shares = smooth_histogram(rest)
    below = np.append(0, shares.cumsum()) * rest.total
    # A new value falls beyond an end with probability 1 / (n + 1), unless an atom closes that end.
    tails = ~tied[[0, -1]] * 1.0
    if not len(atoms):
        warp = Warp.of_histogram(edges, _scores_between(np.concatenate([[1], np.diff(below), [1]])))
        return Marginal(atoms, np.zeros((0, 2)), warp, 0.0, False, cells.spread, find_support(cells))
    opening, (low, high) = rest.spread, np.where(tied[[0, -1]], cells.values[[0, -1]], [-np.inf, np.inf])
    apart = np.abs(edges[:, None] - atoms).min(axis=1) > 1e-6 * opening
    points = np.sort(np.concatenate([edges[apart & (edges > low) & (edges < high)], atoms, atoms]))
    firsts = points.searchsorted(atoms)
    masses = np.diff(np.interp(points, edges, below)) + 1e-3
    masses[firsts] = cells.counts[tied]
    z = _scores_between(np.concatenate([tails[:1] + 1e-3, masses, tails[1:] + 1e-3]))
    warp = Warp.of_histogram(points + opening * firsts.searchsorted(np.arange(len(points))), z, np.diff(points) > 0)
    z[[0, -1]] = np.where(tied[[0, -1]], [-np.inf, np.inf], z[[0, -1]])
    cuts = np.column_stack([z[firsts], z[firsts + 1]])
    return Marginal(atoms, cuts, warp, opening, False, opening, find_support(cells))


def _scores_between(masses: np.ndarray) -> np.ndarray:
    """The normal scores that part consecutive masses."""
    cumulative = masses.cumsum()
    return np.asarray(special.ndtri(cumulative[:-1] / cumulative[-1]))
