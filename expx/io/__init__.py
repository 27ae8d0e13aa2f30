"""Files into frames, and results safely into files."""

from expx.io.archives import archive_kind, load_archive, save_archive
from expx.io.reading import read_table
from graphs._files.atomic import FilePath, atomic_folder, atomic_path
from graphs._files.csv import write_csv

__all__ = [
    "FilePath",
    "archive_kind",
    "atomic_folder",
    "atomic_path",
    "load_archive",
    "read_table",
    "save_archive",
    "write_csv",
]
