"""The losses of many nodes at once, on NumPy or CuPy arrays, each restricted to its own few features.

`restrict(nodes, outputs, features)` takes, for each node, the positions of its rows of coefficients and of its
features, its own first. The function that it returns maps coefficients (nodes, outputs, features) to the losses and
their gradient. Positions of −1 are padding, and their coefficients must be zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

QUADRATURE_KNOTS = 96

Loss = Callable[[Any], tuple[Any, Any]]


@dataclass(frozen=True)
class BatchedSquares:
    """The quadratic loss of `LeastSquares`."""

    xp: Any
    gram: Any
    rounding = 3e-6

    def floats_per_node(self, features: int) -> int:
        return features**2

    def restrict(self, nodes: Any, outputs: Any, features: Any) -> Loss:
        rows, columns = self.xp.maximum(outputs, 0), self.xp.maximum(features, 0)
        small = self.gram[columns[:, :, None], columns[:, None]]
        target = self.gram[rows[:, :, None], columns[:, None]]
        variance = (self.gram[rows, rows] * (outputs >= 0)).sum(1)

        def loss(coef: Any) -> tuple[Any, Any]:
            gradient = coef @ small - target
            return 0.5 * (variance + (coef * (gradient - target)).sum((1, 2))), gradient

        return loss

    def gradient(self, loss: Loss, coef: Any, rows: Any, whole: Any) -> Any:
        """The gradient in all features of some `rows` of coefficients, which `coef` and `whole` both hold."""
        return whole @ self.gram - self.gram[rows]


@dataclass(frozen=True)
class BatchedLikelihood:
    """The loss of `Likelihood`."""

    xp: Any
    learns_statistic: bool
    features: Any
    weights: Any
    basis: Any
    log_measure: Any
    rounding = 3e-7

    def floats_per_node(self, features: int) -> int:
        return int(max((features + 8) * self.features.shape[1] // 2, 2 * QUADRATURE_KNOTS * self.basis.shape[2]))

    def restrict(self, nodes: Any, outputs: Any, features: Any) -> "_Conditionals":
        weights = self.weights if len(self.weights) == 1 else self.weights[nodes]
        design = self.features[self.xp.maximum(features, 0)]
        return _Conditionals(
            self.xp, self.learns_statistic, design, weights, self.basis[nodes], self.log_measure[nodes]
        )

    def gradient(self, loss: "_Conditionals", coef: Any, rows: Any, whole: Any) -> Any:
        """As that of `BatchedSquares`, but meaningless in each node's own group."""
        return loss.terms(coef)[1] @ self.features.T


@dataclass(frozen=True)
class _Conditionals:
    """Some nodes with their gathered features. Each one's log-partition is tabulated over its own range of η."""

    xp: Any
    learns_statistic: bool
    design: Any
    weights: Any
    basis: Any
    log_measure: Any

    def __call__(self, coef: Any) -> tuple[Any, Any]:
        value, error, own_gradient = self.terms(coef)
        gradient = error[:, None] @ self.design.transpose(0, 2, 1)
        gradient[:, 0, : self.basis.shape[1]] = own_gradient
        return value, gradient

    def terms(self, coef: Any) -> tuple[Any, Any, Any]:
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

        position = (eta - low) / spacing
        u = position - xp.floor(position)
        below = (position.astype(np.int64) + QUADRATURE_KNOTS * member[:, None]).ravel()
        pairs = [table.ravel()[below + side].reshape(u.shape) for table in (value, mean) for side in (0, 1)]
        chord = (pairs[1] - pairs[0]) / spacing
        quadratic, cubic = 3.0 * chord - 2.0 * pairs[2] - pairs[3], pairs[2] + pairs[3] - 2.0 * chord
        partition = pairs[0] + spacing * u * (pairs[2] + u * (quadratic + u * cubic))
        error = weights * (pairs[2] + u * (2.0 * quadratic + 3.0 * u * cubic) - observed)

        if self.learns_statistic:
            pull, upper = weights * eta, u * u * (3.0 - 2.0 * u)

            def onto_knots(lower_share: Any, upper_share: Any) -> Any:
                lower = xp.bincount(below, (pull * lower_share).ravel(), value.size)
                return (lower + xp.bincount(below + 1, (pull * upper_share).ravel(), value.size)).reshape(value.shape)

            level = onto_knots(1.0 - upper, upper)
            slope = spacing * onto_knots(u * (1.0 - u) ** 2, u * u * (u - 1.0))
            share = (level - slope * mean)[:, :, None] + slope[:, :, None] * statistic[:, None]
            mass = (probability * share).sum(1)
            own_gradient = (basis * mass[:, None]).sum(2) - (own * pull[:, None]).sum(2)
        else:
            own_gradient = error.sum(1, keepdims=True)
        return (weights * (partition - observed * eta)).sum(1), error.astype(np.float32), own_gradient
