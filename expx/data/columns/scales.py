"""Columns whose labels have an order."""

from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import holds_numbers, narrowed, to_label, to_number
from expx.data.columns.column import ORDERED_CATEGORY, Column
from expx.data.messages import cell_name, listing

Levels = list[Any] | tuple[Any, ...]


def declared_scale(cells: pd.Series, levels: Levels) -> Column:
    """An ordinal column with the `levels` that its cells use, in that order."""
    labels = tuple(map(to_label, levels))
    if holds_numbers(narrowed(cells).dtype):
        labels = tuple(map(_as_number, labels))  # A command line gives numbers as text.
    if len(set(labels)) < max(2, len(labels)):
        raise ValueError(f"The levels of column {cells.name!r} must be two or more, all different, not {levels!r}.")
    codes = Column(cells.name, "ordinal", labels).encode(cells, unknown=-1)
    if np.any(codes < 0):
        row = int(np.argmax(codes < 0))
        raise ValueError(
            f"The cell {to_label(cells.iloc[row])!r} in {cell_name(cells, row)} is not one of the levels given for "
            f"it: {listing(labels)}. Add it to them, or mark it as missing."
        )
    used = tuple(labels[code] for code in np.unique(codes[codes >= 0]).astype(int))
    return Column(cells.name, "ordinal", used or None, ORDERED_CATEGORY)


def _as_number(label: Any) -> Any:
    number = to_number(label) if isinstance(label, str) else None
    if number is None or not np.isfinite(number):
        return label
    return int(number) if number.is_integer() else number
