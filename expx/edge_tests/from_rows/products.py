"""The mean product of two residuals (Shah and Peters' generalised covariance measure), for the rows as they are."""

import numpy as np

from expx.runtime.kernels import subroutine
from expx.runtime.vectors import log32

NEWTON_STEPS = 30
NORM_TO_EXTREME = 0.55  # For a few dozen to a few hundred Gaussian rows: their largest product over its 4-norm.
_FLOOR = np.float32(1e-6)
_SIZE = np.int32(0x7FFFFFFF)


@subroutine
def empirical_likelihood(values: np.ndarray, counts: np.ndarray, reach: tuple[float, float]) -> float:
    """Owen's χ² for a mean of zero, where value i was observed counts[i] times.

    It assumes nothing of the rows' spread, and for a table of rare events it is the G-test. A few large
    values of one sign would look overwhelming, so mass may also go to the two ends of their `reach`.
    """
    # As integers, the sizes of floats keep their order, and the compiler can vectorise a maximum.
    down, up = np.float32(-reach[0]).view(np.int32) & _SIZE, np.float32(reach[1]).view(np.int32) & _SIZE
    for i in range(len(values)):
        bits = np.float32(values[i]).view(np.int32)
        down, up = max(down, bits & _SIZE if bits < 0 else down), max(up, bits)
    lowest, highest = -np.int32(down).view(np.float32), np.int32(up).view(np.float32)
    if lowest == 0 or highest == 0:
        return np.inf
    tilt, low, high, one = 0.0, -1.0 / float(highest), -1.0 / float(lowest), np.float32(1.0)
    for _ in range(NEWTON_STEPS):
        slope, curvature, at = 0.0, 1e-30, np.float32(tilt)
        for i in range(len(values)):
            factor = one + at * values[i]
            term = values[i] / (factor if factor > _FLOOR else _FLOOR)
            slope += float(counts[i] * term)
            curvature += float(counts[i] * term * term)
        low, high = (tilt, high) if slope > 0 else (low, tilt)
        tilt += slope / curvature
        tilt = tilt if low <= tilt <= high else (low + high) / 2
        if slope * slope < 0.01 * curvature or (high - low) * abs(slope) < 0.02:
            break
    total, at = 0.0, np.float32(tilt)
    for i in range(len(values)):
        factor = one + at * values[i]
        total += float(counts[i] * log32(factor if factor > _FLOOR else _FLOOR))
    return max(2.0 * total, 0.0)


@subroutine
def product_reach(left: np.ndarray, right: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """About the lowest and highest product that rows would show if the two residuals were paired at random."""
    ups, downs, total = np.zeros(2), np.zeros(2), 1e-30
    for end, residual in enumerate((left, right)):
        up, down, total = 0.0, 0.0, 1e-30
        for i in range(len(counts)):
            fourth = (residual[i] * residual[i]) ** 2 * counts[i]
            up, down, total = up + fourth * (residual[i] > 0), down + fourth * (residual[i] < 0), total + counts[i]
        ups[end], downs[end] = up, down
    alike, opposed = ups[0] * ups[1] + downs[0] * downs[1], ups[0] * downs[1] + downs[0] * ups[1]
    return -NORM_TO_EXTREME * (opposed / total) ** 0.25, NORM_TO_EXTREME * (alike / total) ** 0.25


@subroutine
def correlation_variance(
    left: np.ndarray, right: np.ndarray, correlation: float, counts: np.ndarray, clusters: np.ndarray
) -> tuple[float, float, int]:
    """The sum of the squared influences of rows on the correlation of two standardised, weighted residuals.

    Also the factor by which it grows if only the runs that `clusters` bound are independent, and their number.
    """
    alone, together, used, half = 1e-30, 0.0, 0, np.float32(correlation / 2)
    for c in range(len(clusters) - 1):
        influence = 0.0
        for i in range(np.uint64(clusters[c]), np.uint64(clusters[c + 1])):
            term = left[i] * right[i] - half * (left[i] * left[i] + right[i] * right[i])
            influence += term
            alone += term * term / counts[i]
        together, used = together + influence * influence, used + (influence != 0)
    return alone, together / alone * used / max(used - 1, 1), used


@subroutine
def shrunk(factor: float, noise: float) -> float:
    """James and Stein's estimate of a factor that is usually 1, where `noise` is the variance of its logarithm.

    Corrections apply in one direction only, so chance alone would otherwise cost every test some power.
    """
    logarithm = np.log(max(factor, 1e-30))
    return np.exp(logarithm - noise / logarithm) if logarithm * logarithm > noise else 1.0
