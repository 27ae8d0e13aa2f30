"""Judging a density as a detector of anomalies."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import precision_recall_curve

import graphs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def precision_recall(is_anomaly: Any, log_density: Any) -> graphs.PrecisionRecallCurve:
    """The curve from calling rows anomalies in order of rising log-density. Its thresholds are negated log-densities.

    >>> precision_recall([False, True, False], [-1.0, -9.0, -2.0]).average_precision
    1.0
    """
    truth = np.asarray(is_anomaly)
    if not np.isin(truth, (0, 1)).all():
        raise ValueError("is_anomaly must hold True or 1 for anomalies, and False or 0 for other rows.")
    if not truth.any():
        raise ValueError("is_anomaly marks no row as an anomaly, so there is no curve.")
    rising = precision_recall_curve(truth.astype(bool), -np.asarray(log_density, dtype=float))
    precision, recall, thresholds = (points[::-1] for points in rising)
    area = float(np.diff(recall) @ precision[1:])
    return graphs.PrecisionRecallCurve(recall, precision, np.r_[np.inf, thresholds], area)


def plot_precision_recall(
    is_anomaly: Any, log_density: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw `precision_recall`. Pass the returned Axes to another call to add a model."""
    from graphs import plot

    return plot.precision_recall(precision_recall(is_anomaly, log_density), label=label, ax=ax)
