"""Prices into returns, on one calendar."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from expx.data.columns.cells import to_finite_numbers
from expx.data.columns.dates import DAY, Moments, date_columns, is_monotone, row_moments
from expx.data.columns.roles import is_date_name
from expx.data.frames import require_shape
from expx.data.messages import cell_name, listing, warn
from expx.data.prices.instruments import are_fields_of_one, by_instrument, number_columns

# Holidays are shorter than this many rows. A move over a longer gap is not comparable with its row's others.
_LONGEST_GAP = 10
_SHORTEST_NIGHT = DAY / 6
_FEW_MARKS = 3
_HALF_HOUR = 1800
_SUNDAY, _FRIDAY = 3, 1  # 1970 began on a Thursday
_PERIOD_ENDS = {"M": "ME", "Q": "QE", "Y": "YE"}


def to_returns(
    frame: Any,
    kind: Literal["log", "simple"] = "log",
    *,
    price: Any = None,
    resample: str | None = None,
    drop_nights: bool = False,
) -> pd.DataFrame:
    """Turn prices into log(pₜ / pₜ₋₁) or pₜ / pₜ₋₁ − 1, with a column for each instrument and the oldest row first.

    The frame may be wide, long, or have two levels of column names. With dates, a return runs from its own series'
    last price; without, rows are taken to be oldest first, and a return next to a missing price is missing. In a
    wide frame, a row keeps the label, dates and text of the row that ends it.

    price: the field to use. The default is the adjusted close, or else the close.
    resample: use the last price of each period, such as "5min", "D", "W" or "M".
    drop_nights: leave out the returns of intraday prices that span a night.

    >>> to_returns({"day": ["2024-01-03", "2024-01-02"], "a": [3.0, 2.0]}, "simple")
              day    a
    0  2024-01-03  0.5
    """
    if kind not in ("log", "simple"):
        raise ValueError(f"The kind of returns must be 'log' or 'simple', not {kind!r}.")
    table = by_instrument(frame, price)
    names = number_columns(table)
    require_shape((len(table), len(names)), min_rows=2, min_columns=1)
    if are_fields_of_one(names):
        warn(
            f"The columns {listing(names)} look like the fields of one instrument, not like several instruments. "
            "For a graph of instruments, give a file for each, a folder of them, or a table that holds them all."
        )
    prices = np.column_stack([_positive(table[name]) for name in names])
    moments = _calendar(table)
    if moments is not None:
        rows, ratios = _ratios_by_date(prices, moments, resample, drop_nights)
    elif resample or drop_nights:
        raise ValueError("Resampling and dropping nights need a column or an index of dates, and the table has none.")
    else:
        rows, ratios = np.arange(1, len(prices)), prices[1:] / prices[:-1]
    returns = dict(zip(names, (np.log(ratios) if kind == "log" else ratios - 1).T, strict=True))
    columns = [returns[name] if name in returns else cells.array[rows] for name, cells in table.items()]
    return pd.DataFrame(dict(enumerate(columns)), index=table.index[rows]).set_axis(table.columns, axis=1)


def _positive(cells: pd.Series) -> np.ndarray:
    prices = to_finite_numbers(cells)
    if np.any(prices <= 0):
        row = int(np.argmax(prices <= 0))
        marks = np.unique(prices[prices <= 0])
        remedy = "If the table holds returns already, do without --returns"
        if len(marks) <= _FEW_MARKS:
            remedy = f"If that price is missing, pass {' '.join(f'--missing {mark:.15g}' for mark in marks)}"
        raise ValueError(
            f"Returns need positive prices, but {cell_name(cells, row)} holds {prices[row]:g}. {remedy}. "
            f"If the column does not hold prices, pass --ignore {str(cells.name)!r}."
        )
    return prices


def _calendar(table: pd.DataFrame) -> Moments | None:
    moments = row_moments(table)
    if moments is not None and np.isnan(moments.local).mean() < 0.5:
        return moments
    if unread := [*table.columns[date_columns(table)]] or [name for name, cells in table.items() if _may_date(cells)]:
        warn(
            f"The order of the dates in {listing(unread)} cannot be told, so the rows were taken to be oldest first. "
            "If they are not, write the dates like 2024-01-31."
        )
    return None


def _may_date(cells: pd.Series) -> bool:
    """Whether a column that was not read as dates is named like one, or is text with a year in each cell."""
    has_years = cells.dtype.kind == "O" and cells.iloc[:20].astype(str).str.contains(r"\b(?:19|20)\d\d\b").all()
    return has_years or is_date_name(cells.name)


def _ratios_by_date(
    prices: np.ndarray, moments: Moments, resample: str | None, drop_nights: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The table's row that ends each step, and each price over its series' price before."""
    rows = _oldest_first(moments.times, ~np.isnan(prices).all(axis=1))
    prices, local = prices[rows], moments.local[rows]
    days = trading_days(local, ~np.isnan(prices))
    if days is not None:
        prices, ends = _last_of_each(days, prices)
        rows, local = rows[ends], days[ends] * DAY
    else:
        _question_repeats(moments.times, prices, rows, is_resampled=bool(resample))
    if resample:
        prices, ends = _last_of_each(_periods(local, resample), prices)
        rows = rows[ends]
    present, steps = ~np.isnan(prices), np.arange(len(prices))[:, None]
    before = np.maximum.accumulate(np.where(present, steps, 0))[:-1]
    ratios = prices[1:] / np.take_along_axis(prices, before, axis=0)
    ratios[steps[:-1] - before > _LONGEST_GAP] = np.nan
    if drop_nights:
        times = moments.times[rows]
        usual = np.median(np.diff(times)) if len(times) > 1 else DAY
        if days is not None or usual > DAY / 2:
            raise ValueError("Nights can be dropped only from intraday returns, and these are daily or longer.")
        ratios[times[1:, None] - times[before] > max(_SHORTEST_NIGHT, 2 * usual)] = np.nan
    kept = ~np.isnan(ratios).all(axis=1)
    return rows[1:][kept], ratios[kept]


