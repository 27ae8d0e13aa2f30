"""The first step of every fit: a table, and row weights that count rows."""

from collections.abc import Mapping
from operator import call
from typing import Any

import numpy as np

from expx.data import Kind, Table, as_table, check_weights
from expx.workers import Workers


def weighted_table(
    X: Any, sample_weight: Any, workers: Workers, kinds: Mapping[Any, Kind] | None = None
) -> tuple[Table, np.ndarray]:
    """Whole weights are frequencies. Others are relative, and are scaled to sum to Kish's effective sample size."""
    table = as_table(X, kinds=kinds, each=lambda task, blocks: workers.local().map(call, task, blocks))
    weights = check_weights(sample_weight, len(table.values))
    if np.any(weights != np.rint(weights)):
        weights /= weights.max()
        weights *= weights.sum() / (weights @ weights)
    return table, weights


def require_numbers(table: Table, model: str) -> None:
    """Refuse categories, whose codes would be mistaken for amounts."""
    for column in table.schema.columns:
        if column.kind == "categorical":
            raise ValueError(f"{model} needs numbers, but column {column.name!r} is a category. Use Expxorcist.")
