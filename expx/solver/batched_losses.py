"""The losses of many nodes at once, on NumPy or CuPy arrays, each restricted to its own few features.

`restrict(nodes, outputs, features)` takes, for each node, the positions of its rows of coefficients and of its
features, its own first. Positions of −1 are padding, and their coefficients must be zero. A loss also names the `dtype`
of its coefficients, its relative `rounding` error, and as `patience` how many steps it may take for one of the CPU's.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

QUADRATURE_KNOTS = 96
# A cubic's coefficients, from its value and slope at 0 and then at 1.
HERMITE = np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [-3, -2, 3, -1], [2, 1, -2, 1]])


class Restricted(Protocol):
    """The losses of some nodes, as functions of coefficients (nodes, outputs, features)."""

    def __call__(self, coef: Any) -> tuple[Any, Any]:
        """The losses and their gradient."""

    def whole_gradient(self, coef: Any) -> Any:
        """For each output that is not padding, the gradient in all other columns' features."""


@dataclass(frozen=True)
class BatchedSquares:
    """The quadratic loss of `LeastSquares`. Its steps are cheap, so near copies can have many, in double precision."""

    xp: Any
    gram: Any
    dtype, rounding, patience = np.float64, 1e-12, 10

    def floats_per_node(self, features: int) -> int:
        return 2 * features**2

    def restrict(self, nodes: Any, outputs: Any, features: Any) -> Restricted:
        return _Regressions(self.xp, self.gram, outputs, features)


class _Regressions:
    """Some nodes with their own small Gram matrices."""

    def __init__(self, xp: Any, gram: Any, outputs: Any, features: Any) -> None:
        self.xp, self.gram, self.outputs, self.features = xp, gram, outputs, features
        self.small = gram[features[:, :, None], features[:, None]].astype(float)
        self.target = gram[outputs[:, :, None], features[:, None]]
        self.variance = (gram[outputs, outputs] * (outputs >= 0)).sum(1)

    def __call__(self, coef: Any) -> tuple[Any, Any]:
        gradient = coef @ self.small - self.target
        return 0.5 * (self.variance + (coef * (gradient - self.target)).sum((1, 2))), gradient

    def whole_gradient(self, coef: Any) -> Any:
        node, k = self.xp.nonzero(self.outputs >= 0)
        whole = self.xp.zeros((len(node), len(self.gram) + 1), np.float32)  # Padding lands in the last column.
        whole[self.xp.arange(len(node))[:, None], self.features[node]] = coef[node, k].astype(np.float32)
        return whole[:, :-1] @ self.gram - self.gram[self.outputs[node, k]]


@dataclass(frozen=True)
class BatchedLikelihood:
    """The loss of `Likelihood`."""

    xp: Any
    learns_statistic: bool
    features: Any
    weights: Any
    basis: Any
    log_measure: Any
    dtype, rounding, patience = np.float32, 3e-7, 1

    def floats_per_node(self, features: int) -> int:
        return int(max((features + 8) * self.features.shape[1] // 2, 2 * QUADRATURE_KNOTS * self.basis.shape[2]))

    def restrict(self, nodes: Any, outputs: Any, features: Any) -> Restricted:
        weights = self.weights if len(self.weights) == 1 else self.weights[nodes]
        own = weights, self.basis[nodes], self.log_measure[nodes], self.xp.asarray(HERMITE)
        return _Conditionals(self.xp, self.learns_statistic, self.features, self.features[features], *own)


@dataclass(frozen=True)
class _Conditionals:
    """Some nodes with their own features in `design`. Each one's log-partition is tabulated over its own range of η."""

    xp: Any
    learns_statistic: bool
    features: Any
    design: Any
    weights: Any
    basis: Any
    log_measure: Any
    hermite: Any

    def __call__(self, coef: Any) -> tuple[Any, Any]:
        value, error, own_gradient = self._terms(coef)
        gradient = (self.design @ error[..., None]).reshape(coef.shape)
        gradient[:, 0, : self.basis.shape[1]] = own_gradient
        return value, gradient

    def whole_gradient(self, coef: Any) -> Any:
        return self._terms(coef)[1] @ self.features.T

    def _terms(self, coef: Any) -> tuple[Any, Any, Any]:
        """The losses, their slopes in each row's η, and their gradient in the nodes' own groups."""
        xp, weights, basis, size = self.xp, self.weights, self.basis, self.basis.shape[1]
        member, own, own_coef = xp.arange(len(coef)), self.design[:, :size], coef[:, 0, :size].astype(float)
        others = coef * (xp.arange(coef.shape[2]) >= size)
        shape = own_coef if self.learns_statistic else xp.ones_like(own_coef)
        eta = (others @ self.design)[:, 0].astype(float) + (1.0 if self.learns_statistic else own_coef)
        observed, statistic = (shape[:, :, None] * own).sum(1), (shape[:, :, None] * basis).sum(1)

        low = eta.min(1, keepdims=True)
        spacing = (eta.max(1, keepdims=True) - low + 1e-3) / (QUADRATURE_KNOTS - 1)
        knots = low + spacing * xp.arange(QUADRATURE_KNOTS)
        exponent = knots[:, :, None] * statistic[:, None] + self.log_measure[:, None]
        shift = exponent.max(2)
        probability = xp.exp(exponent - shift[:, :, None])
        total = probability.sum(2)
        probability /= total[:, :, None]
        value, mean = shift + xp.log(total), (probability * statistic[:, None]).sum(2)

        # Each interval between knots has a cubic in u. Those that would join two nodes' knots are never read.
        position, table = (eta - low) / spacing, xp.stack([value, spacing * mean]).reshape(2, -1)
        u, interval = position % 1, position.astype(np.int64) + QUADRATURE_KNOTS * member[:, None]
        cubic = (self.hermite @ xp.concatenate([table[:, :-1], table[:, 1:]])).take(interval, axis=1)
        highest = u * cubic[3]
        upper = cubic[2] + highest
        chord = cubic[1] + u * upper
        partition, slope = cubic[0] + u * chord, (chord + u * (upper + highest)) / spacing
        error = weights * (slope - observed)

        if self.learns_statistic:  # The same cubics, transposed, move the sum over rows onto the knots.
            pull, powers = weights * eta, xp.empty(cubic.shape)
            powers[0] = pull
            for power in range(3):
                xp.multiply(powers[power], u, out=powers[power + 1])
            moments = xp.zeros((4, value.size))
            xp.add.at(moments, (slice(None), interval), powers)
            ends = self.hermite.T @ moments
            ends[:2, 1:] += ends[2:, :-1]
            level, tilt = ends[0].reshape(value.shape), spacing * ends[1].reshape(value.shape)
            sums = xp.stack([level - tilt * mean, tilt], axis=1) @ probability
            mass = sums[:, 0] + sums[:, 1] * statistic
            own_gradient = (basis * mass[:, None]).sum(2) - (own * pull[:, None]).sum(2)
        else:
            own_gradient = error.sum(1, keepdims=True)
        return (weights * (partition - observed * eta)).sum(1), error.astype(np.float32), own_gradient
