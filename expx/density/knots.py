"""Compiled steps that place a column's knots, and weigh them by the trapezoid rule."""

import numpy as np

from expx.kernels import kernel, subroutine
from expx.loops import piecewise

MAX_NODES = 256
# No interval holds much more than this share of the rows, or spans more than this step of asinh(robust z-score).
LARGEST_SHARE = 1 / 16
LARGEST_STEP = 0.5
# The width of an interval, in conditional standard deviations, up to which the trapezoid rule is accurate.
RESOLUTION = 0.6


@kernel
def trapezoid(knots: np.ndarray, size: int, spans: bool, points: bool, tails: np.ndarray) -> np.ndarray:
    """For `size` nodes: the measure strictly between each and the next, that of each itself, and its weight.

    The intervals between knots count if the measure `spans` them, and the knots themselves if they are `points`.
    The statistic is constant along a tail, so the end knot stands for it.
    """
    result = np.zeros((3, size))
    for k in range(size):
        if spans and k + 1 < len(knots):
            result[0, k] = knots[k + 1] - knots[k] - points
        result[1, k] = (points or k >= len(knots)) + (k == 0) * tails[0, 0] + (k == len(knots) - 1) * tails[1, 0]
        result[2, k] = result[1, k] + 0.5 * (result[0, k] + (result[0, k - 1] if k else 0.0))
    return result


@subroutine
def _distinct(ordered: np.ndarray, whole: bool) -> np.ndarray:
    """Sorted values without their repeats, after rounding if they must be `whole`. They are overwritten."""
    count = 0
    for value in ordered:
        ordered[count] = np.rint(value) if whole else value
        count += count == 0 or ordered[count] > ordered[count - 1]
    return ordered[:count]


@subroutine
def union(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The distinct values of two sorted arrays."""
    result, j = np.empty(len(left) + len(right)), 0
    for at in range(len(result)):
        from_left = at - j == len(right) or (j < len(left) and left[j] <= right[at - j])
        result[at] = left[j] if from_left else right[at - j]
        j += from_left
    return _distinct(result, False)


@subroutine
def _subdivide(cuts: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """`cuts`, with each interval between them cut into equal `parts`."""
    at = 0
    for count in parts:
        at += count
    result = np.empty(at + 1)
    result[at], at = cuts[-1], 0
    for k in range(len(parts)):
        for j in range(parts[k]):
            result[at + j] = cuts[k] + j * ((cuts[k + 1] - cuts[k]) / parts[k])
        at += parts[k]
    return result


@kernel
def refine(knots: np.ndarray, parts: np.ndarray, whole: bool) -> np.ndarray:
    """`knots`, with each interval cut into equal `parts`, or into fewer where knots must be `whole`."""
    return _distinct(_subdivide(knots, parts), whole)


@kernel
def on_knots(knots: np.ndarray, values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The values of a statistic at `others` in place of `knots`, followed as before by those at its atoms."""
    size, moved = values.shape[1], np.empty((values.shape[1], len(others)))
    result = np.empty((len(values) - len(knots) + len(others), size))
    piecewise(knots, len(knots), values, others, moved)
    for k in range(len(result)):
        for a in range(size):
            result[k, a] = moved[a, k] if k < len(others) else values[k - len(others) + len(knots), a]
    return result


@subroutine
def even_out(knots: np.ndarray, quantiles: np.ndarray, centre: float, spread: float, counting: bool) -> np.ndarray:
    """The knots, with more where they leave an interval crowded or long."""
    if counting and knots[-1] - knots[0] < MAX_NODES / 4:
        every = np.empty(int(np.ceil(knots[-1]) - np.floor(knots[0])) + 1)
        for k in range(len(every)):
            every[k] = np.floor(knots[0]) + k
        return every
    crowded, count, k = np.empty(len(quantiles)), 0, 0
    for quantile in quantiles:
        while knots[k] < quantile:
            k += 1
        inside = 0
        for other in quantiles:
            inside += k > 0 and knots[k - 1] < other <= knots[k]
        crowded[count] = quantile
        count += inside > LARGEST_SHARE * len(quantiles)
    knots = union(knots, crowded[:count])
    scale, parts = np.empty(len(knots)), np.empty(len(knots) - 1, np.int64)
    for k in range(len(knots)):
        scale[k] = np.arcsinh((knots[k] - centre) / spread)
    step = max(LARGEST_STEP, (scale[-1] - scale[0]) / (MAX_NODES / 4))
    for k in range(len(parts)):
        parts[k] = int(min(MAX_NODES, (scale[k + 1] - scale[k]) / step)) + 1
    finer, at = _subdivide(scale, parts), 0
    for k in range(len(parts)):
        finer[at] = knots[k]
        for j in range(at + 1, at + parts[k]):
            finer[j] = centre + spread * np.sinh(finer[j])
        at += parts[k]
    finer[at] = knots[-1]
    return _distinct(finer, counting)


@subroutine
def resolve(knots: np.ndarray, values: np.ndarray, precision: np.ndarray, counting: bool) -> np.ndarray:
    """The knots, with more where a statistic that has these `values` and conditional `precision` moves too far."""
    lengths, parts, total = np.empty(len(knots) - 1), np.empty(len(knots) - 1, np.int64), 0.0
    for k in range(len(lengths)):
        square = 0.0
        for a in range(len(precision)):
            for b in range(len(precision)):
                added = precision[a, b] - (a == b)
                square += (values[k + 1, a] - values[k, a]) * added * (values[k + 1, b] - values[k, b])
        lengths[k] = np.sqrt(square) if square > 0 else 0.0
        total += lengths[k]
    for k in range(len(lengths)):
        parts[k] = int(lengths[k] / max(RESOLUTION, total / MAX_NODES)) + 1
    return refine(knots, parts, counting)
