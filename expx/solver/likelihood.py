"""The exact conditional likelihood of a node with one statistic, by proximal Newton steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from expx.runtime.devices import to_host
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.loops import weighted_gram
from expx.solver.batched_losses import BatchedLikelihood
from expx.solver.descent import descend, optimality, penalty
from expx.solver.partition import Table, interpolate, locate, tabulate
from expx.solver.problem import Block
from expx.solver.working_set import gather, members

STEPS_PER_HESSIAN = 12
STEPS_PER_LEAP = 4
INNER_PASSES = 10
HALVINGS = 25
ROUNDING = 1e-9
SHARPEST = 300.0


@dataclass(frozen=True)
class Likelihood:
    """loss_s = Σ_i w_si · [A_s(η_i) − B_s(x_is)·η_i], with every column's m features in `features` (p·m, n).

    `basis` (p, m, J) holds those features at the quadrature nodes, whose log-weights are `log_measure` (p, J).
    With `learns_statistic`, a node's own group holds the penalised coefficients of B_s, and
    η = 1 + Σ_t θ_st·z_t. Otherwise m = 1, B_s is the column's feature, and its own group is a free intercept.
    `weights` has a row for each node, or one row for all; each sums to 1.
    """

    features: Any
    weights: np.ndarray
    basis: np.ndarray
    log_measure: np.ndarray
    learns_statistic: bool

    @classmethod
    def on_rows(
        cls,
        features: Callable[[np.ndarray], Any],
        values: np.ndarray,
        weights: np.ndarray,
        basis: np.ndarray,
        log_measure: np.ndarray,
        *,
        learns_statistic: bool,
    ) -> Likelihood:
        """The problem on the rows that have weight, where a missing cell removes its row from that node alone."""
        if not weights.all():
            values, weights = values[weights > 0], weights[weights > 0]
        missing = np.isnan(values.T)
        masked = np.where(missing, 0.0, weights) if missing.any() else weights[None]
        masked = np.ascontiguousarray(masked / np.maximum(masked.sum(1, keepdims=True), 1e-300))
        return cls(features(values), masked, basis, log_measure, learns_statistic)

    @property
    def starts(self) -> np.ndarray:
        return self.outputs * self.basis.shape[1]

    @property
    def outputs(self) -> np.ndarray:
        return np.arange(len(self.basis) + 1)

    @property
    def own_factor(self) -> float:
        return float(self.learns_statistic)

    @property
    def work(self) -> int:
        return len(self.basis) * int(self.features.size)

    def improve(
        self, block: Block, pending: np.ndarray, thresholds: np.ndarray, tolerance: np.ndarray, max_steps: int
    ) -> None:
        chosen, starts = np.flatnonzero(pending), self.starts
        errors = np.empty((len(chosen), self.features.shape[1]), np.float32)
        for b, error in zip(chosen, errors, strict=True):
            s = block.nodes[b]
            block.loss[b], block.residual[b] = _solve_node(
                self.features,
                starts,
                s,
                self.weights[s % len(self.weights)],
                self.basis[s],
                self.log_measure[s],
                self.learns_statistic,
                block.coef[b],
                block.working[b],
                thresholds[b],
                tolerance[b],
                max_steps,
                error,
            )
        block.gradient[chosen] = errors @ self.features.T  # The optimality check of every node in one product.

    def log_loss(self, loss: np.ndarray) -> np.ndarray:
        return loss

    def on_host(self) -> Likelihood:
        return replace(self, features=to_host(self.features))

    def on_device(self, xp: Any) -> BatchedLikelihood:
        arrays = self.features, self.weights, self.basis, self.log_measure
        return BatchedLikelihood(xp, self.learns_statistic, *(xp.asarray(array) for array in arrays))


@subroutine
def _combine(coef: np.ndarray, rows: np.ndarray, offset: float) -> np.ndarray:
    """offset + coef · rows, skipping zeros."""
    result = np.full(rows.shape[1], offset)
    for j in range(len(rows)):
        weight = coef[0, j]
        if weight != 0.0:
            for i in range(len(result)):
                result[i] += weight * rows[j, i]
    return result


@subroutine
def _project(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """rows · vector, as one row."""
    result = np.empty((1, len(rows)))
    for j in range(len(rows)):
        total = 0.0
        for i in range(len(vector)):
            total += rows[j, i] * vector[i]
        result[0, j] = total
    return result


@subroutine
def _evaluate(
    eta: np.ndarray, observed: np.ndarray, weights: np.ndarray, statistic: np.ndarray, log_measure: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, Table]:
    """The loss, its first and second derivatives in each η_i, and the table that they came from."""
    low, high = eta[0], eta[0]
    for value in eta:
        low, high = min(low, value), max(high, value)
    table = tabulate(statistic, log_measure, low, high)
    partition, error, curvature = interpolate(table, eta)
    loss = 0.0
    for i in range(len(eta)):
        loss += weights[i] * (partition[i] - observed[i] * eta[i])
        error[i] = weights[i] * (error[i] - observed[i])
        curvature[i] *= weights[i]
    return loss, error, curvature, table


@subroutine
def _own_derivatives(
    table: Table, eta: np.ndarray, weights: np.ndarray, own: np.ndarray, basis: np.ndarray, statistic: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient Σ w·η·(E φ − φ(x)) and the Hessian Σ w·η²·Cov φ in the coefficients of B_s."""
    knots, (size, nodes) = len(table.value), basis.shape
    level, slope, square = np.zeros(knots), np.zeros(knots), np.zeros(knots)
    pull = weights * eta
    for i in range(len(eta)):  # Hermite weights move the sum over rows onto the knots.
        k, u = locate(table, eta[i])
        upper = u * u * (3.0 - 2.0 * u)
        level[k] += pull[i] * (1.0 - upper)
        level[k + 1] += pull[i] * upper
        slope[k] += pull[i] * table.spacing * u * (1.0 - u) ** 2
        slope[k + 1] -= pull[i] * table.spacing * u * u * (1.0 - u)
        square[min(k + int(u > 0.5), knots - 1)] += pull[i] * eta[i]
    mass, spread, hessian = np.zeros(nodes), np.zeros(nodes), np.zeros((size, size))
    for k in range(knots):
        for j in range(nodes):
            mass[j] += table.probability[k, j] * (level[k] + slope[k] * (statistic[j] - table.mean[k]))
            spread[j] += table.probability[k, j] * square[k]
        if square[k] > 0.0:
            mean = _project(basis, table.probability[k])
            for a in range(size):
                for b in range(size):
                    hessian[a, b] -= square[k] * mean[0, a] * mean[0, b]
    gradient, seen = _project(basis, mass), _project(own, pull)
    for a in range(size):
        gradient[0, a] -= seen[0, a]
        second = _project(basis, basis[a] * spread)
        for b in range(size):
            hessian[a, b] += second[0, b]
    return gradient, hessian.astype(np.float32)


