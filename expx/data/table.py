"""From a user's table to the numbers and the schema that estimators work with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, get_args

import numpy as np
import pandas as pd

from expx.data.columns.codes import Codes, find_codes
from expx.data.columns.column import ORDERED_CATEGORY, Column, Kind
from expx.data.columns.kinds import Map, is_count, recognise_kinds
from expx.data.columns.roles import find_role, is_measurement
from expx.data.columns.scales import Levels, declared_scale
from expx.data.copies import find_copies
from expx.data.frames import Name, as_frame, plain_name, require_shape, tuple_names
from expx.data.messages import listing, warn
from expx.data.notices import code_notices, column_notices, price_notices, reasons, refuse_summary_matrix
from expx.data.schema import Schema, unknown_column
from expx.runtime.memory import require_memory

_BAND_ROWS = 256
_COPIED_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is a new (rows, variables) float64 array, stored column by column, with NaN for missing cells.

    `copies` lists the groups of columns, by position, that are linear functions of each other.
    """

    values: np.ndarray
    schema: Schema
    copies: Sequence[Sequence[int]] = ()


def as_table(
    data: Any,
    *,
    kinds: Mapping[Any, Kind | Levels] | None = None,
    set_aside: Mapping[Any, str] | None = None,
    min_columns: int = 2,
    each: Map = map,
) -> Table:
    """Check an array, a list of rows, a frame or an AnnData object, and recognise the kind of each column.

    `kinds` overrides the recognition, by column name; a list of levels, lowest first, makes a column ordinal.
    `set_aside` gives the reason for each column that the caller puts to another use. Other columns that are left out,
    constant or copied, and columns that look like prices, are named in a `DataWarning`. `each` maps the work over
    blocks of columns.

    >>> table = as_table({"dose": [0.5, 1.25, 3.0], "sex": ["f", "m", "f"]})
    >>> [column.kind for column in table.schema.columns]
    ['continuous', 'binary']
    """
    frame, named = as_frame(data)
    require_shape(frame.shape, min_rows=2, min_columns=min_columns)
    declared, levels = _declared_kinds(kinds or {}, frame.columns.tolist())
    aside = _by_column(set_aside or {}, frame.columns.tolist())
    require_memory(8 * frame.size, f"Taking in a table of {len(frame):,} rows and {frame.shape[1]:,} columns")

    values, drafts, ignored = _encode(frame, declared, levels, aside, each)
    if len(drafts) < min_columns:
        raise ValueError(
            f"The table has too few variables: found {len(drafts)} feature(s) while a minimum of {min_columns} is "
            f"required. These columns are not variables: {reasons(ignored)}."
        )

    refuse_summary_matrix(values)

    columns = [
        Column(draft.name, _settle_kind(draft, x, recognised, declared.get(draft.name)), draft.labels, draft.dtype)
        for draft, x, recognised in zip(drafts, values.T, recognise_kinds(values, each), strict=True)
    ]
    sure, suspect = (_undeclared(codes, columns, declared) for codes in find_codes(values, columns, each))
    for at, codes in sure.items():
        values[np.isin(values[:, at], codes), at] = np.nan
        columns[at] = replace(columns[at], kind=recognise_kinds(values[:, [at]])[0], missing=codes)

    schema = Schema(tuple(columns), ignored, named, tuple(frame.columns), tuple_names(data))
    copies = find_copies(values, each)
    for notice in (
        *column_notices(schema, aside, copies),
        *code_notices(schema.names, sure, suspect),
        *price_notices(frame, schema, values),
    ):
        warn(notice)
    return Table(values, schema, copies)


def _undeclared(codes: Codes, columns: list[Column], declared: dict[Name, Kind]) -> Codes:
    return {at: found for at, found in codes.items() if columns[at].name not in declared}


