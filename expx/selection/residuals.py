"""Edge tests on the residuals of the node-wise lasso: Liu's (2013) bias-corrected covariance, for blocks.

With r_s = B_s − Σ_t Θ_st B_t, the statistic Cov(r_s, r_t) + Θ_st Cov(r_t) + Cov(r_s) Θ_tsᵀ is centred at zero
where s and t are independent given the rest, although the lasso shrinks every Θ.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, erfc

from expx.kernels import kernel, subroutine
from expx.loops import add_rows, weighted_gram
from expx.statistics.features import Features
from expx.workers import Workers

CELLS_PER_TASK = 100_000
LARGEST_SQUARE = 9.0  # What one column may add to a row's volatility.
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


def regress(features: Features, weights: np.ndarray, coef: sparse.csr_array, workers: Workers) -> Regressions:
    """Gather what the edge tests need."""
    layout = coef.indptr.astype(np.int64), coef.indices.astype(np.int64), coef.data
    data = features.values, features.starts, features.observed, weights.astype(np.float32)
    fit = Regressions(*data, *layout, np.empty_like(features.values), features.trend)
    workers.local().map(lambda _, block: _subtract(fit, block.start, block.stop), None, _blocks(fit))
    return fit


def _blocks(fit: Regressions) -> list[range]:
    """Blocks of columns. They do not depend on the number of threads, so neither do sums over them."""
    columns, size = len(fit.observed), max(1, CELLS_PER_TASK // len(fit.weights))
    return [range(first, min(first + size, columns)) for first in range(0, columns, size)]


def combine(lead: np.ndarray, block: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """One p-value from the χ² of the two first statistics and that of the whole block, by Bonferroni."""
    single, several = erfc(np.sqrt(lead / 2)), degrees > 1
    single[several] = 2 * np.minimum(single[several], chdtrc(degrees[several], block[several]))
    return np.minimum(single, 1.0)


def pair_p_values(fit: Regressions, pairs: np.ndarray, optimism: np.ndarray, workers: Workers) -> np.ndarray:
    """The p-value of each pair, the size of its partial covariance, and the signed share of that which is monotone."""
    sizes, pool, blocks = np.diff(fit.starts), workers.local(), _blocks(fit)
    widest = max(sizes.max(), 1)
    spread, shape = np.zeros((len(sizes), 2, widest, widest)), np.zeros((len(sizes), 4, widest))
    crowd = reduce(
        np.add, pool.stream(lambda _, block: _describe(fit, block.start, block.stop, spread, shape), None, blocks)
    )
    pool.map(lambda _, block: _share_volatility(fit, block.start, block.stop, crowd, spread, shape), None, blocks)

    def test(_: None, part: np.ndarray) -> np.ndarray:
        *squares, covariance, share = _score_pairs(fit, spread, shape, pairs[part]).T
        lead, block = np.maximum(squares - optimism[:, part], 0)
        return np.array([combine(lead, block, sizes[pairs[part]].prod(1)), covariance, share])

    tasks = 1 + min(len(pairs), len(pairs) * (len(fit.weights) + 1000) // (20 * CELLS_PER_TASK))
    return np.concatenate(pool.map(test, None, np.array_split(np.arange(len(pairs)), tasks)), axis=1)


@kernel
def _subtract(fit: Regressions, start: int, stop: int) -> None:
    for s in range(start, stop):
        for a in range(fit.starts[s], fit.starts[s + 1]):
            fitted, terms = fit.residuals[a], slice(fit.pointers[a], fit.pointers[a + 1])
            fitted.fill(0.0)
            add_rows(fit.coef[terms], fit.indices[terms], fit.values, 0, fitted)
            for i in range(len(fitted)):
                fitted[i] = (fit.values[a, i] - fitted[i]) * np.float32(fit.observed[s, i])


@subroutine
def coefficient_block(fit: Regressions, s: int, t: int) -> np.ndarray:
    """Θ_st."""
    result = np.zeros((fit.starts[s + 1] - fit.starts[s], fit.starts[t + 1] - fit.starts[t]))
    for a in range(len(result)):
        for at in range(fit.pointers[fit.starts[s] + a], fit.pointers[fit.starts[s] + a + 1]):
            if fit.starts[t] <= fit.indices[at] < fit.starts[t + 1]:
                result[a, fit.indices[at] - fit.starts[t]] = fit.coef[at]
    return result


@subroutine
def weighted_dot(left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += left[i] * right[i] * weights[i]
    return total


@subroutine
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
def _describe(fit: Regressions, start: int, stop: int, spread: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Set each node's residual covariance and its whitener; each residual's skew and kurtosis, and the skew of its
    statistic. Return, for each row, how many nodes are present and the sum of their first residuals' squares.
    """
    rows = len(fit.weights)
    crowd, white = np.zeros((2, rows), np.float32), np.empty(rows, np.float32)
    for s in range(start, stop):
        own, whitener, count = np.arange(fit.starts[s], fit.starts[s + 1]), spread[s, 1], 1e-12
        for i in range(rows):
            count += fit.weights[i] * np.float32(fit.observed[s, i])
        covariance = weighted_gram(fit.residuals, own, fit.weights)
        for a in range(len(own)):
            whitener[a, a] = 1.0
            for b in range(len(own)):  # An exact copy leaves no residual at all.
                spread[s, 0, a, b] = covariance[a, b] = covariance[a, b] / count + (a == b) * 10.0 * SMALLEST_SPREAD
        eliminate(covariance, 0, len(own), len(own), whitener)
        for a in range(len(own)):
            white.fill(0.0)
            add_rows(whitener[a], own, fit.residuals, 0, white)
            third, fourth, raw_third, raw = 0.0, 0.0, 0.0, fit.values[own[a]]
            for i in range(rows):
                raw_third += fit.weights[i] * raw[i] * raw[i] * raw[i]
                third += fit.weights[i] * white[i] * white[i] * white[i]
                fourth += fit.weights[i] * white[i] * white[i] * white[i] * white[i]
            shape[s, 0, a], shape[s, 1, a], shape[s, 3, a] = third / count, fourth / count, raw_third / count
            for i in range(rows if a == 0 else 0):
                crowd[0, i] += np.float32(fit.observed[s, i])
                crowd[1, i] += min(white[i] * white[i], np.float32(LARGEST_SQUARE))
    return crowd


@kernel
def _share_volatility(
    fit: Regressions, start: int, stop: int, crowd: np.ndarray, spread: np.ndarray, shape: np.ndarray
) -> None:
    """Set how much each node's first residual varies in the rows where the others' do."""
    for s in range(start, stop):
        if fit.starts[s + 1] > fit.starts[s]:
            together, apart, residual = 0.0, 1e-12, fit.residuals[fit.starts[s]]
            for i in range(len(residual)):
                square = (spread[s, 1, 0, 0] * residual[i]) ** 2
                others = (crowd[1, i] - min(square, LARGEST_SQUARE) + 4.0) / (crowd[0, i] + 3.0)
                together += fit.weights[i] * square * others
                apart += fit.weights[i] * fit.observed[s, i] * others
            shape[s, 2, 0] = together / apart


@subroutine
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
            count += fit.weights[i] * np.float32(here[i] & there[i])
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
