"""Maximum likelihood in which each group of coefficients must earn its place, and is shrunk by its own prior.

A likelihood has a few linear predictors, and a coefficient joins one input to one of them. A group enters when its
score test passes. Its prior variance then follows the evidence (MacKay's automatic relevance determination).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

# From (predictors, rows) to each row's log-likelihood, and its gradient in the predictors.
Likelihood = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

ROUNDS = 4
MOST_STEPS, LONGEST_STEP = 25, 2.0
# A step that would gain less than this many nats over the whole table is not taken.
TOLERANCE = 0.3
LARGEST_VARIANCE = 100.0
# A group leaves when the data decide less than this many of its coefficients.
LEAST_DETERMINED = 0.05


class Terms(NamedTuple):
    """The predictor, input and group of each possible coefficient.

    The first groups are always in the model, with priors of these `variances`.
    """

    outputs: np.ndarray
    inputs: np.ndarray
    groups: np.ndarray
    variances: tuple[float, ...]


def fit_relevant(
    likelihood: Likelihood, terms: Terms, inputs: np.ndarray, weights: np.ndarray, level: float
) -> tuple[np.ndarray, float]:
    """The (predictors, inputs) coefficients, and the nats that they gain beyond one for each group.

    A group stays at zero unless its test passes at `level`.
    """
    groups, n_groups = terms.groups, max(terms.groups.max() + 1, len(terms.variances))
    sizes = np.bincount(groups, minlength=n_groups)
    critical = special.chdtri(np.maximum(sizes, 1), level)
    variances, tried = np.zeros(n_groups), np.zeros(n_groups, bool)
    fixed = len(terms.variances)
    variances[:fixed] = terms.variances
    problem = _Problem(likelihood, terms, inputs, weights.astype(np.float32))
    for done in range(ROUNDS + 1):
        active = variances[groups] > 0
        curvature = problem.maximise(active, 1 / variances[groups[active]])
        if done == ROUNDS:
            break
        before = variances.copy()
        if variances[fixed:].any():
            variances = _evidence_update(problem.theta[active], curvature, groups[active], variances, fixed)
        if done < ROUNDS - 1:
            entering = (np.bincount(groups, problem.score_tests(), n_groups) > critical) & (before == 0) & ~tried
            variances[entering], tried = 1.0, tried | entering
        if ((variances <= 2 * before) & (before <= 2 * variances)).all():
            break
    return problem.matrix(problem.theta), problem.value - problem.start - np.count_nonzero(variances)


def _evidence_update(
    theta: np.ndarray, curvature: np.ndarray, groups: np.ndarray, variances: np.ndarray, fixed: int
) -> np.ndarray:
    """A few of MacKay's fixed-point steps, on the quadratic approximation of the likelihood."""
    pull, variances = curvature @ theta + theta / variances[groups], variances.copy()
    for _ in range(3):
        covariance = _inverse(curvature + np.diag(1 / variances[groups]))
        determined = np.bincount(groups, 1 - covariance.diagonal() / variances[groups], len(variances))
        squares = np.bincount(groups, (covariance @ pull) ** 2, len(variances))
        # The one is a prior that favours small variances, so that a group of pure noise mostly leaves.
        updated = np.clip(squares / (np.maximum(determined, 0) + 1), 1e-9, LARGEST_VARIANCE)
        variances[fixed:] = np.where(variances > 0, updated, 0)[fixed:]
    variances[fixed:] *= ((determined > LEAST_DETERMINED) | (variances > 0.01))[fixed:]
    return variances


def _inverse(matrix: np.ndarray) -> np.ndarray:
    root = lapack.dtrtri(lapack.dpotrf(matrix, lower=1)[0], lower=1)[0]
    return np.asarray(root.T @ root)


class _Problem:
    def __init__(self, likelihood: Likelihood, terms: Terms, inputs: np.ndarray, weights: np.ndarray) -> None:
        self.likelihood, self.terms, self.inputs, self.weights = likelihood, terms, inputs, weights
        self.weighted = np.ascontiguousarray((inputs * weights).T)
        self.weighted_squares = self.weighted * inputs.T
        self.shape, self.theta = (terms.outputs.max() + 1, len(inputs)), np.zeros(len(terms.groups))
        self.value, self.slopes = self.evaluate(self.theta)
        self.start, self.first_slopes = self.value, self.slopes

    def matrix(self, theta: np.ndarray) -> np.ndarray:
        matrix = np.zeros(self.shape, np.float32)
        matrix[self.terms.outputs, self.terms.inputs] = theta
        return matrix

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        values, slopes = self.likelihood(self.matrix(theta) @ self.inputs)
        return float(values.astype(float) @ self.weights), slopes

    def gradient(self) -> np.ndarray:
        return (self.slopes @ self.weighted)[self.terms.outputs, self.terms.inputs].astype(float)

    def score_tests(self) -> np.ndarray:
        """The squared z-statistic of each coefficient's gradient."""
        variance = self.slopes**2 @ self.weighted_squares
        return self.gradient() ** 2 / (variance[self.terms.outputs, self.terms.inputs] + 1e-6)

    def information(self, active: np.ndarray) -> np.ndarray:
        """The outer product of the rows' gradients (Berndt, Hall, Hall and Hausman, 1974)."""
        rows = (self.slopes * np.sqrt(self.weights))[self.terms.outputs[active]]
        rows *= self.inputs[self.terms.inputs[active]]
        information = (rows @ rows.T).astype(float)
        information.flat[:: len(rows) + 1] *= 1 + 1e-4  # More than single precision can have lost.
        return information

    def maximise(self, active: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """Move the `active` coefficients to the posterior's mode by BFGS; return the information there."""
        if self.theta[~active].any():
            self.theta[~active] = 0
            self.value, self.slopes = self.evaluate(self.theta)
        # Where coefficients offset each other, a new prior can leave the rest far worse off than none.
        if self.value - precisions @ self.theta[active] ** 2 / 2 < self.start:
            self.theta[:], self.value, self.slopes = 0, self.start, self.first_slopes
        if not active.any():
            return np.zeros((0, 0))
        information, x = self.information(active), self.theta[active]
        inverse, slope = _inverse(information + np.diag(precisions)), self.gradient()[active] - precisions * x
        for taken in range(MOST_STEPS):
            step = inverse @ slope
            if step @ slope < 2 * TOLERANCE:
                if not taken:
                    return information
                break
            step /= max(1, np.abs(step).max() / LONGEST_STEP)
            if not self.search(active, precisions, step, slope):
                break
            step, x = self.theta[active] - x, self.theta[active]
            previous, slope = slope, self.gradient()[active] - precisions * x
            change = previous - slope
            if (bend := step @ change) > 0:
                moved = np.outer(step, inverse @ change)
                inverse += ((1 + change @ inverse @ change / bend) * np.outer(step, step) - moved - moved.T) / bend
        return self.information(active)

    def search(self, active: np.ndarray, precisions: np.ndarray, step: np.ndarray, slope: np.ndarray) -> bool:
        """Take as much of `step` as raises the posterior, if any does."""
        start, trial = self.theta[active], self.theta.copy()
        for length in 0.3 ** np.arange(8):
            trial[active] = start + length * step
            value, slopes = self.evaluate(trial)
            if value - self.value - precisions @ (trial[active] ** 2 - start**2) / 2 > 0.1 * length * (step @ slope):
                self.theta, self.value, self.slopes = trial, value, slopes
                return True
        return False
