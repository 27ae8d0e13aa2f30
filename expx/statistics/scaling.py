"""Weighted standardising of series that have gaps."""

import numpy as np


def standardise(
    series: np.ndarray, observed: np.ndarray, weights: np.ndarray, no_variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row of `series` mean 0 and variance 1, in place, and return the means and deviations that it had.

    Cells that are not `observed` must be 0, and stay so. A row with a variance of at most `no_variance` becomes 0.
    """
    shares = weights.astype(series.dtype)
    total = np.einsum("ai,i->a", observed, shares) + 1e-30
    mean = series @ shares / total
    np.subtract(series, mean[:, None], out=series, where=observed)
    variance = np.einsum("ai,ai,i->a", series, series, shares) / total
    deviation = np.sqrt(variance) * (variance > no_variance)
    series *= ((deviation > 0) / np.maximum(deviation, no_variance))[:, None]
    return np.asarray(mean, float), np.asarray(deviation, float)
