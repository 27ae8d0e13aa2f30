"""The least-squares regression of a pair's statistics on what it is given, in blocks of rows that stay in the cache."""

from typing import NamedTuple

import numpy as np

from expx.edge_tests.from_rows.series import evaluate_terms
from expx.edge_tests.moments import Moments, indices_of, is_left_out
from expx.runtime.kernels import subroutine
from expx.runtime.loops import CACHE_LINE, add_gram, add_rows

CELLS_PER_BLOCK = 80_000
FEWEST_BLOCK_ROWS = 256


class Sample(NamedTuple):
    """The rows: statistics and then factors, what the past predicted (no rows if nothing), and the dictionary.

    `subjects` and `clusters` are bounds of runs of rows; a single run means that there are none. `inflation` is
    the factor by which the clusters raise the variance of a typical pair.
    """

    values: np.ndarray
    factors: np.ndarray
    past: np.ndarray
    remembers: np.ndarray
    observed: np.ndarray
    gaps: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    subjects: np.ndarray
    clusters: np.ndarray
    inflation: float
    tables: np.ndarray
    position: np.ndarray
    functions: np.ndarray
    terms: np.ndarray

    def thinned(self, step: int) -> Sample:
        """Every `step`-th row or, where there are many subjects, subject."""
        sizes = np.diff(self.subjects)
        units = np.repeat(np.arange(len(sizes)), sizes) if len(sizes) > 20 * step else np.arange(len(self.weights))
        kept = np.flatnonzero(units % step == 0)
        parts = {name: getattr(self, name) for name in ("values", "factors", "past", "observed", "position")}
        parts = {name: part.take(kept, axis=1) if part.shape[1] else part for name, part in parts.items()}
        parts |= {name: np.unique(kept.searchsorted(getattr(self, name))) for name in ("subjects", "clusters")}
        return self._replace(weights=self.weights[kept], counts=self.counts[kept], **parts)


class Regression(NamedTuple):
    """The variables of one test, on rows that are scaled by `roots`, the roots of their weights.

    In order: a constant, the `terms` of the `go_betweens`, what the past predicted of each statistic that remembers,
    and the statistics and factors at `indices`, of which the last are those of `s` and `t`. A `block` at a time is
    filled, with the rows between two `bounds`, which are those of the subjects between two `runs`.
    """

    s: int
    t: int
    indices: np.ndarray
    go_betweens: np.ndarray
    terms: np.ndarray
    roots: np.ndarray
    bounds: np.ndarray
    runs: np.ndarray
    block: np.ndarray


