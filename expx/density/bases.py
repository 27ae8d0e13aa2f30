"""The few functions in which a column's base measure may differ from its marginal.

In a pairwise model log marginal(x) = C(x) + ψ(B(x)), where ψ is the cumulant function of the neighbours' field:
smooth, and quadratic if that field is Gaussian. So C is the marginal's estimate, less a polynomial in B, with a few
cosines of the rank for what the model does not describe exactly.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from expx.density.marginal import Marginal

MAX_QUADRATIC_STATISTICS = 6
MAX_COSINES = 8
# Prior standard deviations, in nats. That of the polynomial grows with the conditional precision.
POLYNOMIAL_SCALE = 3.0
LEVEL_SCALE = 3.0
SMOOTH_SCALE = 0.3

_pairs = cache(np.triu_indices)


@dataclass(frozen=True)
class BaseFamily:
    """A column's log masses are `offset + basis @ γ`, where γ has a standard normal prior.

    `sharpness` is the largest conditional precision that the column's statistics are expected to have.
    """

    offset: np.ndarray
    basis: np.ndarray
    sharpness: float


def fixed_family(marginal: Marginal, connected: bool) -> BaseFamily:
    """Only θ_s is free, and an isolated column has it already."""
    table = marginal.grid.statistic.values
    return BaseFamily(marginal.log_mass, 100 * table if connected else table[:, :0], 100.0)


def learned_family(marginal: Marginal, precision: np.ndarray, connected: bool) -> BaseFamily:
    """The family around the base measure that a Gaussian field, of conditional `precision`, would call for."""
    grid, log_mass = marginal.grid, marginal.log_mass
    table = grid.statistic.values
    if not connected:
        return BaseFamily(log_mass, table[:, :0], 1.0)
    size, roots = table.shape[1], np.sqrt(precision.diagonal())
    offset = log_mass - ((table @ precision - table) * table).sum(axis=1) / 2
    parts = [table * (POLYNOMIAL_SCALE * roots)]
    if size <= MAX_QUADRATIC_STATISTICS:
        a, b = _pairs(size)
        parts.append(table[:, a] * table[:, b] * (roots[a] * roots[b]))
    if grid.measure == "levels":
        parts.append(LEVEL_SCALE * np.eye(grid.size))
    else:
        count, mass = len(grid.knots), np.exp(log_mass)
        rank = (mass[:count].cumsum() - mass[:count] / 2) / mass[:count].sum()
        frequencies = np.arange(1, min(MAX_COSINES, 1 + int(marginal.counts.sum() ** 0.25)) + 1)
        smooth = np.zeros((grid.size, len(frequencies) + 1))
        smooth[:count, 1:] = np.cos(np.pi * rank[:, None] * frequencies) / np.sqrt(frequencies)
        density = log_mass[:count] - np.log(grid.weights[:count])
        smooth[:count, 0] = np.maximum(density - density.max(), -20)
        parts.append(SMOOTH_SCALE * smooth)
        if size == 1:
            parts.append(SMOOTH_SCALE * roots * np.hstack([np.hypot(table, 0.5), table * np.abs(table) / 2]))
        if grid.size > count:
            parts.append(LEVEL_SCALE * np.eye(grid.size)[:, count:])
    basis = np.concatenate(parts, axis=1)
    # A constant changes no conditional, and centring keeps single precision for what does.
    basis -= np.exp(log_mass) @ basis
    return BaseFamily(offset, basis, float(precision.diagonal().max()))
