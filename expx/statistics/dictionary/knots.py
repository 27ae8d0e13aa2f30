"""Columns on grids of knots. Every function of a column is then a short table, linear between knots.

A block of columns is laid out at once, on NumPy or CuPy, with the distinct values of all of them end to end.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from expx.data.columns.kinds import HEAVY_TIE_SHARE
from expx.runtime.devices import library_of, to_host

FENCE = 0.75  # The robust range reaches at most this many 5%-to-95% spans beyond those quantiles.
HISTOGRAM_BINS = 96


class Grids(NamedTuple):
    """The states of each column, its `knots` and then its atoms, `used` in all, and how the rows' weight falls on them.

    The (columns, states) arrays are zero beyond those. `value` is each state's value, `rank` its mid-rank, `place`
    its position in the robust range, and `packed` that position once no row claims more than a set share of the
    range; the last three lie in [0, 1]. With h(x) the interpolation weights, `mass` is E h, `square` is E h_j², and
    `overlap` is E h_j·h_j+1.
    """

    knots: Any
    used: Any
    value: Any
    rank: Any
    place: Any
    packed: Any
    mass: Any
    square: Any
    overlap: Any
    histogram: Any


class Layout(NamedTuple):
    """How many knots a column may have, how many states with its atoms, and the most of the range that a row claims."""

    knots: int
    states: int
    widest_gap: float


class _Levels(NamedTuple):
    """Distinct values in order, column after column, with their weight. Column c has those from bounds[c] on."""

    values: Any
    counts: Any
    column: Any
    bounds: Any


def lay_grids(x: Any, weights: Any, has_atoms: Any, unordered: Any, layout: Layout) -> tuple[Grids, Any]:
    """The grids of the rows of `x`, and each cell's fractional state (−1 where it is missing).

    The `weights` must be positive. Heavy ties are atoms in the columns marked `has_atoms`, and every value is a knot
    in those marked `unordered`.
    """
    xp, (columns, states) = library_of(x), (len(x), layout.states)
    levels, cells, level_of_cell = _distinct(x, weights)
    values, counts, column, bounds = levels
    total = xp.bincount(column, counts, columns)
    atoms, spread = _split_atoms(levels, total, has_atoms)
    rest = _Levels(values[spread], counts[spread], column[spread], bounds - xp.searchsorted(atoms, bounds))
    low, width, is_knot = _choose_knots(rest, total, unordered, layout.knots)

    chosen = xp.flatnonzero(is_knot)
    knots = xp.bincount(rest.column[chosen], minlength=columns)
    used = knots + xp.diff(xp.searchsorted(atoms, bounds))
    knot_cells = _numbered(rest.column[chosen], xp.zeros_like(knots), states)
    atom_cells = _numbered(column[atoms], knots, states)
    below, part = xp.empty(len(values), np.int64), xp.zeros(len(values))
    interval, at_knots = is_knot.cumsum() - 1, rest.values[chosen]
    steps = xp.ones(len(chosen))
    steps[:-1] = xp.where(xp.diff(knot_cells) == 1, xp.diff(at_knots), 1.0)
    below[spread], part[spread] = knot_cells[interval], (rest.values - at_knots[interval]) / steps[interval]
    below[atoms] = atom_cells
    position = xp.empty(x.size, np.float32)
    position[cells] = (below - states * column + part).astype(np.float32)[level_of_cell]

    whole, above, squared = (
        xp.bincount(below, share, columns * states).reshape(columns, states) / total[:, None]
        for share in (counts, counts * part, counts * part * part)
    )
    mass, square = whole - above, whole - 2 * above + squared
    mass[:, 1:] += above[:, :-1]
    square[:, 1:] += squared[:, :-1]

    places = ((values - low[column]) / width[column]).clip(0.0, 1.0)
    bins = (places[spread] * (HISTOGRAM_BINS - 1) + (0.5 + 1e-7)).astype(np.int64) + HISTOGRAM_BINS * rest.column
    histogram = xp.bincount(bins, rest.counts, columns * HISTOGRAM_BINS).reshape(columns, -1)
    # Closing up the gaps between sparse values keeps a cosine from singling out a row or two.
    packed = _running_sum(xp.minimum(xp.diff(places), (counts[1:] + counts[:-1]) * (0.5 * layout.widest_gap)))
    packed_span, before = packed[bounds[1:] - 1] - packed[bounds[:-1]], _running_sum(counts)

    level = xp.concatenate([xp.arange(len(values))[spread][chosen], atoms])
    owner, scales = column[level], xp.zeros((4, columns * states))
    scales[:, xp.concatenate([knot_cells, atom_cells])] = xp.stack(
        [
            values[level],
            (before[level] + 0.5 * counts[level] - before[bounds[owner]]) / total[owner],
            places[level],
            (packed[level] - packed[bounds[owner]]) / xp.where(packed_span > 0, packed_span, 1.0)[owner],
        ]
    )
    value, rank, place, packed = scales.reshape(4, columns, states)
    grids = Grids(knots, used, value, rank, place, packed, mass, square, above - squared, histogram)
    return grids, xp.where(xp.isnan(x), np.float32(-1.0), position.reshape(x.shape))


def _running_sum(terms: Any) -> Any:
    """The sum of the terms before each position, and last of them all."""
    xp = library_of(terms)
    sums = xp.zeros(len(terms) + 1)
    xp.cumsum(terms, out=sums[1:])
    return sums


def _numbered(column: Any, first: Any, states: int) -> Any:
    """Flat positions in a (columns, states) array for items sorted by `column`, from each column's `first` state on."""
    xp = library_of(column)
    return xp.arange(len(column)) - xp.searchsorted(column, column) + first[column] + states * column


