"""From a column, some dates or a label for each row, to the groups of a table's rows."""

from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from expx.data.columns.cells import is_blank
from expx.data.columns.dates import row_moments
from expx.data.frames import Name, plain_name
from expx.data.messages import listing, warn
from expx.data.schema import unknown_column

FEWEST_ROWS = 20
MOST_GROUPS = 20
GROUPS = "the groups"  # Why their column is no variable.


class Groups(NamedTuple):
    """Each row's position among the `labels`, or −1 if it is in no group; and the `column` that said so, if one did."""

    codes: np.ndarray
    labels: list[Any]
    column: Name | None = None


def find_groups(frame: pd.DataFrame, by: Any) -> Groups:
    """The groups that `by` stands for: see `expx.differences`."""
    by = by[0] if isinstance(by, list) and len(by) == 1 else by
    is_one = isinstance(by, tuple) or np.ndim(by) == 0
    names = {str(name): name for name in frame.columns}
    if is_one and (text := str(plain_name(by))) in names:
        return _by_label(frame[names[text]], names[text])
    if not is_one and len(by) == len(frame):
        is_shuffled = isinstance(by, pd.Series) and not by.index.equals(frame.index) and by.index.is_unique
        return _by_label(by.loc[frame.index] if is_shuffled and frame.index.isin(by.index).all() else pd.Series(by))
    cuts = [_as_date(cut) for cut in ([by] if is_one else by)]
    if is_one and cuts[0] is None:
        raise unknown_column(plain_name(by), list(frame.columns))
    if not cuts or None in cuts:
        raise ValueError(
            f"by must be one column, some dates, or a label for each of the {len(frame):,} rows, "
            f"but it lists {len(by):,} other things."
        )
    return _by_date(frame, sorted(set(cuts)))


def require_rows(groups: Groups, sizes: np.ndarray) -> None:
    """Refuse groups whose effective `sizes` are too small for any test."""
    if small := [
        f"{label!r} has {size:.0f}" for label, size in zip(groups.labels, sizes, strict=True) if size < FEWEST_ROWS
    ]:
        raise ValueError(f"Each group needs at least {FEWEST_ROWS} rows, but {listing(small, show=str)}.")


def _as_date(cut: Any) -> Any:
    """Only text that starts with its year is a date, for 01/02/2020 could be either of two."""
    if isinstance(cut, pd.Period):
        return cut.start_time
    if not (isinstance(cut, date | np.datetime64) or (isinstance(cut, str) and len(cut) >= 4 and cut[:4].isdigit())):
        return None
    try:
        return pd.Timestamp(cut).tz_localize(None)
    except ValueError:
        return None


def _by_label(cells: pd.Series, column: Name | None = None) -> Groups:
    codes, labels = pd.factorize(cells.mask(cells.astype(object).map(is_blank).astype(bool)), sort=True)
    subject = "by" if column is None else f"Column {column!r}"
    if not 2 <= len(labels) <= MOST_GROUPS:
        hint = " Cut it into a few bands, or give a date to split the rows at." * (len(labels) > 1)
        raise ValueError(f"{subject} has {len(labels):,} different value(s), not 2 to {MOST_GROUPS} groups.{hint}")
    if missing := np.count_nonzero(codes < 0):
        warn(f"{subject} gives no group for {missing:,} row(s), which are left out.")
    whole = [int(label) if isinstance(label, float) and label.is_integer() else label for label in labels.tolist()]
    return Groups(np.asarray(codes), whole, column)


def _by_date(frame: pd.DataFrame, cuts: list[pd.Timestamp]) -> Groups:
    """Each date is the first moment of a new group."""
    names = [str(cut).removesuffix(" 00:00:00") for cut in cuts]
    if (moments := row_moments(frame)) is None:
        raise ValueError(f"There is no column named {names[0]!r}, and the rows have no dates to split at it.")
    codes = np.searchsorted([cut.timestamp() for cut in cuts], moments.local, side="right")
    codes[np.isnan(moments.local)] = -1
    if len(np.unique(codes[codes >= 0])) <= len(cuts):
        first, last = pd.to_datetime([np.nanmin(moments.local), np.nanmax(moments.local)], unit="s").date
        raise ValueError(f"Splitting at {', '.join(names)} leaves a group empty: the rows run from {first} to {last}.")
    if missing := np.count_nonzero(codes < 0):
        warn(f"There is no date for {missing:,} row(s), which are left out.")
    return Groups(codes, [f"before {names[0]}", *(f"from {name}" for name in names)])
