"""Long, two-level and joined tables of prices, brought to one column for each instrument."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import holds_numbers, to_finite_numbers
from expx.data.columns.dates import date_columns, row_times, with_parts_joined
from expx.data.columns.roles import Role, find_role
from expx.data.frames import as_frame, plain_name
from expx.data.messages import listing, warn
from expx.data.prices.fields import (
    INSTRUMENT_NAME,
    are_fields,
    best_close,
    field_rank,
    is_close,
    is_surely_close,
    split_field,
)

# Above this share of repeats, dates alone, or with a given column, do not tell the rows apart.
_REPEATS = 0.2


def by_instrument(data: Any, price: Any = None) -> pd.DataFrame:
    """The table with one column of prices for each instrument. One that is so already comes back as it is."""
    frame = data if isinstance(data, pd.DataFrame) else as_frame(data)[0]
    if len(frame) < 2:
        raise ValueError(f"Returns need at least two rows of prices, but the table has {len(frame)}.")
    if frame.columns.nlevels == 2:
        return _from_levels(frame, price)
    as_frame(frame)  # refuses repeated names
    frame = with_parts_joined(frame)
    flat = _rows_of_one_field(_with_index_as_columns(frame), price)
    if (key := instrument_column(flat)) is not None:
        return _from_long(flat, key, price)
    numbers = number_columns(frame)
    if (joined := _from_joined_names(frame, numbers, price)) is not None:
        return joined
    if price is None:
        return frame
    chosen = one_price(numbers, price)
    others = [name for name in frame.columns if name != chosen and (name in numbers or field_rank(name) is not None)]
    return frame.drop(columns=others)


def number_columns(frame: pd.DataFrame) -> list[Any]:
    return [name for name, cells in frame.items() if find_role(cells) == Role()]


def one_price(names: Sequence[Any], price: Any = None) -> Any:
    """Which of one instrument's columns holds its price."""
    if (chosen := best_close(names, price)) is not None:
        return chosen
    if price is None and len(names) == 1 and field_rank(names[0]) is None:
        return names[0]
    if not names:
        raise ValueError("The table has no column of numbers.")
    problem = "No column is named like a closing price" if price is None else f"There is no price named {price!r}"
    raise ValueError(f"{problem}. Choose one of {listing(names)} with --price, or price= in Python.")


def are_fields_of_one(names: Sequence[Any]) -> bool:
    """Whether the columns are one instrument's close, with its open, high, low or volume."""
    fields = [name for name in names if field_rank(name) is not None]
    return len(fields) > 1 and any(map(is_close, fields)) and are_fields(names)


def _from_levels(frame: pd.DataFrame, price: Any) -> pd.DataFrame:
    # reset_index() leaves a date under a name whose second level is empty.
    labels = [name for name in frame.columns if "" in name]
    pairs = [name for name in frame.columns if "" not in name]
    levels = [list(dict.fromkeys(pair[level] for pair in pairs)) for level in (0, 1)]
    level = max((0, 1), key=lambda at: (str(price) in map(str, levels[at]), are_fields(levels[at])))
    if price is None and not are_fields(levels[level]):
        return frame
    sources = _choose_fields(frame, {pair: (pair[1 - level], pair[level]) for pair in pairs}, price)
    sources = {name[0] or name[1]: name for name in labels} | sources
    return frame[list(sources.values())].set_axis(list(sources), axis=1)


def _from_joined_names(frame: pd.DataFrame, numbers: list[Any], price: Any) -> pd.DataFrame | None:
    splits = {name: split for name in numbers if (split := split_field(name))}
    priced = {instrument for instrument, field in splits.values() if best_close([field], price) is not None}
    splits = {name: split for name, split in splits.items() if split[0] in priced}
    if len(splits) == len(priced):
        return None
    names = {source: instrument for instrument, source in _choose_fields(frame, splits, price).items()}
    return frame.drop(columns=[name for name in splits if name not in names]).rename(columns=names)


