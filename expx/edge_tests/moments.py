"""From second moments to a pair's partial correlations and their Gaussian likelihood ratios.

A pair is tested in three ways: its two normal scores, its two first statistics, and all of its statistics at once.
"""

from typing import NamedTuple

import numpy as np

from expx.edge_tests.factors import Factors
from expx.runtime.kernels import subroutine

MONOTONE, LEADING, WHOLE = range(3)
FAMILIES = 3
RESOLUTION = 3e-5  # A smaller share of a variance is lost in single precision.
POWER_STEPS = 12


class Moments(NamedTuple):
    """The Gram matrix of the statistics, of which column s owns starts[s]:starts[s + 1] and has sizes[s] rows.

    Index len(gram) + f stands for factor f.
    """

    gram: np.ndarray
    starts: np.ndarray
    trend: np.ndarray
    sizes: np.ndarray
    factors: Factors


@subroutine
def indices_of(moments: Moments, members: np.ndarray) -> np.ndarray:
    """The indices of the statistics of these columns, end to end. Member p + f is factor f."""
    starts, columns, count = moments.starts, len(moments.sizes), 0
    for u in members:
        count += starts[u + 1] - starts[u] if u < columns else 1
    result, count = np.empty(count, np.int64), 0
    for u in members:
        first = starts[u] if u < columns else starts[-1] + u - columns
        for a in range(first, starts[u + 1] if u < columns else first + 1):
            result[count], count = a, count + 1
    return result


@subroutine
def gather(moments: Moments, indices: np.ndarray) -> np.ndarray:
    width, factors, result = len(moments.gram), moments.factors, np.empty((len(indices), len(indices)))
    for j in range(len(indices)):
        for k in range(j + 1):
            low, high = min(indices[j], indices[k]), max(indices[j], indices[k])
            if high < width:
                value = moments.gram[indices[j], indices[k]]
            else:
                value = factors.cross[high - width, low] if low < width else factors.inner[high - width, low - width]
            result[j, k] = result[k, j] = value
    return result


@subroutine
def strength(moments: Moments, s: int, t: int) -> float:
    """The root of the sum of two columns' squared correlations."""
    total = 0.0
    for a in range(moments.starts[s], moments.starts[s + 1]):
        for b in range(moments.starts[t], moments.starts[t + 1]):
            total += moments.gram[a, b] ** 2
    return np.sqrt(total)


@subroutine
def partial_out(matrix: np.ndarray, count: int) -> int:
    """Cholesky's elimination of the first `count` variables, in place and in the upper triangle; return their rank.

    The rest becomes the covariance of the other variables' residuals. A variable that earlier ones explain is skipped.
    """
    size, rank, floors = len(matrix), 0, np.empty(count)
    for j in range(count):
        floors[j] = RESOLUTION * matrix[j, j] + 1e-12
    for j in range(count):
        row, scale = matrix[j], 1.0 / np.sqrt(matrix[j, j]) if matrix[j, j] > floors[j] else 0.0
        rank += scale > 0.0
        for c in range(np.uint64(j), np.uint64(size)):
            row[c] *= scale
        for k in range(j + 1, size):
            slope, target = row[k], matrix[k]
            for c in range(np.uint64(k), np.uint64(size)):
                target[c] -= slope * row[c]
    return rank


@subroutine
def covariance(matrix: np.ndarray, left: np.ndarray, right: np.ndarray) -> float:
    """leftᵀ · matrix · right over the last len(left) variables, from the upper triangle."""
    first, total = len(matrix) - len(left), 0.0
    for j in range(len(left)):
        for k in range(len(right)):
            total += left[j] * right[k] * matrix[first + min(j, k), first + max(j, k)]
    return total


@subroutine
def _whiten(matrix: np.ndarray, axes: np.ndarray, first: int, last: int) -> int:
    """Make rows first:last of `axes` uncorrelated directions of unit variance, or zero; return their rank."""
    rank = 0
    for j in range(first, last):
        for k in range(first, j):
            slope = covariance(matrix, axes[j], axes[k])
            for c in range(axes.shape[1]):
                axes[j, c] -= slope * axes[k, c]
        variance = covariance(matrix, axes[j], axes[j])
        rank += variance > 3 * RESOLUTION
        for c in range(axes.shape[1]):
            axes[j, c] *= 1.0 / np.sqrt(variance) if variance > 3 * RESOLUTION else 0.0
    return rank


@subroutine
def likelihood_ratio(correlation: float, rows: float) -> float:
    return -max(rows, 0.0) * np.log(max(1.0 - correlation * correlation, 1e-6))


