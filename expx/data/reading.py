"""Reading a table from a file, as people and programs really save them."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pandas as pd

from expx.data.frames import Name
from expx.data.memory import require_memory
from expx.data.schema import unknown_column
from expx.data.writing import FilePath

# The bytes, their text, its cells and the numbers are all held at one point.
_BYTES_PER_TEXT_BYTE = 7


def read_table(
    source: FilePath | IO[Any],
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    last_row: int | None = None,
    skip_rows: Iterable[int] = (),
    missing: Iterable[str] = (),
    ignore: Iterable[Name] = (),
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read delimited text (also compressed), Excel, Parquet, Feather or .npy from a path, an open file or "-".

    No option is needed unless a message asks for it. Messages name the options as the command line spells them:
    `--header-row` is `header_row`. Lines count from 1, as in an editor or a spreadsheet.

    separator: the character between cells, or "tab" or "space".
    decimal: the decimal mark. The other of "." and "," may then separate thousands.
    encoding: the text encoding, such as "cp1250".
    header_row: the line of the column names, or 0 if there are none.
    last_row: the table's last line.
    skip_rows: lines to leave out.
    missing: more spellings of a missing cell, such as "-999".
    ignore: columns to leave out.
    sheet: a workbook's sheet, by name or by number from 1.
    """
    # These load Arrow and the parsers, which fitting a table that is already in memory does not need.
    from expx.data import formats, layout, parsing, totals

    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}.")
    missing = frozenset(map(str, _several(missing)))
    name, raw = _read_bytes(source)
    try:
        suffix, raw = formats.unpack(name, raw)
        if suffix in formats.TYPED_READERS:
            layout_options = (separator, decimal, encoding, header_row, last_row, sheet)
            if _several(skip_rows) or any(option is not None for option in layout_options):
                raise ValueError("Its format fixes its layout, so only --missing and --ignore apply to it.")
            frame = formats.typed_frame(raw, suffix, missing)
            return frame.iloc[:, list(_without(dict(enumerate(frame.columns)), ignore))]
        require_memory(_BYTES_PER_TEXT_BYTE * len(raw), f"Reading {name}")
        if suffix in formats.WORKBOOKS:
            grid = formats.workbook_grid(raw, sheet=sheet)
        else:
            grid = formats.text_grid(raw, encoding=encoding, separator=separator)
        del raw
        grid = grid.select(~np.isin(grid.lines, _several(skip_rows)))
        names, rows = layout.find_table(grid, header_row=header_row, last_row=last_row, missing=missing)
        frame = parsing.parse_columns(rows, _without(names, ignore), decimal=decimal, missing=missing)
        if last_row is None:
            totals.refuse_unlabelled_totals(frame, rows)
    except ValueError as error:
        raise ValueError(f"Cannot read {name}. {error}") from error
    return frame


def _several(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | int | float) else list(items or ())


def _read_bytes(source: FilePath | IO[Any]) -> tuple[str, bytes]:
    if source == "-":
        return "standard input", sys.stdin.buffer.read()
    if hasattr(source, "read"):
        content = source.read()
        return str(getattr(source, "name", "the file")), content.encode() if isinstance(content, str) else content
    path = Path(source).expanduser()
    require_memory(path.stat().st_size, f"Reading {path}")
    return str(source), path.read_bytes()


def _without(names: dict[int, Name], ignore: Iterable[Name]) -> dict[int, Name]:
    unwanted = {str(name) for name in _several(ignore)}
    if unknown := unwanted - {str(name) for name in names.values()}:
        raise unknown_column(min(unknown), list(names.values()))
    return {position: name for position, name in names.items() if str(name) not in unwanted}
