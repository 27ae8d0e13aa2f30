"""The rows and columns of the table that a refit is given."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from expx.density.layout import tasks
from expx.workers import Workers

Result = TypeVar("Result")

# Threads that work on shorter columns would only queue for the GIL.
THREADED_ROWS = 5000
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


def each_column(task: Callable[[int], Result], shape: tuple[int, ...], workers: Workers) -> list[Result]:
    """[task(s) for every column s] of a table of this shape."""
    n, p = shape
    runs = tasks(np.full(p, n), 2e5) if n > THREADED_ROWS else [range(p)]
    return [item for run in workers.local().map(lambda _, run: [task(s) for s in run], None, runs) for item in run]