@subroutine
def plan_regression(
    moments: Moments, sample: Sample, members: np.ndarray, go_betweens: np.ndarray, terms: np.ndarray, roots: np.ndarray
) -> Regression:
    """Cut the rows into blocks, of whole subjects if there are any."""
    indices, runs = indices_of(moments, members), sample.subjects
    width = 1 + len(terms) + len(indices)
    for index in indices:
        width += index < len(moments.gram) and sample.remembers[index]
    size = max(FEWEST_BLOCK_ROWS, CELLS_PER_BLOCK // width // 32 * 32)
    most, count, longest = 2 + len(roots) // size, 0, 0
    bounds, firsts = np.zeros(most, np.int64), np.zeros(most, np.int64)
    while bounds[count] < len(roots):
        last, run = min(bounds[count] + size, len(roots)), firsts[count]
        while len(runs) > 2 and runs[run] < last:
            run += 1
        bounds[count + 1], firsts[count + 1] = max(last, runs[run]), run
        count, longest = count + 1, max(longest, bounds[count + 1] - bounds[count])
    # An odd number of cache lines spreads the variables over all of the cache.
    block = np.empty((width, (-(-longest // CACHE_LINE) | 1) * CACHE_LINE), np.float32)
    return Regression(members[-2], members[-1], indices, go_betweens, terms, roots, bounds[: count + 1], firsts, block)


@subroutine
def second_moments(moments: Moments, sample: Sample, fit: Regression, total: float) -> np.ndarray:
    """The upper triangle of the variables' products, summed over the rows and divided by `total`."""
    width = len(fit.block)
    sums, matrix = np.zeros((width + 3, width + 3)), np.zeros((width, width))
    for b in range(len(fit.bounds) - 1):
        if _has_weight(fit.roots[fit.bounds[b] : fit.bounds[b + 1]]):
            _fill(moments, sample, fit, b)
            add_gram(fit.block, fit.bounds[b + 1] - fit.bounds[b], sums)
    for j in range(width):
        for k in range(j, width):
            matrix[j, k] = sums[j, k] / total
    return matrix


@subroutine
def residuals(
    moments: Moments, sample: Sample, fit: Regression, matrix: np.ndarray, variates: np.ndarray
) -> np.ndarray:
    """Each row's residual along each of the `variates` of the last variables, once `partial_out` has eliminated the
    others from the `matrix` of `second_moments`."""
    width = len(fit.block)
    given, coef = width - variates.shape[1], np.zeros((len(variates), width))
    for v in range(len(variates)):
        for j in range(width - 1, -1, -1):
            if j >= given:
                coef[v, j] = variates[v, j - given]
            elif matrix[j, j] > 0:
                total = 0.0
                for k in range(np.uint64(j + 1), np.uint64(width)):
                    total -= matrix[j, k] * coef[v, k]
                coef[v, j] = total / matrix[j, j]
    result, every, is_filled = np.zeros((len(variates), len(fit.roots)), np.float32), np.arange(width), True
    for b in range(len(fit.bounds) - 2, -1, -1):  # Backwards, as the last block is still there.
        first, last = fit.bounds[b], fit.bounds[b + 1]
        if _has_weight(fit.roots[first:last]):
            if not is_filled:
                _fill(moments, sample, fit, b)
            is_filled = False
            for v in range(len(variates)):
                add_rows(coef[v], every, fit.block, 0, result[v, first:last])
    return result


@subroutine
def count_subjects(sample: Sample, roots: np.ndarray) -> int:
    """How many hold any weight. A table without subjects is one."""
    used = 0
    for run in range(len(sample.subjects) - 1):
        used += _has_weight(roots[sample.subjects[run] : sample.subjects[run + 1]])
    return used


@subroutine
def _has_weight(roots: np.ndarray) -> bool:
    for root in roots:  # noqa: SIM110  (Numba has no generator expressions)
        if root > 0:
            return True
    return False


@subroutine
def _fill(moments: Moments, sample: Sample, fit: Regression, b: int) -> None:
    first, block, starts = fit.bounds[b], fit.block, moments.starts
    roots, statistics, at = fit.roots[first : fit.bounds[b + 1]], len(moments.gram), 1 + len(fit.terms)
    for i in range(len(roots)):
        block[0, i] = roots[i]
    evaluate_terms(sample.terms, fit.terms, fit.go_betweens, sample.tables, sample.position, first, roots, block[1:at])
    split = starts[fit.s + 1] - starts[fit.s]
    own = fit.indices[len(fit.indices) - split - (starts[fit.t + 1] - starts[fit.t]) :]
    for k in range(len(fit.indices)):
        index, row = fit.indices[k], block[len(block) - len(fit.indices) + k]
        if index < statistics:
            _scaled(roots, sample.values[index, first:], row)
            if sample.remembers[index]:
                _scaled(roots, sample.past[index, first:], block[at])
                at += 1
    for k in range(len(fit.indices)):
        factor, row = fit.indices[k] - statistics, block[len(block) - len(fit.indices) + k]
        if factor >= 0:
            loadings = np.zeros(len(own))
            for j in range(len(own) if is_left_out(moments, factor, fit.s, fit.t) else split):
                loadings[j] = -moments.factors.loadings[factor, own[j]]
            _scaled(roots, sample.factors[factor, first:], row)
            add_rows(loadings, np.arange(len(block) - len(own), len(block)), block, 0, row[: len(roots)])
    if len(sample.subjects) > 2:
        _centre(block, roots, sample.subjects[fit.runs[b] : fit.runs[b + 1] + 1])


@subroutine
def _scaled(roots: np.ndarray, source: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(roots)):
        out[i] = roots[i] * source[i]


@subroutine
def _centre(block: np.ndarray, roots: np.ndarray, runs: np.ndarray) -> None:
    """Centre every variable but the constant within each subject."""
    for run in range(len(runs) - 1):
        start, stop, total = np.uint64(runs[run] - runs[0]), np.uint64(runs[run + 1] - runs[0]), np.float32(1e-30)
        for i in range(start, stop):
            total += roots[i] * roots[i]
        for j in range(1, len(block)):
            level = np.float32(0.0)
            for i in range(start, stop):
                level += roots[i] * block[j, i]
            level /= total
            for i in range(start, stop):
                block[j, i] -= level * roots[i]
