"""The two sums over rows that learning needs, for a block of columns: by Numba, or by products on a device."""

from typing import Any, NamedTuple

import numpy as np

from expx.devices import library_of, to_host
from expx.kernels import kernel
from expx.loops import ROWS_PER_SUM, VECTOR, add_scaled, aligned_zeros, weighted_gram
from expx.statistics.dictionary import evaluate
from expx.workers import Workers


class Sample(NamedTuple):
    """The rows that are learned from, and each column's dictionary (p, states, d). All lie on one device."""

    position: Any
    root_weights: Any
    tables: Any


class Shown(NamedTuple):
    """The probes as `tables` (p, shown, states), and their (p·shown, n) `values`, which carry the rows' `scale`.

    `squares` holds each probe's sum of squares.
    """

    tables: Any
    values: Any
    scale: Any
    squares: Any


def correlate(sample: Sample, probes: Shown, block: range, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The z-scores (block, probes, d) of the candidates' probes against each column's dictionary, and their norms."""
    xp, here, shown = library_of(sample.position), slice(block.start, block.stop), probes.tables.shape[1]
    if xp is np:
        return _correlate(sample, probes, block.start, candidates)
    chosen = (candidates[..., None] * shown + np.arange(shown)).reshape(len(block), -1)
    heard, tables = _where_observed(sample, probes, here, chosen), sample.tables[here].transpose(0, 2, 1)
    sizes = np.full(len(block), tables.shape[1])
    own = evaluate(tables, sizes, sample.position[here], sample.root_weights, Workers(1))
    norms = xp.sqrt((heard * heard).sum(2) + 1e-9)
    scores = heard @ own.reshape(len(block), tables.shape[1], -1).transpose(0, 2, 1) / norms[..., None]
    return to_host(scores).astype(float), to_host(norms).astype(float)


def overlaps(sample: Sample, probes: Shown, block: range, chosen: np.ndarray) -> np.ndarray:
    """For each column, the Gram matrix of its `chosen` probes on the rows where it is observed."""
    here = slice(block.start, block.stop)
    if library_of(sample.position) is np:
        return _overlaps(sample.position[here], probes.values, chosen)
    heard = _where_observed(sample, probes, here, chosen)
    return to_host(heard @ heard.transpose(0, 2, 1)).astype(float)


def _where_observed(sample: Sample, probes: Shown, here: slice, chosen: np.ndarray) -> Any:
    return probes.values[library_of(probes.values).asarray(chosen)] * (sample.position[here] >= 0)[:, None]


@kernel
def _overlaps(position: np.ndarray, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    count = chosen.shape[1]
    result, seen = np.empty((len(chosen), count, count)), np.empty(position.shape[1], np.float32)
    for b in range(len(chosen)):
        for i in range(len(seen)):
            seen[i] = position[b, i] >= 0
        gram = weighted_gram(values, chosen[b], seen)
        for j in range(count):
            for k in range(count):
                result[b, j, k] = gram[j, k]
    return result


@kernel
def _correlate(sample: Sample, probes: Shown, first: int, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row adds the column's dictionary to two of a candidate's states. The probes then meet only those sums."""
    (count, listened), (_, shown, states), width = candidates.shape, probes.tables.shape, sample.tables.shape[2]
    position, padded = sample.position, -(-width // VECTOR) * VECTOR
    scores, norms = np.zeros((count, listened * shown, width)), np.empty((count, listened * shown))
    table, own = aligned_zeros(states * padded), aligned_zeros(min(ROWS_PER_SUM, position.shape[1]) * padded)
    by_state, by_probe = aligned_zeros(states * padded), aligned_zeros(shown * padded)
    for b in range(count):
        s, gaps = first + b, 0
        for k in range(states):
            for a in range(width):
                table[k * padded + a] = sample.tables[s, k, a]
        for start in range(0, position.shape[1], ROWS_PER_SUM):
            rows = range(min(ROWS_PER_SUM, position.shape[1] - start))
            own.fill(0.0)
            for i in rows:
                where, weight = position[s, start + i], sample.root_weights[start + i] * probes.scale[start + i]
                gaps, below = gaps + (where < 0), int(where)
                upper = (where - np.float32(below)) * weight
                for a in range(0, padded if where >= 0 else 0, VECTOR):
                    add_scaled(own, i * padded + a, table, below * padded + a, weight - upper)
                    add_scaled(own, i * padded + a, table, (below + 1) * padded + a, upper)
            for c in range(listened):
                t = candidates[b, c]
                there = position[t, start:]
                by_state.fill(0.0)
                by_probe.fill(0.0)
                for a in range(0, padded, VECTOR):
                    for i in rows:
                        where = there[np.uint64(i)]
                        if where >= 0:
                            at, upper = int(where) * padded + a, where - np.floor(where)
                            add_scaled(by_state, at, own, i * padded + a, np.float32(1.0) - upper)
                            add_scaled(by_state, at + padded, own, i * padded + a, upper)
                    for k in range(states):
                        for j in range(shown):
                            add_scaled(by_probe, j * padded + a, by_state, k * padded + a, probes.tables[t, j, k])
                for j in range(shown):
                    for a in range(width):
                        scores[b, c * shown + j, a] += by_probe[np.uint64(j * padded + a)]
        for j in range(listened * shown):
            probe = candidates[b, j // shown] * shown + j % shown
            square = np.float32(0.0) if gaps else probes.squares[probe]
            for i in range(position.shape[1] if gaps else 0):
                square += probes.values[probe, i] ** 2 * np.float32(position[s, i] >= 0)
            norms[b, j] = np.sqrt(square + 1e-9)
            for a in range(width):
                scores[b, j, a] /= norms[b, j]
    return scores, norms
