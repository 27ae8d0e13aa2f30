"""Edge tests on the residuals of the node-wise lasso: Liu's (2013) bias-corrected covariance, for blocks.

With r_s = B_s − Σ_t Θ_st B_t, the statistic Cov(r_s, r_t) + Θ_st Cov(r_t) + Cov(r_s) Θ_tsᵀ is centred at zero
where s and t are independent given the rest, although the lasso shrinks every Θ.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from expx.kernels import kernel
from expx.statistics.features import Features
from expx.workers import Workers

CELLS_PER_TASK = 20_000_000
SMALLEST_SPREAD = 1e-6


class Regressions(NamedTuple):
    """The statistics, the node-wise coefficients as CSR arrays, and the residuals (0 where the node is missing)."""

    values: np.ndarray
    starts: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    pointers: np.ndarray
    indices: np.ndarray
    coef: np.ndarray
    residuals: np.ndarray
    trend: np.ndarray


def regress(features: Features, weights: np.ndarray, coef: sparse.csr_array) -> Regressions:
    """Gather what the edge tests need."""
    residuals = coef.astype(np.float32) @ features.values
    np.subtract(features.values, residuals, out=residuals)
    if not features.observed.all():
        residuals *= np.repeat(features.observed, features.sizes, axis=0)
    layout = coef.indptr.astype(np.int64), coef.indices.astype(np.int64), coef.data
    data = features.values, features.starts, features.observed, weights.astype(np.float32)
    return Regressions(*data, *layout, residuals, features.trend)


def combine(lead: np.ndarray, block: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """One p-value from the χ² of the two first statistics and that of the whole block, by Bonferroni."""
    return np.minimum(1.0, np.minimum(chdtrc(1, lead), chdtrc(np.maximum(degrees, 1), block)) * (1 + (degrees > 1)))


def pair_p_values(
    fit: Regressions, pairs: np.ndarray, optimism: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The p-value of each pair, the size of its partial covariance, and the signed share of that which is monotone."""
    sizes = np.diff(fit.starts)
    spread, shape = _describe(fit, max(sizes.max(), 1))
    parts = np.array_split(pairs, max(workers.threads, len(pairs) * len(fit.weights) // CELLS_PER_TASK))
    results = workers.local().map(lambda _, part: _score_pairs(fit, spread, shape, part), None, parts)
    *squares, covariance, share = np.concatenate(results).T
    lead, block = np.maximum(squares - optimism, 0)
    return combine(lead, block, sizes[pairs].prod(1)), covariance, share


@kernel
def coefficient_block(fit: Regressions, s: int, t: int) -> np.ndarray:
    """Θ_st."""
    result = np.zeros((fit.starts[s + 1] - fit.starts[s], fit.starts[t + 1] - fit.starts[t]))
    for a in range(len(result)):
        for at in range(fit.pointers[fit.starts[s] + a], fit.pointers[fit.starts[s] + a + 1]):
            if fit.starts[t] <= fit.indices[at] < fit.starts[t + 1]:
                result[a, fit.indices[at] - fit.starts[t]] = fit.coef[at]
    return result


@kernel
def weighted_dot(left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += left[i] * right[i] * weights[i]
    return total


@kernel
def eliminate(gram: np.ndarray, first: int, last: int, reach: int, transform: np.ndarray) -> None:
    """Gram–Schmidt in place on a Gram matrix: normalise rows first:last, and remove them from the rows up to `reach`.

    `transform` follows along. Rows that the earlier ones explain become zero.
    """
    for j in range(first, last):
        scale = 1.0 / np.sqrt(gram[j, j]) if gram[j, j] > SMALLEST_SPREAD else 0.0
        for c in range(len(gram)):
            gram[j, c] *= scale
            transform[j, c] *= scale
        for k in range(j + 1, reach):
            slope = gram[j, k]
            for c in range(len(gram)):
                gram[k, c] -= slope * gram[j, c]
                transform[k, c] -= slope * transform[j, c]


@kernel
def _describe(fit: Regressions, widest: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node's residual covariance and its whitener; each residual's skew, kurtosis, shared volatility, and
    the skew of its statistic.
    """
    columns, rows = len(fit.starts) - 1, len(fit.weights)
    spread, shape = np.zeros((columns, 2, widest, widest)), np.zeros((columns, 4, widest))
    crowd, present, white = np.zeros(rows), np.zeros(rows), np.empty(rows)
    for stage in range(2):
        for s in range(columns):
            own = fit.residuals[fit.starts[s] : fit.starts[s + 1]]
            if not len(own):
                continue
            count, seen, whitener = 1e-12, fit.observed[s], spread[s, 1]
            for i in range(rows):
                count += fit.weights[i] * seen[i]
            if stage == 0:
                for a in range(len(own)):
                    whitener[a, a] = 1.0
                    for b in range(len(own)):
                        spread[s, 0, a, b] = weighted_dot(own[a], own[b], fit.weights) / count
                    spread[s, 0, a, a] += 10.0 * SMALLEST_SPREAD  # An exact copy leaves no residual at all.
                eliminate(spread[s, 0].copy(), 0, len(own), len(own), whitener)
            for a in range(len(own) if stage == 0 else 1):
                white.fill(0.0)
                for b in range(a + 1):
                    for i in range(rows):
                        white[i] += whitener[a, b] * own[b, i]
                third, fourth, together, apart, raw_third = 0.0, 0.0, 0.0, 1e-12, 0.0
                raw = fit.values[fit.starts[s] + a]
                for i in range(rows):
                    raw_third += fit.weights[i] * raw[i] * raw[i] * raw[i]
                    square = white[i] * white[i]
                    third += fit.weights[i] * square * white[i]
                    fourth += fit.weights[i] * square * square
                    if stage == 0 and a == 0:
                        crowd[i] += min(square, 9.0)
                        present[i] += seen[i]
                    elif stage == 1:
                        others = (crowd[i] - min(square, 9.0) + 4.0) / (present[i] + 3.0)
                        together += fit.weights[i] * square * others
                        apart += fit.weights[i] * seen[i] * others
                shape[s, 0, a], shape[s, 1, a], shape[s, 2, a] = third / count, fourth / count, together / apart
                shape[s, 3, a] = raw_third / count
    return spread, shape


@kernel
def _tame(z: float, skew: float, kurtosis: float) -> float:
    """The z² with the same tail as `z` has when the sum behind it is ruled by a few coincidences.

    Sums with these cumulants stand in for the true one: Gaussian plus Poisson if it is skewed, Skellam if not.
    """
    square = z * z
    if z * skew > 1e-3:
        jump, size = min(max(kurtosis / abs(skew), abs(skew)), 4.0 * abs(skew)), abs(z)
        share, tilt = abs(skew) / jump, min(size, np.log1p(size * jump**2 / abs(skew)) / jump)
        for _ in range(6):  # Newton's method for the saddlepoint, from above.
            slope = (1.0 - share) * tilt + share * np.expm1(jump * tilt) / jump
            tilt -= (slope - size) / (1.0 - share + share * np.exp(jump * tilt))
        cumulant = 0.5 * (1.0 - share) * tilt**2 + share * (np.expm1(jump * tilt) - jump * tilt) / jump**2
        square = min(square, 2.0 * (tilt * size - cumulant))
    x = abs(z) * np.sqrt(max(kurtosis, 0.0))
    if x > 1e-3:
        square = min(square, 2.0 * (x * np.arcsinh(x) - np.sqrt(1.0 + x * x) + 1.0) / kurtosis)
    return square


@kernel
def _score_pairs(fit: Regressions, spread: np.ndarray, shape: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    result = np.zeros((len(pairs), 4))
    for e in range(len(pairs)):
        s, t = pairs[e, 0], pairs[e, 1]
        forward, backward = coefficient_block(fit, s, t), coefficient_block(fit, t, s)
        left, right = forward.shape
        count, here, there = 1e-12, fit.observed[s], fit.observed[t]
        for i in range(len(fit.weights)):
            count += fit.weights[i] * (here[i] & there[i])
        partial = np.empty((left, right))
        for a in range(left):
            for b in range(right):
                total = weighted_dot(fit.residuals[fit.starts[s] + a], fit.residuals[fit.starts[t] + b], fit.weights)
                total /= count
                for c in range(right):
                    total += forward[a, c] * spread[t, 0, c, b]
                for c in range(left):
                    total += spread[s, 0, a, c] * backward[b, c]
                partial[a, b] = total
                result[e, 2] += total * total
        result[e, 2] = np.sqrt(result[e, 2])
        strongest = 1e-300
        volatility = max(1.0, np.sqrt(shape[s, 2, 0] * shape[t, 2, 0]))
        for a in range(left):
            for b in range(right):
                z = 0.0
                for c in range(a + 1):
                    for d in range(b + 1):
                        z += spread[s, 1, a, c] * partial[c, d] * spread[t, 1, b, d]
                strongest = max(strongest, abs(z))
                z *= np.sqrt(count / volatility)
                skew, kurtosis = shape[s, 0, a] * shape[t, 0, b], shape[s, 1, a] * shape[t, 1, b] - 9.0
                square = _tame(z, skew / np.sqrt(count), kurtosis / count)
                square = max(count - 3.0, 0.0) * np.log1p(square / count)  # From Wald's χ² to the likelihood ratio's.
                if z * z > 0.25 * count:  # A fit this close has emptied the residuals of the rows that made it.
                    skew = shape[s, 3, a] * shape[t, 3, b] / np.sqrt(count)
                    bounded = z / np.sqrt(1.0 + z * z / count)
                    square = min(square, _tame(bounded, skew, 0.0)) if bounded * skew > 1.0 else square
                result[e, 1] += square
                if a + b == 0:
                    result[e, 0] = square
        along, scale = 0.0, 1.0
        for a in range(left):
            for b in range(right):
                along += fit.trend[fit.starts[s] + a] * partial[a, b] * fit.trend[fit.starts[t] + b]
        for end in (s, t):
            trend, variance, length = fit.trend[fit.starts[end] : fit.starts[end + 1]], 1e-300, 0.0
            for a in range(len(trend)):
                length += trend[a] ** 2
                for b in range(len(trend)):
                    variance += trend[a] * spread[end, 0, a, b] * trend[b]
            scale *= np.sqrt(length / variance)
        result[e, 3] = along * scale / strongest
    return result
