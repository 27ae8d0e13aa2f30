"""Minimising a convex sum of node losses: L-BFGS on top of a Hessian that is only formed when progress slows."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from expx.density.layout import offsets
from expx.kernels import kernel

MAX_ITERATIONS = 200
MAX_BACKTRACKS = 25
MAX_INNER_ITERATIONS = 100
INNER_TOLERANCE = 0.02
MEMORY = 8


class Hessian:
    """A diagonal plus overlapping dense blocks, block b on the parameters `members[b]`."""

    def __init__(self, blocks: Sequence[np.ndarray], members: Sequence[np.ndarray], diagonal: np.ndarray) -> None:
        self.members, self.starts = np.concatenate(members), offsets([len(block) for block in blocks])
        self.diagonal = diagonal
        own = np.concatenate([block.diagonal() for block in blocks])
        whole = diagonal + np.bincount(self.members, own, len(diagonal))
        # Additive Schwarz: invert each block together with the diagonal that the other blocks give its parameters.
        outside = np.split(whole[self.members] - own, self.starts[1:-1])
        inverses = (np.linalg.inv(block + np.diag(rest)) for block, rest in zip(blocks, outside, strict=True))
        self.inverses = np.concatenate([inverse.ravel() for inverse in inverses])
        self.blocks = np.concatenate([block.ravel() for block in blocks])
        self.uncovered = (np.bincount(self.members, minlength=len(diagonal)) == 0) / whole

    def solve(self, target: np.ndarray) -> np.ndarray:
        """Roughly solve H x = target by preconditioned conjugate gradients."""
        x, direction, residual = np.zeros(len(target)), np.zeros(len(target)), target.copy()
        first, previous = 0.0, np.inf
        for _ in range(MAX_INNER_ITERATIONS):
            smoothed = _add_blocks(self.inverses, self.members, self.starts, residual, self.uncovered * residual)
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
    def evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""

    def hessian(self, x: np.ndarray) -> Hessian: ...

    def excess(self, gains: np.ndarray) -> float:
        """How far from done, given each parameter's share of the Newton decrement: 1 or less is done."""


def minimise(objective: Objective, x: np.ndarray, slack: float = 1.0) -> tuple[np.ndarray, float]:
    """Descend from `x` until the excess is at most `slack`; return the point and the excess that is left."""
    loss, gradient = objective.evaluate(x)
    hessian, age = objective.hessian(x), 0
    history: list[tuple[np.ndarray, np.ndarray]] = []
    previous = excess = np.inf
    for _ in range(MAX_ITERATIONS):
        direction = -_quasi_newton(hessian, history, gradient)
        decrement, excess = -gradient @ direction, objective.excess(-gradient * direction)
        if excess <= slack:
            break
        step = 1.0
        for _ in range(MAX_BACKTRACKS):
            new_loss, new_gradient = objective.evaluate(x + step * direction)
            # The loss is convex, so a slope that still falls proves descent where rounding hides it in the loss.
            if new_loss <= loss - 1e-4 * step * decrement or new_gradient @ direction <= 0:
                break
            rise = new_loss - loss + step * decrement
            step *= min(max(step * decrement / (2 * rise), 0.1), 0.5) if rise < np.inf else 0.1
        else:
            if age == 0:
                break
            hessian, age, history = objective.hessian(x), 0, []
            continue
        move, change = step * direction, new_gradient - gradient
        x, loss, gradient, age = x + move, new_loss, new_gradient, age + 1
        if move @ change > 0:
            history = [*history[1 - MEMORY :], (move, change)]
        if excess > 8 * slack and (step < 0.3 or (age >= 3 and decrement > 0.4 * previous)):
            hessian, age, history = objective.hessian(x), 0, []
        previous = decrement
    return x, excess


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
def _add_blocks(
    blocks: np.ndarray, members: np.ndarray, starts: np.ndarray, x: np.ndarray, out: np.ndarray
) -> np.ndarray:
    local = np.empty(len(members))
    for j in range(len(members)):
        local[j] = x[members[j]]
    at = 0
    for b in range(len(starts) - 1):
        part = local[starts[b] : starts[b + 1]]
        for j in range(starts[b], starts[b + 1]):
            row, total = blocks[at:], 0.0
            for k in range(len(part)):
                total += row[k] * part[k]
            out[members[j]] += total
            at += len(part)
    return out
