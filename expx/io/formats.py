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
from xopen import xopen

from expx.data.columns.cells import to_number
from expx.data.frames import as_frame
from expx.data.messages import listing, warn
from expx.io.sheets.grid import Grid

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

_SEPARATORS = [",", ";", "\t", "|", " "]
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
_STRAY_CONTROLS = 10
_SAMPLE_LINES = 200
_SAMPLE_CELLS = 5000
_SAMPLE_CHARACTERS = 20_000


@contextmanager
def reporting_damage() -> Iterator[None]:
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
        with reporting_damage(), xopen(io.BytesIO(raw), "rb", threads=0) as file:
            return (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix, file.read()
    with reporting_damage(), zipfile.ZipFile(io.BytesIO(raw)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) == 1:
            return PurePath(names[0].lower()).suffix, archive.read(names[0])
    raise ValueError(f"It must hold one file, but holds {len(names)}: {listing(names)}. Unpack it first.")


def _read_parquet(file: io.BytesIO) -> pd.DataFrame:
    frame = pd.read_parquet(file)
    is_kept = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    return frame.reset_index(drop=not is_kept, allow_duplicates=True)


def _read_npy(file: io.BytesIO) -> np.ndarray:
    return np.lib.format.read_array(file, allow_pickle=False)


TYPED_READERS = {".parquet": _read_parquet, ".pq": _read_parquet, ".feather": pd.read_feather, ".npy": _read_npy}


def typed_frame(raw: bytes, suffix: str, missing: Collection[str]) -> pd.DataFrame:
    with reporting_damage():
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
            "It is not text. Parquet, Feather, Excel, SPSS, Stata, .npy and .zip files are known by the ending of "
            "their name; for text in a rare encoding, pass --encoding."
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
    sample = "".join(_shortened([*islice(lines.readlines(_SAMPLE_CHARACTERS), _SAMPLE_LINES), lines.readline()]))
    lines.seek(0)
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _shortened(lines: list[str]) -> list[str]:
    """The lines of a very wide table, cut after the same number of cells. The library takes seconds over whole ones."""
    for mark in _SEPARATORS:
        counts = {line.count(mark) for line in lines}
        if len(counts) == 1 and min(counts) > _SAMPLE_CELLS:
            return [mark.join(line.split(mark, _SAMPLE_CELLS)[:-1]) + "\n" for line in lines]
    return lines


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
