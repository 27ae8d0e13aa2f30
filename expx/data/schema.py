"""The columns that a model was fitted on, and the translation of later tables to and from them."""

import difflib
import sys
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import holds_numbers, to_number
from expx.data.columns.column import Column, Kind
from expx.data.frames import Name, as_frame, is_polars, plain_name, require_shape
from expx.data.messages import listing

_ROWS_SHOWN = 60


@dataclass(frozen=True, repr=False)
class Schema:
    """The variables of a table, in order.

    `ignored` gives the reason for each column that is not a variable, `named` says whether the table had column
    names, and `input_names` lists all of its columns, ignored ones included. A column whose label is one of the
    `tuples` is named by that tuple's text.
    """

    columns: tuple[Column, ...]
    ignored: dict[Name, str] = field(default_factory=dict)
    named: bool = True
    input_names: tuple[Name, ...] = ()
    tuples: tuple[tuple[Any, ...], ...] = ()

    def __post_init__(self) -> None:
        if not self.input_names:
            object.__setattr__(self, "input_names", (*self.names, *self.ignored))

    def __repr__(self) -> str:
        return str(self.to_frame().to_string(index=False, max_rows=_ROWS_SHOWN, max_colwidth=70))

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(index=False, max_rows=_ROWS_SHOWN))

    def __contains__(self, name: Any) -> bool:
        return plain_name(name) in self._positions

    def to_frame(self) -> pd.DataFrame:
        """A row for each column of the table: its kind, and its labels, missing codes or reason to be left out."""
        rows: dict[Name, tuple[str, str]] = {column.name: (column.kind, _details(column)) for column in self.columns}
        rows |= {name: ("left out", reason) for name, reason in self.ignored.items()}
        ordered = dict.fromkeys(name for name in (*self.input_names, *rows) if name in rows)
        return pd.DataFrame([(name, *rows[name]) for name in ordered], columns=["column", "kind", "details"])

    @property
    def names(self) -> list[Name]:
        return [column.name for column in self.columns]

    @property
    def kinds(self) -> list[Kind]:
        return [column.kind for column in self.columns]

    @property
    def varies(self) -> np.ndarray:
        """Which variables are not constant."""
        return np.array(self.kinds) != "constant"

    @cached_property
    def _positions(self) -> dict[Name, int]:
        positions = {name: position for position, name in enumerate(self.names)}
        return {str(name): position for name, position in positions.items()} | positions

    def index(self, name: Any) -> int:
        """The position of a variable. A column named by a number or a tuple is also found by its text."""
        name = plain_name(name) if isinstance(name, tuple | list) else name
        if name in self._positions:
            return self._positions[name]
        if name in self.ignored:
            raise ValueError(f"Column {name!r} is not a variable: it holds {self.ignored[name]}.")
        raise unknown_column(name, self.names)

    def encode(self, data: Any, unknown: float | None = None) -> np.ndarray:
        """A later table as (rows, variables) floats with NaN for missing cells. Frames are matched by name.

        A label that the fitted table lacked is an error, unless `unknown` gives a code for it.
        """
        frame, named = as_frame(data)
        require_shape(frame.shape, min_rows=1, min_columns=1)
        values = np.empty((len(frame), len(self.columns)), order="F")
        for position, (column, source) in enumerate(zip(self.columns, self._locate(frame, named), strict=True)):
            values[:, position] = column.encode(frame[frame.columns[source]], unknown)
        return values

    def encode_value(self, name: Name, value: Any) -> float:
        """One cell of one variable, as `encode` would give it."""
        column = self.columns[self.index(name)]
        if to_number(value) in column.missing:
            raise ValueError(f"{value!r} is not a value of {column.name!r}, but its code for a missing cell.")
        try:
            return float(column.encode(pd.Series([value], name=column.name, dtype=object))[0])
        except ValueError:
            wanted = "a finite number" if column.labels is None else f"one of {listing(column.labels)}"
            raise ValueError(f"The value of {column.name!r} must be {wanted}, not {value!r}.") from None

    def decode(self, values: np.ndarray) -> pd.DataFrame | np.ndarray:
        """Encoded rows with the user's names, labels and types: a frame if the fitted table was one."""
        values = self._check_values(values)
        if not self.named and all(column.labels is None for column in self.columns):
            return values.copy()
        frame = pd.DataFrame({column.name: column.decode(values[:, at]) for at, column in enumerate(self.columns)})
        if self.tuples:
            labels = {plain_name(label): label for label in self.tuples}
            frame.columns = pd.Index([labels.get(name, name) for name in self.names])
        return frame if self.named else frame.to_numpy()

    def fill(self, data: Any, values: np.ndarray) -> Any:
        """A copy of `data`, of the same type, whose missing variable cells are taken from the encoded `values`."""
        frame, named = as_frame(data)
        missing = np.isnan(self.encode(data))
        values = self._check_values(values)
        if len(values) != len(frame):
            raise ValueError(f"The table has {len(frame)} rows, but there are values for {len(values)}.")
        filled = {
            source: _fill_column(column, frame.iloc[:, source], missing[:, at], values[:, at])
            for at, (column, source) in enumerate(zip(self.columns, self._locate(frame, named), strict=True))
            if missing[:, at].any()
        }
        if is_polars(data):
            return _fill_polars(data, filled)
        result = (data if isinstance(data, pd.DataFrame) else frame).copy()
        for source, cells in filled.items():
            result.isetitem(source, cells.array)
        if named:
            return result
        array = result.to_numpy(copy=True)
        return array.tolist() if isinstance(data, list) else array

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [asdict(column) for column in self.columns],
            "ignored": [list(pair) for pair in self.ignored.items()],  # as keys, whole numbers would become text
            "named": self.named,
            "input_names": list(self.input_names),
            "tuples": self.tuples,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Schema:
        columns = tuple(
            Column(**column | {key: tuple(column[key]) for key in ("labels", "missing") if column.get(key) is not None})
            for column in saved["columns"]
        )
        tuples = tuple(map(tuple, saved.get("tuples", ())))
        return cls(columns, dict(saved["ignored"]), saved["named"], tuple(saved["input_names"]), tuples)

    def _locate(self, frame: pd.DataFrame, named: bool) -> list[int]:
        """Where each variable stands in a later table."""
        if named and self.named:
            found = {str(name): position for position, name in enumerate(frame.columns)}
            found |= {name: position for position, name in enumerate(frame.columns)}
            absent = [name for name in self.names if name not in found and str(name) not in found]
            if absent:
                raise ValueError(
                    f"The table lacks columns that the model was fitted on: {listing(absent)}. "
                    f"Columns are matched by name, and it has {listing(frame.columns)}."
                )
            return [found[name if name in found else str(name)] for name in self.names]
        if frame.shape[1] == len(self.columns):
            return list(range(len(self.columns)))
        if frame.shape[1] == len(self.input_names):
            return [position for position, name in enumerate(self.input_names) if name not in self.ignored]
        raise ValueError(
            f"X has {frame.shape[1]} features, but estimator is expecting {len(self.input_names)} features as input."
        )

    def _check_values(self, values: np.ndarray) -> np.ndarray:
        values = np.asarray(values, dtype=np.float64)
        if values.ndim != 2 or values.shape[1] != len(self.columns):
            raise ValueError(f"Expected values of shape (rows, {len(self.columns)}), got {values.shape}.")
        return values


