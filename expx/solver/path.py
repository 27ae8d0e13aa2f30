"""The warm-started path of penalties, for all nodes in parallel."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from expx.devices import array_library, block_bytes
from expx.solver.batched import BatchedSolver
from expx.solver.problem import Block, Penalty, Problem
from expx.solver.squares import LeastSquares
from expx.solver.working_set import admit, harvest
from expx.workers import Workers

RELATIVE_TOLERANCE = 1e-3
ROUGH_TOLERANCE = 1e-2
SMALLEST_TOLERANCE = 2e-6
MAX_STEPS = 400
MAX_ROUNDS = 60
FEATURES_PER_BLOCK = 1 << 18  # Keeps a block's coefficients in cache, and its time short enough for Ctrl-C.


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


class _CoordinateSolver:
    """Solves a block on growing working sets until no group outside them violates optimality."""

    def __init__(self, problem: Problem, nodes: range, rows: np.ndarray, coef: np.ndarray) -> None:
        self.problem, self.starts, size = problem, problem.starts, len(nodes)
        working = np.full((size, len(self.starts) - 1), coef.any())
        self.block = Block(nodes, rows, coef, np.zeros(coef.shape, np.float32), working, np.zeros(size), np.zeros(size))
        self.groups()

    def solve(self, thresholds: np.ndarray, tolerance: np.ndarray, max_steps: int) -> tuple[np.ndarray, np.ndarray]:
        block, pending = self.block, np.ones(len(tolerance), bool)
        # The last gradient foretells most of the groups that enter, which saves a round.
        outside = admit(block.gradient, block.rows, self.starts, thresholds, tolerance, block.working, pending)
        for _ in range(MAX_ROUNDS if max_steps else 1):
            self.problem.improve(block, pending, thresholds, tolerance, max_steps)
            outside = admit(block.gradient, block.rows, self.starts, thresholds, tolerance, block.working, pending)
            pending = (outside > 0) & (block.residual <= tolerance)  # A node that has failed is not tried again.
            if not pending.any():
                break
        return block.loss.copy(), np.maximum(block.residual, outside)

    def groups(self) -> tuple[np.ndarray, ...]:
        return harvest(self.block.coef, self.block.rows, self.starts, self.block.working)

    def coefficients(self) -> tuple[np.ndarray, ...]:
        rows, features = np.nonzero(self.block.coef != 0)
        return rows, features, self.block.coef[rows, features]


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
    def _device_loss(self) -> Any:
        return self.problem.on_device(array_library(self.device))

    def _run(self, job: _Job) -> list[Solution]:
        count, features = len(self.penalty.sizes), int(self.problem.starts[-1])
        if self.device == "cpu":
            workers, device_loss = self.workers, None
            blocks = workers.blocks(count, int(np.clip(FEATURES_PER_BLOCK // max(features, 1), 8, 64)))
        else:
            workers, device_loss = Workers(1), self._device_loss
            size = max(1, block_bytes(device_loss.xp) // (4 * device_loss.floats_per_node()))
            blocks = [range(first, min(first + size, count)) for first in range(0, count, size)]
        outputs = self.problem.outputs
        jobs = [
            job if job.start is None else replace(job, start=job.start[outputs[nodes.start] : outputs[nodes.stop]])
            for nodes in blocks
        ]
        parts = workers.map(
            partial(_follow, self.penalty, device_loss), self.problem, [*zip(blocks, jobs, strict=True)], "Solving"
        )
        path = []
        for alpha, points in zip(job.alphas, zip(*parts, strict=True), strict=True):
            s, t, norms, loss, objective, residual, converged, *entries = map(np.concatenate, zip(*points, strict=True))
            shape = int(self.problem.outputs[-1]), features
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
    rows, factors = outputs - outputs[0], penalty.factors(nodes, problem.own_factor)
    shape = rows[-1], problem.starts[-1]
    coef = np.zeros(shape) if job.start is None else job.start.toarray()
    solver: _CoordinateSolver | BatchedSolver
    if device_loss is None:
        solver = _CoordinateSolver(problem, nodes, rows, coef)
    else:
        solver = BatchedSolver(device_loss, nodes, rows, problem.starts, coef)
    points, scale = [], np.ones(len(nodes))
    for index, alpha in enumerate(job.alphas):
        alphas = max(alpha, 1e-12) * scale
        thresholds = alphas[:, None] * factors
        rough = job.rough or (job.scaled and index < len(job.alphas) - 1)
        tolerance = np.maximum(
            (ROUGH_TOLERANCE if rough else RELATIVE_TOLERANCE) * np.minimum(alphas, 0.1), SMALLEST_TOLERANCE
        )
        loss, residual = solver.solve(thresholds, tolerance, job.max_steps)
        s, t, norms = solver.groups()
        objective = loss + np.bincount(s, thresholds[s, t] * norms, len(nodes))
        point = [s + nodes.start, t, norms, loss, objective, residual, residual <= tolerance]
        if job.max_steps and index == len(job.alphas) - 1:
            row, feature, value = solver.coefficients()
            point += [row + outputs[0], feature, value]
        points.append(tuple(point))
        if job.scaled and isinstance(problem, LeastSquares):
            scale = np.sqrt(problem.variance(loss, slice(nodes.start, nodes.stop)))
    return points
