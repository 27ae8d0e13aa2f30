"""Block coordinate descent on a group lasso with a small Gram matrix: the inner loop of every loss.

Coefficients and gradients are (outputs, features). Group g owns the features bounds[g]:bounds[g + 1].
"""

import numpy as np

from expx.runtime.kernels import subroutine

BLOCK_STEPS = 4  # Proximal steps within one group, which are cheap beside updating the whole gradient.
NEARLY_WHITE = 1.3  # A block whose eigenvalues are this even is all but solved by one step.
CHECK_WITHIN = 3.0


@subroutine
def group_norm(array: np.ndarray, first: int, last: int) -> float:
    """The Frobenius norm of array[:, first:last]."""
    total = 0.0
    for k in range(array.shape[0]):
        for j in range(first, last):
            total += array[k, j] ** 2
    return np.sqrt(total)


@subroutine
def penalty(coef: np.ndarray, bounds: np.ndarray, thresholds: np.ndarray) -> float:
    """Σ_g thresholds[g] · ‖coef_g‖."""
    total = 0.0
    for g in range(len(thresholds)):
        total += thresholds[g] * group_norm(coef, bounds[g], bounds[g + 1])
    return total


@subroutine
def optimality(gradient: np.ndarray, coef: np.ndarray, bounds: np.ndarray, thresholds: np.ndarray) -> float:
    """The largest distance, over groups, from minus the gradient to the penalty's subdifferential."""
    worst = 0.0
    for g in range(len(thresholds)):
        size = group_norm(coef, bounds[g], bounds[g + 1])
        if size == 0.0:
            distance = group_norm(gradient, bounds[g], bounds[g + 1]) - thresholds[g]
        else:
            total = 0.0
            for k in range(coef.shape[0]):
                for j in range(bounds[g], bounds[g + 1]):
                    total += (gradient[k, j] + thresholds[g] * coef[k, j] / size) ** 2
            distance = np.sqrt(total)
        if not distance <= worst:  # Written so that NaN is never taken for convergence.
            worst = distance if distance == distance else np.inf
    return worst


@subroutine
def _curvature_bounds(gram: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each group, an upper bound on its block's eigenvalues: the lower of Gershgorin's and Frobenius's."""
    result = np.empty(len(bounds) - 1)
    for g in range(len(result)):
        widest, squares = 0.0, 0.0
        for i in range(bounds[g], bounds[g + 1]):
            row = 0.0
            for j in range(bounds[g], bounds[g + 1]):
                row += abs(gram[i, j])
                squares += gram[i, j] ** 2
            widest = max(widest, row)
        result[g] = min(widest, np.sqrt(squares)) + 1e-12
    return result


@subroutine
def _shuffle(order: np.ndarray, state: int) -> int:
    """Permute `order` by a linear congruential generator, and return its next state."""
    for i in range(len(order)):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        j = np.uint64((state * (i + 1)) >> 32)
        order[i], order[j] = order[j], order[i]
    return state


@subroutine
def descend(
    gram: np.ndarray,
    gradient: np.ndarray,
    coef: np.ndarray,
    bounds: np.ndarray,
    thresholds: np.ndarray,
    tolerance: float,
    max_passes: int,
) -> float:
    """Minimise a quadratic plus the group penalty, updating `coef` and its `gradient`; return the optimality.

    Each pass takes the groups in a new order. Where columns share a factor, a fixed order needs several times more.
    """
    outputs, width = coef.shape
    curvature, order, state = _curvature_bounds(gram, bounds), np.arange(len(thresholds)), len(thresholds)
    moved, trial = np.zeros((outputs, width)), np.empty((outputs, width))
    largest = 0.0
    for _ in range(max_passes):
        # The pass's largest move is nearly the optimality, and comes free.
        if largest <= (CHECK_WITHIN * tolerance) ** 2:
            residual = optimality(gradient, coef, bounds, thresholds)
            if residual <= tolerance:
                return residual
        state, largest = _shuffle(order, state), 0.0
        for g in order:
            first, last, step = np.uint64(bounds[g]), np.uint64(bounds[g + 1]), 1.0 / curvature[g]
            if outputs * (bounds[g + 1] - bounds[g]) == 1:
                free = coef[0, first] - step * gradient[0, first]
                moved[0, first] = np.copysign(max(abs(free) - step * thresholds[g], 0.0), free) - coef[0, first]
            else:
                repeats = 1 if first == last or curvature[g] < NEARLY_WHITE * gram[first, first] else BLOCK_STEPS
                for repeat in range(repeats):
                    squares = 0.0
                    for k in range(outputs):
                        for i in range(first, last):
                            slope = gradient[k, i]
                            if repeat:
                                for j in range(first, last):
                                    slope += gram[i, j] * moved[k, j]
                            trial[k, i] = coef[k, i] + moved[k, i] - step * slope
                            squares += trial[k, i] ** 2
                    keep = max(0.0, 1.0 - step * thresholds[g] / np.sqrt(squares)) if squares > 0.0 else 0.0
                    for k in range(outputs):
                        for i in range(first, last):
                            moved[k, i] = keep * trial[k, i] - coef[k, i]
                    if keep == 0.0:
                        break
            for k in range(outputs):
                for i in range(first, last):
                    change = moved[k, i]
                    if change != 0.0:
                        coef[k, i] += change
                        moved[k, i], largest = 0.0, max(largest, (change * curvature[g]) ** 2)
                        for j in range(width):
                            gradient[k, j] += change * gram[i, j]
    return optimality(gradient, coef, bounds, thresholds)
