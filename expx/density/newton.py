"""Minimising a convex sum of node losses: L-BFGS on a rough Hessian, made exact where progress is slow."""

from typing import Protocol

import numpy as np

from expx.density.layout import tasks
from expx.density.ragged import Ragged, invert, matrix, offsets
from expx.kernels import kernel
from expx.workers import Workers

# A position, with the loss and the gradient there.
Point = tuple[np.ndarray, float, np.ndarray]

MAX_HESSIANS = 20
MAX_BACKTRACKS = 25
MAX_INNER_ITERATIONS = 100
INNER_TOLERANCE = 0.05
MEMORY = 10
# Steps to try on the rough Hessian, and on an exact one. One exact Hessian costs about twenty gradients.
ROUGH_STEPS = 16
EXACT_STEPS = 12
FEW_STEPS = 5
TASK_WORK = 1e7


class Hessian:
    """A diagonal plus overlapping dense blocks, whose parameters `members` lists block after block."""

    def __init__(self, blocks: Ragged, members: np.ndarray, diagonal: np.ndarray, workers: Workers) -> None:
        self.members, self.starts, self.diagonal = members, offsets(blocks.heights), diagonal
        own = blocks.diagonals()
        # Additive Schwarz: invert each block together with the diagonal that the other blocks give its parameters.
        outside = (diagonal + np.bincount(members, own, len(diagonal)))[members] - own
        inverses = blocks._replace(data=np.empty(len(blocks.data)))
        workers.map(
            lambda _, run: _invert_blocks(blocks, outside[self.starts[run.start] :], run.start, run.stop, inverses),
            None,
            tasks((blocks.heights + 20.0) ** 3, TASK_WORK),
        )
        self.blocks, self.inverses = blocks.data, inverses.data

    def solve(self, target: np.ndarray) -> np.ndarray:
        """Roughly solve H x = target by preconditioned conjugate gradients."""
        x, direction, residual = np.zeros(len(target)), np.zeros(len(target)), target.copy()
        first, previous = 0.0, np.inf
        for _ in range(MAX_INNER_ITERATIONS):
            smoothed = _add_blocks(self.inverses, self.members, self.starts, residual, np.zeros(len(x)))
            size = residual @ smoothed
            first = first or size
            if not size > INNER_TOLERANCE**2 * first:
                break
            direction = smoothed + size / previous * direction
            image = _add_blocks(self.blocks, self.members, self.starts, direction, self.diagonal * direction)
            step, previous = size / (direction @ image), size
            x += step * direction
            residual -= step * image
        return x


class Objective(Protocol):
    sharp: np.ndarray
    """The nodes for which the rough Hessian cannot be trusted to show convergence."""

    def evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""

    def hessian(self, x: np.ndarray, exact: np.ndarray) -> Hessian:
        """The Hessian, rough except for the `exact` nodes."""

    def excess(self, gains: np.ndarray) -> np.ndarray:
        """How far each node is from done, given each parameter's share of the Newton decrement: 1 or less is done."""


def approach(objective: Objective, x: np.ndarray) -> np.ndarray:
    """A few cheap steps from `x`."""
    hessian = objective.hessian(x, np.zeros_like(objective.sharp))
    return _descend(objective, hessian, (x, *objective.evaluate(x)), 1.0, FEW_STEPS)[0][0]


def minimise(objective: Objective, x: np.ndarray, slack: float = 1.0) -> tuple[np.ndarray, float]:
    """Descend from `x` until no node's excess is over `slack`; return the point and the largest excess left."""
    point = (x, *objective.evaluate(x))
    exact = np.zeros_like(objective.sharp)
    point, excess = _descend(objective, objective.hessian(x, exact), point, slack, ROUGH_STEPS)
    for _ in range(MAX_HESSIANS):
        wanted = exact | objective.sharp | (excess > slack)
        if excess.max() <= slack and (wanted == exact).all():
            break
        before, exact = point, wanted
        point, excess = _descend(objective, objective.hessian(point[0], exact), point, slack, EXACT_STEPS)
        if point is before:
            break
    return point[0], float(excess.max())


def _descend(
    objective: Objective, hessian: Hessian, point: Point, slack: float, steps: int
) -> tuple[Point, np.ndarray]:
    history: list[tuple[np.ndarray, np.ndarray]] = []
    while True:
        x, _, gradient = point
        direction = -_quasi_newton(hessian, history, gradient)
        excess = objective.excess(-gradient * direction)
        if excess.max() <= slack or not steps or (found := _line_search(objective, point, direction)) is None:
            return point, excess
        point, steps = found, steps - 1
        move, change = point[0] - x, point[2] - gradient
        if move @ change > 0:
            history = [*history[1 - MEMORY :], (move, change)]


def _line_search(objective: Objective, point: Point, direction: np.ndarray) -> Point | None:
    x, loss, gradient = point
    step, decrement = 1.0, -gradient @ direction
    for _ in range(MAX_BACKTRACKS if decrement > 0 else 0):
        trial = x + step * direction
        new_loss, new_gradient = objective.evaluate(trial)
        # The loss is convex, so a slope that still falls proves descent where rounding hides it in the loss.
        if new_loss <= loss - 1e-4 * step * decrement or (new_loss < np.inf and new_gradient @ direction <= 0):
            return trial, new_loss, new_gradient
        rise = new_loss - loss + step * decrement
        step *= min(max(step * decrement / (2 * rise), 0.1), 0.5) if rise < np.inf else 0.1
    return None


def _quasi_newton(hessian: Hessian, history: list[tuple[np.ndarray, np.ndarray]], gradient: np.ndarray) -> np.ndarray:
    """The two-loop recursion of L-BFGS."""
    shares = []
    for move, change in reversed(history):
        shares.append(move @ gradient / (move @ change))
        gradient = gradient - shares[-1] * change
    result = hessian.solve(gradient)
    for (move, change), share in zip(history, reversed(shares), strict=True):
        result += (share - change @ result / (move @ change)) * move
    return result


@kernel
def _invert_blocks(blocks: Ragged, extra: np.ndarray, start: int, stop: int, out: Ragged) -> None:
    """Invert some blocks, after adding to their diagonals, end to end, the numbers in `extra`."""
    at = 0
    for b in range(start, stop):
        block, inverse = matrix(blocks, b), matrix(out, b)
        for j in range(len(block)):
            for k in range(len(block)):
                inverse[j, k] = block[j, k]
            inverse[j, j] += extra[at + j]
        invert(inverse, inverse)
        at += len(block)


@kernel
def _add_blocks(
    blocks: np.ndarray, members: np.ndarray, starts: np.ndarray, x: np.ndarray, out: np.ndarray
) -> np.ndarray:
    local, at = np.empty(len(members)), np.uint64(0)
    for j in range(len(members)):
        local[j] = x[members[j]]
    for b in range(len(starts) - 1):
        first, size = np.uint64(starts[b]), np.uint64(starts[b + 1] - starts[b])
        for j in range(0, starts[b + 1] - starts[b], 3):  # Rows are short, so three share the cost of one loop.
            rows = min(3, starts[b + 1] - starts[b] - j)
            second, third = at + size * np.uint64(rows > 1), at + size * np.uint64(rows - 1)
            u, v, w = 0.0, 0.0, 0.0
            for k in range(size):
                u += blocks[at + k] * local[first + k]
                v += blocks[second + k] * local[first + k]
                w += blocks[third + k] * local[first + k]
            for row in range(rows):
                out[members[starts[b] + j + row]] += (u, v, w)[row]
            at = third + size
    return out
