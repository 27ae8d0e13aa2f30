"""The published estimator's path of penalties."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expx.data import Table
from expx.published.basis import CosineBasis, cosine_basis
from expx.rows.intake import require_numbers, require_room, weighted_table
from expx.runtime.devices import array_library
from expx.runtime.workers import Workers
from expx.solver.path import NodeProblems
from expx.solver.problem import Penalty
from expx.solver.trace import Path, trace_path

FEWEST_EVENTS = 4


def published_problems(
    table: Table, basis: CosineBasis, weights: np.ndarray, workers: Workers, device: str
) -> NodeProblems:
    """The node problems of a table. A column that is constant, or all but, takes no part.

    Its cosines would be an intercept for every other node, which the published model otherwise lacks.
    """
    varies = np.array([_varies(x[~np.isnan(x)]) for x in table.values.T], dtype=np.int64)
    problem = basis.problem(table.values, weights, workers, array_library(device))
    return NodeProblems(problem, Penalty(varies), workers, device)


def _varies(x: np.ndarray) -> bool:
    events = np.count_nonzero(x != np.partition(x, len(x) // 2)[len(x) // 2]) if len(x) else 0
    return bool(events > 0 and events >= min(FEWEST_EVENTS, len(x) / 10))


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
    workers = Workers(n_jobs, client)
    require_room(X)
    table, weights = weighted_table(X, sample_weight, workers)
    require_numbers(table, "The published Expxorcist")
    basis = cosine_basis(table.values, weights, n_basis, base_measure, domain)
    return trace_path(published_problems(table, basis, weights, workers, device), alphas)
