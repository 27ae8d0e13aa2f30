"""From bytes to cells. Libraries do the work: decompression, encodings, separators and the binary formats."""

import codecs
import csv
import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import PurePath
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit
from python_calamine import CalamineWorkbook
from xopen import xopen

from expx.data.cells import to_number
from expx.data.frames import as_frame
from expx.data.grid import Grid
from expx.data.messages import listing, warn

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_SEPARATORS = [",", ";", "\t", "|", " "]
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
_STRAY_CONTROLS = 10
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 20_000


@contextmanager
def _reporting_damage() -> Iterator[None]:
    """Each library has its own errors for a cut or mislabelled file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"It is damaged, or is not what the ending of its name says: {error}") from error


def unpack(name: str, raw: bytes) -> tuple[str, bytes]:
    """The ending that tells the format, and the content, with any compression taken off both."""
    path = PurePath(name.lower())
    if path.suffix != ".zip":
        with _reporting_damage(), xopen(io.BytesIO(raw), "rb", threads=0) as file:
            return (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix, file.read()
    with _reporting_damage(), zipfile.ZipFile(io.BytesIO(raw)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) == 1:
            return PurePath(names[0].lower()).suffix, archive.read(names[0])
    raise ValueError(f"It must hold one file, but holds {len(names)}: {listing(names)}. Unpack it first.")


def _read_parquet(file: io.BytesIO) -> pd.DataFrame:
    frame = pd.read_parquet(file)
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)


def _read_npy(file: io.BytesIO) -> np.ndarray:
    return np.lib.format.read_array(file, allow_pickle=False)


TYPED_READERS = {".parquet": _read_parquet, ".pq": _read_parquet, ".feather": pd.read_feather, ".npy": _read_npy}


def typed_frame(raw: bytes, suffix: str, missing: Collection[str]) -> pd.DataFrame:
    with _reporting_damage():
        table = TYPED_READERS[suffix](io.BytesIO(raw))
    frame = table if isinstance(table, pd.DataFrame) else as_frame(table)[0]
    return frame.mask(frame.isin([*missing, *(to_number(text) for text in missing)])) if missing else frame


def _decode(raw: bytes, encoding: str | None) -> str:
    try:
        known = [codecs.lookup(encoding).name] if encoding else []
    except LookupError:
        raise ValueError(f"--encoding must be a name such as 'utf-8' or 'cp1252', not {encoding!r}.") from None
    # A table is mostly digits, too little text for statistical detection, so the usual encodings come first.
    decoded = UnicodeDammit(raw, known_definite_encodings=known, user_encodings=["utf-8", "windows-1252"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if sum(letter < "\t" for letter in text[:1000]) > _STRAY_CONTROLS:
        raise ValueError(
            "It is not text. Parquet, Feather, Excel, .npy and .zip files are known by the ending of their name; "
            "for text in a rare encoding, pass --encoding."
        )
    if raw and known and [used] != known:
        raise ValueError(f"It is not in the encoding {encoding!r}. Pass another --encoding.")
    if not known and not used.startswith("utf"):
        warn(f"The file is not UTF-8 and was read as {used}. If its letters come out wrong, pass --encoding.")
    return text


def text_grid(raw: bytes, *, encoding: str | None, separator: str | None) -> Grid:
    lines = io.TextIOWrapper(io.BytesIO(_decode(raw, encoding).encode()), encoding="utf-8-sig")
    separator = _SEPARATOR_NAMES.get(separator, separator) if separator else _sniff_separator(lines)
    if len(separator) != 1:
        raise ValueError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
    return Grid.from_rows(_numbered(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)))


def _sniff_separator(lines: io.TextIOWrapper) -> str:
    sample = "".join(islice(lines.readlines(_SAMPLE_CHARACTERS), _SAMPLE_LINES)) + lines.readline()
    lines.seek(0)
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _numbered(reader: Any) -> Iterator[tuple[int, list[str]]]:
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"The quotes on line {line} do not pair up ({error}). Mend that line, or pass --separator if the cells "
            f"are not separated by {reader.dialect.delimiter!r}."
        ) from error


def workbook_grid(raw: bytes, *, sheet: str | int | None) -> Grid:
    with _reporting_damage():
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
    if sheet is None:
        sizes = {name: cells.height * cells.width for name, cells in sheets.items() if cells.height}
        # A cover page or a legend often comes before the data.
        sheet = next((name for name, size in sizes.items() if 5 * size >= max(sizes.values())), 1)
        if len(sizes) > 1:
            warn(f"The workbook has the sheets {listing(sizes)}. {sheet!r} was read; choose another with --sheet.")
    known = {str(number): cells for number, cells in enumerate(sheets.values(), 1)} | sheets
    if str(sheet) not in known:
        raise ValueError(f"It has no sheet {sheet!r}. --sheet takes a number from 1, or one of {listing(sheets)}.")
    rows = known[str(sheet)].to_python(skip_empty_area=False)
    return Grid.from_rows((line, [_spell(cell) for cell in row]) for line, row in enumerate(rows, 1))


def _spell(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps 1.234 from being taken for a thousand and more, beside text with decimal commas.
    return f"{text}0" if text[-4:-3] == "." else text
