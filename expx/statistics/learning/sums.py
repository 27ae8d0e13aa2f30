"""The two sums over rows that learning needs, for a block of columns: by Numba, or by products on a device."""

from typing import Any, NamedTuple

import numpy as np

from expx.runtime.devices import library_of, share_out, to_host
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.loops import aligned_zeros, weighted_gram
from expx.runtime.vectors import VECTOR, load, plus, store, zero
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import evaluate_into

SORTED_ROWS = 8192


class Sample(NamedTuple):
    """The rows that are learned from, and each column's dictionary (p, states, d). All lie on one device.

    The dictionary is evaluated with each row's `root_weights`, and the predictors with its `scale`, which makes
    products of two predictors z-scores.
    """

    position: Any
    root_weights: Any
    scale: Any
    tables: Any


class PredictorValues(NamedTuple):
    """The (p·breadth, n) `values` of the predictors.

    The kernels also take each one's sum of `squares`, and its table as a lane of `vectors` (p, 1 + states, VECTOR),
    after a row of zeros for missing cells.
    """

    values: Any
    squares: np.ndarray
    vectors: np.ndarray

    @staticmethod
    def blank(sample: Sample, breadth: int) -> PredictorValues:
        """Room for at most VECTOR predictors a column."""
        xp, (columns, states, _) = library_of(sample.position), sample.tables.shape
        values = xp.empty((columns * breadth, len(sample.scale)), np.float32)
        return PredictorValues(
            values, np.empty(len(values), np.float32), aligned_zeros(columns * (xp is np), 1 + states, VECTOR)
        )

    def fill(self, sample: Sample, here: slice, tables: Any) -> None:
        """Evaluate the predictors of some columns from their (columns, breadth, states) tables."""
        breadth = tables.shape[1]
        own = slice(here.start * breadth, here.stop * breadth)
        evaluate_into(self.values[own], tables, np.full(len(tables), breadth), sample.position[here], sample.scale)
        if library_of(tables) is np:
            self.squares[own] = np.vecdot(self.values[own], self.values[own])
            self.vectors[here, 1:, :breadth] = tables.transpose(0, 2, 1)


