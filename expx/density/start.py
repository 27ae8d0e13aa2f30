"""What least squares on the statistics says about a pairwise model: a start, a scale and each edge's strength."""

from dataclasses import dataclass

import numpy as np

from expx.density.layout import Wiring
from expx.statistics.function import Statistic

# No conditional variance of a standardised statistic is taken to be smaller, so exact copies stay finite.
SMALLEST_VARIANCE = 2e-4
_ROW_CHUNK = 1 << 14


@dataclass(frozen=True)
class Regression:
    """A column's statistics on its neighbours': their covariance, the coefficients, and the residual's covariance
    and its inverse."""

    gram: np.ndarray
    coefficients: np.ndarray
    variance: np.ndarray
    precision: np.ndarray


def regress(wiring: Wiring, s: int, features: np.ndarray, weights: np.ndarray, floor: np.ndarray) -> Regression:
    """Ridge regression for column s, with `floor` added to the residual covariance."""
    size, total = len(floor), max(float(weights.sum(dtype=float)), 1e-9)
    used = np.concatenate([np.arange(wiring.first[s], wiring.first[s + 1]), wiring.inputs(s)])
    moments, means = np.zeros((len(used), len(used))), np.zeros(len(used))
    for start in range(0, len(weights), _ROW_CHUNK):
        block, share = features[used, start : start + _ROW_CHUNK], weights[start : start + _ROW_CHUNK]
        moments += (block * share) @ block.T
        means += block @ share
    moments = (moments - np.outer(means, means / total)) / total
    gram, cross = moments[size:, size:], moments[size:, :size]
    ridge = 1e-5 * (1 + len(gram)) + (len(gram) + 1) / total / 4
    coefficients = np.linalg.solve(gram + ridge * np.eye(len(gram)), cross).T
    residual = moments[:size, :size] - coefficients @ cross - ridge * coefficients @ coefficients.T
    variance = residual + floor + (SMALLEST_VARIANCE + ridge**2) * np.eye(size)
    return Regression(gram, coefficients, variance, np.linalg.inv(variance))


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


def symmetric_start(wiring: Wiring, regressions: list[Regression]) -> np.ndarray:
    """θ from the two regressions of each edge, trusting more the one whose fit a given error would harm more."""
    natural = np.concatenate([(fit.precision @ fit.coefficients).ravel() for fit in regressions])
    diagonal = np.concatenate([fit.precision.diagonal() for fit in regressions])
    trust = np.repeat(1 / diagonal, np.diff(wiring.indptr))
    return np.bincount(wiring.parameter, trust * natural) / np.bincount(wiring.parameter, trust)


def prior_variances(wiring: Wiring, squares: np.ndarray, n_rows: float) -> np.ndarray:
    """An empirical prior for each parameter, from the `squares` of the start's partial correlations.

    It lies between its own edge's mean square and that of all edges. Selected edges look stronger than they are,
    and held-out likelihood is best with about half of that variance.
    """
    if not len(squares):
        return squares
    own = np.bincount(wiring.edge, squares)[wiring.edge] / np.diff(wiring.block_start)[wiring.edge]
    return (own + squares.mean()) / 4 + 1 / n_rows


def implied_precisions(
    wiring: Wiring, theta: np.ndarray, regressions: list[Regression], power: float
) -> list[np.ndarray]:
    """For each column Λ^power, where Λ = (I + √(I + 4 cov η)) / 2 is the conditional precision that θ would imply
    if the statistics were Gaussian."""
    coupling, sizes = theta[wiring.parameter], np.diff(wiring.first)
    result = [np.zeros((0, 0))] * len(sizes)
    for size in np.unique(sizes[sizes > 0]):
        columns = np.flatnonzero(sizes == size).tolist()
        blocks = [coupling[wiring.slots(s)].reshape(size, -1) for s in columns]
        variances, axes = np.linalg.eigh([b @ regressions[s].gram @ b.T for s, b in zip(columns, blocks, strict=True)])
        scales = ((1 + np.sqrt(1 + 4 * np.maximum(variances, 0))) / 2) ** power
        for s, matrix in zip(columns, (axes * scales[:, None]) @ axes.mT, strict=True):
            result[s] = matrix
    return result


def edge_strengths(wiring: Wiring, edges: np.ndarray, theta: np.ndarray, regressions: list[Regression]) -> np.ndarray:
    """The largest singular value of Λ_s^−½ Θ Λ_t^−½, which for Gaussian data is the absolute partial correlation."""
    roots = implied_precisions(wiring, theta, regressions, -0.5)
    shapes = np.diff(wiring.first)[edges]
    strengths = np.zeros(len(edges))
    for height, length in np.unique(shapes[shapes.min(axis=1) > 0], axis=0):
        chosen = np.flatnonzero((shapes == (height, length)).all(axis=1))
        blocks = theta[wiring.block_start[chosen, None] + np.arange(height * length)].reshape(-1, height, length)
        left, right = (np.array([roots[s] for s in ends]) for ends in edges[chosen].T.tolist())
        strengths[chosen] = np.linalg.svd(left @ blocks @ right, compute_uv=False)[:, 0]
    return np.clip(strengths, 1e-12, 1.0)
