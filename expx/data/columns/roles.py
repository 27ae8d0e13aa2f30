"""Which columns are numbers, which are categories, and which are not variables at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import (
    distinct_cells,
    has_unit,
    holds_numbers,
    is_blank,
    is_date,
    is_gap,
    looks_numeric,
    narrowed,
    to_label,
)

MAX_TEXT_LEVELS = 30
MAX_DECLARED_LEVELS = 100

DATES = "dates or times"
IDENTIFIERS = "row identifiers"

_FEW_LEVELS = 5
_SAMPLE_CELLS = 2000
_SPREADSHEET_DAYS = 10_000  # 1927, in days since 1900
_UNIX_SECONDS = 500_000_000  # 1985, in seconds since 1970

_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")
_COUNTER_NAME = re.compile(
    r"index|idx|#|n[or]\.?|(row|obs|observation|record|case|subject|participant|sample)[\W_]?(names?|number|no)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha|datetime|timestamp)([\W_].*)?|day)|.*[a-z]Date")
_TIME_NAME = re.compile(r"(.*[\W_])?(time|epoch)|ts|.*_at", re.IGNORECASE)
_IP_ADDRESS = re.compile(r"(?!\d+(\.\d{3}){3}$)\d{1,3}(\.\d{1,3}){3}")  # but not 1.234.567.890


@dataclass(frozen=True)
class Role:
    """A column is ignored if it has a `reason`, a category if it has `labels`, and otherwise numbers."""

    labels: tuple[Any, ...] | None = None
    reason: str | None = None


def find_role(cells: pd.Series, kind: str | None = None) -> Role:
    """Decide from the cells, and the column's name, what it is. A `kind` from the user makes it a variable."""
    if cells.dtype.kind == "m":
        return Role()
    cells = narrowed(cells)
    if holds_numbers(cells.dtype):
        return Role(reason=None if kind else _bookkeeping(cells))
    if cells.dtype.kind == "M" and not kind:
        return Role(reason=DATES)
    if kind in ("continuous", "zero_inflated", "count"):
        return Role()
    if cells.dtype == object and _is_nested(cells):
        return Role(reason="lists or records")
    codes, distinct = distinct_cells(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return _role_of_text(cells.name, distinct, counts, kind)
    if not kind and distinct and all(map(is_date, distinct)):
        return Role(reason=DATES)
    # Only ordered categories keep their order: polars lists the others as the rows bring them.
    levels = cells.cat.remove_unused_categories().cat.categories.tolist()
    declared = kind or ("categorical" if len(levels) <= _FEW_LEVELS else None)
    return _category(levels, counts, MAX_DECLARED_LEVELS, declared, sort=not cells.cat.ordered)


def is_measurement(name: Any, dtype: Any) -> bool:
    """Whether a column's name and type alone show that it holds numbers, which spares wide tables a look at each."""
    return isinstance(dtype, np.dtype) and dtype.kind == "f" and (isinstance(name, int) or not _is_telling(name))


def may_be_dates(name: Any, dtype: Any, first: Any) -> bool:
    """False where a column's name, type and first cell rule dates out, which spares wide tables a look at each."""
    if not isinstance(dtype, np.dtype) or not holds_numbers(dtype):
        return True
    return not first < _SPREADSHEET_DAYS and not is_measurement(str(name), dtype)


def is_date_name(name: Any) -> bool:
    return _DATE_NAME.fullmatch(str(name)) is not None


def _is_telling(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_UNNAMED, _ID_NAME, _COUNTER_NAME, _DATE_NAME, _TIME_NAME))


