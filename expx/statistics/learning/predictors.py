"""Predictors: the few functions of each column that the others are correlated with while statistics are learned."""

from typing import Any, NamedTuple

import numpy as np

from expx.runtime.devices import library_of, share_out, to_host
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import VALUES_PER_TASK, Dictionary
from expx.statistics.learning.evidence import dot, remove
from expx.statistics.learning.sums import PredictorValues, Sample

PREDICTOR_LIMIT = 2.5  # Predictors are clipped, or two columns' extreme rows could meet by chance and pass for a shape.
LEAST_VARIANCE = 0.25
EXPECTED_DEGREE = 3.0
HERMITE_ORDERS = 5


class Predictors(NamedTuple):
    """For (p, breadth) predictors: their coefficients, and the chance that each acts on a given column.

    `hermite` (p, breadth, orders) expands them in Hermite polynomials of the normal score.
    """

    directions: np.ndarray
    chance: np.ndarray
    log_chance: np.ndarray
    hermite: np.ndarray


def hermite_projector(dictionary: Dictionary) -> Any:
    """(p, states, orders): multiplying a tabulated function by it gives the function's Hermite coefficients."""
    terms = [dictionary.mass, dictionary.mass * dictionary.score]
    for order in range(1, HERMITE_ORDERS):
        terms.append((dictionary.score * terms[-1] - order**0.5 * terms[-2]) / (order + 1) ** 0.5)
    return library_of(dictionary.mass).stack([term.astype(np.float32) for term in terms[1:]], axis=2)


def evaluate_predictors(
    dictionary: Dictionary, directions: np.ndarray, chance: np.ndarray, projector: Any, sample: Sample, workers: Workers
) -> tuple[Predictors, PredictorValues]:
    """Clip, standardise and evaluate the predictors."""
    xp, (columns, count) = library_of(projector), chance.shape
    values = PredictorValues.blank(sample, count)

    def evaluate(_: None, block: range) -> np.ndarray:
        here = slice(block.start, block.stop)
        tables = dictionary.tabulate(directions, here).clip(-PREDICTOR_LIMIT, PREDICTOR_LIMIT)
        mass = dictionary.mass[here].astype(np.float32)[..., None]
        tables -= tables @ mass
        variance = tables**2 @ mass
        # What clipping all but erases rests on a row or two. Only a normal score may, as that of a rare event does.
        is_score = xp.asarray(np.abs(directions[here] @ dictionary.references[here, 0, :, None]) > 0.99)
        tables *= ((variance > LEAST_VARIANCE) | is_score) / xp.sqrt(variance + 1e-12)
        values.fill(sample, here, tables)
        return to_host(tables @ projector[here])

    pool, blocks = share_out(xp, workers, columns, count * len(sample.scale), VALUES_PER_TASK)
    hermite, chance = (
        np.concatenate(pool.map(evaluate, None, blocks), dtype=float),
        chance * min(0.3, EXPECTED_DEGREE / columns),
    )
    return Predictors(directions, chance, np.log(chance), hermite), values


@kernel
def arrange_predictors(
    learned: np.ndarray,
    sizes: np.ndarray,
    runner_up_chance: np.ndarray,
    references: np.ndarray,
    posterior: np.ndarray,
    prior: np.ndarray,
    unordered: np.ndarray,
    breadth: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal predictors: a column's statistics, runner-up and reference shapes, then its smoothest functions."""
    columns, width = prior.shape
    directions, chance = np.zeros((columns, breadth, width)), np.full((columns, breadth), 1e-9)
    for s in range(columns):
        own, count = sizes[s] + (sizes[s] > 0), 0
        for source in range(own + 2 + width):
            if count == breadth:
                break
            predictor, index = directions[s, count], source - own - 2
            for a in range(width):
                if source < own:
                    predictor[a] = learned[s, source, a]
                else:
                    predictor[a] = (
                        references[s, source - own, a] if index < 0 else 1.0 * (a == index and prior[s, a] > 0)
                    )
            length = remove(predictor, directions[s, :count])
            for a in range(width):
                predictor[a] = predictor[a] / np.sqrt(length) if length > 0.25 else 0.0
            if source < own:
                chance[s, count] = 1.0 if source < sizes[s] else runner_up_chance[s]
            elif index < 0:
                chance[s, count] = max(posterior[s, source - own], 0.1)
            else:
                chance[s, count] = 0.5 if unordered[s] else 0.05
            count += source < own or length > 0.25
    return directions, chance


@subroutine
def correct_onsager(scores: np.ndarray, known: np.ndarray, spent: float) -> None:
    """A predictor that was fitted to this column's own must not hand their noise back as evidence."""
    if spent > 0.0:
        rest = scores.copy()
        explained = dot(scores, scores) - remove(rest, known)
        share = min(1.0, spent / (explained + 1e-12))
        for a in range(len(scores)):
            scores[a] -= share * (scores[a] - rest[a])


@subroutine
def subtract_copula(scores: np.ndarray, root_rows: float, own: np.ndarray, other: np.ndarray) -> None:
    """Remove what a Gaussian copula implies: if normal scores correlate at ρ, their k-th Hermite terms do at ρ^k.

    That dependence needs no second statistic. `scores` (breadth, d) belongs to one neighbour's predictors, `own`
    (orders, d) expands this column's dictionary and `other` (breadth, orders) those predictors.
    """
    correlation = min(max(dot(scores[0], own[0]) / (root_rows * other[0, 0]), -1.0), 1.0)
    for order in range(1, len(own)):
        implied = root_rows * correlation ** (order + 1)
        for j in range(len(scores) if abs(implied) > 0.1 else 0):
            for a in range(scores.shape[1]):
                scores[j, a] -= implied * other[j, order] * own[order, a]
