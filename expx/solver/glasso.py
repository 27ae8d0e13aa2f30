"""scikit-learn's graphical lasso, behind the interface of the node-wise solver."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.covariance import graphical_lasso

from expx.devices import to_host
from expx.solver.path import NodeProblems, Solution
from expx.solver.squares import LeastSquares

RIDGE = 1e-4  # Keeps a singular correlation matrix within reach of the library's solver.


@dataclass(frozen=True)
class GraphicalLasso(NodeProblems):
    """Each precision matrix Ω is reported as its regressions, θ_st = −Ω_st / Ω_ss."""

    def solve(self, alphas: Sequence[float] | np.ndarray, **_: Any) -> list[Solution]:
        problem = cast(LeastSquares, self.problem)
        if len(self.penalty.required) or len(self.penalty.forbidden):
            raise ValueError("The graphical lasso takes no required or forbidden edges or covariates. Use Gaussian.")
        return self.workers.map(_solve, problem, list(alphas), "Graphical lasso")


def _solve(problem: LeastSquares, alpha: float) -> Solution:
    gram, varies = to_host(problem.gram).astype(float), np.flatnonzero(np.diff(problem.starts))
    columns, coef = len(problem.starts) - 1, np.zeros(gram.shape)
    if len(gram) > 1:
        precision = graphical_lasso(gram + RIDGE * np.eye(len(gram)), alpha, tol=1e-3, enet_tol=1e-6, max_iter=200)[1]
        coef = np.eye(len(gram)) - precision / precision.diagonal()[:, None]
    error, loss = np.eye(len(gram)) - coef, np.zeros(columns)
    loss[varies] = 0.5 * ((error @ gram) * error).sum(1)
    s, t = np.nonzero(coef)
    norms = sparse.coo_array((np.abs(coef[s, t]), (varies[s], varies[t])), shape=(columns, columns))
    # The library checks its own duality gap, and warns where it does not close.
    return Solution(alpha, norms, sparse.csr_array(coef), loss, loss, np.zeros(columns), np.ones(columns, bool))
