"""Frames in; numbers and the kind of each column out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from expx.data.columns.column import Column, Kind
from expx.data.columns.scales import Levels
from expx.data.conventions import check_weights, record_features
from expx.data.frames import table_shape
from expx.data.messages import DataWarning
from expx.data.prices.returns import to_returns
from expx.data.schema import Schema
from expx.data.table import Table, as_table

if TYPE_CHECKING:
    from expx.io import read_table, write_csv

__all__ = [
    "Column",
    "DataWarning",
    "Kind",
    "Levels",
    "Schema",
    "Table",
    "as_table",
    "check_weights",
    "read_table",
    "record_features",
    "table_shape",
    "to_returns",
    "write_csv",
]


def __getattr__(name: str) -> Any:
    """`read_table` and `write_csv` are public here too. They load on first use, since `expx.io` builds on this."""
    if name in __all__:
        return getattr(import_module("expx.io"), name)
    raise AttributeError(f"module 'expx.data' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
