"""A file's data rows into typed columns: numbers, truth values or text."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expx.data.columns.cells import is_blank, to_number
from expx.data.columns.roles import MAX_TEXT_LEVELS, Role, find_role
from expx.data.frames import Name
from expx.data.messages import listing, warn
from expx.io.sheets.grid import Grid, blank_out, tidy
from expx.io.sheets.numerals import Numerals, plain_numbers, without_gaps

_PEEK_ROWS = 200
_BLOCK_COLUMNS = 500


def parse_columns(rows: Grid, names: dict[int, Name], *, decimal: str | None, missing: Collection[str]) -> pd.DataFrame:
    """One column's cells may not tell 1,234 from 1.234, so the other columns are asked which mark the file uses."""
    columns: dict[int, Any] = {}
    waiting: dict[int, tuple[Numerals, set[str]]] = {}
    blocks = [] if missing else _plain_blocks(rows, list(names))
    in_blocks = {at for block in blocks for at in block.columns.tolist()}
    file_marks = {"."} if any(block.dtypes.iloc[0].kind == "f" for block in blocks) else set()
    singles = [at for at in names if at not in in_blocks]
    for at in singles:
        cells = rows.column(at)
        if missing:
            cells = blank_out(cells, pc.is_in(cells, pa.array(list(missing), cells.type)))
        numbers = plain_numbers(cells)
        if numbers is None:
            cells = without_gaps(cells, missing)
            numbers = plain_numbers(cells)
        if numbers is not None and not _may_be_grouped(numbers, cells):
            columns[at] = _finish(numbers, missing)
            file_marks |= set() if _is_whole(numbers) else {"."}
        elif (peek := Numerals.of(cells.drop_null()[:_PEEK_ROWS])).readable(min(peek.marks())).true_count == 0:
            columns[at] = _text(rows.column(at), missing)
        else:
            numerals = Numerals.of(cells)
            marks = {decimal} if decimal else numerals.marks()
            waiting[at] = numerals, marks
            file_marks |= marks if len(marks) == 1 and _is_mostly(numerals.readable(min(marks))) else set()

    guessed = []
    for at, (numerals, marks) in waiting.items():
        mark = min(marks) if len(marks) == 1 else _settle_mark(numerals, file_marks, rows, names[at])
        if not decimal and _groups_thousands(numerals, mark):
            guessed.append(names[at])
        columns[at] = _numbers_or_text(numerals, mark, rows, at, names[at], missing)
    if guessed:
        warn(f"These columns were read as numbers with thousands separators: {listing(guessed)}. See --decimal.")
    frame = pd.DataFrame({at: columns[at] for at in singles}, index=pd.RangeIndex(len(rows)), copy=False)
    if blocks:
        frame = pd.concat([frame, *blocks], axis=1)[list(names)]
    frame.columns = pd.Index(list(names.values()))
    return frame


def _plain_blocks(rows: Grid, positions: list[int]) -> list[pd.DataFrame]:
    """In a wide table, the runs of columns that are plainly all whole or all fractional, each read in one step."""
    blocks = []
    for start in range(0, len(positions) - _BLOCK_COLUMNS + 1, _BLOCK_COLUMNS):
        run = positions[start : start + _BLOCK_COLUMNS]
        cells = rows.column(np.array(run))
        if (numbers := plain_numbers(cells)) is None:
            continue
        numbers = numbers.reshape(len(run), -1).T
        if np.all(np.any((np.abs(numbers) < 1) & (numbers != 0), axis=0)):
            blocks.append(pd.DataFrame(numbers, columns=run))
        elif not pc.match_substring(cells, ".").true_count and (whole := _finish(numbers, ())).dtype.kind == "i":
            blocks.append(pd.DataFrame(whole, columns=run))
    return blocks


def _is_mostly(flags: pa.Array) -> bool:
    return flags.true_count >= max(1, flags.false_count)


def _is_whole(numbers: np.ndarray) -> bool:
    return not np.any(numbers != np.rint(numbers), where=~np.isnan(numbers))


def _may_be_grouped(numbers: np.ndarray, cells: pa.Array) -> bool:
    """Whether a column that reads as plain numbers could also be whole numbers with points between thousands."""
    if np.any(np.abs(numbers) >= 1000) or np.any((np.abs(numbers) < 1) & (numbers != 0)):
        return False
    fractions = r"\.(\d{0,2}|\d{4,})$|[eE]"
    has_fractions = any(pc.match_substring_regex(part, fractions).true_count for part in (cells[:_PEEK_ROWS], cells))
    return not has_fractions and pc.match_substring(cells, ".").true_count > 0


def _groups_thousands(numerals: Numerals, decimal: str) -> bool:
    separator = "," if decimal == "." else "."
    return pc.and_(numerals.readable(decimal), pc.match_substring(numerals.cells, separator)).true_count > 0


def _settle_mark(numerals: Numerals, file_marks: set[str], rows: Grid, name: Name) -> str:
    row = numerals.first_doubtful()
    if row is None:
        return "."
    if len(file_marks) == 1:
        return min(file_marks)
    cell = numerals.cells[row].as_py()
    if "." in cell and not numerals.looks_grouped():
        return "."
    raise ValueError(
        f"The cell {cell!r} on line {rows.lines[row]}, column {name!r}, may have a thousands separator or a decimal "
        "mark. Say which mark the file uses for decimals, with --decimal . or --decimal ,"
    )


def _numbers_or_text(
    numerals: Numerals, decimal: str, rows: Grid, at: int, name: Name, missing: Collection[str]
) -> Any:
    readable = numerals.readable(decimal)
    if readable.false_count == 0:
        return _finish(numerals.read(decimal), missing)
    text = _text(rows.column(at), missing)
    if not _is_mostly(readable) or find_role(pd.Series(text, name=name)) != Role():
        return text
    bad = numerals.cells.filter(pc.invert(readable))
    if len(bad) > len(bad.unique()) and len(numerals.cells.unique()) <= min(MAX_TEXT_LEVELS, len(rows) // 2):
        return text  # perhaps levels such as 1, 2 and "3+", which the user may yet declare a category
    row = pc.index(readable, False).as_py()
    cell, line = rows.row(row)[at], rows.lines[row]
    raise ValueError(
        f"The cell {cell!r} on line {line}, column {name!r}, is not a number like the others"
        f"{f' (nor are {len(bad) - 1} more)' if len(bad) > 1 else ''}. Correct it, mark it as missing with "
        f"{' '.join(f'--missing {text!r}' for text in (*sorted(missing), cell))}, or leave out its line with "
        f"{rows.skip_option(line)} or its column with --ignore {str(name)!r}."
    )


def _finish(numbers: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """Blank out codes such as -999 however they are spelled, and give whole numbers an integer type."""
    if codes := [code for code in map(to_number, missing) if code is not None]:
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
    exact = np.all((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53))
    return numbers.astype(np.int64) if exact else numbers


def _text(cells: pa.Array, missing: Collection[str]) -> Any:
    coded = cells.dictionary_encode()
    labels = [None if is_blank(cell) or cell in missing else tidy(cell) for cell in coded.dictionary.to_pylist()]
    if {label.lower() for label in labels if label} <= {"true", "false"}:
        truths = pa.array([label and label.lower() == "true" for label in labels], pa.bool_()).take(coded.indices)
        return truths.to_pandas().astype("boolean" if truths.null_count else bool)
    return pa.array(labels, pa.large_string()).take(coded.indices).to_pandas()
