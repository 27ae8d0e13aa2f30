"""The Gaussian graphical model's covariance on given edges, by maximum likelihood."""

import numpy as np
from scipy import sparse

from expx.runtime.kernels import kernel

TOLERANCE = 5e-3
MOST_SWEEPS = 30


def complete(covariance: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Change the entries off the edges until the inverse is zero there (Hastie et al., 2009, algorithm 17.1).

    Every sweep leaves a positive definite matrix, so stopping early is safe.
    """
    neighbours = sparse.csr_array((np.ones(edges.size), (edges.ravel(), edges[:, ::-1].ravel())), covariance.shape)
    indptr, indices = neighbours.indptr.astype(np.int64), neighbours.indices.astype(np.int64)
    covariance, residuals = covariance.copy(), np.full(len(covariance), np.inf)
    for _ in range(MOST_SWEEPS):
        previous = residuals.copy()
        _regress_columns(covariance, indptr, indices, residuals)
        if (np.abs(previous - residuals) < TOLERANCE * residuals).all():
            break
    return covariance


@kernel
def _regress_columns(covariance: np.ndarray, indptr: np.ndarray, indices: np.ndarray, residuals: np.ndarray) -> None:
    """Regress each column on its neighbours, by Cholesky, and give it the covariances that the regression implies."""
    for s in range(len(covariance)):
        near = indices[indptr[s] : indptr[s + 1]]
        size, variance = len(near), covariance[s, s]
        factor, beta = np.empty((size + 1, size)), np.empty(size)
        for j in range(size + 1):
            for k in range(min(j + 1, size)):
                rest = covariance[near[j] if j < size else s, near[k]]
                for m in range(k):
                    rest -= factor[j, m] * factor[k, m]
                factor[j, k] = np.sqrt(max(rest, 1e-12)) if j == k else rest / factor[k, k]
        residual = variance
        for j in range(size - 1, -1, -1):
            rest = factor[size, j]
            residual -= rest * rest
            for k in range(j + 1, size):
                rest -= factor[k, j] * beta[k]
            beta[j] = rest / factor[j, j]
        residuals[s], implied = residual, np.zeros(len(covariance))
        for j in range(size):
            source, weight = covariance[near[j]], beta[j]
            for t in range(len(implied)):
                implied[t] += weight * source[t]
        implied[s] = variance
        for t in range(len(implied)):
            covariance[s, t] = covariance[t, s] = implied[t]
