"""What a column plainly is: how it is rounded, and how far beyond its data a drawn value may lie."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from expx.density.marginals.cells import Cells

# Amounts end at zero, shares at one, percentages at a hundred and correlations at minus one.
NATURAL_RANGES = ((0.0, 1.0), (0.0, 100.0), (-1.0, 1.0), (0.0, np.inf), (-np.inf, 0.0))
# A draw may pass the most extreme value by as far as this many normal scores take the column's tail.
REACH = 2.5
MOST_DECIMALS = 3
TIE_SHARE, TIE_ROWS = 0.03, 5


class Support(NamedTuple):
    """The data run from `least` to `greatest`. Draws stay within `below` and `above` of those, and every answer
    within the natural bounds `lower` and `upper`.

    Draws are rounded to `decimals`, unless that is negative. Each row of `ties` has a value that many rows share,
    and the interval of draws that are rounded to it.
    """

    least: float
    greatest: float
    below: float
    above: float
    lower: float
    upper: float
    decimals: int
    ties: np.ndarray = np.zeros((0, 3))

    def within_reach(self, x: np.ndarray) -> np.ndarray:
        return _softly_within(x, self.least, self.greatest, self.below, self.above)

    def bounded(self, x: np.ndarray) -> np.ndarray:
        return _softly_within(x, self.least, self.greatest, self.least - self.lower, self.upper - self.greatest)

    def rounded(self, x: np.ndarray) -> np.ndarray:
        result = x.round(self.decimals) + 0.0 if self.decimals >= 0 else x  # Adding zero drops the sign of −0.
        for value, low, high in self.ties:
            result = np.where((low <= x) & (x <= high), value, result)
        return result


UNLIMITED = Support(0.0, 0.0, np.inf, np.inf, -np.inf, np.inf, -1)


def _softly_within(x: np.ndarray, least: float, greatest: float, below: float, above: float) -> np.ndarray:
    """Values past half of the room on either side are squeezed into the other half, in their order."""
    for sign, start, half in ((-1, least - below / 2, -below / 2), (1, greatest + above / 2, above / 2)):
        beyond = sign * x > sign * start
        if beyond.any():
            x = x.copy()
            x[beyond] = start + (half * np.tanh((x[beyond] - start) / half) if half else 0.0)
    return x


def find_support(cells: Cells) -> Support:
    """The support of a column that has at least one value."""
    least, greatest = map(float, cells.values[[0, -1]])
    lower, upper = -np.inf, np.inf
    for low, high in NATURAL_RANGES:
        if low <= least and greatest <= high:
            lower = max(lower, low) if _is_crowded(cells, low, least) else lower
            upper = min(upper, high) if _is_crowded(cells, high, greatest) else upper
    # The tail's pace is read short of the last few rows, which may be wild.
    outer = -special.ndtri(min(4.5 / cells.total, 0.1))
    far_low, low, high, far_high = cells.quantile(special.ndtr(np.array([-outer, 1 - outer, outer - 1, outer])))
    below, above = (REACH * float(pace or cells.spread) for pace in (low - far_low, far_high - high))
    decimals = next((d for d in range(MOST_DECIMALS + 1) if (cells.values.round(d) == cells.values).all()), -1)
    return Support(least, greatest, below, above, lower, upper, decimals)


def with_ties(support: Support, cells: Cells, quantile: Callable[[np.ndarray], np.ndarray]) -> Support:
    """Give each value that many rows share the draws of its ranks, under a continuous fit with this `quantile`."""
    tied = cells.counts >= max(TIE_SHARE * cells.total, TIE_ROWS * cells.counts.min())
    if not tied.any():
        return support
    ranks = np.column_stack([cells.cumulative - cells.counts, cells.cumulative])[tied] / cells.total
    ends = quantile(ranks.clip(1e-12, 1 - 1e-12))
    return support._replace(ties=np.column_stack([cells.values[tied], ends]))


def _is_crowded(cells: Cells, bound: float, nearest: float) -> bool:
    """Whether a row lies on the bound, or a normal column with this centre and spread would have had one past it."""
    return bound == nearest or bool(cells.total * special.ndtr(-abs(bound - cells.centre) / cells.spread) > 1)
