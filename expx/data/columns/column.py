"""One variable, and the translation between its cells and the numbers that estimators see."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from expx.data.columns.cells import distinct_cells, is_blank, spread, to_finite_numbers, to_label
from expx.data.frames import Name
from expx.data.messages import cell_name, listing

Kind = Literal["continuous", "zero_inflated", "binary", "ordinal", "count", "categorical", "constant"]

ORDERED_CATEGORY = "ordered category"


@dataclass(frozen=True)
class Column:
    """A variable. Where it has `labels`, its values are positions in them; otherwise they are its own numbers.

    `missing` lists the numbers that are codes for a missing cell.
    """

    name: Name
    kind: Kind
    labels: tuple[Any, ...] | None = None
    dtype: str = "float64"
    missing: tuple[float, ...] = ()

    def encode(self, cells: pd.Series, unknown: float | None = None) -> np.ndarray:
        """The cells as floats, with NaN where they are missing. A new label is `unknown`, or else an error."""
        if self.labels is None:
            numbers = to_finite_numbers(cells)
            return np.where(np.isin(numbers, self.missing), np.nan, numbers) if self.missing else numbers
        codes, distinct = distinct_cells(cells)
        # Files and command lines give True and 3 as text, and a later file may hold only the labels that are numbers.
        known: dict[Any, float] = {_spelling(label): code for code, label in enumerate(self.labels)}
        known |= {label: code for code, label in enumerate(self.labels)}
        positions: list[float | None] = []
        for code, cell in enumerate(distinct):
            label = to_label(cell)
            position = known.get(label, known.get(_spelling(label), np.nan if is_blank(cell) else unknown))
            if position is None:
                raise ValueError(
                    f"The label {label!r} in {cell_name(cells, int(np.argmax(codes == code)))} was not in the "
                    f"fitted table. Its labels are {listing(self.labels)}."
                )
            positions.append(position)
        return spread(codes, positions)

    def decode(self, values: np.ndarray) -> pd.Series:
        """Encoded values as the user's labels or numbers, in the column's type where that can hold them."""
        missing = np.isnan(values)
        if self.labels is None:
            return _as_type(values, self.dtype)
        if not np.isin(values[~missing], np.arange(len(self.labels))).all():
            raise ValueError(f"The codes of column {self.name!r} must be whole, from 0 to {len(self.labels) - 1}.")
        codes = np.where(missing, -1, values).astype(np.intp)
        ordered = self.dtype == ORDERED_CATEGORY
        cells = pd.Series(pd.Categorical.from_codes(codes, list(self.labels), ordered=ordered))
        if ordered or self.dtype == "category":
            return cells
        if self.dtype in ("bool", "boolean"):
            return cells.astype("boolean" if missing.any() else self.dtype)
        return cells.astype(object).astype(self.dtype if self.dtype in ("str", "string") else object)


def _spelling(label: Any) -> str:
    text = str(label)
    return text.lower() if text.lower() in ("true", "false") else text.removesuffix(".0")


def _as_type(values: np.ndarray, dtype: str) -> pd.Series:
    numbers = pd.Series(values)
    if dtype.startswith("timedelta"):
        return pd.to_timedelta(numbers, unit="s")
    if dtype.lower() in ("float32", "float64"):
        return numbers.astype(dtype)
    if dtype.lower().removeprefix("u") in ("int8", "int16", "int32", "int64"):
        limits = np.iinfo(dtype.lower())
        nullable = dtype != dtype.lower()
        present = values[~np.isnan(values)] if nullable else values
        if np.all((present == np.rint(present)) & (present >= limits.min) & (present < limits.max + 1.0)):
            return numbers.astype(dtype)
    return numbers
