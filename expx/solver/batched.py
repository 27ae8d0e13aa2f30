"""A proximal-gradient solver that advances many nodes at once, on NumPy or CuPy arrays.

It has no working sets: on a GPU one large matrix product is cheaper than choosing what to leave out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from expx.devices import to_host

STEPS_PER_CHECK = 5
STEP_GROWTH = 1.2
QUADRATURE_KNOTS = 96


@dataclass(frozen=True)
class BatchedSquares:
    """The quadratic loss of `LeastSquares`."""

    xp: Any
    gram: Any
    starts: np.ndarray
    rounding = 3e-6

    def floats_per_node(self) -> int:
        return int(len(self.gram) * np.diff(self.starts).max())

    def evaluate(self, nodes: range, coef: Any) -> tuple[Any, Any]:
        """The loss of each row of `coef`, and its gradient."""
        own = slice(self.starts[nodes.start], self.starts[nodes.stop])
        gradient = coef @ self.gram - self.gram[own]
        return 0.5 * (self.gram.diagonal()[own] + (coef * (gradient - self.gram[own])).sum(1)), gradient


@dataclass(frozen=True)
class BatchedLikelihood:
    """The loss of `Likelihood`, with each node's log-partition tabulated over its own range of η."""

    xp: Any
    learns_statistic: bool
    features: Any
    weights: Any
    basis: Any
    log_measure: Any
    rounding = 3e-7

    def floats_per_node(self) -> int:
        return int(max(len(self.features), 4 * self.features.shape[1], 2 * QUADRATURE_KNOTS * self.basis.shape[2]))

    def evaluate(self, nodes: range, coef: Any) -> tuple[Any, Any]:
        """The loss of each row of `coef`, and its gradient."""
        xp, here, (columns, size, _) = self.xp, slice(nodes.start, nodes.stop), self.basis.shape
        member, node = xp.arange(len(nodes)), xp.arange(nodes.start, nodes.stop)
        weights = self.weights if len(self.weights) == 1 else self.weights[here]
        own, basis = self.features.reshape(columns, size, -1)[here], self.basis[here]
        others = coef.reshape(len(nodes), columns, size).copy()
        own_coef = others[member, node].astype(float)
        others[member, node] = 0.0
        shape = own_coef if self.learns_statistic else xp.ones_like(own_coef)
        eta = (others.reshape(coef.shape) @ self.features).astype(float) + (1.0 if self.learns_statistic else own_coef)
        observed, statistic = (shape[:, :, None] * own).sum(1), (shape[:, :, None] * basis).sum(1)

        low = eta.min(1, keepdims=True)
        spacing = (eta.max(1, keepdims=True) - low + 1e-3) / (QUADRATURE_KNOTS - 1)
        knots = low + spacing * xp.arange(QUADRATURE_KNOTS)
        exponent = knots[:, :, None] * statistic[:, None] + self.log_measure[here][:, None]
        shift = exponent.max(2)
        probability = xp.exp(exponent - shift[:, :, None])
        total = probability.sum(2)
        probability /= total[:, :, None]
        value, mean = shift + xp.log(total), (probability * statistic[:, None]).sum(2)

        position = (eta - low) / spacing
        u = position - xp.floor(position)
        below = (position.astype(np.int64) + QUADRATURE_KNOTS * member[:, None]).ravel()
        pairs = [table.ravel()[below + side].reshape(u.shape) for table in (value, mean) for side in (0, 1)]
        chord = (pairs[1] - pairs[0]) / spacing
        quadratic, cubic = 3.0 * chord - 2.0 * pairs[2] - pairs[3], pairs[2] + pairs[3] - 2.0 * chord
        partition = pairs[0] + spacing * u * (pairs[2] + u * (quadratic + u * cubic))
        error = weights * (pairs[2] + u * (2.0 * quadratic + 3.0 * u * cubic) - observed)
        gradient = (error.astype(np.float32) @ self.features.T).reshape(others.shape)

        if self.learns_statistic:
            pull, upper = weights * eta, u * u * (3.0 - 2.0 * u)

            def onto_knots(lower_share: Any, upper_share: Any) -> Any:
                lower = xp.bincount(below, (pull * lower_share).ravel(), value.size)
                return (lower + xp.bincount(below + 1, (pull * upper_share).ravel(), value.size)).reshape(value.shape)

            level = onto_knots(1.0 - upper, upper)
            slope = spacing * onto_knots(u * (1.0 - u) ** 2, u * u * (u - 1.0))
            share = (level - slope * mean)[:, :, None] + slope[:, :, None] * statistic[:, None]
            mass = (probability * share).sum(1)
            gradient[member, node] = (basis * mass[:, None]).sum(2) - (own * pull[:, None]).sum(2)
        else:
            gradient[member, node] = error.sum(1, keepdims=True)
        return (weights * (partition - observed * eta)).sum(1), gradient.reshape(coef.shape)


