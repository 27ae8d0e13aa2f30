"""The first step of every fit: a table, its row weights, and what its rows are."""

from collections.abc import Mapping
from operator import call
from typing import Any

import numpy as np

from expx.data import Table, as_table, check_weights, table_shape
from expx.data.columns.dates import row_times
from expx.data.frames import as_frame
from expx.rows import Rows, describe_rows, find_subjects
from expx.rows.weights import effective_size, with_total
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers

SUBJECTS = "the subjects"
BYTES_PER_CELL = 40
BYTES_PER_PAIR = 8


def require_room(X: Any, lags: int = 0) -> None:
    """Refuse a table whose cells, or a number for each pair of its columns, would not fit. No cell is read."""
    length, columns = table_shape(X)
    needed = BYTES_PER_CELL * length * columns * (1 + 2 * lags) + BYTES_PER_PAIR * (columns * (1 + lags)) ** 2
    require_memory(needed, f"Fitting {length:,} rows and {columns:,} columns")


def weighted_table(X: Any, sample_weight: Any, workers: Workers, **options: Any) -> tuple[Table, np.ndarray]:
    """Whole weights are frequencies. Others are relative, and are scaled to sum to Kish's effective sample size."""
    table = as_table(X, each=lambda task, blocks: workers.local().map(call, task, blocks), **options)
    weights = check_weights(sample_weight, len(table.values))
    return table, weights if np.all(weights == np.rint(weights)) else with_total(weights, effective_size(weights))


def described_table(
    X: Any,
    sample_weight: Any,
    workers: Workers,
    kinds: Mapping[Any, Any] | None,
    subjects: Any,
    repeats: str,
    variables: set[str],
) -> tuple[Table, np.ndarray, Rows]:
    """As `weighted_table`, and the rows as the graph counts them. The `variables` are not taken for subjects."""
    frame, _ = as_frame(X)
    name, numbers = find_subjects(frame, subjects, variables)
    aside = None if name is None else {name: SUBJECTS}
    table, weights = weighted_table(X, sample_weight, workers, kinds=kinds, set_aside=aside)
    return table, weights, describe_rows(table, weights, row_times(frame), numbers, repeats)


def require_numbers(table: Table, model: str) -> None:
    """Refuse categories, whose codes would be mistaken for amounts."""
    for column in table.schema.columns:
        if column.kind == "categorical":
            raise ValueError(f"{model} needs numbers, but column {column.name!r} is a category. Use Expxorcist.")
