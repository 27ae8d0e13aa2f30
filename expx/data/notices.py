"""What a user should hear about a table that can be fitted, and the tables that should not be."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.codes import Codes
from expx.data.columns.column import Column
from expx.data.columns.roles import DATES
from expx.data.frames import Name
from expx.data.messages import listing
from expx.data.prices.fields import INSTRUMENT_NAME, is_close, is_surely_close
from expx.data.prices.instruments import instrument_column
from expx.data.prices.walks import find_prices
from expx.data.schema import Schema

_TO_RETURNS = "Convert them with `--returns log`, or with expx.data.to_returns(frame, 'log')."
_LONG_TABLE_COLUMNS = 100


def refuse_summary_matrix(values: np.ndarray) -> None:
    """Refuse a square table that is symmetric, or is one triangle of correlations."""
    size = len(values)
    if values.shape != (size, size):
        return
    lower, upper, diagonal = (
        values[np.tri(size, k=-1, dtype=bool)],
        values.T[np.tri(size, k=-1, dtype=bool)],
        values.diagonal(),
    )
    pairs = np.where(np.isnan(lower), upper, lower)
    if not np.any(pairs % 1 > 0):
        return
    are_correlations = np.nanmax(np.abs(pairs)) <= 1 and np.all(np.isnan(diagonal) | (np.abs(diagonal - 1) < 1e-3))
    is_triangle = np.isnan(lower).all() or np.isnan(upper).all()
    is_symmetric = np.allclose(lower, upper, rtol=1e-3, atol=0, equal_nan=True)
    if (is_symmetric and (are_correlations or size > 2)) or (is_triangle and are_correlations and size > 2):
        what = "correlation" if are_correlations else "covariance" if np.all(diagonal > 0) else "distance or adjacency"
        raise ValueError(
            f"The table is a {what} matrix of {size} variables, not a table of observations. The fit needs the rows "
            "that it was computed from: one for each observation, with a column for each variable."
        )


def reasons(ignored: Mapping[Name, str]) -> str:
    return listing(ignored, show=lambda name: f"{name!r} ({ignored[name]})")


def column_notices(schema: Schema, aside: Collection[Name], copies: Sequence[Sequence[int]]) -> list[str]:
    names, notices = schema.names, []
    if left_out := {name: reason for name, reason in schema.ignored.items() if name not in aside}:
        notices.append(f"These columns are not variables and were left out: {reasons(left_out)}.")
    if constant := [column.name for column in schema.columns if column.kind == "constant"]:
        notices.append(f"These columns are constant or empty, so they depend on nothing: {listing(constant)}.")
    if alike := [(column.name, group) for column in schema.columns for group in _lookalike_labels(column)]:
        groups = listing(alike, show=lambda found: f"{listing(found[1])} in {found[0]!r}")
        notices.append(f"These labels look alike but count as different categories: {groups}.")
    if copies:
        groups = listing(copies, show=lambda group: f"({listing(names[position] for position in group)})")
        notices.append(
            f"These columns are exact copies or multiples of each other: {groups}. "
            "They add nothing and distort densities, so keep one of each group."
        )
    return notices


def _lookalike_labels(column: Column) -> list[list[Any]]:
    """Labels that may be slips of the keyboard. They are not merged: the genotypes AA and Aa do differ."""
    groups: dict[str, list[Any]] = {}
    for label in column.labels or ():
        groups.setdefault(unicodedata.normalize("NFKC", str(label)).casefold().rstrip("."), []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def code_notices(names: Sequence[Name], sure: Codes, suspect: Codes) -> list[str]:
    def spelled(found: Codes) -> tuple[list[str], str]:
        codes = sorted({code for codes in found.values() for code in codes})
        return [f"{code:.10g}" for code in codes], listing((names[at] for at in found), limit=8)

    notices = []
    if sure:
        codes, where = spelled(sure)
        notices.append(
            f"{' and '.join(codes)}, far outside the scale that these columns share, will be read as missing: {where}. "
            "To keep such a value, declare its column's kind with --kind, or kinds= in Python."
        )
    if suspect:
        codes, where = spelled(suspect)
        notices.append(
            f"These columns repeat {' or '.join(codes)}, apart from their other values: {where}. It was kept as a "
            f"value. If it is a code for no answer, pass {' '.join(f'--missing {code}' for code in codes)}."
        )
    return notices


def price_notices(frame: pd.DataFrame, schema: Schema, values: np.ndarray) -> list[str]:
    may_be_long = DATES in schema.ignored.values() and frame.shape[1] < _LONG_TABLE_COLUMNS
    key = instrument_column(frame) if may_be_long and any(map(is_close, schema.names)) else None
    if key is not None and (any(map(is_surely_close, schema.names)) or INSTRUMENT_NAME.fullmatch(str(key))):
        return [f"The rows look like the prices of several instruments, named in column {key!r}. {_TO_RETURNS}"]
    if prices := find_prices(values):
        return [
            f"These columns look like prices, not returns: {listing((schema.names[at] for at in prices), limit=5)}. "
            f"Each row is close to the one before, so their levels make a poor graph and no density. {_TO_RETURNS}"
        ]
    return []
