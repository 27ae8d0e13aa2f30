"""One table from several files, each of which holds one dated series."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import to_finite_numbers
from expx.data.columns.dates import DAY, Moments, row_moments
from expx.data.messages import listing, warn
from expx.data.prices.instruments import by_instrument, last_prices, number_columns, one_price
from expx.data.prices.returns import trading_days
from expx.io.formats import COMPRESSED, TYPED_READERS
from expx.io.labelled import LABELLED_READERS
from expx.io.workbooks import WORKBOOKS

_TABLES = {".csv", ".tsv", ".txt", ".zip", *COMPRESSED, *WORKBOOKS, *TYPED_READERS, *LABELLED_READERS}


def tables_in(folder: Path) -> list[Path]:
    # Excel keeps a lock file beside each open workbook.
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$")))
    tables = [path for path in files if path.suffix.lower() in _TABLES and not path.stem.lower().startswith("readme")]
    if not tables:
        raise ValueError(f"Cannot read {folder}. The folder holds no table, such as a .csv file.")
    if others := [path.name for path in files if path not in tables]:
        warn(f"These files in {folder} are not tables and were left out: {listing(others)}.")
    return tables


def series_name(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).stem


def join_series(paths: Sequence[Path], read: Callable[[Path], pd.DataFrame], price: Any) -> pd.DataFrame:
    """A column of dates, oldest first, and a column for each file, empty on the dates that it lacks."""
    names = pd.Index([series_name(path) for path in paths])
    if names.has_duplicates:
        same = [str(path) for path, is_same in zip(paths, names.duplicated(keep=False), strict=True) if is_same]
        raise ValueError(f"Each file gives its name to a column, so these cannot be read together: {listing(same)}.")
    found = [_series(path, read(path), price) for path in paths]
    days = [trading_days(moments.local, np.ones((len(values), 1), bool)) for moments, values in found]
    are_daily = all(own is not None for own in days)
    columns = {}
    for name, path, (moments, values), own in zip(names, paths, found, days, strict=True):
        times = own * DAY if own is not None and are_daily else moments.times
        columns[name] = last_prices(pd.Series(values, times), f"date in {path}")
    joined = pd.concat(columns, axis=1).sort_index()
    if joined.notna().sum(axis=1).max() < min(2, len(paths)):
        raise ValueError(f"The files are joined by date, but no two have a date in common: {listing(map(str, paths))}.")
    dates = pd.Series(pd.to_datetime(joined.index, unit="s"), name="Date")
    return pd.concat([dates, joined.reset_index(drop=True)], axis=1)


def _series(path: Path, frame: pd.DataFrame, price: Any) -> tuple[Moments, np.ndarray]:
    """A file's dates and values."""
    try:
        frame = by_instrument(frame, price)
        moments, numbers = row_moments(frame), number_columns(frame)
        if moments is None:
            raise ValueError("It has no dates whose order can be told. Write them like 2024-01-31.")
        values = to_finite_numbers(frame[numbers[0] if len(numbers) == 1 else one_price(numbers)])
    except ValueError as error:
        raise ValueError(
            f"Several files are joined by date, one series a file, but {path} cannot be. {error}"
        ) from None
    if n_undated := np.sum(np.isnan(moments.local) & ~np.isnan(values)):
        warn(f"{n_undated:,} rows of {path} have no date that can be read, and were left out.")
    kept = ~np.isnan(moments.local + values)
    offset = np.broadcast_to(moments.offset, kept.shape)[kept]
    return Moments(moments.local[kept], offset), values[kept]
