"""The few functions in which a column's base measure may differ from its marginal.

In a pairwise model log marginal(x) = C(x) + ψ(B(x)), where ψ is the cumulant function of the neighbours' field:
smooth, and quadratic if that field is Gaussian. So C is the marginal's estimate, less a polynomial in B, with a few
cosines of the rank for what the model does not describe exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from expx.density.layout import tasks
from expx.density.marginal import Marginal
from expx.density.ragged import Ragged, matrix, ragged, vector
from expx.kernels import kernel, subroutine
from expx.workers import Workers

MAX_QUADRATIC_STATISTICS = 6
MAX_COSINES = 8
# Prior standard deviations, in nats. That of the polynomial grows with the conditional precision.
POLYNOMIAL_SCALE = 3.0
LEVEL_SCALE = 3.0
SMOOTH_SCALE = 0.3
NODES_PER_TASK = 1e4


class Families(NamedTuple):
    """Column s has the log masses `offset` + γ·`basis`, where γ has a standard normal prior.

    They lie around its marginal, which has `counts` and `log_mass` at the nodes where `tables` holds its statistics.
    `sharpness` is the largest conditional precision that those are expected to have.
    """

    tables: Ragged
    counts: Ragged
    log_mass: Ragged
    offset: Ragged
    basis: Ragged
    sharpness: np.ndarray


def _flattened(marginals: Sequence[Marginal]) -> tuple[Ragged, Ragged, Ragged]:
    counts = ragged([marginal.counts for marginal in marginals])
    log_mass = counts._replace(data=np.concatenate([marginal.log_mass for marginal in marginals]))
    return ragged([marginal.grid.statistic.values for marginal in marginals]), counts, log_mass


def fixed_families(marginals: Sequence[Marginal], connected: np.ndarray) -> Families:
    """Only θ_s is free, and an isolated column has it already."""
    tables, counts, log_mass = _flattened(marginals)
    basis = ragged([100 * tables(s).T[: None if linked else 0] for s, linked in enumerate(connected)])
    return Families(tables, counts, log_mass, log_mass, basis, np.full(len(marginals), 100.0))


def learned_families(
    marginals: Sequence[Marginal], precisions: Ragged, connected: np.ndarray, workers: Workers
) -> Families:
    """The families around the base measures that a Gaussian field, of conditional `precisions`, would call for."""
    tables, counts, log_mass = _flattened(marginals)
    weights = counts._replace(data=np.concatenate([marginal.grid.weights for marginal in marginals]))
    # The nodes of a column of levels are all free, as atoms are.
    knots = np.array([len(each.grid.knots) * (each.grid.measure != "levels") for each in marginals])
    families = Families(
        tables, counts, log_mass, counts._replace(data=log_mass.data.copy()), tables, np.ones(len(knots))
    )

    def build(_: None, run: range) -> list[np.ndarray]:
        return _bases(families, weights, knots, precisions, connected, run.start, run.stop)

    parts = workers.map(build, None, tasks(counts.lengths, NODES_PER_TASK))
    return families._replace(basis=ragged([basis for part in parts for basis in part]))


@kernel
def _bases(
    families: Families, weights: Ragged, knots: np.ndarray, precisions: Ragged, connected: np.ndarray,
    start: int, stop: int,
) -> list[np.ndarray]:  # fmt: skip
    """The basis of each column. Its offset and sharpness are set on the way."""
    result = []
    for s in range(start, stop):
        table, precision, log_mass = matrix(families.tables, s), matrix(precisions, s), vector(families.log_mass, s)
        (nodes, size), offset, rows = table.shape, vector(families.offset, s), 0.0
        if not connected[s]:
            result.append(np.zeros((0, nodes)))
            continue
        for k in range(nodes):
            rows += vector(families.counts, s)[k]
            for a in range(size):
                for b in range(size):
                    offset[k] -= 0.5 * table[k, a] * (precision[a, b] - (a == b)) * table[k, b]
                families.sharpness[s] = max(families.sharpness[s], precision[a, a])
        cosines = min(MAX_COSINES, 1 + int(rows**0.25))
        result.append(_basis(table, precision, log_mass, vector(weights, s), knots[s], cosines))
    return result


@subroutine
def _basis(
    table: np.ndarray, precision: np.ndarray, log_mass: np.ndarray, weights: np.ndarray, knots: int, cosines: int
) -> np.ndarray:
    nodes, size = table.shape
    basis = np.zeros((size + MAX_QUADRATIC_STATISTICS**2 + cosines + 3 + nodes - knots, nodes))
    mass, density, on_knots, peak = np.empty(nodes), np.empty(knots), 0.0, -np.inf
    for k in range(nodes):
        mass[k] = np.exp(log_mass[k])
    for k in range(knots):
        density[k] = log_mass[k] - np.log(weights[k])
        on_knots, peak = on_knots + mass[k], max(peak, density[k])
    at, below = 0, 0.0
    for k in range(nodes):
        at = size
        for a in range(size):
            basis[a, k] = POLYNOMIAL_SCALE * np.sqrt(precision[a, a]) * table[k, a]
            for b in range(a, size if size <= MAX_QUADRATIC_STATISTICS else 0):
                basis[at, k] = np.sqrt(precision[a, a] * precision[b, b]) * table[k, a] * table[k, b]
                at += 1
        if k < knots:
            basis[at, k] = SMOOTH_SCALE * max(density[k] - peak, -20.0)
            first = np.cos(np.pi * (below + mass[k] / 2) / on_knots)
            wave, previous, below = first, 1.0, below + mass[k]
            for frequency in range(1, cosines + 1):
                basis[at + frequency, k] = SMOOTH_SCALE * wave / np.sqrt(frequency)
                wave, previous = 2 * first * wave - previous, wave
        at += (1 + cosines) * (knots > 0)
        if knots and size == 1:
            scale, value = SMOOTH_SCALE * np.sqrt(precision[0, 0]), table[k, 0]
            basis[at, k], basis[at + 1, k] = scale * np.sqrt(value**2 + 0.25), scale * value * abs(value) / 2
            at += 2
        if k >= knots:
            basis[at + k - knots, k] = LEVEL_SCALE
    # A constant changes no conditional, and centring keeps single precision for what does.
    return centred(basis[: at + nodes - knots], mass)


@subroutine
def centred(functions: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Each row less its mean under `mass`."""
    result = np.empty(functions.shape)
    for j in range(len(functions)):
        mean = 0.0
        for k in range(len(mass)):
            mean += mass[k] * functions[j, k]
        for k in range(len(mass)):
            result[j, k] = functions[j, k] - mean
    return result
