"""Arrays, lists, pandas, polars and AnnData tables, all seen as one pandas frame without copying their numbers.

The errors use scikit-learn's wording, which its estimator checks look for.
"""

import math
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from expx.data.messages import listing
from expx.runtime.memory import require_memory

Name = str | int


def is_polars(data: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame)


def plain_name(label: Any) -> Name:
    """A column label in a form that JSON keeps. A tuple, which JSON gives back as a list, becomes its own text."""
    if isinstance(label, tuple | list):
        return str(_plain_parts(label))
    return int(label) if isinstance(label, int | np.integer) and not isinstance(label, bool) else str(label)


def _plain_parts(label: tuple[Any, ...] | list[Any]) -> tuple[Any, ...]:
    return tuple(part.item() if isinstance(part, np.generic) else part for part in label)


def tuple_names(data: Any) -> tuple[tuple[Any, ...], ...]:
    """The column labels that are tuples of text and numbers."""
    if not isinstance(data, pd.DataFrame | Mapping) or _is_sparse(data):
        return ()
    tuples = (_plain_parts(label) for label in data if isinstance(label, tuple))
    return tuple(parts for parts in tuples if all(isinstance(part, str | int | float) for part in parts))


def numbered_apart(names: list[str]) -> list[str]:
    """The names, with a number after each repeat."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if name and seen[name] > 1 else name)
    return distinct


def table_shape(data: Any) -> tuple[int, int]:
    """The rows and columns of a table, without a look at its cells where it knows them."""
    shape: Any = getattr(data, "shape", ())
    return shape if len(shape) == 2 else as_frame(data)[0].shape


def as_frame(data: Any) -> tuple[pd.DataFrame, bool]:
    """Return `data` as a frame with distinct, plain column names, and whether the names are the user's."""
    frame = _named_frame(data)
    if frame is None:
        array = _as_matrix(data)
        return pd.DataFrame(array, dtype=object if array.dtype == object else None, copy=False), False
    names = pd.Index([plain_name(label) for label in frame.columns.tolist()], dtype=object)
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise ValueError(f"Column names must be unique, but these are repeated: {repeated}. Rename or drop them.")
    frame = frame.copy(deep=False)
    frame.columns = names
    return frame, True


def require_shape(shape: tuple[int, int], *, min_rows: int, min_columns: int) -> None:
    n_rows, n_columns = shape
    if n_rows < min_rows:
        raise ValueError(
            f"The table has {'only one row' if n_rows else 'no rows'}: found {n_rows} sample(s) (shape={shape}) "
            f"while a minimum of {min_rows} is required."
        )
    if n_columns < min_columns:
        amount = {0: "no columns", 1: "only one column"}.get(n_columns, "too few columns")
        raise ValueError(
            f"The table has {amount}: found {n_columns} feature(s) (shape={shape}) "
            f"while a minimum of {min_columns} is required."
        )


def _named_frame(data: Any) -> pd.DataFrame | None:
    if isinstance(data, pd.DataFrame):
        return data
    if is_polars(data):
        columns = data.lazy().collect().get_columns()
        return pd.DataFrame({column.name: _from_polars(column) for column in columns}, copy=False)
    if hasattr(data, "var_names") and hasattr(data, "to_df"):
        _require_dense_memory(data.shape)
        return data.to_df()
    is_records = isinstance(data, list) and len(data) > 0 and isinstance(data[0], Mapping)
    is_structured = isinstance(data, np.ndarray) and data.dtype.names is not None
    is_columns = isinstance(data, Mapping) and not _is_sparse(data)  # one sparse format is a dict too
    if is_records or is_structured or is_columns:
        return pd.DataFrame(data)
    return None


def _from_polars(column: Any) -> Any:
    if column.dtype.is_integer() and column.has_nulls():
        return pd.array(column.to_arrow().to_pandas(integer_object_nulls=True), dtype="Int64")
    if column.dtype.is_integer() or column.dtype.is_float():
        return column.to_numpy()
    return column.to_pandas()


def _is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def _require_dense_memory(shape: tuple[int, ...]) -> None:
    require_memory(8 * math.prod(shape), f"Writing out all {' × '.join(f'{size:,}' for size in shape)} cells")


def _as_matrix(data: Any) -> np.ndarray:
    if _is_sparse(data):
        _require_dense_memory(data.shape)
        data = data.toarray()
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise TypeError(f"Expected a table, got the path {str(data)!r}. Read it with expx.data.read_table first.")
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError("The rows of the table must all have the same length.") from error
    if array.dtype.kind == "U" and not isinstance(data, np.ndarray):
        array = np.asarray(data, dtype=object)  # NumPy would turn the numbers beside the text into text
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: the table must hold real numbers.")
    if array.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {array.ndim}D array instead (shape={array.shape}). Reshape your data to rows "
            "by columns: array.reshape(1, -1) for a single row, or array.reshape(-1, 1) for a single column."
        )
    if array.dtype.kind == "S":
        return array.astype(str)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
