"""The warning class, and the phrases that errors and warnings share."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd


class DataWarning(UserWarning):
    """The table can be used, but something in it deserves a look."""


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)


def listing(items: Iterable[Any], *, show: Callable[[Any], str] = repr, limit: int = 20) -> str:
    """Join the first few items, and count the rest."""
    items = list(items)
    shown = ", ".join(show(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def cell_name(cells: pd.Series, position: int) -> str:
    """Say where a cell is: its column, its row's position and, where that differs, its row's label."""
    label = str(cells.index[position])
    labelled = "" if label == str(position) else f"; labelled {label}"
    return f"column {cells.name!r}, row {position} (counting from 0{labelled})"
