"""Probes: the few functions that each column shows to the others while statistics are being learned."""

from typing import Any, NamedTuple

import numpy as np

from expx.runtime.devices import library_of, share_out, to_host
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import VALUES_PER_TASK, Dictionary
from expx.statistics.learning.evidence import dot, remove
from expx.statistics.learning.sums import Sample, Shown

PROBE_LIMIT = 2.5  # Probes are clipped, or two columns' extreme rows could meet by chance and pass for a shape.
LEAST_VARIANCE = 0.25
EXPECTED_DEGREE = 3.0
HERMITE_ORDERS = 5


class Probes(NamedTuple):
    """For (p, shown) probes: their coefficients, and the chance that each acts on a given column.

    `hermite` (p, shown, orders) expands them in Hermite polynomials of the normal score.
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


def show_probes(
    dictionary: Dictionary, directions: np.ndarray, chance: np.ndarray, projector: Any, sample: Sample, workers: Workers
) -> tuple[Probes, Shown]:
    """Clip, standardise and evaluate the probes."""
    xp, (columns, count) = library_of(projector), chance.shape
    shown = Shown.blank(sample, count)

    def show(_: None, block: range) -> np.ndarray:
        here = slice(block.start, block.stop)
        tables = dictionary.tabulate(directions, here).clip(-PROBE_LIMIT, PROBE_LIMIT)
        mass = dictionary.mass[here].astype(np.float32)[..., None]
        tables -= tables @ mass
        variance = tables**2 @ mass
        # What clipping all but erases rests on a row or two. Only a normal score may, as that of a rare event does.
        is_score = xp.asarray(np.abs(directions[here] @ dictionary.landmarks[here, 0, :, None]) > 0.99)
        tables *= ((variance > LEAST_VARIANCE) | is_score) / xp.sqrt(variance + 1e-12)
        shown.fill(sample, here, tables)
        return to_host(tables @ projector[here])

    pool, blocks = share_out(xp, workers, columns, count * len(sample.scale), VALUES_PER_TASK)
    hermite, chance = (
        np.concatenate(pool.map(show, None, blocks), dtype=float),
        chance * min(0.3, EXPECTED_DEGREE / columns),
    )
    return Probes(directions, chance, np.log(chance), hermite), shown


@kernel
def arrange_probes(
    learned: np.ndarray,
    sizes: np.ndarray,
    hunch_chance: np.ndarray,
    landmarks: np.ndarray,
    posterior: np.ndarray,
    prior: np.ndarray,
    unordered: np.ndarray,
    shown: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal probes: a column's statistics, its hunch, its two landmarks, then its smoothest functions."""
    columns, width = prior.shape
    directions, chance = np.zeros((columns, shown, width)), np.full((columns, shown), 1e-9)
    for s in range(columns):
        own, count = sizes[s] + (sizes[s] > 0), 0
        for source in range(own + 2 + width):
            if count == shown:
                break
            probe, index = directions[s, count], source - own - 2
            for a in range(width):
                if source < own:
                    probe[a] = learned[s, source, a]
                else:
                    probe[a] = landmarks[s, source - own, a] if index < 0 else 1.0 * (a == index and prior[s, a] > 0)
            length = remove(probe, directions[s, :count])
            for a in range(width):
                probe[a] = probe[a] / np.sqrt(length) if length > 0.25 else 0.0
            if source < own:
                chance[s, count] = 1.0 if source < sizes[s] else hunch_chance[s]
            elif index < 0:
                chance[s, count] = max(posterior[s, source - own], 0.1)
            else:
                chance[s, count] = 0.5 if unordered[s] else 0.05
            count += source < own or length > 0.25
    return directions, chance


@subroutine
def cancel_echo(scores: np.ndarray, known: np.ndarray, spent: float) -> None:
    """A probe that was fitted to this column's own probes must not hand their noise back as evidence."""
    if spent > 0.0:
        rest = scores.copy()
        heard = dot(scores, scores) - remove(rest, known)
        share = min(1.0, spent / (heard + 1e-12))
        for a in range(len(scores)):
            scores[a] -= share * (scores[a] - rest[a])


@subroutine
def cancel_copula(scores: np.ndarray, root_rows: float, own: np.ndarray, other: np.ndarray) -> None:
    """Remove what a Gaussian copula implies: if normal scores correlate at ρ, their k-th Hermite terms do at ρ^k.

    That dependence needs no second statistic. `scores` (shown, d) belongs to one neighbour's probes, `own`
    (orders, d) expands this column's dictionary and `other` (shown, orders) those probes.
    """
    correlation = min(max(dot(scores[0], own[0]) / (root_rows * other[0, 0]), -1.0), 1.0)
    for order in range(1, len(own)):
        implied = root_rows * correlation ** (order + 1)
        for j in range(len(scores) if abs(implied) > 0.1 else 0):
            for a in range(scores.shape[1]):
                scores[j, a] -= implied * other[j, order] * own[order, a]