@subroutine
def _hessian(design: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """design · diag(curvature) · designᵀ, with a trace of damping that keeps a separable node's steps finite."""
    result = weighted_gram(design, np.arange(len(design)), curvature.astype(np.float32)).astype(np.float32)
    for i in range(len(result)):
        result[i, i] += 1e-7 + 2e-7 * result[i, i]
    return result


@subroutine
def _halve(trial: np.ndarray, coef: np.ndarray) -> None:
    for j in range(trial.shape[1]):
        trial[0, j] = 0.5 * (trial[0, j] + coef[0, j])


@subroutine
def _beyond(coef: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Twice as far from `old`, with zeros left at zero."""
    result = coef.copy()
    for j in range(coef.shape[1]):
        result[0, j] += (coef[0, j] - old[0, j]) * (coef[0, j] != 0.0)
    return result


@kernel
def _solve_node(
    features: np.ndarray,
    starts: np.ndarray,
    node: int,
    weights: np.ndarray,
    basis: np.ndarray,
    log_measure: np.ndarray,
    learns_statistic: bool,
    coef: np.ndarray,
    working: np.ndarray,
    all_thresholds: np.ndarray,
    tolerance: float,
    max_steps: int,
    error_out: np.ndarray,
) -> tuple[float, float]:
    """Alternate monotone steps in the node's own group and in its working set; return the loss and optimality."""
    working[node] = not learns_statistic and all_thresholds[node] == 0.0
    groups = members(working)
    working[node] = all_thresholds[node] < np.inf
    learning = learns_statistic and working[node]
    columns, bounds = gather(groups, starts)
    thresholds, own_threshold, own_bounds = all_thresholds[groups], all_thresholds[node:][:1], starts[:2]
    own = features[starts[node] : starts[node + 1]]
    design, theta = np.empty((len(columns), own.shape[1]), np.float32), np.empty((1, len(columns)))
    for j in range(len(columns)):
        theta[0, j] = coef[columns[j]]
        intercept = columns[j] == starts[node]
        for i in range(design.shape[1]):
            design[j, i] = 1.0 if intercept else features[columns[j], i]
    shape = np.ones((1, len(own)))
    for j in range(len(own) if learns_statistic else 0):
        shape[0, j] = coef[starts[node] + j]

    offset = 1.0 if learns_statistic else 0.0
    eta, observed, statistic = _combine(theta, design, offset), _combine(shape, own, 0.0), _combine(shape, basis, 0.0)
    loss, error, curvature, table = _evaluate(eta, observed, weights, statistic, log_measure)
    hessian, hessian_scale, stale, residual = np.zeros((0, 0), np.float32), 1.0, STEPS_PER_HESSIAN, 0.0
    old_shape, old_theta = shape, theta
    for step in range(max_steps + 1):
        if learning and step and step % STEPS_PER_LEAP == 0:
            # Alternation crawls along the valley in which B_s and η trade scale, so leap on for as long as that pays.
            best = loss + penalty(shape, own_bounds, own_threshold) + penalty(theta, bounds, thresholds)
            for _ in range(HALVINGS):
                far_shape, far_theta = _beyond(shape, old_shape), _beyond(theta, old_theta)
                far_eta, far_observed = _combine(far_theta, design, offset), _combine(far_shape, own, 0.0)
                far_statistic = _combine(far_shape, basis, 0.0)
                far = _evaluate(far_eta, far_observed, weights, far_statistic, log_measure)
                value = far[0] + penalty(far_shape, own_bounds, own_threshold) + penalty(far_theta, bounds, thresholds)
                if not value < best:
                    break
                best, shape, theta = value, far_shape, far_theta
                eta, observed, statistic = far_eta, far_observed, far_statistic
                loss, error, curvature, table = far
            old_shape, old_theta = shape, theta
        residual = 0.0
        if learning:
            gradient, own_hessian = _own_derivatives(table, eta, weights, own, basis, statistic)
            residual = optimality(gradient, shape, own_bounds, own_threshold)
            if residual > tolerance and step < max_steps:
                bound = loss + penalty(shape, own_bounds, own_threshold) + ROUNDING
                before, shape = shape, shape.copy()
                descend(own_hessian, gradient, shape, own_bounds, own_threshold, 0.1 * residual, INNER_PASSES)
                for _ in range(HALVINGS):
                    observed, statistic = _combine(shape, own, 0.0), _combine(shape, basis, 0.0)
                    loss, error, curvature, table = _evaluate(eta, observed, weights, statistic, log_measure)
                    if loss + penalty(shape, own_bounds, own_threshold) <= bound:
                        break
                    _halve(shape, before)
        gradient = _project(design, error)
        distance = optimality(gradient, theta, bounds, thresholds)
        residual = max(residual, distance)
        if residual <= tolerance or step == max_steps:
            break
        # A conditional narrower than the quadrature's spacing can lower the loss without end, which means nothing.
        if learning and len(table.value) * table.spacing * (statistic.max() - statistic.min()) > SHARPEST:
            break
        if distance <= tolerance:
            continue
        total = curvature.sum() + 1e-12
        if stale >= STEPS_PER_HESSIAN:
            hessian, stale = _hessian(design, curvature), 0
        else:  # Between refreshes the Hessian keeps its shape and follows the mean curvature.
            hessian *= np.float32(total / hessian_scale)
        hessian_scale, stale = total, stale + 1
        bound = loss + penalty(theta, bounds, thresholds) + ROUNDING
        before, theta = theta, theta.copy()
        descend(hessian, gradient, theta, bounds, thresholds, 0.3 * distance, INNER_PASSES)
        for _ in range(HALVINGS):
            eta = _combine(theta, design, offset)
            loss, error, curvature, table = _evaluate(eta, observed, weights, statistic, log_measure)
            if loss + penalty(theta, bounds, thresholds) <= bound:
                break
            _halve(theta, before)
            stale = STEPS_PER_HESSIAN

    for j in range(len(columns)):
        coef[columns[j]] = theta[0, j]
    for j in range(len(own) if learning else 0):
        coef[starts[node] + j] = shape[0, j]
    for i in range(len(error)):
        error_out[i] = error[i]
    return loss, residual