class BatchedSolver:
    """Accelerated proximal gradient with a step size for each node, restarts, and monotone steps."""

    def __init__(self, loss: Any, nodes: range, rows: np.ndarray, starts: np.ndarray, coef: np.ndarray) -> None:
        xp = self.xp = loss.xp
        self.loss, self.nodes = loss, nodes
        self.node_of_row = xp.asarray(np.repeat(np.arange(len(nodes)), np.diff(rows)))
        self.group_of_feature = xp.asarray(np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
        self.row_runs, self.feature_runs = self._runs(rows), self._runs(starts)
        self.coef = xp.asarray(coef, dtype=np.float32)
        self.step = xp.ones(len(nodes), np.float32)
        self.value, self.gradient = self._evaluate(self.coef)

    def _runs(self, bounds: np.ndarray) -> list[tuple[Any, Any]]:
        """For each j, the j-th member of every run, and whether the run is that long."""
        sizes, xp = np.diff(bounds), self.xp
        last = max(bounds[-1] - 1, 0)
        return [(xp.asarray(np.minimum(bounds[:-1] + j, last)), xp.asarray(j < sizes)) for j in range(sizes.max())]

    def _by_node(self, by_row: Any) -> Any:
        total: Any = sum(by_row[index].T * inside for index, inside in self.row_runs)
        return total.T

    def _norms(self, array: Any) -> Any:
        squares = self._by_node(array * array)
        return self.xp.sqrt(sum(squares[:, index] * inside for index, inside in self.feature_runs))

    def _spread(self, by_group: Any) -> Any:
        return by_group[self.node_of_row][:, self.group_of_feature]

    def _evaluate(self, coef: Any) -> tuple[Any, Any]:
        by_row, gradient = self.loss.evaluate(self.nodes, coef)
        return self._by_node(by_row), gradient

    def _optimality(self, thresholds: Any) -> Any:
        xp, norms = self.xp, self._norms(self.coef)
        direction = self.coef * self._spread(xp.where(norms > 0, thresholds, 0) / xp.maximum(norms, 1e-30))
        distance = self._norms(self.gradient + direction) - xp.where(norms > 0, 0, thresholds)
        return xp.maximum(distance.max(1), 0)

    def solve(self, thresholds: np.ndarray, tolerance: np.ndarray, max_steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's loss and optimality."""
        xp, row = self.xp, self.node_of_row
        limits = xp.asarray(np.minimum(thresholds, 1e6), dtype=np.float32)
        ahead, ahead_gradient, age = self.coef, self.gradient, xp.zeros_like(self.step)
        objective = self.value + (limits * self._norms(self.coef)).sum(1)
        for count in range(max_steps + 1):
            if count % STEPS_PER_CHECK == 0 or count == max_steps:
                residual = to_host(self._optimality(limits))
                if count == max_steps or (residual <= tolerance).all():
                    break
            trial = ahead - self.step[row][:, None] * ahead_gradient
            norms = self._norms(trial)
            shrunk = xp.maximum(norms - self.step[:, None] * limits, 0)
            trial = trial * self._spread(shrunk / xp.maximum(norms, 1e-30))
            value, gradient = self._evaluate(trial)
            move, trial_objective = trial - ahead, value + (limits * shrunk).sum(1)
            # Curvature is judged from gradients, which float32 resolves far better than it does values.
            bend = self._by_node((move * (gradient - ahead_gradient)).sum(1))
            short_enough = self.step * bend <= self._by_node((move * move).sum(1))
            accepted = short_enough & (trial_objective <= objective + self.loss.rounding * (1 + abs(objective)))
            onward = self._by_node((move * (trial - self.coef)).sum(1)) >= 0
            shrink = ~short_enough | (~accepted & (age == 0))
            self.step = xp.minimum(xp.where(shrink, 0.5 * self.step, STEP_GROWTH * self.step), 1e3)
            age = xp.where(accepted & onward, age + 1, 0)
            before, kept = self.coef, accepted[row][:, None]
            self.coef, self.gradient = xp.where(kept, trial, before), xp.where(kept, gradient, self.gradient)
            self.value, objective = (
                xp.where(accepted, value, self.value),
                xp.where(accepted, trial_objective, objective),
            )
            ahead = self.coef + (age / (age + 3))[row][:, None] * (self.coef - before)
            ahead_gradient = self._evaluate(ahead)[1]
        return to_host(self.value).astype(float), residual.astype(float)

    def groups(self) -> tuple[np.ndarray, ...]:
        """The node, group and norm of every group that is not zero."""
        return self._nonzero(self._norms(self.coef))

    def coefficients(self) -> tuple[np.ndarray, ...]:
        """The row, feature and value of every coefficient that is not zero."""
        return self._nonzero(self.coef)

    def _nonzero(self, array: Any) -> tuple[np.ndarray, ...]:
        rows, columns = self.xp.nonzero(array)
        return to_host(rows), to_host(columns), to_host(array[rows, columns]).astype(float)