def _role_of_text(name: Any, distinct: list[Any], counts: np.ndarray, kind: str | None) -> Role:
    filled = {cell: count for cell, count in _sample(distinct, counts) if not is_gap(cell)}
    n_filled = sum(filled.values())
    if not kind and 2 * sum(count for cell, count in filled.items() if is_date(cell)) > n_filled:
        return Role(reason=DATES)
    if not kind and 2 * sum(bool(_IP_ADDRESS.fullmatch(str(cell))) for cell in filled) > len(filled):
        return Role(reason="network addresses")
    words = {cell: count for cell, count in filled.items() if not looks_numeric(cell)}
    are_levels = 0 < len(filled) <= min(MAX_TEXT_LEVELS, n_filled // 2) and all(
        cell in words or has_unit(cell) for cell in filled
    )
    if 2 * sum(words.values()) <= n_filled and not are_levels and kind not in ("categorical", "binary"):
        if not kind and filled and _is_identifier(name, len(distinct), int(counts.sum())):
            return Role(reason=IDENTIFIERS)
        if not kind and len(words) > max(MAX_TEXT_LEVELS, len(filled) // 10):
            return Role(reason=f"codes, some of them numbers and some text such as {min(map(str, words))!r}")
        return Role()  # a cell that is not a number is an error, which encoding raises
    return _category([cell for cell in distinct if not is_blank(cell)], counts, MAX_TEXT_LEVELS, kind, sort=True)


def _sample(distinct: list[Any], counts: np.ndarray) -> Iterator[tuple[Any, int]]:
    """Some of the cells with their counts. They are chosen by hash, so the order of rows does not matter."""
    chosen = np.arange(len(distinct))
    if len(distinct) > _SAMPLE_CELLS:
        hashes = pd.util.hash_array(np.array(list(map(str, distinct)), dtype=object), categorize=False)
        chosen = np.argpartition(hashes, _SAMPLE_CELLS)[:_SAMPLE_CELLS]
    return ((distinct[at], int(counts[at])) for at in chosen)


def _category(cells: list[Any], counts: np.ndarray, max_levels: int, kind: str | None, *, sort: bool) -> Role:
    labels = list(dict.fromkeys(map(to_label, cells)))
    n_cells = int(counts.sum())
    if not kind and len(labels) == n_cells > 2:
        return Role(reason="identifiers or free text")
    if not kind and len(labels) > min(max_levels, max(_FEW_LEVELS, n_cells // 2)):
        return Role(reason=f"text with {len(labels)} different values, too many for a category")
    if sort:
        labels.sort(key=lambda label: (isinstance(label, str), label))
    return Role(tuple(labels) or None)


def _is_nested(cells: pd.Series) -> bool:
    present = cells.dropna()
    return len(present) > 0 and all(isinstance(cell, list | dict | set | np.ndarray) for cell in present)


def _is_identifier(name: Any, n_levels: int, n_cells: int) -> bool:
    """Whether a column of whole numbers is an identifier. Values alone cannot tell: 1..n may as well be ranks."""
    if _ID_NAME.fullmatch(str(name)):
        return n_levels == n_cells or n_levels > MAX_TEXT_LEVELS
    return n_levels == n_cells and bool(_COUNTER_NAME.fullmatch(str(name)))


def _bookkeeping(cells: pd.Series) -> str | None:
    """Why a numeric column is not a measurement, if so."""
    name = str(cells.name)
    if cells.dtype.kind in "iu" and _are_compact_dates(cells):
        return DATES
    if _UNNAMED.fullmatch(name):
        return IDENTIFIERS
    if not _is_telling(name):
        return None
    numbers = cells.dropna().to_numpy(float)
    if len(numbers) == 0:
        return None
    if _DATE_NAME.fullmatch(name) and numbers.min() >= _SPREADSHEET_DAYS:
        return DATES
    if _TIME_NAME.fullmatch(name) and numbers.min() >= _UNIX_SECONDS:
        return DATES
    is_whole = np.array_equal(numbers, np.rint(numbers))
    return IDENTIFIERS if is_whole and _is_identifier(name, len(np.unique(numbers)), len(cells)) else None


def _are_compact_dates(cells: pd.Series) -> bool:
    """Whether whole numbers are all like 20240131."""
    if cells.hasnans or not 19_000_101 <= cells.iat[0] <= 21_001_231:
        return False
    days = pd.Series(cells.unique()).astype(str)
    return len(days) > _FEW_LEVELS and bool(pd.to_datetime(days, format="%Y%m%d", errors="coerce").notna().all())
