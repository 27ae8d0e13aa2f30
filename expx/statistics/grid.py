"""One column on a grid of knots. Every function of the column is then a short table, linear between knots."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from expx.data.kinds import HEAVY_TIE_SHARE

FENCE = 0.75  # The robust range reaches at most this many 5%-to-95% spans beyond those quantiles.
HISTOGRAM_BINS = 96


@dataclass(frozen=True)
class Grid:
    """The states of a column, its knots and then its atoms, and how the rows' weight falls on them.

    `rank` is each state's mid-rank, `place` its position in the robust range, and `packed` that position once no
    row claims more than a set share of the range; all three lie in [0, 1].
    With h(x) the interpolation weights, `mass` is E h, `square` is E h_j², and `overlap` is E h_j·h_j+1.
    """

    knots: np.ndarray
    atoms: np.ndarray
    rank: np.ndarray
    place: np.ndarray
    packed: np.ndarray
    mass: np.ndarray
    square: np.ndarray
    overlap: np.ndarray
    histogram: np.ndarray


def lay_grid(
    x: np.ndarray, weights: np.ndarray, kind: str, knot_count: int, widest_gap: float, position: np.ndarray
) -> Grid:
    """Choose the knots of `x`, and write each row's fractional state into `position` (−1 where it is missing)."""
    order = np.argsort(x)[: len(x) - np.count_nonzero(np.isnan(x))]
    position[:] = -1.0
    if not weights[order].any():
        zero, half, one = np.zeros(1), np.full(1, 0.5), np.ones(1)
        return Grid(zero, np.empty(0), half, half, half, one, one, zero, np.zeros(HISTOGRAM_BINS))
    ordered = x[order]
    firsts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1])))
    levels, counts = ordered[firsts], np.add.reduceat(weights[order], firsts)
    total = counts.sum()
    shares = counts / total
    ranks = shares.cumsum() - 0.5 * shares

    is_atom = shares >= HEAVY_TIE_SHARE * (1 - 1e-9) if kind == "zero_inflated" else np.zeros(len(levels), bool)
    if is_atom[counts > 0].all():
        is_atom[:] = False
    spread = np.flatnonzero(~is_atom & (counts > 0))
    values, upto = levels[spread], shares[spread].cumsum()
    upto /= upto[-1]
    lower, upper = values[upto.searchsorted([0.05 + 1e-9, 0.95 - 1e-9])]
    reach = FENCE * (upper - lower) if upper > lower else np.inf
    inside = values[(values >= lower - reach) & (values <= upper + reach)]
    low, width = inside[0], (inside[-1] - inside[0]) or 1.0

    if kind == "categorical" or len(values) <= knot_count:
        chosen = np.arange(len(values))
    else:  # Half of the knots follow the normal score and half the range; each sits on an observed value.
        even = np.arange(knot_count // 2) / (knot_count // 2 - 1)
        by_rank = upto.searchsorted(ndtr(ndtri(0.5 / max(total, 2.0)) * (1 - 2 * even)) - 1e-9)
        by_place = values.searchsorted(low + width * (even - 1e-9))
        chosen = np.unique(np.concatenate((by_rank, by_place, [0, len(values) - 1])).clip(max=len(values) - 1))
    states = np.concatenate((spread[chosen], np.flatnonzero(is_atom)))

    where = np.interp(levels, values[chosen], np.arange(len(chosen)))
    where[is_atom] = np.arange(len(chosen), len(states))
    position[order] = where if len(levels) == len(order) else np.repeat(where, np.diff(firsts, append=len(order)))
    below = where.astype(np.intp)
    part = where - below
    whole, above, squared = (np.bincount(below, w, len(states)) for w in (shares, shares * part, shares * part**2))
    mass, square = whole - above, whole - 2 * above + squared
    mass[1:] += above[:-1]
    square[1:] += squared[:-1]

    places = ((levels - low) / width).clip(0.0, 1.0)
    bins = (places[spread] * (HISTOGRAM_BINS - 1) + 0.5 + 1e-7).astype(np.intp)
    histogram = np.bincount(bins, counts[spread], HISTOGRAM_BINS)
    # Closing up the gaps between sparse values keeps a cosine from singling out a row or two.
    counted = np.flatnonzero(counts)
    gaps = np.minimum(np.diff(places[counted]), (counts[counted[1:]] + counts[counted[:-1]]) * (0.5 * widest_gap))
    packed = np.concatenate(([0.0], gaps.cumsum() / (gaps.sum() or 1.0)))
    scales = ranks[states], places[states], packed[counted.searchsorted(states)]
    return Grid(values[chosen], levels[is_atom], *scales, mass, square, above - squared, histogram)