def _encode(
    frame: pd.DataFrame, declared: dict[Name, Kind], levels: dict[Name, Levels], aside: dict[Name, str], each: Map
) -> tuple[np.ndarray, list[Column], dict[Name, str]]:
    """The values of the variables, their columns with the kind still open, and why the others are left out."""
    values = np.empty(frame.shape, order="F")
    drafts: list[Column] = []
    ignored: dict[Name, str] = {}
    headings = list(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    are_plain = [is_measurement(name, dtype) and name not in levels and name not in aside for name, dtype in headings]
    for plain, run in groupby(range(len(headings)), are_plain.__getitem__):
        first, *rest = run
        span = slice(first, first + 1 + len(rest))
        if plain and _copy_finite(frame.iloc[:, span].to_numpy(), values[:, len(drafts) :][:, : 1 + len(rest)], each):
            drafts += [Column(name, "continuous", None, _type_name(dtype)) for name, dtype in headings[span]]
            continue
        for name, cells in frame.iloc[:, span].items():
            if name in aside:
                ignored[name] = aside[name]
            elif name in levels:
                draft = declared_scale(cells, levels[name])
                values[:, len(drafts)] = draft.encode(cells)
                drafts.append(draft)
            elif (role := find_role(cells, declared.get(name))).reason is None:
                draft = Column(name, "continuous", role.labels, _type_name(cells.dtype))
                values[:, len(drafts)] = draft.encode(cells)
                drafts.append(draft)
            else:
                ignored[name] = role.reason
    return values[:, : len(drafts)], drafts, ignored


def _copy_finite(source: np.ndarray, target: np.ndarray, each: Map) -> bool:
    """Copy in bands of rows, which keeps a transposition in the cache; say whether no cell is infinite."""
    band = len(source) if source.flags.f_contiguous else _BAND_ROWS

    def copy(columns: slice) -> bool:
        for first in range(0, len(source), band):
            target[first : first + band, columns] = source[first : first + band, columns]
        return not np.isinf(target[:, columns]).any()

    spans = [slice(first, first + _COPIED_COLUMNS) for first in range(0, source.shape[1], _COPIED_COLUMNS)]
    return all(each(copy, spans))


def _type_name(dtype: Any) -> str:
    if isinstance(dtype, np.dtype) and dtype == np.float64:
        return "float64"  # NumPy is slow to spell its types, which shows on wide tables
    return ORDERED_CATEGORY if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else str(dtype)


def _by_column(entries: Mapping[Any, Any], names: list[Name]) -> dict[Name, Any]:
    """The entries under the table's own names, since a command line gives numbers as text."""
    if not entries:
        return {}
    known: dict[Name, Name] = {str(name): name for name in names} | {name: name for name in names}
    entries = {plain_name(name): entry for name, entry in entries.items()}
    for name in entries:
        if name not in known:
            raise unknown_column(name, names)
    return {known[name]: entry for name, entry in entries.items()}


def _declared_kinds(
    kinds: Mapping[Any, Kind | Levels], names: list[Name]
) -> tuple[dict[Name, Kind], dict[Name, Levels]]:
    """The entries that name a kind, and those that list levels."""
    if not isinstance(kinds, Mapping):
        raise TypeError(f"kinds must map column names to kinds, such as {{'region': 'categorical'}}, not {kinds!r}.")
    entries = _by_column(kinds, names)
    levels = {name: entries.pop(name) for name in list(entries) if isinstance(entries[name], list | tuple)}
    for name, kind in entries.items():
        if not isinstance(kind, str) or kind not in get_args(Kind):
            raise ValueError(
                f"The kind of column {name!r} must be one of {listing(get_args(Kind))}, or a list of its levels in "
                f"order, not {kind!r}."
            )
    return entries, levels


def _settle_kind(draft: Column, values: np.ndarray, recognised: Kind, declared: Kind | None) -> Kind:
    if draft.labels is not None and recognised not in ("constant", "binary"):
        recognised = "ordinal" if draft.dtype == ORDERED_CATEGORY else "categorical"
    if declared is None or declared == recognised or recognised == "constant":
        return recognised
    objection = None
    if declared in ("binary", "constant"):
        objection = f"it has {len(np.unique(values[~np.isnan(values)]))} different values"
    elif declared == "count" and not is_count(values[~np.isnan(values)]):
        objection = "it has negative or fractional values"
    elif declared == "ordinal" and recognised == "categorical" and draft.labels and isinstance(draft.labels[-1], str):
        objection = "its labels have no order. List them from lowest to highest, in place of the kind or with --levels"
    if objection:
        raise ValueError(f"Column {draft.name!r} cannot have the kind {declared!r}: {objection}.")
    return declared
