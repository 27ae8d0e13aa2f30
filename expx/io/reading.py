"""Reading a table from a file, as people and programs really save them."""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import pandas as pd

from expx.data.frames import Name
from expx.data.schema import unknown_column
from expx.io.orientation import oriented
from expx.runtime.memory import require_memory
from graphs._files.atomic import FilePath

# The bytes, their text, its cells and the numbers are all held at one point.
_BYTES_PER_TEXT_BYTE = 7


def read_table(
    source: FilePath | IO[Any] | Sequence[FilePath],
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
    transpose: bool | None = None,
    price: Name | None = None,
) -> pd.DataFrame:
    """Read delimited text (also compressed), Excel, SPSS, Stata, Parquet, Feather or .npy.

    `source` is a path, an open file or "-". A folder or a list of paths gives a column for each file, joined by date.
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
    transpose: whether the file has a row, not a column, for each variable.
    price: the column to take from each of several files. The default is the adjusted close, or else the close.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}.")
    blanks, ignored = frozenset(map(str, _several(missing))), _Ignored(_several(ignore))
    layout = _Layout(separator, decimal, encoding, header_row, last_row, _several(skip_rows), sheet)

    def read(file: Any) -> pd.DataFrame:
        name = "standard input" if file == "-" else str(getattr(file, "name", "the file") if _is_open(file) else file)
        try:
            frame = oriented(_read_frame(file, name, layout, blanks, ignored), transpose)
        except ValueError as error:
            raise ValueError(f"Cannot read {name}. {error}") from error
        return ignored.drop_from(frame)

    sources: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if names_several_files(sources):
        from expx.io import joining

        paths = [Path(path).expanduser() for path in sources]
        files = [file for path in paths for file in (joining.tables_in(path) if path.is_dir() else [path])]
        files = [file for file in files if ignored.keeps(joining.series_name(file))]
        if not files:
            raise ValueError("There are no files to read.")
        frame = joining.join_series(files, read, price)
    elif price is not None:
        raise ValueError("--price applies to several files, or with --returns.")
    else:
        frame = read(sources[0])
    ignored.refuse_unknown()
    return frame


def names_several_files(sources: Sequence[Any]) -> bool:
    if len(sources) != 1:
        return True
    return not _is_open(sources[0]) and sources[0] != "-" and Path(sources[0]).expanduser().is_dir()


@dataclass(frozen=True)
class _Layout:
    separator: str | None
    decimal: str | None
    encoding: str | None
    header_row: int | None
    last_row: int | None
    skip_rows: list[int]
    sheet: str | int | None


class _Ignored:
    """The names to leave out. Each may be a column's, a level of one, a file's, or a row's that becomes a column."""

    def __init__(self, names: Iterable[Any]) -> None:
        self.names = {str(name) for name in names}
        self.seen: dict[str, None] = {}

    def keeps(self, name: Any) -> bool:
        if not self.names:
            return True
        spellings = dict.fromkeys(map(str, (*name, name) if isinstance(name, tuple) else (name,)))
        self.seen |= spellings
        return self.names.isdisjoint(spellings)

    def drop_from(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.loc[:, [self.keeps(name) for name in frame.columns]] if self.names else frame

    def refuse_unknown(self) -> None:
        if unknown := self.names - self.seen.keys():
            raise unknown_column(min(unknown), list(self.seen))


def _read_frame(file: Any, name: str, given: _Layout, missing: Collection[str], ignored: _Ignored) -> pd.DataFrame:
    # These load Arrow and the parsers, which fitting a table that is already in memory does not need.
    from expx.io import formats, labelled, workbooks
    from expx.io.sheets import layout, parsing, totals

    suffix, raw = formats.unpack(name, _read_bytes(file))
    if suffix in formats.TYPED_READERS or suffix in labelled.LABELLED_READERS:
        if any(option not in (None, []) for option in vars(given).values()):
            raise ValueError("Its format fixes its layout, so only --missing, --ignore and --transpose apply to it.")
        read = formats.typed_frame if suffix in formats.TYPED_READERS else labelled.labelled_frame
        return ignored.drop_from(read(raw, suffix, missing))
    require_memory(_BYTES_PER_TEXT_BYTE * len(raw), f"Reading {name}")
    if suffix in workbooks.WORKBOOKS:
        grid = workbooks.workbook_grid(raw, sheet=given.sheet)
    else:
        grid = formats.text_grid(raw, encoding=given.encoding, separator=given.separator)
    del raw
    grid = grid.without(given.skip_rows)
    names, rows = layout.find_table(grid, header_row=given.header_row, last_row=given.last_row, missing=missing)
    names = {at: name for at, name in names.items() if ignored.keeps(name)}
    frame = parsing.parse_columns(rows, names, decimal=given.decimal, missing=missing)
    if given.last_row is None:
        totals.refuse_unlabelled_totals(frame, rows)
    return frame


def _several(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | int | float) else list(items or ())


def _is_open(source: Any) -> bool:
    return hasattr(source, "read")


def _read_bytes(source: Any) -> bytes:
    if source == "-":
        return sys.stdin.buffer.read()
    if _is_open(source):
        content = source.read()
        return content.encode() if isinstance(content, str) else content
    path = Path(source).expanduser()
    require_memory(path.stat().st_size, f"Reading {path}")
    return path.read_bytes()
