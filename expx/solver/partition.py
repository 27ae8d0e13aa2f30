"""The log-partition of one statistic, A(η) = log Σ_j exp(η·B_j + C_j), tabulated and interpolated.

A is a function of one number, so a pass over n rows costs O(n + knots × nodes) and not n × nodes exponentials.
"""

from typing import NamedTuple

import numpy as np

from expx.runtime.kernels import kernel, subroutine

KNOT_SPACING = 0.7  # Times the range of B. The error of cubic Hermite interpolation falls with its fourth power.
MOST_KNOTS = 512


class Table(NamedTuple):
    """A, A′ and A″ at the knots `first + k · spacing`, and the distribution over the nodes at each."""

    first: float
    spacing: float
    value: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    probability: np.ndarray


@kernel
def tabulate(statistic: np.ndarray, log_measure: np.ndarray, low: float, high: float) -> Table:
    """Tabulate A over [low, high]."""
    nodes = len(statistic)
    spread = max(statistic.max() - statistic.min(), 1e-3)
    # Knots lie on a lattice, so that nearby ranges see exactly the same interpolant.
    spacing = 2.0 ** np.floor(np.log2(max(KNOT_SPACING / spread, 2.0 * (high - low) / MOST_KNOTS)))
    first = np.floor(low / spacing) * spacing
    knots = int((high - first) / spacing) + 2
    value, mean, variance = np.empty(knots), np.empty(knots), np.empty(knots)
    probability = np.empty((knots, nodes))
    tilt = np.exp(spacing * (statistic - statistic.max()))
    for k in range(knots):
        row = probability[k]
        if k % 32 == 0 or spacing * spread > 4.0:  # Start afresh before a repeated product can underflow.
            shift = -np.inf
            for j in range(nodes):
                row[j] = (first + k * spacing) * statistic[j] + log_measure[j]
                shift = max(shift, row[j])
            for j in range(nodes):
                row[j] = np.exp(row[j] - shift)
        else:
            shift = value[k - 1] + spacing * statistic.max()
            for j in range(nodes):
                row[j] = probability[k - 1, j] * tilt[j]
        total, moment, square = 0.0, 0.0, 0.0
        for j in range(nodes):
            total += row[j]
            moment += row[j] * statistic[j]
            square += row[j] * statistic[j] ** 2
        for j in range(nodes):
            row[j] *= 1.0 / total
        value[k], mean[k] = shift + np.log(total), moment / total
        variance[k] = max(square / total - mean[k] ** 2, 0.0)
    return Table(first, spacing, value, mean, variance, probability)


@subroutine
def locate(table: Table, eta: float) -> tuple[int, float]:
    """The knot below `eta`, and how far `eta` lies toward the next one."""
    position = (eta - table.first) / table.spacing
    k = min(max(int(position), 0), len(table.value) - 2)
    return k, position - k


@kernel
def interpolate(table: Table, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A and A′ at each η by cubic Hermite interpolation, and A″ by linear interpolation."""
    value, mean, variance = np.empty(len(eta)), np.empty(len(eta)), np.empty(len(eta))
    for i in range(len(eta)):
        k, u = locate(table, eta[i])
        left, right = table.mean[k], table.mean[k + 1]
        chord = (table.value[k + 1] - table.value[k]) / table.spacing
        quadratic, cubic = 3.0 * chord - 2.0 * left - right, left + right - 2.0 * chord
        value[i] = table.value[k] + table.spacing * u * (left + u * (quadratic + u * cubic))
        mean[i] = left + u * (2.0 * quadratic + 3.0 * u * cubic)
        variance[i] = table.variance[k] + u * (table.variance[k + 1] - table.variance[k])
    return value, mean, variance