def _choose_fields(frame: pd.DataFrame, splits: dict[Any, tuple[Any, Any]], price: Any) -> dict[Any, Any]:
    """Each instrument's column, given the instrument and the field of every column."""
    fields: dict[Any, dict[Any, Any]] = {}
    for name, (instrument, field) in splits.items():
        fields.setdefault(instrument, {})[field] = name
    chosen = {}
    for instrument, own in fields.items():
        # A download in which one ticker failed has an empty adjusted close.
        filled = [field for field, name in own.items() if frame[name].notna().any()]
        field = best_close(filled, price)
        chosen[instrument] = one_price(list(own), price) if field is None else field
    return {instrument: fields[instrument][field] for instrument, field in chosen.items()}


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    if isinstance(frame.index, pd.RangeIndex) or (frame.index.name is None and holds_numbers(frame.index.dtype)):
        return frame
    labels = frame.index.to_frame(index=False)
    labels = labels.loc[:, ~labels.columns.isin(frame.columns)]
    return pd.concat([labels, frame.reset_index(drop=True)], axis=1)


def _rows_of_one_field(frame: pd.DataFrame, price: Any) -> pd.DataFrame:
    """In a melted table, which has a row for each field, the rows of the price, with their values named after it."""
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "O" and isinstance(frame[name].iat[0], str) and field_rank(frame[name].iat[0]) is not None:
            fields = frame[name].dropna().unique().tolist()
            if any(map(is_surely_close, fields)) and len(values := number_columns(frame)) == 1:
                field = one_price(fields, price)
                return frame[frame[name] == field].drop(columns=name).rename(columns={values[0]: field})
    return frame


def instrument_column(frame: pd.DataFrame) -> Any:
    """In a long table, the column that says whose price each row holds; otherwise None."""
    dates = frame.columns[date_columns(frame)]
    keys = [
        name
        for name, dtype in frame.dtypes.items()
        if name not in dates
        and (not holds_numbers(dtype) or INSTRUMENT_NAME.fullmatch(str(name)))
        and pd.api.types.is_hashable(frame[name].iat[0])
        and 1 < frame[name].nunique() <= len(frame) / 2
    ]
    named = [name for name in keys if INSTRUMENT_NAME.fullmatch(str(name))]
    times = row_times(frame) if keys else None
    if times is not None and (repeats := pd.Series(times).dropna().duplicated().mean()) > _REPEATS:
        left = {name: pd.MultiIndex.from_arrays([times, frame[name]]).duplicated().mean() for name in keys}
        if telling := [name for name in keys if left[name] < _REPEATS * repeats]:
            return min(telling, key=lambda name: (name not in named, holds_numbers(frame[name].dtype), left[name]))
    return named[0] if named and any(map(is_close, frame.columns)) else None


def _from_long(frame: pd.DataFrame, key: Any, price: Any) -> pd.DataFrame:
    times = row_times(frame)
    if times is None:
        raise ValueError(
            f"Column {key!r} names an instrument on each row, but there are no dates to match the instruments by. "
            "Add a column of dates, written like 2024-01-31."
        )
    numbers = [name for name in number_columns(frame) if name != key and frame[name].notna().any()]
    try:
        field = one_price(numbers, price)
    except ValueError as error:
        raise ValueError(f"Column {key!r} names an instrument on each row; if not, --ignore it. {error}") from None
    placed = ~np.isnan(times) & frame[key].notna().to_numpy()
    if not placed.all():
        warn(f"{np.sum(~placed):,} rows have no date or no {key!r}, and were left out.")
    frame, times = frame[placed], times[placed]
    _, firsts, rows = np.unique(times, return_index=True, return_inverse=True)
    columns, instruments = pd.factorize(frame[key])
    prices = pd.Series(to_finite_numbers(frame[field]), pd.MultiIndex.from_arrays([rows, columns])).dropna()
    wide = (
        last_prices(prices, f"{key!r} and date").unstack().reindex(range(len(firsts)), columns=range(len(instruments)))
    )
    wide.columns = [plain_name(int(name) if isinstance(name, float) else name) for name in instruments]
    dates = frame.iloc[firsts, date_columns(frame)].reset_index(drop=True)
    return pd.concat([dates, wide], axis=1)


def last_prices(prices: pd.Series, key: str) -> pd.Series:
    """One price for each label of the index."""
    if not prices.index.has_duplicates:
        return prices
    groups = prices.groupby(level=list(range(prices.index.nlevels)))
    if n_conflicts := int((groups.nunique() > 1).sum()):
        warn(f"Several prices have the same {key}, in {n_conflicts:,} cases. The last of each was taken.")
    return groups.last()
