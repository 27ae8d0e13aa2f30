"""The rows and columns of the table that a refit is given."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from expx.density.layout import tasks
from expx.workers import Workers

Result = TypeVar("Result")

# Threads that work on shorter columns would only queue for the GIL.
THREADED_ROWS = 5000
CELLS_PER_TASK = 1e5
LARGEST_MEAN_WEIGHT = 100.0


def weighted_rows(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop rows of weight zero. Whole weights count as repeats; very small or large ones count only in proportion."""
    weights = np.asarray(weights, dtype=float)
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    relative = weights / weights.max()
    effective_rows = relative.sum() ** 2 / (relative**2).sum()
    total = min(max(weights.sum(), effective_rows), LARGEST_MEAN_WEIGHT * len(weights))
    return values, weights if total == weights.sum() else relative * (total / relative.sum())


def column_blocks(shape: tuple[int, ...]) -> list[range]:
    """The columns of a table of this shape, in blocks that are each worth a task."""
    return tasks(np.full(shape[1], shape[0] + 1000), CELLS_PER_TASK)


def each_column(task: Callable[[int], Result], shape: tuple[int, ...], workers: Workers) -> list[Result]:
    """[task(s) for every column s] of a table of this shape."""
    runs = column_blocks(shape) if shape[0] > THREADED_ROWS else [range(shape[1])]
    return [item for run in workers.local().map(lambda _, run: [task(s) for s in run], None, runs) for item in run]
