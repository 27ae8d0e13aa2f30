"""Taking in tables, and writing files safely."""

from expx.data.archives import archive_kind, load_archive, save_archive
from expx.data.columns import Column, Kind
from expx.data.estimators import check_weights, record_features
from expx.data.frames import table_shape
from expx.data.memory import require_memory
from expx.data.messages import DataWarning
from expx.data.reading import read_table
from expx.data.returns import to_returns
from expx.data.scales import Levels
from expx.data.schema import Schema
from expx.data.table import Table, as_table
from expx.data.writing import atomic_folder, atomic_path, write_csv

__all__ = [
    "Column",
    "DataWarning",
    "Kind",
    "Levels",
    "Schema",
    "Table",
    "archive_kind",
    "as_table",
    "atomic_folder",
    "atomic_path",
    "check_weights",
    "load_archive",
    "read_table",
    "record_features",
    "require_memory",
    "save_archive",
    "table_shape",
    "to_returns",
    "write_csv",
]