def correlate(
    sample: Sample, predictors: PredictorValues, block: range, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The z-scores (block, predictors, d) of candidates' predictors on each column's dictionary, and their norms."""
    xp, here, breadth = (
        library_of(sample.position),
        slice(block.start, block.stop),
        len(predictors.values) // len(sample.position),
    )
    if xp is np:
        return _correlate(sample, predictors, block.start, candidates)
    chosen = (candidates[..., None] * breadth + np.arange(breadth)).reshape(len(block), -1)
    theirs, position = _where_observed(sample, predictors, here, chosen), sample.position[here]
    states, norms = sample.tables.shape[1], xp.sqrt((theirs * theirs).sum(2) + 1e-9)
    sums = xp.empty((*chosen.shape, states), np.float32)
    for part in share_out(xp, Workers(1), len(block), states * position.shape[1], 0)[1]:
        some = slice(part.start, part.stop)
        sums[some] = theirs[some] @ _weights_on_states(position[some], sample.root_weights, states)
    return to_host((sums @ sample.tables[here] / norms[..., None]).astype(float)), to_host(norms.astype(float))


def _weights_on_states(position: Any, weights: Any, states: int) -> Any:
    """(columns, n, states): each row's weight, shared between the two states that it lies between."""
    xp = library_of(position)
    where, result = xp.maximum(position, 0), xp.zeros(position.size * states, np.float32)
    at = where.astype(np.int64) + states * xp.arange(position.size).reshape(position.shape)
    upper = (where - xp.floor(where)) * weights
    result[at], result[at + 1] = weights - upper, upper
    return result.reshape(*position.shape, states)


def overlaps(sample: Sample, predictors: PredictorValues, block: range, chosen: np.ndarray) -> np.ndarray:
    """For each column, the Gram matrix of its `chosen` predictors on the rows where it is observed."""
    here = slice(block.start, block.stop)
    if library_of(sample.position) is np:
        return _overlaps(sample.position[here], predictors.values, chosen)
    theirs = _where_observed(sample, predictors, here, chosen)
    return to_host((theirs @ theirs.transpose(0, 2, 1)).astype(float))


def _where_observed(sample: Sample, predictors: PredictorValues, here: slice, chosen: np.ndarray) -> Any:
    theirs = predictors.values.take(library_of(predictors.values).asarray(chosen), axis=0)
    if not to_host((observed := sample.position[here] >= 0).all()):
        theirs *= observed[:, None]
    return theirs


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


@subroutine
def _sort_by_state(
    position: np.ndarray, weights: np.ndarray, bounds: np.ndarray, order: np.ndarray, shares: np.ndarray
) -> None:
    """List the rows that lie between states k and k + 1 at bounds[k]:bounds[k + 1], with their weights on the two."""
    bounds.fill(0)
    for where in position:
        bounds[int(where) + 2] += where >= 0
    for k in range(2, len(bounds)):
        bounds[k] += bounds[k - 1]
    for i in range(len(position)):
        if position[i] >= 0:
            at, upper = bounds[int(position[i]) + 1], (position[i] - np.floor(position[i])) * weights[i]
            order[at], shares[at, 0], shares[at, 1] = i, weights[i] - upper, upper
            bounds[int(position[i]) + 1] += 1


@subroutine
def _sum_by_state(
    table: np.ndarray, position: np.ndarray, bounds: np.ndarray, order: np.ndarray, shares: np.ndarray,
    out: np.ndarray, lead: int,
) -> None:  # fmt: skip
    """out[k, lead:lead + VECTOR] = the sum of a candidate's predictors over the sorted rows' weights on state k."""
    here = zero()
    for k in range(len(out)):
        above = zero()
        for i in range(np.uint64(bounds[k]), np.uint64(bounds[k + 1])):
            where = position[order[i]]
            at, part = (int(np.floor(where)) + 1) * VECTOR, where - np.floor(where)
            values = plus(plus(zero(), np.float32(1.0) - part, load(table, at)), part, load(table, at + VECTOR))
            here, above = plus(here, shares[i, 0], values), plus(above, shares[i, 1], values)
        store(out, k * out.shape[1] + lead, here)
        here = above


@kernel
def _correlate(
    sample: Sample, predictors: PredictorValues, first: int, candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The predictors are summed on the column's states, and its dictionary meets only those sums."""
    (count, n_candidates), (columns, states, width), position = candidates.shape, sample.tables.shape, sample.position
    breadth, rows, weights = (
        len(predictors.values) // columns,
        position.shape[1],
        np.empty(position.shape[1], np.float32),
    )
    for i in range(rows):
        weights[i] = sample.root_weights[i] * sample.scale[i]
    scores, norms = np.zeros((count, n_candidates * breadth, width)), np.empty((count, n_candidates * breadth))
    sums, bounds = np.empty((states, n_candidates * VECTOR), np.float32), np.empty(states + 2, np.int64)
    order, shares = np.empty(SORTED_ROWS, np.uint32), np.empty((SORTED_ROWS, 2), np.float32)
    for b in range(count):
        s, gaps = first + b, rows
        for start in range(0, rows, SORTED_ROWS):
            _sort_by_state(position[s, start : start + SORTED_ROWS], weights[start:], bounds, order, shares)
            gaps -= bounds[states]
            for c in range(n_candidates):
                t = candidates[b, c]
                _sum_by_state(predictors.vectors[t], position[t, start:], bounds, order, shares, sums, c * VECTOR)
            product = sums.T @ sample.tables[s]
            for j in range(n_candidates * breadth):
                lane = j // breadth * VECTOR + j % breadth
                for a in range(width):
                    scores[b, j, a] += product[lane, a]
        for j in range(n_candidates * breadth):
            predictor = candidates[b, j // breadth] * breadth + j % breadth
            square = np.float32(0.0) if gaps else predictors.squares[predictor]
            for i in range(rows if gaps else 0):
                square += predictors.values[predictor, i] ** 2 * np.float32(position[s, i] >= 0)
            norms[b, j] = norm = np.sqrt(square + 1e-9)
            for a in range(width):
                scores[b, j, a] /= norm
    return scores, norms
