"""Integrals over each row's missing cells, from weighted particles.

Weights multiply over a row's columns, so with many gaps a few particles take them all. Then each cell is weighed by
the conditionals near it alone, and the Gaussian part stands in for the rest, as in a localised particle filter.
"""

from typing import Any

import numpy as np

from expx.density.chain.conditionals import workspace
from expx.density.chain.lanes import LANES, f32
from expx.density.chain.particles import Chain, Evidence, find_gaps, posterior_offsets, posterior_whitener, sweep
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.vectors import exp32

Array = np.ndarray

# Weights are good enough when they are worth this many even ones, or half of the particles.
ENOUGH = 64.0
# The noise is widened by this over the number of gaps, so that the particles reach the tails of a few.
WIDENING = 0.6


@subroutine
def _weigh(log_weights: Array, out: Array) -> tuple[Any, Any]:
    """Put the normalised weights in `out`; return the log of their mean before, and their effective number."""
    top, total, squares = log_weights[0], f32(0), f32(0)
    for value in log_weights:
        top = value if value > top else top
    for i in range(len(out)):
        out[i] = exp32(log_weights[i] - top)
        total, squares = total + out[i], squares + out[i] * out[i]
    for i in range(len(out)):
        out[i] /= total
    return top + np.log(total / len(out)), total * total / squares


@subroutine
def _widen(chain: Chain, segments: Array, start: int, stop: int, found: Array, marks: Array, mark: int) -> int:
    """Add to `found[:stop]` the columns that read a missing cell in the scope of `found[start:stop]`."""
    count = stop
    for at in range(start, stop):
        for j in range(chain.scope_start[found[at]], chain.scope_start[found[at] + 1]):
            cell = chain.scope[j]
            for k in range(chain.reader_start[cell], chain.reader_start[cell + 1] if segments[cell] < 0 else 0):
                if marks[chain.readers[k]] != mark:
                    found[count], marks[chain.readers[k]] = chain.readers[k], mark
                    count += 1
    return count


@subroutine
def _add_shares(shares: Array, columns: Array, before: int, out: Array) -> None:
    for t in columns:
        for b in range(len(shares) if t < before else 0):
            for i in range(LANES):
                out[b * LANES + i] += shares[b, t, i]


@subroutine
def _local_weights(chain: Chain, segments: Array, s: int, stop: int, shares: Array, enough: float, out: Array) -> float:
    """Weigh cell s by the conditionals that read it, and by ring after ring around them while that leaves enough."""
    found, marks = np.empty(len(segments), np.int64), np.zeros(len(segments), np.int64)
    log_weights, trial = np.zeros(len(out), f32), np.empty(len(out), f32)
    start, count, worth = 0, 0, 0.0
    for k in range(chain.reader_start[s], chain.reader_start[s + 1]):
        found[count], marks[chain.readers[k]] = chain.readers[k], 1
        count += 1
    while start < count:
        _add_shares(shares, found[start:count], stop, log_weights)
        effective = _weigh(log_weights, trial)[1]
        if start and effective < min(enough, worth / 2):
            break
        worth = effective
        for i in range(len(out)):
            out[i] = trial[i]
        start, count = count, _widen(chain, segments, start, count, found, marks, 1)
    return worth


@subroutine
def _local_log_mean(chain: Chain, segments: Array, stop: int, shares: Array) -> tuple[float, float]:
    """Σ_s log E[column s's share], each weighed by the earlier columns that have a missing cell in common with it."""
    found, marks = np.empty(len(segments), np.int64), np.zeros(len(segments), np.int64)
    log_weights, weights = np.empty(len(shares) * LANES, f32), np.empty(len(shares) * LANES, f32)
    total, worth = 0.0, np.inf
    for s in range(stop):
        found[0], marks[s] = s, s + 1
        count = _widen(chain, segments, 0, 1, found, marks, s + 1)
        log_weights[:] = 0
        _add_shares(shares, found[:count], s, log_weights)
        total -= _weigh(log_weights, weights)[0] if count > 1 else 0.0
        _add_shares(shares, found[:1], stop, log_weights)
        log_mean, effective = _weigh(log_weights, weights)
        total, worth = total + log_mean, min(worth, effective)
    return total, worth


@kernel
def integrate(chain: Chain, evidence: Evidence, wanted: Array, noise: Array) -> tuple[Array, Array, Array, Array]:
    """For each row its log integral, and what its poorest weights are worth. For each `wanted` cell, in the order of
    the rows, its particles and their weights. The integral is left rough in a row that has such a cell.

    `noise` is (blocks, columns, LANES). Rows with the same gaps should be adjacent.
    """
    (rows, size), particles, cells = wanted.shape, len(noise) * LANES, np.count_nonzero(wanted)
    log_means, worth, enough = np.empty(rows), np.empty(rows), min(ENOUGH, particles / 2)
    points, weights, cell = np.empty((cells, particles), f32), np.empty((cells, particles), f32), 0
    shares, drawn = np.empty((len(noise), size, LANES), f32), np.empty((len(noise), size, LANES), f32)
    logs, relative, whole = np.empty((len(noise), LANES)), np.empty(particles, f32), np.empty(particles, f32)
    work, root = workspace(chain.conditionals), np.zeros((0, 0))
    for row in range(rows):
        segments, changed, stop, early, asked = evidence.segments[row], row == 0, 0, 0, False
        missing, last = find_gaps(segments)
        for s in range(size):
            changed |= (segments[s] < 0) != (evidence.segments[row - 1, s] < 0)
            stop = s + 1 if s == last or wanted[row, s] else stop
            early, asked = early + (segments[s] < 0 and s < last), asked | wanted[row, s]
        if changed:
            root = posterior_whitener(chain.precision, missing[: len(missing) if early else 0])
        offsets = posterior_offsets(root, evidence.pulls[row], missing[: len(root)])
        stretch = 1 + WIDENING / max(early, 1)
        for b, block in enumerate(noise):
            sweep(chain, evidence, row, root, offsets, stop, stretch, block, work, drawn[b], shares[b], logs[b])
        for i in range(particles):
            relative[i] = logs[i // LANES, i % LANES] - logs[0, 0]
        log_mean, effective = _weigh(relative, whole)
        log_means[row], worth[row] = log_mean + logs[0, 0], effective if effective >= enough else particles
        if effective < enough and not asked:
            log_means[row], worth[row] = _local_log_mean(chain, segments, stop, shares)
            # The shares differ from the log weight by a constant, which the likeliest particle shows best.
            b, i = divmod(int(np.argmax(whole)), LANES)
            log_means[row] += logs[b, i]
            for s in range(stop):
                log_means[row] -= shares[b, s, i]
        for k, s in enumerate(missing):
            if wanted[row, s]:
                for i in range(particles):
                    points[cell, i], weights[cell, i] = drawn[i // LANES, k, i % LANES], whole[i]
                if effective < enough:
                    worth[row] = min(
                        worth[row], _local_weights(chain, segments, s, stop, shares, enough, weights[cell])
                    )
                cell += 1
    return log_means, worth, points, weights
