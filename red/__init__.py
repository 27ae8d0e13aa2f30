"""Recurrent estimation of distributions: joint likelihood, sampling and anomaly detection."""

from red.anomalies import plot_precision_recall, precision_recall
from red.estimator import RED, load

__all__ = ["RED", "load", "plot_precision_recall", "precision_recall"]