def _distinct(x: Any, weights: Any) -> tuple[_Levels, Any, Any]:
    """The levels, the flat positions of the observed cells, and the level of each. An empty column counts as zeros."""
    xp, (columns, rows) = library_of(x), x.shape
    missing = xp.isnan(x)
    gaps = bool(to_host(missing.any()))
    if gaps:  # NaN would also turn NumPy's vectorised sort off.
        x = xp.where(missing, xp.where(missing.all(1), 0.0, np.inf)[:, None], x)
    order = xp.argsort(x, axis=1)
    shares, cells = weights[order].ravel(), (order + rows * xp.arange(columns)[:, None]).ravel()
    ordered, opens = x.ravel()[cells], xp.empty(x.size, bool)
    opens[1:] = ordered[1:] != ordered[:-1]
    opens[::rows] = True
    if gaps:
        seen = xp.flatnonzero(ordered < np.inf)
        shares, cells, ordered, opens = shares[seen], cells[seen], ordered[seen], opens[seen]
    firsts, level = xp.flatnonzero(opens), opens.cumsum() - 1
    column = cells[firsts] // rows
    bounds = xp.searchsorted(column, xp.arange(columns + 1))
    return _Levels(ordered[firsts], xp.bincount(level, shares), column, bounds), cells, level


def _split_atoms(levels: _Levels, total: Any, has_atoms: Any) -> tuple[Any, Any]:
    """The positions of the atoms among the levels, and an index for the others. No column is all atoms."""
    xp = library_of(total)
    if not to_host(has_atoms.any()):
        return xp.zeros(0, np.int64), slice(None)
    heavy = levels.counts >= xp.where(has_atoms, HEAVY_TIE_SHARE * (1 - 1e-9) * total, np.inf)[levels.column]
    heavy &= (xp.bincount(levels.column, 1.0 - heavy, len(total)) > 0)[levels.column]
    return xp.flatnonzero(heavy), xp.flatnonzero(~heavy)


def _choose_knots(levels: _Levels, total: Any, unordered: Any, count: int) -> tuple[Any, Any, Any]:
    """Each column's robust range, as its low end and width, and which levels are knots.

    Half of the knots follow the normal score and half the range.
    """
    xp, values = library_of(total), levels.values
    first, last, before = levels.bounds[:-1, None], levels.bounds[1:, None] - 1, _running_sum(levels.counts)
    even = np.linspace(0, 1, count // 2)
    ranks = ndtr(ndtri(0.5 / np.maximum(to_host(total), 2.0))[:, None] * (1 - 2 * even)) - 1e-9
    ranks = xp.asarray(np.column_stack([np.tile([0.05 + 1e-9, 0.95 - 1e-9], (len(ranks), 1)), ranks]))
    by_rank = xp.searchsorted(before, before[first] + ranks * (before[last + 1] - before[first])) - 1
    by_rank = xp.minimum(xp.maximum(by_rank, first), last)
    lower, upper = values[by_rank[:, :1]], values[by_rank[:, 1:2]]
    reach = xp.where(upper > lower, FENCE * (upper - lower), np.inf)
    inside = values >= (lower - reach)[:, 0][levels.column], values <= (upper + reach)[:, 0][levels.column]
    from_low, to_high = (xp.diff(xp.searchsorted(xp.flatnonzero(side), levels.bounds))[:, None] for side in inside)
    low = values[last + 1 - from_low]
    width = values[first + to_high - 1] - low
    width = xp.where(width > 0, width, 1.0)
    by_place = _bisect(values, low + width * xp.asarray(even - 1e-9), first, last)
    is_knot = (unordered | (xp.diff(levels.bounds) <= count))[levels.column]
    is_knot[xp.concatenate([by_rank[:, 2:], by_place, first, last], axis=1).ravel()] = True
    return low[:, 0], width[:, 0], is_knot


def _bisect(values: Any, targets: Any, first: Any, last: Any) -> Any:
    """For each target, the first position from `first` to `last` whose value reaches it, or else `last`."""
    xp = library_of(values)
    found = first + xp.zeros(targets.shape, np.int64)
    for power in reversed(range(int(to_host((last - first).max())).bit_length())):
        found += (values[xp.minimum(found + ((1 << power) - 1), last)] < targets) * (1 << power)
    return xp.minimum(found, last)