def _details(column: Column) -> str:
    if column.missing:
        return f"missing: {listing(column.missing, show='{:.10g}'.format)}"
    return (" < " if column.kind == "ordinal" else ", ").join(map(str, column.labels or ()))


def unknown_column(name: Name, names: list[Name]) -> ValueError:
    close = difflib.get_close_matches(str(name), [str(known) for known in names], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(names)}."
    return ValueError(f"There is no column named {name!r}. {hint}")


def _fill_column(column: Column, cells: pd.Series, missing: np.ndarray, values: np.ndarray) -> pd.Series:
    if column.labels is None:
        numbers = np.where(missing, values, column.encode(cells))
        dtype = str(cells.dtype) if holds_numbers(cells.dtype) or cells.dtype.kind == "m" else "float64"
        return Column(column.name, column.kind, None, dtype).decode(numbers)
    labels = cells.to_numpy(dtype=object, copy=True)
    labels[missing] = column.decode(values[missing]).to_numpy(dtype=object)
    filled = pd.Series(labels, dtype=object)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        new = [label for label in filled.dropna().unique() if label not in cells.cat.categories]
        return filled.astype(cells.cat.add_categories(new).dtype)
    # A wholly missing column has a type that cannot hold labels.
    return filled.infer_objects() if missing.all() or holds_numbers(cells.dtype) else filled.astype(cells.dtype)


def _fill_polars(data: Any, filled: dict[int, pd.Series]) -> Any:
    polars = sys.modules["polars"]
    types = list(data.collect_schema().items())
    columns = []
    for source, cells in filled.items():
        name, dtype = types[source]
        column = polars.from_pandas(cells).alias(name)
        keeps_type = isinstance(dtype, polars.Enum) or (dtype.is_integer() and column.dtype.is_integer())
        columns.append(column.cast(dtype) if keeps_type else column)
    return data.with_columns(columns)
