"""Which columns are numbers, which are categories, and which are not variables at all."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expx.data.cells import distinct_cells, holds_numbers, is_blank, is_date, is_gap, looks_numeric, to_label

MAX_TEXT_LEVELS = 30
MAX_DECLARED_LEVELS = 100

DATES = "dates or times"
IDENTIFIERS = "row identifiers"

_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row([\W_]?(names?|id|number|no))?|#)|.*[a-z]I[dD]")
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datetime|timestamp)", re.IGNORECASE)
_TIME_NAME = re.compile(r"(.*[\W_])?(time|ts|epoch|day|at)", re.IGNORECASE)


@dataclass(frozen=True)
class Role:
    """A column is ignored if it has a `reason`, a category if it has `labels`, and otherwise numbers."""

    labels: tuple[Any, ...] | None = None
    reason: str | None = None


def find_role(cells: pd.Series, kind: str | None = None) -> Role:
    """Decide from the cells, and the column's name, what it is. A `kind` from the user makes it a variable."""
    if holds_numbers(cells.dtype):
        return Role(reason=None if kind else _bookkeeping(cells))
    if cells.dtype.kind == "M" and not kind:
        return Role(reason=DATES)
    if cells.dtype.kind == "m" and not kind:
        return Role(reason="durations; convert them to numbers to use them")
    if cells.dtype == object and _is_nested(cells):
        return Role(reason="lists or records")
    codes, distinct = distinct_cells(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    if isinstance(cells.dtype, pd.CategoricalDtype):
        used = set(distinct)
        labels = tuple(dict.fromkeys(to_label(label) for label in cells.cat.categories if label in used))
        if kind in ("continuous", "zero_inflated", "count"):
            return Role()
        if not kind and distinct and all(is_date(cell) for cell in distinct):
            return Role(reason=DATES)
        return _category(labels, int(counts.sum()), MAX_DECLARED_LEVELS, declared=bool(kind) or len(labels) <= 5)
    return _role_of_text(cells, distinct, counts, kind)


def _role_of_text(cells: pd.Series, distinct: list[Any], counts: np.ndarray, kind: str | None) -> Role:
    filled = [(cell, count) for cell, count in zip(distinct, counts.tolist(), strict=True) if not is_gap(cell)]
    n_filled = sum(count for _, count in filled)
    if not kind and 2 * sum(count for cell, count in filled if is_date(cell)) > n_filled:
        return Role(reason=DATES)
    n_numeric = sum(count for cell, count in filled if looks_numeric(cell))
    if 2 * n_numeric >= n_filled and kind not in ("categorical", "binary"):
        if not kind and n_filled == len(filled) > 0 and _is_identifier_name(cells.name):
            return Role(reason=IDENTIFIERS)
        return Role()  # a cell that is not a number is an error, which encoding raises
    if kind in ("continuous", "zero_inflated", "count"):
        return Role()
    labels = {to_label(cell) for cell in distinct if not is_blank(cell)}
    ordered = tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))
    return _category(ordered, int(counts.sum()), MAX_TEXT_LEVELS, declared=kind is not None)


def _category(labels: tuple[Any, ...], n_cells: int, max_levels: int, *, declared: bool) -> Role:
    if declared or len(labels) <= 2:
        return Role(labels or None)
    if len(labels) == n_cells:
        return Role(reason="identifiers or free text")
    if len(labels) > min(max_levels, max(5, n_cells // 2)):
        return Role(reason=f"text with {len(labels)} different values, too many for a category")
    return Role(labels)


def _is_nested(cells: pd.Series) -> bool:
    present = cells.dropna()
    return len(present) > 0 and all(isinstance(cell, list | dict | set | np.ndarray) for cell in present)


def _is_identifier_name(name: Any) -> bool:
    return isinstance(name, str) and bool(_UNNAMED.fullmatch(name) or _IDENTIFIER_NAME.fullmatch(name))


def _bookkeeping(cells: pd.Series) -> str | None:
    """Why a numeric column is not a measurement, if so. Values alone cannot tell: 1..n may as well be ranks."""
    name = cells.name
    if not isinstance(name, str):
        return None
    is_identifier, is_date_name = _is_identifier_name(name), bool(_DATE_NAME.fullmatch(name))
    if not (is_identifier or is_date_name or _TIME_NAME.fullmatch(name)):
        return None
    numbers = cells.dropna().to_numpy(float)
    if len(numbers) == 0 or not np.isfinite(numbers).all():
        return None
    if not is_identifier:
        # Spreadsheets count days from 1900; 20240131 and seconds since 1970 are larger still.
        return DATES if numbers.min() >= (10_000 if is_date_name else 19_000_101) else None
    n_levels = len(np.unique(numbers))
    is_whole = bool(np.all(numbers == np.rint(numbers)))
    # "index" is also a common name for a measurement, so it must not repeat.
    many = n_levels > MAX_TEXT_LEVELS and name.lower() != "index"
    return IDENTIFIERS if is_whole and (many or n_levels == len(cells)) else None
