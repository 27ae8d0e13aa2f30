"""Dynamics as plain arrays, for saving without pickle."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np

from expx.series.dynamics import Dynamics, Effect
from expx.statistics.dictionary.function import Statistic

_BY_COLUMN = [field.name for field in fields(Dynamics) if field.name not in ("longest_step", "levels", "effects")]


def dynamics_to_arrays(dynamics: Dynamics) -> dict[str, np.ndarray]:
    arrays = {name: getattr(dynamics, name) for name in _BY_COLUMN}
    arrays["longest_step"] = np.array(dynamics.longest_step)
    arrays["effects"] = np.array([effect[:3] for effect in dynamics.effects], np.int64).reshape(-1, 3)
    arrays |= {f"levels.{s}": table for s, table in dynamics.levels.items()}
    for at, (*_, function) in enumerate(dynamics.effects):
        arrays[f"effects.{at}"] = np.column_stack([function.knots, function.values])
    return arrays


def dynamics_from_arrays(arrays: Mapping[str, np.ndarray], columns: int) -> Dynamics:
    """The inverse of `dynamics_to_arrays`, for a table of this many columns."""
    by_column = {name: arrays[name] for name in _BY_COLUMN}
    if any(len(part) != columns for part in by_column.values()) or by_column["volatility"].shape != (columns, 3):
        raise ValueError("the dynamics are not those of these columns")
    levels = {s: arrays[f"levels.{s}"] for s in range(columns) if f"levels.{s}" in arrays}
    tables = [arrays[f"effects.{at}"] for at in range(len(arrays["effects"]))]
    effects = [
        Effect(source, lag, target, Statistic(table[:, 0], table[:, 1:]))
        for (source, lag, target), table in zip(arrays["effects"].tolist(), tables, strict=True)
    ]
    return Dynamics(float(arrays["longest_step"]), **by_column, levels=levels, effects=effects)
