"""CSV files whose text no spreadsheet runs as a formula."""

import re
from typing import Any

import pandas as pd

from graphs._files.atomic import FilePath, atomic_path

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_csv(frame: pd.DataFrame, path: FilePath, *, index: bool = False) -> None:
    """Write a CSV file atomically. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    if index:
        safe = safe.rename(index=_as_text).rename_axis(index=[_as_text(name) for name in frame.index.names])
    with atomic_path(path) as temporary:
        safe.to_csv(temporary, index=index, lineterminator="\n")


def _as_text(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA_START.match(cell.lstrip("'")) and not _is_harmless(cell):
        return f"'{cell}"
    return cell


def _is_harmless(text: str) -> bool:
    """Whether it is a number, or the dashes that stand for a gap."""
    try:
        float(text)
    except ValueError:
        return text.strip() in ("-", "--")
    return "_" not in text  # Python would read -1_2 as a number.


def unescape(cell: Any) -> Any:
    """Undo the apostrophe that `write_csv` adds, so that its files read back as they were."""
    if isinstance(cell, str) and cell.startswith("'") and _as_text(cell[1:]) == cell:
        return cell[1:]
    return cell
