"""Frames in; numbers and the kind of each column out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from expx.data.columns import Column, Kind
from expx.data.estimators import check_weights, record_features
from expx.data.frames import table_shape
from expx.data.memory import require_memory
from expx.data.messages import DataWarning
from expx.data.returns import to_returns
from expx.data.scales import Levels
from expx.data.schema import Schema
from expx.data.table import Table, as_table

if TYPE_CHECKING:
    from expx.io import archive_kind, atomic_folder, atomic_path, load_archive, read_table, save_archive, write_csv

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


def __getattr__(name: str) -> Any:
    """The functions of `expx.io` are public here too. They load on first use, since that package builds on this."""
    if name in __all__:
        return getattr(import_module("expx.io"), name)
    raise AttributeError(f"module 'expx.data' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
