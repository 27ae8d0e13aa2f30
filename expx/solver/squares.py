"""The quadratic loss: each column's statistics regressed on the others', from their Gram matrix alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from expx.runtime.devices import to_host
from expx.runtime.kernels import kernel
from expx.runtime.loops import add_rows
from expx.solver.batched_losses import BatchedSquares
from expx.solver.descent import descend
from expx.solver.problem import Block
from expx.solver.working_set import FIRST_WORKING_SET, gather, members

PASSES_PER_STEP = 50
SMALLEST_VARIANCE = 1e-5  # What a float32 Gram matrix can resolve.


@dataclass(frozen=True)
class LeastSquares:
    """loss_s = ½ mean ‖B_s − Σ_t θ_st B_t‖², where `gram` is the float32 mean of B Bᵀ."""

    gram: Any
    starts: np.ndarray
    own_factor: float = np.inf

    @property
    def outputs(self) -> np.ndarray:
        return self.starts

    @property
    def work(self) -> int:
        return len(self.gram) ** 2 * FIRST_WORKING_SET

    def improve(
        self, block: Block, pending: np.ndarray, thresholds: np.ndarray, tolerance: np.ndarray, max_steps: int
    ) -> None:
        state = block.coef, block.gradient, block.working, block.loss, block.residual
        passes = max_steps * PASSES_PER_STEP
        _improve(self.gram, self.starts, block.nodes.start, pending, thresholds, tolerance, passes, *state)

    def variance(self, loss: np.ndarray, nodes: slice = slice(None)) -> np.ndarray:
        """The residual variance of each node, averaged over its statistics."""
        return np.maximum(2.0 * loss / np.maximum(np.diff(self.starts)[nodes], 1), SMALLEST_VARIANCE)

    def log_loss(self, loss: np.ndarray) -> np.ndarray:
        return 0.5 * np.diff(self.starts) * np.log(self.variance(loss))

    def on_host(self) -> LeastSquares:
        return replace(self, gram=to_host(self.gram))

    def on_device(self, xp: Any) -> BatchedSquares:
        return BatchedSquares(xp, xp.asarray(self.gram))


@kernel
def _improve(
    gram: np.ndarray,
    starts: np.ndarray,
    first_node: int,
    pending: np.ndarray,
    thresholds: np.ndarray,
    tolerance: np.ndarray,
    max_passes: int,
    coef: np.ndarray,
    gradient: np.ndarray,
    working: np.ndarray,
    loss: np.ndarray,
    residual: np.ndarray,
) -> None:
    for b in members(pending):
        own, outputs = starts[first_node + b], starts[first_node + b + 1] - starts[first_node + b]
        row = own - starts[first_node]
        groups = members(working[b])
        features, bounds = gather(groups, starts)
        width = len(features)
        small = np.empty((width, width), np.float32)
        theta, slope = np.empty((outputs, width)), np.empty((outputs, width))
        for i in range(width):
            for k in range(outputs):
                theta[k, i] = coef[row + k, features[i]]
            for j in range(i + 1):  # Half of the look-ups, which mostly miss the cache, will do.
                small[i, j] = small[j, i] = gram[features[i], features[j]]
        for k in range(outputs):
            for i in range(width):
                total = -float(gram[own + k, features[i]])
                for j in range(width):
                    total += small[i, j] * theta[k, j]
                slope[k, i] = total
        residual[b] = descend(small, slope, theta, bounds, thresholds[b][groups], tolerance[b], max_passes)
        loss[b] = 0.0
        for k in range(outputs):
            whole, target = gradient[row + k], gram[own + k]
            loss[b] += 0.5 * target[own + k]
            for i in range(width):
                coef[row + k, features[i]] = theta[k, i]
                loss[b] += 0.5 * theta[k, i] * (slope[k, i] - target[features[i]])
            for j in range(len(whole)):
                whole[j] = -target[j]
            add_rows(theta[k], features, gram, 0, whole)
