"""The published estimator's path of penalties."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from expx.data import Table, as_table, check_weights, require_memory
from expx.published.basis import CosineBasis, cosine_basis
from expx.solver.path import NodeProblems, Solution
from expx.solver.problem import Penalty
from expx.workers import Workers

AUTOMATIC_PENALTIES = 18
AUTOMATIC_SPAN = 10.0


@dataclass(frozen=True)
class Path:
    """Solutions in the order of `alphas`. group_norms[a, s, t] is the norm of column t's group in node s."""

    alphas: np.ndarray
    objective: np.ndarray
    group_norms: np.ndarray
    residual: np.ndarray
    converged: np.ndarray


def trace_path(problems: NodeProblems, alphas: Sequence[float] | np.ndarray | None) -> Path:
    """Solve from the largest penalty down, and report in the order given."""
    if alphas is None:
        alphas = problems.largest_alpha() * np.geomspace(1.0, 1.0 / AUTOMATIC_SPAN, AUTOMATIC_PENALTIES)
    alphas = np.array(alphas, dtype=float, ndmin=1)
    if alphas.ndim != 1 or not len(alphas) or not np.all(np.isfinite(alphas) & (alphas > 0)):
        raise ValueError("alphas must be one or more positive, finite numbers.")
    columns = len(problems.penalty.sizes)
    require_memory(8 * len(alphas) * columns**2, f"Group norms for {len(alphas)} penalties and {columns:,} columns")
    order = np.argsort(-alphas, kind="stable")
    solved = problems.solve(alphas[order])
    points: list[Solution] = [solved[at] for at in np.argsort(order)]
    norms = np.zeros((len(alphas), columns, columns))
    for layer, point in zip(norms, points, strict=True):
        layer[point.norms.coords] = point.norms.data
    objective, residual, converged = (
        np.array([getattr(point, name) for point in points]) for name in ("objective", "residual", "converged")
    )
    return Path(alphas, objective, norms, residual, converged)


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
    table = as_table(X)
    weights = check_weights(sample_weight, len(table.values))
    basis = cosine_basis(table.values, weights, n_basis, base_measure, domain)
    return trace_path(published_problems(table, basis, weights, Workers(n_jobs, client), device), alphas)
