"""Whether rows depend on those before them, in their level or in their spread."""

import numpy as np
from scipy import fft
from scipy.special import ndtri

from expx.rows.sort_keys import without_keys

LONGEST_LAG = 200
WINDOWS = (1, 20)
FALSE_ALARM = 1e-3
NEGLIGIBLE_INFLATION = 0.04
UNEXPLAINED = 0.01  # Of a column's variance: less than this, left over by the sort keys, is the splines' own error.
SPREAD_KNOTS = 4
SCALING_ROWS = 200


def levels_and_spreads(values: np.ndarray) -> np.ndarray:
    """(2, p, n): each column with its extremes clipped, and that one's size; standardised, and 0 where missing."""
    sample = np.sort(values[:: -(-len(values) // SCALING_ROWS)], axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(sample), axis=0) - 1, 0)
    ends = np.take_along_axis(sample, np.rint(np.outer([0, 0.03, 0.97, 1], last)).astype(int), 0)
    low, high = np.where(ends[1] < ends[2], ends[1:3], ends[::3])
    level = ((values.clip(low, high) - low) / np.where(high > low, high - low, 1.0)).T.astype(np.float32, order="C")
    missing, result = np.isnan(level), np.empty((2, *level.shape), np.float32)
    for out in result:
        level[missing] = 0
        level -= (level.sum(1) / np.maximum(len(values) - missing.sum(1), 1))[:, None].astype(np.float32)
        level[missing] = 0
        np.divide(level, np.sqrt(np.vecdot(level, level) / len(values) + 1e-6)[:, None], out=out)
        level = np.abs(out)
    return result


def autocovariances(series: np.ndarray, lags: int) -> np.ndarray:
    """Those of each row of `series` at lags 0 to `lags`."""
    length = fft.next_fast_len(series.shape[-1] + lags, real=True)
    spectrum = fft.rfft(series, length)
    return np.asarray(fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[..., : lags + 1] / series.shape[-1])


def has_memory(series: np.ndarray, keys: np.ndarray) -> bool:
    """Whether at least two of the (2, p, n) `series`, or all of them together, follow their past beyond the `keys`.

    One series alone cannot look dependent on another. Each test divides a sum of products by the root of the sum of
    their squares, so that neither heavy tails nor columns that move together raise an alarm.
    """
    _, columns, rows = series.shape
    if columns < 2:
        return False
    if keys.shape[1]:
        jitter = np.random.default_rng(0).standard_normal(series.shape[1:], np.float32) * np.float32(UNEXPLAINED**0.5)
        level = without_keys(series[0], keys) + jitter
        spread = without_keys(np.abs(level), keys, SPREAD_KNOTS)
        series = np.stack([level, spread / spread.std(1, keepdims=True)])
    lags = min(LONGEST_LAG, rows // 4)
    bar, alarms = -ndtri(FALSE_ALARM / columns), np.zeros(columns, bool)
    sums = np.cumsum(series, axis=2)
    for window in (window for window in WINDOWS if 2 * window < rows):
        products = series[..., window + 1 :] * (sums[..., window:-1] - sums[..., : -window - 1])
        scores = _self_normalised(products)
        alarms |= scores.max(0) > bar
        for kind, own in zip(products, scores, strict=True):
            pooled = kind.sum(0) - kind[own.argmax()]
            matters = 2 * (pooled.mean() / (columns - 1)) ** 2 / window > NEGLIGIBLE_INFLATION
            if matters and _self_normalised(pooled) > -ndtri(FALSE_ALARM / 4):
                return True
    if lags:  # Seasons, and series that swing from row to row.
        covariances = autocovariances(series, lags)
        largest = np.abs(covariances[..., 1:]).max(2) / (covariances[..., 0] + 1e-6)
        coincidences = largest * rows / (np.vecdot(series**2, series**2) / rows + 1e-6)
        alarms |= np.any(np.minimum(largest**2 * rows, coincidences) > ndtri(FALSE_ALARM / columns / lags) ** 2, axis=0)
    return bool(alarms.sum() >= 2)


def _self_normalised(products: np.ndarray) -> np.ndarray:
    return np.asarray(products.sum(-1) / np.sqrt(np.vecdot(products, products) + 1e-6))


def variance_inflation(series: np.ndarray, keys: np.ndarray) -> float:
    """Bartlett's factor 1 + 2 Σ ρ(k)², by which memory inflates the variance of a typical pair's correlation."""
    covariances = autocovariances(without_keys(series, keys), min(LONGEST_LAG, series.shape[2] // 10))
    typical = (covariances[..., 1:] / (covariances[..., :1] + UNEXPLAINED)).mean(1)
    return float(1 + 2 * (typical**2).sum(1).mean())
