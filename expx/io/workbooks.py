"""A workbook's cells, from the sheet that holds the table."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from expx.data.messages import listing, warn
from expx.io.formats import reporting_damage
from expx.io.sheets.grid import Grid

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_STANDARD_ERROR = 2


def workbook_grid(raw: bytes, *, sheet: str | int | None) -> Grid:
    with reporting_damage():
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
    if sheet is None:
        hidden = {about.name for about in workbook.sheets_metadata if about.visible != SheetVisibleEnum.Visible}
        sheet = _default_sheet(sheets, hidden)
    known = {str(number): cells for number, cells in enumerate(sheets.values(), 1)} | sheets
    if str(sheet) not in known:
        raise ValueError(f"It has no sheet {sheet!r}. --sheet takes a number from 1, or one of {listing(sheets)}.")
    rows = _rows(known[str(sheet)])
    return Grid.from_rows((line, [_spell(cell) for cell in row]) for line, row in enumerate(rows, 1))


def _default_sheet(sheets: dict[str, CalamineSheet], hidden: set[str]) -> str | int:
    filled = {name: cells.height * cells.width for name, cells in sheets.items() if cells.height}
    sizes = {name: size for name, size in filled.items() if name not in hidden}
    if filled and not sizes:
        raise ValueError(f"Only its hidden sheets hold anything. Choose one of {listing(filled)} with --sheet.")
    # A cover page or a legend often comes before the data.
    chosen = next((name for name, size in sizes.items() if 5 * size >= max(sizes.values())), 1)
    if len(filled) > 1:
        names = listing(filled, show=lambda name: f"{name!r}{' (hidden)' if name in hidden else ''}")
        warn(f"The workbook has the sheets {names}. {chosen!r} was read; choose another with --sheet.")
    return chosen


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    with _without_native_messages():
        try:
            return sheet.to_python(skip_empty_area=False)
        except BaseException as error:
            if not _is_out_of_range(error):
                raise
        line = 1
        try:
            for _ in sheet.iter_rows():
                line += 1
        except BaseException as error:
            if not _is_out_of_range(error):
                raise
    raise ValueError(
        f"A cell on line {line} of sheet {sheet.name!r} is formatted as a date or a duration, but its number is out of "
        "range for one. Correct the cell, or format it as a number."
    )


def _is_out_of_range(error: BaseException) -> bool:
    return isinstance(error, OverflowError) or type(error).__name__ == "PanicException"  # which cannot be imported


@contextmanager
def _without_native_messages() -> Iterator[None]:
    """Rust prints a panic's backtrace straight to the file descriptor, before Python can catch it."""
    original = os.dup(_STANDARD_ERROR)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
    finally:
        os.dup2(original, _STANDARD_ERROR)
        os.close(original)


def _spell(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for a thousand and more, beside text with decimal commas.
    return f"{text}0" if text[-4:-3] == "." else text
