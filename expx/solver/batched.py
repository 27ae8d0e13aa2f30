"""A block of node problems on NumPy or CuPy arrays, solved many nodes at once by spectral proximal gradient.

The data, the coefficients and the gradients stay on the device. The host keeps only the list of working groups.
"""

from typing import Any

import numpy as np
from scipy import sparse

from expx.runtime.devices import block_bytes, to_host
from expx.solver.batched_losses import Restricted
from expx.solver.working_set import FIRST_WORKING_SET

STEPS_PER_CHECK = 5
STEP_RANGE = 1e-9, 1e5
BACKTRACK = 0.25
FORGETTING = 0.2  # The newest objective's weight in the running mean that a step must not rise above.
LARGEST_THRESHOLD = 1e6  # Stands for infinity, which a zero norm would turn into NaN.


class BatchedBlock:
    """The device's counterpart of `CoordinateBlock`. Group t of the block's node b has the key b · groups + t."""

    def __init__(
        self, loss: Any, starts: np.ndarray, nodes: range, outputs: np.ndarray, factors: Any, start: sparse.csr_array
    ) -> None:
        xp = self.xp = loss.xp
        self.loss, self.starts, self.nodes, self.outputs = loss, starts, nodes, outputs
        self.factors, self.count = factors.astype(np.float32), len(starts) - 1
        # Padding reads and writes the spare last row and column.
        self.coef, given = xp.zeros((start.shape[0] + 1, start.shape[1] + 1), np.float32), start.tocoo()
        self.coef[xp.asarray(given.row), xp.asarray(given.col)] = xp.asarray(given.data, dtype=np.float32)
        node = outputs.searchsorted(given.row + outputs[0], "right") - 1
        group = starts.searchsorted(given.col, "right") - 1
        self.keys = np.union1d(node * self.count + group, self._own_keys())
        self.norms, self.pull = np.zeros(len(self.keys)), xp.zeros(factors.shape, np.float32)
        self.losses, self.residual, self.step = np.zeros(len(nodes)), np.zeros(len(nodes)), np.ones(len(nodes))

    def _own_keys(self) -> np.ndarray:
        return np.arange(len(self.nodes)) * (self.count + 1) + self.nodes.start

    def penalise(self, alphas: np.ndarray, tolerance: np.ndarray) -> None:
        self.tolerance, scale = tolerance, self.xp.asarray(alphas, dtype=np.float32)
        self.thresholds = self.xp.minimum(scale[:, None] * self.factors, LARGEST_THRESHOLD)

    def admit(self, pending: np.ndarray) -> np.ndarray:
        xp, excess, worst = self.xp, self.pull - self.thresholds, np.zeros(len(pending))
        excess.ravel()[xp.asarray(self.keys)] = 0.0
        keys = xp.flatnonzero(excess > xp.asarray(np.where(pending, self.tolerance, np.inf), dtype=np.float32)[:, None])
        if not len(keys):
            return worst
        node, excess = keys // self.count, excess.ravel()[keys].astype(float)
        order = xp.argsort(node + 1 / (1 + excess))  # By node, and within each the worst first.
        room = np.maximum(np.bincount(self.keys // self.count), FIRST_WORKING_SET)
        order = order[xp.arange(len(keys)) - xp.searchsorted(node, node) < xp.asarray(room)[node]]
        keys = to_host(keys[order])
        np.maximum.at(worst, keys // self.count, to_host(excess[order]))
        place = np.argsort(np.concatenate([self.keys, keys]))
        self.keys, self.norms = np.concatenate([self.keys, keys])[place], np.r_[self.norms, np.zeros(len(keys))][place]
        return worst

    def improve(self, pending: np.ndarray, max_steps: int) -> tuple[np.ndarray, np.ndarray]:
        bounds = self.keys.searchsorted(self.count * np.arange(len(pending) + 1))
        waiting = np.flatnonzero(pending & (np.diff(self.outputs) > 0))
        waiting = waiting[np.argsort(-np.diff(bounds)[waiting], kind="stable")]  # So that a batch needs little padding.
        while len(waiting):
            floats = self.loss.floats_per_node(int(np.diff(bounds)[waiting[0]] * np.diff(self.starts).max()))
            batch, waiting = np.split(waiting, [max(1, block_bytes(self.xp) // (4 * floats))])
            self._improve(batch, _padded(bounds, batch), max_steps)
        return self.losses, self.residual

    def _improve(self, batch: np.ndarray, slots: np.ndarray, max_steps: int) -> None:
        """Solve the nodes of a batch, whose working groups have the positions `slots` among the keys."""
        xp, nodes = self.xp, batch + self.nodes.start
        is_other = (slots < 0) | (self.keys[slots] % self.count != nodes[:, None])
        slots = np.take_along_axis(slots, np.argsort(is_other, axis=1, kind="stable"), 1)
        features = _padded(self.starts, np.where(slots < 0, -1, self.keys[slots] % self.count))
        rows = _padded(self.outputs - self.outputs[0], batch)
        outputs = np.where(rows < 0, -1, rows + self.outputs[0])
        loss = self.loss.restrict(*map(xp.asarray, (nodes, outputs, features.reshape(len(batch), -1))))
        cells = xp.asarray(rows[:, :, None, None]), xp.asarray(features[:, None])
        thresholds = self.thresholds.ravel()[xp.asarray(self.keys[slots])]
        descent = _Descent(xp, loss, self.loss.rounding, (cells[0] >= 0) & (cells[1] >= 0), thresholds)
        coef, value, self.residual[batch], self.step[batch] = descent.run(
            self.coef[cells].astype(self.loss.dtype),
            self.step[batch],
            self.tolerance[batch],
            max_steps * self.loss.patience,
        )
        self.coef[cells], self.losses[batch] = coef.astype(np.float32), value
        self.norms[slots[slots >= 0]] = to_host(descent.norms(coef))[slots >= 0]

        gradient = loss.whole_gradient(coef.reshape(*rows.shape, -1))
        by_node = _run_sums(xp, gradient * gradient, np.r_[0, (rows >= 0).sum(1).cumsum()])
        self.pull[xp.asarray(batch)] = xp.sqrt(_run_sums(xp, by_node.T, self.starts).T)

    def groups(self) -> tuple[np.ndarray, ...]:
        kept = (self.norms != 0) | np.isin(self.keys, self._own_keys())
        self.keys, self.norms = self.keys[kept], self.norms[kept]
        keys = self.keys[self.norms != 0]
        factors = to_host(self.factors.ravel()[self.xp.asarray(keys)])
        return *np.divmod(keys, self.count), self.norms[self.norms != 0], factors

    def coefficients(self) -> tuple[np.ndarray, ...]:
        rows, features = self.xp.nonzero(self.coef[:-1, :-1])
        return to_host(rows), to_host(features), to_host(self.coef[rows, features]).astype(float)


def _padded(bounds: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The positions bounds[r]:bounds[r + 1] along a new axis for each run r, padded with −1. Run −1 has none."""
    sizes = np.where(runs < 0, 0, np.diff(bounds)[runs])[..., None]
    place = np.arange(sizes.max())
    return np.where(place < sizes, bounds[runs][..., None] + place, -1)


def _run_sums(xp: Any, array: Any, bounds: np.ndarray) -> Any:
    """The sums of array[bounds[r]:bounds[r + 1]]."""
    sizes = np.diff(bounds)
    if (sizes == 1).all():
        return array
    total = xp.zeros((len(sizes), array.shape[1]), array.dtype)
    for place in range(sizes.max()):
        runs = np.flatnonzero(sizes > place)
        total[xp.asarray(runs)] += array[xp.asarray(bounds[runs] + place)]
    return total


class _Descent:
    """Proximal gradient with Barzilai and Borwein's step sizes, one for each node, and a non-monotone line search.

    A step needs one gradient, and a factor that all columns share costs few further steps.
    Coefficients are (nodes, outputs, groups, features of a group), of which only those marked `real` may move.
    """

    def __init__(self, xp: Any, loss: Restricted, rounding: float, real: Any, thresholds: Any) -> None:
        self.xp, self.loss, self.rounding, self.real, self.thresholds = xp, loss, rounding, real, thresholds

    def norms(self, array: Any) -> Any:
        return self.xp.sqrt((array * array).sum((1, 3)))

    def _evaluate(self, coef: Any) -> tuple[Any, Any]:
        value, gradient = self.loss(coef.reshape(*coef.shape[:2], -1))
        return value, gradient.reshape(coef.shape) * self.real

    def _optimality(self, coef: Any, gradient: Any) -> np.ndarray:
        xp, norms = self.xp, self.norms(coef)
        direction = coef * (xp.where(norms > 0, self.thresholds, 0) / xp.maximum(norms, 1e-30))[:, None, :, None]
        distance = self.norms(gradient + direction) - xp.where(norms > 0, 0, self.thresholds)
        return to_host(xp.maximum(distance.max(1), 0))

    def run(self, coef: Any, first_step: np.ndarray, tolerance: np.ndarray, max_steps: int) -> tuple[Any, ...]:
        """Return the coefficients, and on the host each node's loss, optimality and last step size."""
        xp, by_node, by_group, whole = self.xp, np.s_[:, None, None, None], np.s_[:, None, :, None], (1, 2, 3)
        step, (value, gradient) = xp.asarray(first_step, dtype=coef.dtype), self._evaluate(coef)
        ceiling = value + (self.thresholds * self.norms(coef)).sum(1)
        slack = self.rounding * (1 + abs(ceiling))
        for count in range(max_steps + 1):
            if count % STEPS_PER_CHECK == 0 or count == max_steps:
                residual = self._optimality(coef, gradient)
                if count == max_steps or (residual <= tolerance).all():
                    break
                slack = xp.where(xp.asarray(residual <= tolerance), -np.inf, slack)  # A solved node stays where it is.
            trial = coef - step[by_node] * gradient
            norms = self.norms(trial)
            shrunk = xp.maximum(norms - step[:, None] * self.thresholds, 0)
            trial *= (shrunk / xp.maximum(norms, 1e-30))[by_group]
            trial_value, trial_gradient = self._evaluate(trial)
            rise = trial_value + (self.thresholds * shrunk).sum(1) - ceiling
            accepted, move, change = rise <= slack, trial - coef, trial_gradient - gradient
            curvature = (move * change).sum(whole)
            if count % 2:  # The two estimates take turns. The shorter one looks only at the groups that are free.
                secant = curvature / xp.maximum((change * change * (shrunk > 0)[by_group]).sum(whole), 1e-30)
            else:
                secant = (move * move).sum(whole) / xp.maximum(curvature, 1e-30)
            step = xp.where(accepted, xp.where(curvature > 0, secant, step), BACKTRACK * step).clip(*STEP_RANGE)
            coef, value = xp.where(accepted[by_node], trial, coef), xp.where(accepted, trial_value, value)
            gradient = xp.where(accepted[by_node], trial_gradient, gradient)
            ceiling = xp.where(accepted, ceiling + FORGETTING * rise, ceiling)
        return coef, to_host(value), residual, to_host(step.clip(1e-3, 10.0))
