"""When each row happened, however its date is spelled."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import distinct_cells, holds_numbers, narrowed, spread
from expx.data.columns.roles import DATES, find_role, may_be_dates

DAY = 86_400.0

_CLOCK = re.compile(
    r"(?:^|[t, ]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?[a-z]{0,4} ?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
# Applied in turn, these leave a date's parts with a space between them, and a month's name in three English letters.
_SPELLINGS = {
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)": "",
    r"mär": "mar",
    r"mai": "may",
    r"okt": "oct",
    r"dez": "dec",
    r"([a-z]{3})[a-z]*": r" \1 ",
    r"^(\d{4})m": r"\1 ",
    r"^(q\d)\W*(\d{4})$": r"\2\1",
    r"\W*q(\d)$": lambda found: f" {3 * int(found[1]) - 2}",
    r"\W*w(\d\d)$": r" w\1 1",
    r"[\W年月日]+": " ",
}
_PLAIN_FORMS = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%m %Y", "%b %Y", "%b %y"),
    *("%G w%V %u", "%Y%m%d", "%Y%m%dt%H%M", "%Y%m%dt%H%M%S", "%Y%m%dt%H%M%Sz"),
)
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",)
_COMPACT_FORMS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_PARTS = ("year", "quarter", "month", "day", "period", "yyyymm")
_SPREADSHEET_EPOCH = 25_569  # 1970, in days since 1900
_YEARS_AHEAD = 10


@dataclass(frozen=True)
class Moments:
    """Seconds since 1970 on the `local` clock, which tells the day, and that clock's `offset` from UTC."""

    local: np.ndarray
    offset: np.ndarray | float = 0.0

    @property
    def times(self) -> np.ndarray:
        return self.local - self.offset


def row_times(frame: pd.DataFrame) -> np.ndarray | None:
    """Each row's time in seconds, NaN where it is missing. None if there are no dates, or their order cannot be told.

    >>> row_times(pd.DataFrame({"day": ["2 Jan 1970", "1 Jan 1970"], "x": [0.5, 1.5]})).tolist()
    [86400.0, 0.0]
    """
    moments = row_moments(frame)
    return None if moments is None else moments.times


def row_moments(frame: pd.DataFrame) -> Moments | None:
    """The moments in the date column that has the most values, or else in the index, with any time of day added."""
    found = [moments for at in date_columns(frame) if (moments := to_moments(frame.iloc[:, at])) is not None]
    clocks = [moments for moments in found if _is_clock(moments)]
    dates = [moments for moments in found if not _is_clock(moments)] or _index_moments(frame.index)
    if not dates:
        # Times of day alone order the rows only if they never start again.
        return next((clock for clock in clocks if is_monotone(clock.times)), None)
    finest = max(dates, key=lambda moments: len(np.unique(moments.local)))
    if clocks and not np.any(finest.local % DAY > 0):
        return Moments(finest.local + np.nan_to_num(clocks[0].local), clocks[0].offset)
    return finest


def date_columns(frame: pd.DataFrame) -> list[int]:
    """The positions of the columns of dates or times."""
    if len(frame) == 0:
        return []
    headings = zip(frame.columns.tolist(), frame.dtypes.tolist(), frame.iloc[0].tolist(), strict=True)
    return [at for at, heading in enumerate(headings) if may_be_dates(*heading) and holds_dates(frame.iloc[:, at])]


def holds_dates(cells: pd.Series) -> bool:
    try:
        return find_role(cells).reason == DATES
    except TypeError, ValueError:  # Cells that are neither text nor numbers are reported when the table is taken in.
        return False


