"""Maximum likelihood for a Gaussian or nonparanormal model on given edges."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from expx.data import Kind, require_memory
from expx.density.gaps import completion_rounds
from expx.density.gaussian import GaussianModel, factorise, precision_matrix
from expx.density.layout import adjacency, tasks
from expx.density.margins import Margin, fit_margin
from expx.density.table import each_column, weighted_rows
from expx.kernels import kernel
from expx.workers import Workers

# Added to each standardised variance, so that copies, and tables with few rows, have a finite fit.
RIDGE = 1e-4
TOLERANCE = 2e-4
FAILURE = 0.02
MAX_SWEEPS = 500
REDRAW_SWEEPS = 4
# Beyond this many columns the dense covariance is held in single precision.
DOUBLE_PRECISION_COLUMNS = 4000


def fit_gaussian(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    edges: np.ndarray,
    *,
    normal_scores: bool,
    workers: Workers,
) -> GaussianModel:
    """Fit a normal distribution to the columns, or to their `normal_scores`, with a precision that is zero off `edges`.

    Missing cells are redrawn from the model between rounds of fitting (stochastic EM).
    """
    values, weights = weighted_rows(values, weights)
    edges = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
    n, p = values.shape
    linked, local = np.unique(edges, return_inverse=True)
    dtype = np.dtype(np.float32 if len(linked) > DOUBLE_PRECISION_COLUMNS else np.float64)
    require_memory(dtype.itemsize * len(linked) * (len(linked) + n), "fitting the Gaussian model")
    z = np.empty((len(linked), n), dtype)
    place = {s: row for row, s in enumerate(linked.tolist())}

    def margin_of(s: int) -> Margin:
        margin, scores = fit_margin(np.array(values[:, s]), weights, kinds[s], normal_scores)
        if s in place:
            z[place[s]] = scores
        return margin

    margins = each_column(margin_of, values.shape, workers)
    diagonal, entries = np.ones(p), np.zeros(len(edges))
    if len(edges):
        diagonal[linked], entries = _precision(z, weights, local.reshape(-1, 2))
    diagonal[[not margin.scale for margin in margins]] = 1
    return GaussianModel(tuple(margins), edges, diagonal, entries)


def _precision(z: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The precision's diagonal and entries for standard scores `z`, which are (columns, rows) and are overwritten."""
    neighbours, missing, rng = adjacency(edges, len(z)), np.isnan(z), np.random.default_rng(0)
    rounds = completion_rounds(~missing, edges)
    z[missing] = rng.standard_normal(missing.sum())
    roots = np.sqrt(weights / weights.sum())
    for done in range(rounds + 1):
        z *= roots
        covariance = z @ z.T
        z /= roots
        covariance.flat[:: len(z) + 1] += RIDGE + weights.sum() ** -2
        diagonal, entries, change = _complete(covariance, neighbours, edges, TOLERANCE * (1 if done == rounds else 10))
        del covariance
        precision = precision_matrix(diagonal, edges, entries)
        if done < rounds:
            _redraw(z, missing, precision, rng)
    if change > FAILURE:
        message = "The Gaussian model's fit did not converge, so its densities and edge weights may be inaccurate."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    # Only the limit is sure to be positive definite; near a singular one, the last iterate may need a nudge.
    nudge = max(change, 1e-8)
    while factorise(precision_matrix(diagonal, edges, entries)).U.diagonal().min() <= 0:
        diagonal, nudge = diagonal * (1 + nudge), 2 * nudge
    return diagonal, entries


def _complete(
    covariance: np.ndarray, neighbours: sparse.csr_array, edges: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Change the entries off the edges until the inverse is zero there (Hastie et al., 2009, algorithm 17.1)."""
    indptr, indices = neighbours.indptr.astype(np.int64), neighbours.indices.astype(np.int64)
    degrees = np.diff(indptr)
    runs = tasks(degrees * (len(degrees) + degrees**2.0), 5e7)
    diagonal, rows = np.ones(len(degrees)), np.zeros(len(indices))
    for _ in range(MAX_SWEEPS):
        previous = np.concatenate([diagonal, rows])
        for run in runs:
            _regress_columns(covariance, indptr, indices, run.start, run.stop, diagonal, rows)
        scale = np.concatenate([diagonal, np.sqrt(diagonal[indices] * np.repeat(diagonal, degrees))])
        change = float(np.max(np.abs(np.concatenate([diagonal, rows]) - previous) / scale))
        if change < tolerance:
            break
    matrix = sparse.csr_array((rows, indices, indptr), shape=neighbours.shape)
    return diagonal, (matrix + matrix.T)[edges[:, 0], edges[:, 1]] / 2, change


def _redraw(z: np.ndarray, missing: np.ndarray, precision: sparse.csr_array, rng: np.random.Generator) -> None:
    diagonal = precision.diagonal()
    gaps = [(s, np.flatnonzero(missing[s])) for s in np.flatnonzero(missing.any(axis=1))]
    for _ in range(REDRAW_SWEEPS):
        for s, gone in gaps:
            row = slice(precision.indptr[s], precision.indptr[s + 1])
            pull = precision.data[row] @ z[precision.indices[row, None], gone]
            z[s, gone] += rng.standard_normal(len(gone)) / np.sqrt(diagonal[s]) - pull / diagonal[s]


@kernel
def _regress_columns(
    covariance: np.ndarray, indptr: np.ndarray, indices: np.ndarray, start: int, stop: int,
    diagonal: np.ndarray, rows: np.ndarray,
) -> None:  # fmt: skip
    """Regress each column on its neighbours, by Cholesky, and give it the covariances that the regression implies."""
    for s in range(start, stop):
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
        diagonal[s], implied = 1 / residual, np.zeros(len(covariance))
        for j in range(size):
            rows[indptr[s] + j], source, weight = -beta[j] / residual, covariance[near[j]], beta[j]
            for t in range(len(implied)):
                implied[t] += weight * source[t]
        implied[s] = variance
        for t in range(len(implied)):
            covariance[s, t] = covariance[t, s] = implied[t]
