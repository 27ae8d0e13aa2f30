"""What least squares on the statistics says about a pairwise model: a start, a scale and each edge's strength."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from expx.density.layout import Rows, Wiring, tasks
from expx.density.ragged import Ragged, add_product, invert, matrix, ragged, zeros
from expx.kernels import kernel
from expx.loops import weighted_gram
from expx.statistics.function import Statistic
from expx.workers import Workers

# No conditional variance of a standardised statistic is taken to be smaller, so exact copies stay finite.
SMALLEST_VARIANCE = 2e-4
TASK_WORK = 2e7


class Regressions(NamedTuple):
    """Each column's statistics on its neighbours': their covariance, the residual's covariance and its inverse, and
    the coefficients times that inverse, which lie as the wiring's matrix does."""

    gram: Ragged
    variance: Ragged
    precision: Ragged
    natural: Ragged


def regress(wiring: Wiring, rows: Rows, floors: Sequence[np.ndarray], workers: Workers) -> Regressions:
    """Ridge regressions, with `floors` added to the residual covariances."""
    sizes, fan_in = wiring.sizes, wiring.fan_in
    fits = Regressions(zeros(fan_in, fan_in), ragged(floors), zeros(sizes, sizes), zeros(sizes, fan_in))
    runs = tasks(len(rows.weights) * (sizes + fan_in + 10.0) ** 2, TASK_WORK)
    workers.map(lambda _, run: _regress(wiring, rows, run.start, run.stop, fits), None, runs)
    return fits


@kernel
def _regress(wiring: Wiring, rows: Rows, start: int, stop: int, fits: Regressions) -> None:
    weights = np.empty(len(rows.weights), np.float32)
    for s in range(start, stop):
        gram, variance, first = matrix(fits.gram, s), matrix(fits.variance, s), wiring.first[s]
        size, width, total = len(variance), len(gram), 1e-9
        for i in range(len(weights)):
            weights[i] = rows.weights[i] * np.float32(rows.observed[s, i])
            total += weights[i]
        used, means = np.empty(size + width, np.int64), np.empty(size + width)
        for j in range(len(used)):
            used[j] = first + j if j < size else wiring.indices[wiring.indptr[first] + j - size]
            feature, mean = rows.features[used[j]], 0.0
            for i in range(len(weights)):
                mean += feature[i] * weights[i]
            means[j] = mean / total
        moments, ridge = weighted_gram(rows.features, used, weights), 1e-5 * (1 + width) + (width + 1) / total / 4
        cross, ridged = np.empty((size, width)), np.empty((width, width))
        for j in range(len(used)):
            for k in range(len(used)):
                covariance = moments[j, k] / total - means[j] * means[k]
                if j < size and k < size:
                    variance[j, k] += covariance + (j == k) * (SMALLEST_VARIANCE + ridge**2)
                elif j < size:
                    cross[j, k - size] = covariance
                elif k >= size:
                    gram[j - size, k - size], ridged[j - size, k - size] = covariance, covariance + (j == k) * ridge
        coefficients = add_product(cross, invert(ridged, ridged), 1.0, np.zeros((size, width)))
        add_product(coefficients, coefficients, -ridge, add_product(coefficients, cross, -1.0, variance))
        precision, natural = invert(variance, matrix(fits.precision, s)), matrix(fits.natural, s)
        for a in range(size):
            for b in range(size):
                for k in range(width):
                    natural[a, k] += precision[a, b] * coefficients[b, k]


def coarseness(statistic: Statistic, discrete: bool) -> np.ndarray:
    """The variance that the jumps of a statistic stand for: no conditional can usefully be narrower than they are."""
    count = len(statistic.knots)
    if discrete:
        steps = np.diff(statistic.values, axis=0)
        return steps.T @ steps / (12 * max(len(steps) / max(statistic.size, 1), 1))
    if not len(statistic.atoms):
        return np.zeros((statistic.size,) * 2)
    jumps = statistic.values[count:] - Statistic(statistic.knots, statistic.values[:count])(statistic.atoms)
    return jumps.T @ jumps / 12


def symmetric_start(wiring: Wiring, regressions: Regressions) -> np.ndarray:
    """θ from the two regressions of each edge, trusting more the one whose fit a given error would harm more."""
    trust = np.repeat(1 / regressions.precision.diagonals(), np.diff(wiring.indptr))
    return np.bincount(wiring.parameter, trust * regressions.natural.data) / np.bincount(wiring.parameter, trust)


def prior_variances(wiring: Wiring, squares: np.ndarray, n_rows: float) -> np.ndarray:
    """An empirical prior for each parameter, from the `squares` of the start's partial correlations.

    It lies between its own edge's mean square and that of all edges. Selected edges look stronger than they are,
    and held-out likelihood is best with about half of that variance.
    """
    if not len(squares):
        return squares
    own = np.bincount(wiring.edge, squares)[wiring.edge] / np.diff(wiring.block_start)[wiring.edge]
    return (own + squares.mean()) / 4 + 1 / n_rows


def implied_precisions(wiring: Wiring, theta: np.ndarray, regressions: Regressions, power: float) -> Ragged:
    """For each column Λ^power, where Λ = (I + √(I + 4 cov η)) / 2 is the conditional precision that θ would imply
    if the statistics were Gaussian."""
    sizes = wiring.sizes
    result = zeros(sizes, sizes)
    _field_covariances(regressions.natural._replace(data=theta[wiring.parameter].astype(float)), regressions, result)
    for size in np.unique(sizes[sizes > 0]):
        cells = result.cells(np.flatnonzero(sizes == size))
        variances, axes = np.linalg.eigh(result.data[cells])
        scales = ((1 + np.sqrt(1 + 4 * np.maximum(variances, 0))) / 2) ** power
        result.data[cells] = (axes * scales[:, None]) @ axes.mT
    return result


@kernel
def _field_covariances(couplings: Ragged, regressions: Regressions, out: Ragged) -> None:
    for s in range(len(out.heights)):
        block = matrix(couplings, s)
        spread = add_product(block, matrix(regressions.gram, s), 1.0, np.zeros(block.shape))
        add_product(spread, block, 1.0, matrix(out, s))


def edge_strengths(wiring: Wiring, edges: np.ndarray, theta: np.ndarray, regressions: Regressions) -> np.ndarray:
    """The largest singular value of Λ_s^−½ Θ Λ_t^−½, which for Gaussian data is the absolute partial correlation."""
    roots, (heights, lengths) = implied_precisions(wiring, theta, regressions, -0.5), wiring.sizes[edges.T]
    blocks, strengths = Ragged(theta, wiring.block_start, heights, lengths), np.zeros(len(edges))
    shapes = heights * lengths * (1 << 20) + heights
    for shape in np.unique(shapes[heights * lengths > 0]):
        chosen = np.flatnonzero(shapes == shape)
        left, right = (roots.data[roots.cells(ends)] for ends in edges[chosen].T)
        strengths[chosen] = np.linalg.svd(left @ theta[blocks.cells(chosen)] @ right, compute_uv=False)[:, 0]
    return np.clip(strengths, 1e-12, 1.0)