def with_parts_joined(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with one date in place of columns such as year and month, or of a month written like 202401."""
    parts = {
        str(name).lower(): name
        for name, dtype in frame.dtypes.items()
        if str(name).lower() in _PARTS and dtype.kind in "iu" and not frame[name].hasnans
    }
    numbers = {part: frame[name].to_numpy(int) for part, name in parts.items()}
    if "year" in numbers:
        month = numbers.get("month", 3 * numbers.get("quarter", 1) - 2)
        compact = 10_000 * numbers["year"] + 100 * month + numbers.get("day", 1)
    elif len(numbers) == 1:
        compact = 100 * numbers.popitem()[1] + 1
    else:
        return frame
    dates = pd.to_datetime(compact.astype(str), format="%Y%m%d", errors="coerce")
    if dates.hasnans or compact.min() < 10**7:
        return frame
    rest = frame.drop(columns=list(parts.values()))
    if row_moments(rest) is not None:
        return rest
    return pd.concat([pd.Series(dates, frame.index, name=next(iter(parts.values()))), rest], axis=1)


def _index_moments(index: pd.Index) -> list[Moments]:
    if isinstance(index, pd.RangeIndex) or len(index) == 0:
        return []
    levels = [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
    found = [to_moments(level) for level in levels if holds_dates(level)]
    return [moments for moments in found if moments is not None and not _is_clock(moments)]


def _is_clock(moments: Moments) -> bool:
    return not np.any((moments.local < 0) | (moments.local >= DAY))


def is_monotone(times: np.ndarray) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    return bool(np.all(steps >= 0) or np.all(steps <= 0))


def to_moments(cells: pd.Series) -> Moments | None:
    """A column of dates as moments. None if none can be read, or if 01/02 may be either of two days and it matters."""
    cells = narrowed(cells)
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        stamps = pd.DatetimeIndex(cells)
        local = _seconds(stamps.tz_localize(None))
        moments = Moments(local, 0.0 if stamps.tz is None else local - _seconds(stamps.tz_convert(None)))
    elif holds_numbers(cells.dtype):
        moments = Moments(_from_numbers(cells.to_numpy(float, na_value=np.nan)))
    else:
        codes, distinct = distinct_cells(cells)
        local, offset = _from_text(pd.Series([_as_text(cell) for cell in distinct], dtype=object))
        moments = Moments(spread(codes, local.tolist()), np.nan_to_num(spread(codes, offset.tolist())))
    return None if np.isnan(moments.local).all() else moments


def _as_text(cell: Any) -> str:
    return str(cell.start_time if isinstance(cell, pd.Period) else cell).strip().lower()


def _seconds(stamps: Any) -> np.ndarray:
    return (np.asarray(stamps).astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Dates like 20240131, a spreadsheet's days, or Unix time in seconds or any thousandth of them."""
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    codes, distinct = pd.factorize(numbers)
    if len(distinct) == 0:
        return numbers
    typical = float(np.median(distinct))
    if form := _COMPACT_FORMS.get(len(f"{typical:.0f}")):
        seconds = _seconds(pd.to_datetime([f"{number:.0f}" for number in distinct], format=form, errors="coerce"))
        if 1.9 <= typical / 10 ** int(np.log10(typical)) < 2.2 and not np.isnan(seconds).any():
            return spread(codes, seconds.tolist())
    if typical < 1e8:
        return np.round((numbers - _SPREADSHEET_EPOCH) * DAY, 3)
    return numbers / 1000.0 ** ((np.log10(typical) - 8) // 3)


def _from_text(texts: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Local seconds and offsets. Calendar and clock are read apart, since each has few values in a long column."""
    starts = [found.start() if (found := _CLOCK.search(text)) else len(text) for text in texts]
    day_codes, days = pd.factorize(np.array([text[:at] for text, at in zip(texts, starts, strict=True)], object))
    clock_codes, clocks = pd.factorize(np.array([text[at:] for text, at in zip(texts, starts, strict=True)], object))
    of_day, offset = np.array([_read_clock(clock) for clock in clocks]).reshape(-1, 2)[clock_codes].T
    if not any(days):
        return np.where(texts == "", np.nan, of_day), offset
    return _read_days(pd.Series(days, dtype=object))[day_codes] + of_day, offset


def _read_clock(text: str) -> tuple[float, float]:
    found = _CLOCK.search(text)
    if found is None:
        return 0.0, 0.0
    hour = int(found["hour"]) % 12 + 12 * (found["half"] == "p") if found["half"] else int(found["hour"])
    seconds = 3600 * hour + 60 * int(found["minute"]) + float((found["second"] or "0").replace(",", "."))
    offset = 3600 * int(found["zone_hour"] or 0) + 60 * int(found["zone_minute"] or 0)
    return seconds, -offset if found["sign"] == "-" else offset


def _read_days(days: pd.Series) -> np.ndarray:
    """Distinct dates, in the order of their first rows, under the one convention that suits the whole column."""
    parts = days
    for pattern, replacement in _SPELLINGS.items():
        parts = parts.str.replace(pattern, replacement, regex=True)
    parts = parts.str.strip()
    plain = _read_forms(parts, _PLAIN_FORMS, np.full(len(days), np.nan))
    has_points = days.str.contains(r"^\d\d?\. ?\d").any()  # Nobody who writes points puts the month first.
    conventions = (_DAY_FIRST, _YEAR_FIRST) if has_points else (_MONTH_FIRST, _DAY_FIRST, _YEAR_FIRST)
    readings = [_read_forms(parts, forms, plain) for forms in conventions]
    fewest_unread = min(np.isnan(reading).sum() for reading in readings)
    readings = [reading for reading in readings if np.isnan(reading).sum() == fewest_unread]
    # A wrong convention scatters neighbouring days over months or years.
    readings.sort(key=_longest_gap)
    readings = [reading for reading in readings if is_monotone(reading)] or [
        reading for reading in readings if _longest_gap(reading) <= 2 * _longest_gap(readings[0])
    ]
    agree = all(np.array_equal(np.argsort(reading), np.argsort(readings[0])) for reading in readings)
    return readings[0] if agree or is_monotone(readings[0]) else np.full(len(days), np.nan)


def _read_forms(parts: pd.Series, forms: tuple[str, ...], known: np.ndarray) -> np.ndarray:
    seconds = known.copy()
    for form in forms:
        if (unread := np.isnan(seconds)).any():
            stamps = pd.to_datetime(parts[unread], format=form, errors="coerce")
            if "%y" in form:
                too_late = stamps.dt.year > pd.Timestamp.now().year + _YEARS_AHEAD
                stamps = stamps.mask(too_late, stamps - pd.DateOffset(years=100))
            seconds[unread] = _seconds(stamps)
    return seconds


def _longest_gap(times: np.ndarray) -> float:
    return float(np.diff(np.unique(times[~np.isnan(times)])).max(initial=0))