def _oldest_first(times: np.ndarray, has_prices: np.ndarray) -> np.ndarray:
    if len(undated := np.flatnonzero(np.isnan(times) & has_prices)):
        warn(f"These rows, from 0, have no date that can be read and were left out: {listing(undated.tolist())}.")
    rows = np.flatnonzero(~np.isnan(times) & has_prices)
    if len(rows) < 2:
        raise ValueError(f"Returns need at least two rows of prices, but the table has {len(rows)}.")
    if is_monotone(times[rows]):
        return rows if times[rows[0]] <= times[rows[-1]] else rows[::-1]
    return rows[np.argsort(times[rows], kind="stable")]


def _question_repeats(times: np.ndarray, prices: np.ndarray, rows: np.ndarray, *, is_resampled: bool) -> None:
    """Ticks may share a time. But so do the rows of several instruments, between which there is no return."""
    present = ~np.isnan(prices)
    if pd.DataFrame(present).groupby(times[rows]).any().to_numpy().sum() > 0.8 * present.sum():
        return
    remedy = "If the rows belong to several instruments, add a column 'ticker' that names each row's"
    if not is_monotone(times):
        raise ValueError(f"The dates repeat and are out of order. {remedy}; otherwise sort the rows by time.")
    if not is_resampled:
        warn(f"The dates repeat, and the rows of each were taken as successive prices. {remedy}.")


def trading_days(local: np.ndarray, present: np.ndarray) -> np.ndarray | None:
    """The day of each row, in days since 1970, if the series have one price a day. Otherwise None."""
    days, clock = np.divmod(local, DAY)
    n_daily = pd.DataFrame(present).groupby(days).any().to_numpy().sum()
    if n_daily < 0.9 * present.sum():  # A day is often listed twice by mistake.
        return None
    # Midnight in an eastern market, written in UTC, falls on the evening before: Sunday to Thursday.
    for stamp in np.unique(clock[(clock >= DAY / 2) & (clock % _HALF_HOUR == 0)]):
        weekdays = set(days[clock == stamp] % 7)
        if _SUNDAY in weekdays and _FRIDAY not in weekdays:
            days[clock == stamp] += 1
    return days


def _periods(local: np.ndarray, rule: str) -> np.ndarray:
    try:
        period = pd.Grouper(freq=_PERIOD_ENDS.get(rule, rule))
        return pd.Series(0, pd.to_datetime(local, unit="s")).groupby(period).ngroup().to_numpy()
    except TypeError, ValueError:
        raise ValueError(f"--resample must be a period such as 5min, 1h, D, W or M, not {rule!r}.") from None


def _last_of_each(periods: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each series' last price in each period, and the period's last row."""
    ends = pd.Series(np.arange(len(periods))).groupby(periods).last().to_numpy()
    return pd.DataFrame(prices).groupby(periods).last().to_numpy(), ends
