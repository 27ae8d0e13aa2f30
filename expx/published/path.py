"""The published estimator's path of penalties."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expx.data import Table
from expx.intake import require_numbers, weighted_table
from expx.published.basis import CosineBasis, cosine_basis
from expx.solver.path import NodeProblems
from expx.solver.problem import Penalty
from expx.solver.trace import Path, trace_path
from expx.workers import Workers


def published_problems(
    table: Table, basis: CosineBasis, weights: np.ndarray, workers: Workers, device: str
) -> NodeProblems:
    """The node problems of a table, in which constant columns take no part."""
    varies = np.array([column.kind != "constant" for column in table.schema.columns], dtype=np.int64)
    return NodeProblems(basis.problem(table.values, weights), Penalty(varies), workers, device)


def nodewise_path(
    X: Any,
    alphas: Sequence[float] | np.ndarray | None = None,
    *,
    n_basis: int = 10,
    base_measure: str = "uniform",
    domain: tuple[float, float] | None = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    device: str = "cpu",
    client: Any = None,
) -> Path:
    """Minimise mean[A(η) − B_s(x_s)·η] + alpha·Σ_t ‖θ_st‖ for every node s and penalty, warm-started.

    Without `alphas` the path starts at the smallest penalty that leaves every group at zero.

    >>> X = np.random.default_rng(0).beta(2, 5, (100, 3))
    >>> nodewise_path(X, [0.1, 0.3]).group_norms.shape
    (2, 3, 3)
    """
    table, weights = weighted_table(X, sample_weight)
    require_numbers(table, "The published Expxorcist")
    basis = cosine_basis(table.values, weights, n_basis, base_measure, domain)
    return trace_path(published_problems(table, basis, weights, Workers(n_jobs, client), device), alphas)
