"""Numbers that stand for "no answer", such as 99 beside a scale from 1 to 5."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from expx.data.columns.column import Column
from expx.data.columns.kinds import Map, column_blocks

_NINES = [10**digits - less for digits in range(2, 8) for less in (1, 2, 3)]
_REPEATED_DIGITS = [int(digit * length) for digit in "678" for length in (2, 3, 4)]
CONVENTIONAL = frozenset(
    [*(sign * code for code in _NINES + _REPEATED_DIGITS for sign in (1, -1)), -7, -8, -9, -99.9, -99.99, -999.9]
)

_LOWEST, _HIGHEST = -5, 10
_MAX_CODES = 5
_SEVERAL = 3
_AMOUNT_NAME = re.compile(r"(.*[\W_])?(age|counts?|num|number|years|days|visits)([\W_\d].*)?|n_.*", re.IGNORECASE)


@dataclass(frozen=True)
class _Scale:
    """A column's lowest and highest level, and how often it has each value that lies apart from them."""

    low: float
    high: float
    strays: dict[float, int]

    def is_far(self, value: float) -> bool:
        return max(self.low - value, value - self.high) > self.high - self.low

    def lies_on(self, ends: tuple[float, float]) -> bool:
        """Whether the column may use the scale with these ends, though perhaps not all of it."""
        return ends[0] <= self.low and self.high <= ends[1] and 2 * (self.high - self.low) >= ends[1] - ends[0]


Codes = dict[int, tuple[float, ...]]


def find_codes(values: np.ndarray, columns: Sequence[Column], each: Map = map) -> tuple[Codes, Codes]:
    """By the position of their column: the codes that surely mean "missing", and those that may."""
    ends = each(lambda block: [np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)], column_blocks(values))
    lows, highs = np.concatenate(list(ends), axis=1)
    are_numbers = np.array([column.labels is None and column.kind != "constant" for column in columns])
    are_short = are_numbers & np.array([column.kind in ("binary", "ordinal", "count") for column in columns])
    end_in_code = are_numbers & (np.isin(lows, list(CONVENTIONAL)) | np.isin(highs, list(CONVENTIONAL)))
    may_stray = end_in_code | (are_short & ((lows < 0) | (highs >= 9)))
    scales = {at: scale for at in np.flatnonzero(may_stray).tolist() if (scale := _scale(values[:, at]))}
    suspect = {
        at: codes
        for at in np.flatnonzero(end_in_code).tolist()
        if at not in scales and (codes := _isolated_codes(values[:, at]))
    }
    if not any(scale.strays for scale in scales.values()):
        return {}, suspect
    scales |= {at: _Scale(lows[at], highs[at], {}) for at in np.flatnonzero(are_short & ~may_stray).tolist()}
    sure = _shared_codes(
        {at: scale for at, scale in scales.items() if not _AMOUNT_NAME.fullmatch(str(columns[at].name))}
    )
    uses = Counter(value for scale in scales.values() for value, count in scale.strays.items() if count > 1)
    for at, scale in scales.items():
        if codes := tuple(value for value in _suspects(scale, uses) if value not in sure.get(at, ())):
            suspect[at] = codes
    return sure, dict(sorted(suspect.items()))


def _scale(cells: np.ndarray) -> _Scale | None:
    levels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    inside = levels[(levels >= _LOWEST) & (levels <= _HIGHEST)]
    if len(inside) < 2 or np.any(inside != np.rint(inside)):
        return None
    for low, high in pairwise(inside):
        if high - low > 1 and low < 0 <= high and inside[-1] > -inside[0]:
            inside = inside[inside >= high]
        elif high - low > 1 and high >= 7 and inside[-1] == 9:
            inside = inside[inside <= low]
    is_stray = ~np.isin(levels, inside)
    if len(inside) < 2 or is_stray.sum() > _MAX_CODES:
        return None
    return _Scale(inside[0], inside[-1], dict(zip(levels[is_stray].tolist(), counts[is_stray].tolist(), strict=True)))


def _shared_codes(scales: dict[int, _Scale]) -> Codes:
    """Conventional codes that repeat far outside a scale which several columns share. They hold for all of those."""
    sure: Codes = {}
    for ends, n_columns in Counter((scale.low, scale.high) for scale in scales.values()).most_common():
        members = {at: scale for at, scale in scales.items() if scale.lies_on(ends)}
        strays = sum((Counter(scale.strays) for scale in members.values()), Counter[float]())
        far = {value: count for value, count in strays.items() if _Scale(*ends, {}).is_far(value)}
        codes = {value for value, count in far.items() if value in CONVENTIONAL and count > 1}
        # Sparse counts have large values of all sorts, and now and then a 99.
        are_counts = 2 * len(far.keys() & CONVENTIONAL) < len(far) and len(far) > _SEVERAL
        if codes and len(members) >= _SEVERAL and n_columns > 1 and not are_counts:
            sure |= {at: tuple(sorted({*codes, *sure.get(at, ())})) for at in members}
    return sure


def _suspects(scale: _Scale, uses: Counter[float]) -> list[float]:
    if any(count == 1 and value > _HIGHEST and value not in CONVENTIONAL for value, count in scale.strays.items()):
        return []  # the tail of a count
    span = scale.high - scale.low

    def is_suspect(value: float, count: int) -> bool:
        if value in CONVENTIONAL and scale.is_far(value):
            return count > 1
        if value > _HIGHEST:
            return count >= _SEVERAL and value - scale.high > max(2 * span, _HIGHEST)
        is_apart = value < 0 <= scale.low or value - scale.high >= span
        return count >= _SEVERAL and (is_apart or (uses[value] >= _SEVERAL and scale.low > 0))

    return [value for value, count in scale.strays.items() if is_suspect(value, count)]


def _isolated_codes(cells: np.ndarray) -> tuple[float, ...]:
    """Conventional codes that repeat, further from the other values than those are from each other."""
    levels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    is_code = np.isin(levels, list(CONVENTIONAL))
    rest = levels[~is_code]
    if len(rest) < _SEVERAL:
        return ()
    is_far = np.maximum(rest[0] - levels, levels - rest[-1]) > rest[-1] - rest[0]
    return tuple(levels[is_code & (counts > 1) & (is_far | ((levels < 0) & (rest[0] >= 0)))].tolist())
