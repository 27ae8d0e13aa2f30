"""A path of penalties as users see it: dense arrays, in the order that they asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expx.runtime.memory import require_memory
from expx.solver.path import NodeProblems, Solution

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

    def of_first(self, count: int) -> Path:
        """The path of only the first columns."""
        objective, residual, converged = (each[:, :count] for each in (self.objective, self.residual, self.converged))
        return Path(self.alphas, objective, self.group_norms[:, :count, :count], residual, converged)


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

    def fill(_: None, at: int) -> None:
        norms[at][points[at].norms.coords] = points[at].norms.data

    problems.workers.local().map(fill, None, range(len(alphas)))  # Most of the cost is in touching new memory.
    objective, residual, converged = (
        np.array([getattr(point, name) for point in points]) for name in ("objective", "residual", "converged")
    )
    return Path(alphas, objective, norms, residual, converged)
