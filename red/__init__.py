"""Recurrent estimation of distributions: joint likelihood, sampling and anomaly detection."""

from red.estimator import RED, load

__all__ = ["RED", "load"]
