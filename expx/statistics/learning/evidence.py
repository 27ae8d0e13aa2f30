"""The Bayesian choice of one column's statistics, given how other columns' functions correlate with its dictionary.

Each such function is a predictor. Predictor j yields z-scores m_j = a_j·u + noise, where u holds the coefficients of a
statistic and the loading a_j is zero unless the predictor belongs to a neighbour. A hypothesis is a Gaussian prior
on u. Variational Bayes gives each one's evidence, which charges a free shape for its freedom.
"""

import numpy as np

from expx.runtime.kernels import subroutine

VARIATIONAL_STEPS = 12
SLAB_CORRELATIONS = (0.1, 0.25, 0.6)
SLABS = len(SLAB_CORRELATIONS)


@subroutine
def slab_variances(rows: float) -> np.ndarray:
    """The variances of a neighbour's loading: weak, moderate and strong."""
    result = np.empty(len(SLAB_CORRELATIONS))
    for k in range(len(result)):
        result[k] = max(rows * SLAB_CORRELATIONS[k] ** 2, 4.0 * (k + 1))
    return result


@subroutine
def _loading(z: float, chance: float, posterior: np.ndarray) -> tuple[float, float, float]:
    """A predictor's log-evidence and the posterior E a and E a², where z = E u · m.

    `posterior` holds, for each slab, the loading's variance and the root of its ratio to the slab's.
    """
    shift = 0.5 * z * z * posterior[-1, 0]
    total, mean, square = (1.0 - chance) * np.exp(-shift), 0.0, 0.0
    for k in range(SLABS):
        variance, weight = posterior[k, 0], chance / SLABS * posterior[k, 1]
        weight *= np.exp(0.5 * z * z * variance - shift) if k < SLABS - 1 else 1.0
        total += weight
        mean += weight * variance * z
        square += weight * variance * (1.0 + variance * z * z)
    return shift + np.log(total), mean / total, square / total


@subroutine
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for a in range(len(left)):
        total += left[a] * right[a]
    return total


@subroutine
def fit_hypothesis(
    scores: np.ndarray,
    chance: np.ndarray,
    slabs: np.ndarray,
    centre: np.ndarray,
    variance: np.ndarray,
    u: np.ndarray,
    shares: np.ndarray,
) -> float:
    """The evidence for u ~ N(centre, diag(variance)), starting from `u` and leaving the posterior mean there.

    shares[0, j] becomes predictor j's part of the evidence, shares[1, j] the degrees of freedom fitted to its noise.
    """
    predictors, width = scores.shape
    uncertainty, divergence, evidence, pull = 0.0, 0.0, -np.inf, np.empty(width)
    posterior = np.empty((SLABS, 2))
    for step in range(VARIATIONAL_STEPS + 1):
        size, information, total = dot(u, u) + uncertainty, 0.0, -divergence
        pull.fill(0.0)
        for k in range(SLABS):
            posterior[k, 0], posterior[k, 1] = slabs[k] / (1.0 + slabs[k] * size), 1.0 / np.sqrt(1.0 + slabs[k] * size)
        for j in range(predictors):
            z = 0.0
            for a in range(width):
                z += u[a] * scores[j, a]
            log_factor, mean, square = _loading(z, chance[j], posterior)
            total += log_factor
            information += square
            shares[0, j] = log_factor
            shares[1, j] = mean * mean * uncertainty * size / (size - uncertainty + 1e-12)
            for a in range(width):
                pull[a] += mean * scores[j, a]
        settled = step > 1 and total < evidence + 0.03
        evidence = total
        if settled or step == VARIATIONAL_STEPS or not variance.any():
            break
        uncertainty, divergence, volume = 0.0, 0.0, 1.0
        for a in range(width):
            kept = 1.0 / (1.0 + information * variance[a])
            gradient = kept * (pull[a] - information * centre[a])
            u[a] = centre[a] + variance[a] * gradient
            uncertainty += variance[a] * kept
            divergence += 0.5 * (kept + variance[a] * gradient**2 - 1.0)
            volume *= kept
            if volume < 1e-100:  # Until it nears underflow, one logarithm serves the whole product.
                divergence, volume = divergence - 0.5 * np.log(volume), 1.0
        divergence -= 0.5 * np.log(volume)
    return evidence


@subroutine
def remove(vector: np.ndarray, directions: np.ndarray) -> float:
    """Make `vector` orthogonal to the orthonormal rows of `directions`; return its squared length."""
    for k in range(len(directions)):
        overlap = 0.0
        for a in range(len(vector)):
            overlap += vector[a] * directions[k, a]
        for a in range(len(vector)):
            vector[a] -= overlap * directions[k, a]
    return dot(vector, vector)


@subroutine
def rough_evidence(scores: np.ndarray, known: np.ndarray, shrink: np.ndarray, charge: float, variance: float) -> float:
    """Roughly twice a predictor's best log-evidence: along a known direction, or for any smooth shape."""
    best = -charge
    for a in range(len(scores)):
        best += shrink[a] * scores[a] ** 2 / variance
    for k in range(len(known)):
        along = 0.0
        for a in range(len(scores)):
            along += scores[a] * known[k, a]
        best = max(best, along**2 / variance - 3.0)
    return best
