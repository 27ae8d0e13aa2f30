"""The warm-started path of penalties, for all nodes in parallel."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from expx.runtime.devices import array_library, share_out
from expx.runtime.workers import Workers
from expx.solver.batched import BatchedBlock
from expx.solver.problem import Penalty, Problem
from expx.solver.squares import LeastSquares
from expx.solver.working_set import CoordinateBlock

RELATIVE_TOLERANCE = 1e-3
ROUGH_TOLERANCE = 1e-2
SMALLEST_TOLERANCE = 2e-6
MAX_STEPS = 400
MAX_ROUNDS = 60
FEATURES_PER_BLOCK = 1 << 18  # Keeps a block's coefficients in cache, and its time short enough for Ctrl-C.
SMALLEST_DEVICE_WORK = 1e8  # The CPU solves a smaller problem in less time than a device takes to launch its steps.


@dataclass(frozen=True)
class Solution:
    """Every node's solution at one penalty, with its certificate: `residual` is the distance from optimality."""

    alpha: float
    norms: sparse.coo_array  # (p, p): row s holds the norms of node s's groups.
    coef: sparse.csr_array | None  # (outputs, features)
    loss: np.ndarray
    objective: np.ndarray
    residual: np.ndarray
    converged: np.ndarray


def _solve(block: CoordinateBlock | BatchedBlock, max_steps: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Solve on growing working sets until no group outside them violates optimality; return the loss and residual."""
    pending = np.ones(count, bool)
    block.admit(pending)  # The last gradient foretells most of the groups that enter, which saves a round.
    for _ in range(MAX_ROUNDS if max_steps else 1):
        loss, residual = block.improve(pending, max_steps)
        outside = block.admit(pending)
        pending = (outside > 0) & (residual <= block.tolerance)  # A node that has failed is not tried again.
        if not pending.any():
            break
    return loss.copy(), np.maximum(residual, outside)


@dataclass(frozen=True)
class _Job:
    alphas: Sequence[float]
    start: sparse.csr_array | None
    scaled: bool
    max_steps: int
    rough: bool = False


@dataclass(frozen=True)
class NodeProblems:
    """A loss and a penalty for every node, and where to solve them."""

    problem: Problem
    penalty: Penalty
    workers: Workers
    device: str = "cpu"

    def solve(
        self,
        alphas: Sequence[float] | np.ndarray,
        *,
        start: Solution | None = None,
        scaled: bool = False,
        rough: bool = False,
        quiet: bool = False,
    ) -> list[Solution]:
        """Follow the path through `alphas` from `start`. Only the last point keeps its coefficients.

        With `scaled`, each node's penalty is alpha times its residual deviation at the point before.
        A `rough` path is solved only as closely as a ranking needs. A `quiet` caller checks convergence itself.
        """
        path = self._run(_Job(list(alphas), start.coef if start else None, scaled, MAX_STEPS, rough))
        failed = [solution for solution in path if not solution.converged.all()]
        if failed and not quiet:
            warnings.warn(
                f"The solver did not converge for {np.sum(~failed[0].converged)} node(s) at alpha={failed[0].alpha:.3g}"
                f" (optimality residual {failed[0].residual.max():.2g}). A larger alpha is easier.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return path

    def log_loss(self, solution: Solution) -> np.ndarray:
        """Each node's mean negative log-likelihood under coefficients that may come from other rows."""
        return self.problem.log_loss(self._run(_Job([1.0], solution.coef, False, 0))[0].loss)

    def largest_alpha(self) -> float:
        """A penalty at which every penalised group is zero: the smallest such, where their factors are all 1."""
        start = self._run(_Job([1e6], None, False, MAX_STEPS))[0].coef if len(self.penalty.required) else None
        return max(float(self._run(_Job([0.0], start, False, 0))[0].residual.max()), 1e-3)

    @cached_property
    def _placed(self) -> tuple[Problem, Any]:
        """The problem where it is solved, and its batched loss if that is a device."""
        if self.device == "cpu":
            return self.problem, None
        if self.problem.work < SMALLEST_DEVICE_WORK:
            return self.problem.on_host(), None
        return self.problem, self.problem.on_device(array_library(self.device))

    def _run(self, job: _Job) -> list[Solution]:
        count, features, outputs = len(self.penalty.sizes), int(self.problem.starts[-1]), self.problem.outputs
        problem, device_loss = self._placed
        if device_loss is None:
            workers = self.workers
            blocks = workers.blocks(count, int(np.clip(FEATURES_PER_BLOCK // max(features, 1), 8, 64)))
        else:
            workers, blocks = share_out(device_loss.xp, self.workers, count, features * int(outputs[-1]) // count, 0)
        jobs = [
            job if job.start is None else replace(job, start=job.start[outputs[nodes.start] : outputs[nodes.stop]])
            for nodes in blocks
        ]
        parts = workers.map(
            partial(_follow, self.penalty, device_loss), problem, [*zip(blocks, jobs, strict=True)], "Solving"
        )
        path = []
        for alpha, points in zip(job.alphas, zip(*parts, strict=True), strict=True):
            s, t, norms, loss, objective, residual, converged, *entries = map(np.concatenate, zip(*points, strict=True))
            shape = int(outputs[-1]), features
            coef = sparse.csr_array((entries[2], (entries[0], entries[1])), shape=shape) if entries else None
            group_norms = sparse.coo_array((norms, (s, t)), shape=(count, count))
            path.append(Solution(float(alpha), group_norms, coef, loss, objective, residual, converged))
        return path


def _follow(
    penalty: Penalty, device_loss: Any, problem: Problem, work: tuple[range, _Job]
) -> list[tuple[np.ndarray, ...]]:
    """The whole path of one block of nodes."""
    nodes, job = work
    outputs = problem.outputs[nodes.start : nodes.stop + 1]
    block: CoordinateBlock | BatchedBlock
    if device_loss is None:
        block = CoordinateBlock(problem, nodes, penalty.factors(nodes, problem.own_factor), job.start)
    else:
        factors = penalty.factors(nodes, problem.own_factor, device_loss.xp)
        start = sparse.csr_array((outputs[-1] - outputs[0], problem.starts[-1])) if job.start is None else job.start
        block = BatchedBlock(device_loss, problem.starts, nodes, outputs, factors, start)
    points, scale = [], np.ones(len(nodes))
    for index, alpha in enumerate(job.alphas):
        alphas = max(alpha, 1e-12) * scale
        rough = job.rough or (job.scaled and index < len(job.alphas) - 1)
        tolerance = np.maximum(
            (ROUGH_TOLERANCE if rough else RELATIVE_TOLERANCE) * np.minimum(alphas, 0.1), SMALLEST_TOLERANCE
        )
        block.penalise(alphas, tolerance)
        loss, residual = _solve(block, job.max_steps, len(nodes))
        s, t, norms, factors = block.groups()
        objective = loss + alphas * np.bincount(s, factors * norms, len(nodes))
        point = [s + nodes.start, t, norms, loss, objective, residual, residual <= tolerance]
        if job.max_steps and index == len(job.alphas) - 1:
            row, feature, value = block.coefficients()
            point += [row + outputs[0], feature, value]
        points.append(tuple(point))
        if job.scaled and isinstance(problem, LeastSquares):
            scale = np.sqrt(problem.variance(loss, slice(nodes.start, nodes.stop)))
    return points
