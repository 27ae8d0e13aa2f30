"""A fitted column's statistics, laid out for drawing over the range where its values lie."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expx.data import Column
from expx.density import Model

TRIMMED = 0.005
LOPSIDED = 6.0  # A positive column that reaches this much further above its median than below gets a log scale.
DISCRETE_KINDS = ("binary", "ordinal", "categorical")
MOST_LEVELS = 100


@dataclass(frozen=True)
class Scale:
    """The points at which to draw a column. A discrete one has `labels`, and its levels stand at 0, 1, 2 and so on."""

    points: np.ndarray
    labels: list[str] | None = None
    logarithmic: bool = False

    @property
    def places(self) -> np.ndarray:
        """Where the points stand on the axis."""
        return self.points if self.labels is None else np.arange(len(self.points))


def scale_of(column: Column, x: np.ndarray, n_points: int) -> Scale:
    """Even steps through the central 99% of the encoded values `x`, or the levels of a discrete column."""
    x = x[~np.isnan(x)]
    if not len(x):
        raise ValueError(f"Column {column.name!r} has no values to draw.")
    if column.labels is not None:
        return Scale(np.arange(len(column.labels), dtype=float), [str(label) for label in column.labels])
    if column.kind in DISCRETE_KINDS and len(levels := np.unique(x)) <= MOST_LEVELS:
        return Scale(levels, [f"{level:.15g}" for level in levels])
    low, middle, high = np.quantile(x, [TRIMMED, 0.5, 1 - TRIMMED])
    if low == high:
        low, high = (x.min(), x.max()) if np.ptp(x) else (low - 1, high + 1)
    if column.kind == "count" and high - low < n_points:
        return Scale(np.arange(np.floor(low), np.ceil(high) + 1))
    if low > 0 and high > 10 * low and high - middle > LOPSIDED * (middle - low):
        return Scale(np.geomspace(low, high, n_points), logarithmic=True)
    return Scale(np.linspace(low, high, n_points))


@dataclass(frozen=True)
class Shape:
    """B(x) as (points, statistics) `curves` along a scale, and as `jumps` at `atoms`, the heavily repeated values."""

    scale: Scale
    curves: np.ndarray
    atoms: np.ndarray
    jumps: np.ndarray


def shape_of(model: Any, s: int, x: np.ndarray | None, n_points: int) -> Shape:
    """The statistics of column `s` of any fitted graph estimator. Without values `x`, the model gives the range."""
    column, fitted, atoms = model.schema_.columns[s], model.model_, np.empty(0)
    if column.kind == "constant":
        raise ValueError(f"Column {column.name!r} is constant, so it has no statistic.")
    if getattr(fitted, "statistics", None):
        statistic = fitted.statistics[s]
        scale = scale_of(column, np.r_[statistic.knots, statistic.atoms] if x is None else x, n_points)
        if scale.labels is None:
            atoms = statistic.atoms[(statistic.atoms >= scale.points[0]) & (statistic.atoms <= scale.points[-1])]
        # The curve passes beside an atom, which has a value of its own.
        beside = np.where(np.isin(scale.points, atoms), np.nextafter(scale.points, np.inf), scale.points)
        return Shape(scale, statistic(beside), atoms, statistic(atoms))
    if x is None:
        raise ValueError(f"Drawing the statistics of a {type(model).__name__} needs the table: pass it as X.")
    scale = scale_of(column, x, n_points)
    curves = (
        fitted.features(s, scale.points) if isinstance(fitted, Model) else fitted.curve(s, s, scale.points)[:, None]
    )
    return Shape(scale, curves, atoms, np.empty((0, 1)))


def interaction_of(model: Any, s: int, t: int, values: np.ndarray, x_s: np.ndarray, x_t: np.ndarray) -> np.ndarray:
    """B_s(x_s)ᵀ Θ_st B_t(x_t) on two grids of values, as (len(x_s), len(x_t)), for an edge of any fitted estimator.

    Where the model keeps no Θ_st, it is estimated from the encoded rows `values`: the block of the precision matrix
    of the statistics of both columns and their neighbours.
    """
    fitted = model.model_
    if not isinstance(fitted, Model):
        return np.asarray(fitted.interaction(s, t, x_s, x_t))
    near = np.setdiff1d(fitted.edges[np.isin(fitted.edges, (s, t)).any(axis=1)], (s, t))
    rows = values[~np.isnan(values[:, [s, t]]).any(axis=1)]
    if len(rows) < 2:
        raise ValueError("An interaction is drawn from the rows that have both columns, and X has fewer than two.")
    features = pd.DataFrame(np.hstack([fitted.features(u, rows[:, u]) for u in (s, t, *near)]))
    scales = features.std().clip(lower=1e-12).fillna(1).to_numpy()
    standard = ((features - features.mean()) / scales).fillna(0).to_numpy()
    # As many rows' worth of ridge as there are statistics keeps the estimate steady in a short table.
    precision = np.linalg.inv((standard.T @ standard + len(scales) * np.eye(len(scales))) / len(rows))
    left, right = fitted.features(s, x_s), fitted.features(t, x_t)
    block = (precision / np.outer(scales, scales))[: left.shape[1], left.shape[1] : left.shape[1] + right.shape[1]]
    return np.asarray(-left @ block @ right.T)