@subroutine
def test_residuals(
    matrix: np.ndarray, trend: np.ndarray, split: int, rows: float, ratios: np.ndarray, variates: np.ndarray
) -> int:
    """Set each family's χ², with its sign, in `ratios`; return the degrees of freedom of the last, which is Wilks'.

    The pair's residuals are the last variables of `matrix`, and the first `split` of them are one end's. Rows 2f and
    2f + 1 of `variates` become family f's two directions, of unit variance: for the last, the first canonical pair.
    """
    size = len(trend)
    axes = np.zeros((size, size))
    for j in range(size):
        axes[j, j], variates[2 * MONOTONE + (j >= split), j] = 1.0, trend[j]
    variates[2 * LEADING, 0] = variates[2 * LEADING + 1, split] = 1.0
    for j in range(2 * WHOLE):
        _whiten(matrix, variates, j, j + 1)
    for family in range(WHOLE):
        correlation = covariance(matrix, variates[2 * family], variates[2 * family + 1])
        ratios[family] = np.copysign(likelihood_ratio(correlation, rows - 1.5), correlation)
    left, right = _whiten(matrix, axes, 0, split), _whiten(matrix, axes, split, size)
    white, top = np.zeros((size, size)), np.zeros(size)
    for j in range(size):
        white[j, j] = 1.0
        for k in range(split, size if j < split else 0):
            white[j, k] = covariance(matrix, axes[j], axes[k])
            top[k] += white[j, k] ** 2 + 1e-30
    for step in range(2 * POWER_STEPS if size > 2 else 2):
        first, last, length = 0 if step % 2 == 0 else split, split if step % 2 == 0 else size, 1e-300
        for j in range(first, last):
            top[j] = 0.0
            for k in range(size):
                top[j] += white[min(j, k), max(j, k)] * top[k] if (k < split) != (j < split) else 0.0
            length += top[j] ** 2
        for j in range(first, last):
            top[j] /= np.sqrt(length)
    for j in range(size):
        for c in range(size):
            variates[2 * WHOLE + (j >= split), c] += top[j] * axes[j, c]
    partial_out(white, size)
    ratios[WHOLE] = 0.0
    for j in range(split, size):
        ratios[WHOLE] -= max(rows - (left + right + 1) / 2, 0.0) * np.log(max(white[j, j] ** 2, 1e-6))
    return left * right


@subroutine
def is_left_out(moments: Moments, factor: int, s: int, t: int) -> bool:
    """Whether t's own part of a factor is left out when s is adjusted for it. That of s always is.

    Left out, a factor is a function of the other columns, and hides no edge. Left in, it is sufficient for the hidden
    cause behind it, which then makes no edge at all. So what a whole row shares is left in, unless s might be that
    cause itself: for a scale, if s follows it most of all columns; for a component, if it does so more than t.
    """
    rank = moments.factors.rank
    return rank[s, factor] >= max(rank[t, factor], 0.0)


@subroutine
def test_moments(moments: Moments, members: np.ndarray, ratios: np.ndarray) -> int:
    """Test the last two of `members`, s and then t, given the others, from the Gram matrix alone."""
    s, t, indices = members[-2], members[-1], indices_of(moments, members)
    matrix, width, columns = gather(moments, indices), len(moments.gram), len(moments.sizes)
    split = moments.starts[s + 1] - moments.starts[s]
    size = split + (moments.starts[t + 1] - moments.starts[t] if t < columns else 1)
    given, trend = len(indices) - size, np.ones(size)
    for k in range(size):
        if indices[given + k] < width:
            trend[k] = moments.trend[indices[given + k]]
    for j in range(len(indices)):
        if indices[j] >= width:
            factor = indices[j] - width
            for k in range(given, given + (size if t < columns and is_left_out(moments, factor, s, t) else split)):
                loading = moments.factors.loadings[factor, indices[k]]
                for c in range(len(indices)):
                    matrix[j, c] -= loading * matrix[k, c]
                for c in range(len(indices)):
                    matrix[c, j] -= loading * matrix[c, k]
    rows = min(moments.sizes[s], moments.sizes[t if t < columns else s]) - 1 - partial_out(matrix, given)
    return test_residuals(matrix, trend, split, rows, ratios, np.zeros((2 * FAMILIES, size)))


@subroutine
def equivalent_square(ratio: float, degrees: int) -> float:
    """By Chernoff's bound, the χ² on one degree of freedom with about the same tail."""
    mean = max(ratio / max(degrees, 1), 1.0)
    return ratio if degrees == 1 else degrees * (mean - 1.0 - np.log(mean))
