"""scikit-learn's graphical lasso, behind the interface of the node-wise solver."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from expx.solver.path import NodeProblems, Solution
from expx.solver.squares import LeastSquares

RIDGE = 1e-4  # Keeps a singular correlation matrix within reach of the library's solver.
SPLITTING_STEPS, SPLITTING_TOLERANCE = 3000, 1e-5


@dataclass(frozen=True)
class GraphicalLasso(NodeProblems):
    """Each precision matrix Ω is reported as its regressions, θ_st = −Ω_st / Ω_ss."""

    def solve(self, alphas: Sequence[float] | np.ndarray, **_: Any) -> list[Solution]:
        problem = cast(LeastSquares, self.problem).on_host()
        if len(self.penalty.required) or len(self.penalty.forbidden):
            raise ValueError("The graphical lasso takes no required or forbidden edges or covariates. Use Gaussian.")
        with warnings.catch_warnings():
            # The library's inner lassos warn by the hundred, though only its outer duality gap decides.
            warnings.filterwarnings("ignore", "Objective did not converge", ConvergenceWarning)
            return self.workers.map(_solve, problem, list(alphas), "Graphical lasso")


def _solve(problem: LeastSquares, alpha: float) -> Solution:
    gram, varies = problem.gram.astype(float), np.flatnonzero(np.diff(problem.starts))
    columns, coef = len(problem.starts) - 1, np.zeros(gram.shape)
    if len(gram) > 1:
        precision = _precision(gram + RIDGE * np.eye(len(gram)), alpha)
        coef = np.eye(len(gram)) - precision / precision.diagonal()[:, None]
    error, loss = np.eye(len(gram)) - coef, np.zeros(columns)
    loss[varies] = 0.5 * ((error @ gram) * error).sum(1)
    s, t = np.nonzero(coef)
    norms = sparse.coo_array((np.abs(coef[s, t]), (varies[s], varies[t])), shape=(columns, columns))
    # Each solver checks its own convergence, and warns where it fails.
    return Solution(alpha, norms, sparse.csr_array(coef), loss, loss, np.zeros(columns), np.ones(columns, bool))


def _precision(correlation: np.ndarray, alpha: float) -> np.ndarray:
    from sklearn.covariance import graphical_lasso  # Slow to import, and other baselines do without it.

    try:
        return graphical_lasso(correlation, alpha, tol=1e-3, enet_tol=1e-6, max_iter=200)[1]
    except FloatingPointError:  # Under strong correlations, its steps leave the positive definite matrices.
        return _by_splitting(correlation, alpha)


def _by_splitting(correlation: np.ndarray, alpha: float) -> np.ndarray:
    """The same minimum by ADMM, which is slower but keeps every step positive definite."""
    thresholds = alpha * (1 - np.eye(len(correlation)))
    thresholded, dual, step = np.eye(len(correlation)), np.zeros(correlation.shape), max(alpha, RIDGE) ** 2
    for _ in range(SPLITTING_STEPS):
        roots, axes = np.linalg.eigh(step * thresholded - dual - correlation)
        definite = (axes * ((roots + np.sqrt(roots**2 + 4 * step)) / (2 * step))) @ axes.T
        previous, shifted = thresholded, definite + dual / step
        thresholded = np.sign(shifted) * np.maximum(np.abs(shifted) - thresholds / step, 0)
        dual += step * (definite - thresholded)
        apart = np.linalg.norm(definite - thresholded) / np.linalg.norm(definite)
        moved = step * np.linalg.norm(thresholded - previous) / max(np.linalg.norm(dual), RIDGE)
        if max(apart, moved) < SPLITTING_TOLERANCE:
            break
        step *= 2 if apart > 10 * moved else 0.5 if moved > 10 * apart else 1
    else:
        message = f"The graphical lasso did not converge at alpha={alpha:.3g}. Use a larger one, or the Gaussian model."
        warnings.warn(message, ConvergenceWarning, stacklevel=1)
    return (thresholded + thresholded.T) / 2
