"""What the cells of a column hold: numbers, labels, dates or gaps."""

import re
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from expx.data.messages import cell_name

# Missing wherever they stand.
BLANKS = frozenset({"", "na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "nat", "#n/a", "#na", "#n/a n/a", r"\n"})
# Missing among numbers, but fair names for a category.
GAPS = BLANKS | {"none", "nil", "missing", "-", "--", "–", "—", "?", ".", "..", "...", "n.a", "n/d", "#null!"}

_MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|märz?|apr(?:il)?|ma[yi]|jun[ei]?|jul[yi]?|aug(?:ust)?"
    r"|sep(?:t|tember)?|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:z|[a-z]{3,4})? ?(?:[+-]\d\d:?(?:\d\d)?)?"
_CALENDAR = "|".join(
    [
        r"\d{4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,2}[日.]?",
        r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)",
        r"(?:19|20)\d\d(?:[-/m]\d\d|[- ]?q[1-4]|-?w\d\d)",
        r"(?:\d\d?[-/]|q[1-4][- ])(?:19|20)\d\d",
        r"\d{8}t\d{4,6}z?",
        rf"(?:{_DAY}[-/ ]?)?{_MONTH}[-/, ]*\d{{2,4}}",
        rf"{_MONTH}[-/ ]{_DAY},?[-/ ]\d{{2,4}}",
        rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?",
        r"(?:19|20)\d{6}(?=[t, ]+\d)",
    ]
)
_DATE = re.compile(rf"{_WEEKDAY}(?:{_CALENDAR})(?:[t, ]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)
UNIT = r" ?[%$€£¥]| ?°[CF]?| [A-Za-zµμ][A-Za-z/]{0,5}"
_ENDS_IN_UNIT = re.compile(rf"\d(?:{UNIT})$")
_DRESSED_NUMBER = re.compile(rf"[-+−(]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?[-)]?(?:{UNIT})?\)?")


def holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "iuf"


def narrowed(cells: pd.Series) -> pd.Series:
    """A column of Python numbers as floats, which spares looking at each cell, and one of durations as seconds."""
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().astype(float)
    if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("floating", "integer", "mixed-integer-float"):
        return pd.to_numeric(cells)
    return cells


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in BLANKS


def is_gap(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in GAPS


def is_date(cell: Any) -> bool:
    if isinstance(cell, str):
        return _DATE.fullmatch(cell.strip()) is not None
    return isinstance(cell, date | time | np.datetime64 | pd.Period)


def looks_numeric(cell: Any) -> bool:
    """Whether a cell is a number, perhaps written with separators, a currency sign or a per cent sign."""
    if isinstance(cell, bool | np.bool_):
        return False
    return to_number(cell) is not None or (isinstance(cell, str) and bool(_DRESSED_NUMBER.fullmatch(cell.strip())))


def has_unit(cell: Any) -> bool:
    """Whether a cell that looks numeric is like "10 mg" or "5%", and so may as well be a name."""
    return isinstance(cell, str) and _ENDS_IN_UNIT.search(cell.strip()) is not None


def to_number(cell: Any) -> float | None:
    """A cell's value: NaN for a gap, and None for anything else that is not a plain number."""
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if is_gap(cell):
        return np.nan
    if not isinstance(cell, str) or "_" in cell:  # Python would read 1_2 as 12
        return None
    try:
        return float(cell)
    except ValueError:
        return None


def to_label(cell: Any) -> str | float | bool:
    """A cell as a category's name, in a form that JSON keeps."""
    if isinstance(cell, np.number | np.bool_):
        return cell.item()
    return cell if isinstance(cell, int | float) else str(cell).strip()


def distinct_cells(cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """The distinct cells, and each row's position among them, which is -1 where the cell is missing."""
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {cells.name!r} holds complex numbers.")
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        row = int(np.argmin([pd.api.types.is_hashable(cell) for cell in cells]))
        raise TypeError(
            f"Each cell of the table argument must be a string or a number, but {cell_name(cells, row)} "
            f"holds a {type(cells.iloc[row]).__name__}."
        ) from error
    return codes, distinct.tolist()


def spread(codes: np.ndarray, numbers: list[float | None]) -> np.ndarray:
    """Give each row the number of its distinct cell, and NaN where it is missing."""
    return np.array([*numbers, np.nan], dtype=np.float64)[codes]


def to_numbers(cells: pd.Series) -> np.ndarray:
    """A column as floats, with NaN for gaps. The error names the first cell that is not a finite number."""
    cells = narrowed(cells)
    if holds_numbers(cells.dtype):
        numbers = cells.values if isinstance(cells.dtype, np.dtype) else cells.to_numpy(float, na_value=np.nan)
        return np.ascontiguousarray(numbers, dtype=np.float64)
    codes, distinct = distinct_cells(cells)
    parsed = [to_number(cell) for cell in distinct]
    if None in parsed:
        bad_rows = np.flatnonzero(np.isin(codes, [code for code, number in enumerate(parsed) if number is None]))
        row = int(bad_rows[0])
        others = f" (nor are {len(bad_rows) - 1} more of its cells)" if len(bad_rows) > 1 else ""
        raise ValueError(
            f"The cell {distinct[codes[row]]!r} in {cell_name(cells, row)} is not a number{others}. Correct it, "
            "empty it if it is missing, or give the column the kind 'categorical' if its cells are labels."
        )
    return spread(codes, parsed)


def to_finite_numbers(cells: pd.Series) -> np.ndarray:
    numbers = to_numbers(cells)
    infinite = np.isinf(numbers)
    if infinite.any():
        where = cell_name(cells, int(infinite.argmax()))
        raise ValueError(f"The table contains infinity in {where}. Correct it, or mark it as missing with NaN.")
    return numbers
