"""The test of one pair given some other columns: its effect, that effect's variance, and each family's χ²."""

from typing import NamedTuple

import numpy as np

from expx.edge_tests.blankets import Blankets
from expx.edge_tests.moments import (
    FAMILIES,
    MONOTONE,
    WHOLE,
    Moments,
    covariance,
    equivalent_square,
    indices_of,
    is_left_out,
    likelihood_ratio,
    partial_out,
    strength,
    test_moments,
    test_residuals,
)
from expx.edge_tests.products import correlation_variance, empirical_likelihood, product_reach, shrunk
from expx.edge_tests.series import GO_BETWEENS, choose_terms, evaluate_terms
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.loops import add_rows

NEAR_COPY = 0.97
VISIBLE_LEAK = 0.5  # In standard errors.
SHARED_PRIORITY = 5.0
MOST_TERMS = 64
PANEL = 48
SHARE_NOISE = 4.0  # n times the variance that chance gives the log of a share that is borne out, in Gaussian rows.
ROWS_PER_TERM = 25
TERMS_PER_ROOT_ROW = 0.8
NO_EVIDENCE = 2.0  # A χ² that is not worth checking against the rows.
FEWEST_ROWS = 0.3  # The share that insisting on observed go-betweens must leave.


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


class Results(NamedTuple):
    """For each test: the Gaussian χ² of each family, the share of it that the rows bear out, and the degrees of freedom
    of the last. The `effect` is a partial correlation, with its `variance`: that of the normal scores, `monotone`,
    where it `is_monotone`, and else the largest of any two functions."""

    ratios: np.ndarray
    borne_out: np.ndarray
    degrees: np.ndarray
    effect: np.ndarray
    variance: np.ndarray
    monotone: np.ndarray
    is_monotone: np.ndarray

    @staticmethod
    def blank(count: int) -> Results:
        ratios = np.zeros((count, FAMILIES))
        degrees, effect, variance, monotone = (np.zeros(count) for _ in range(4))
        return Results(ratios, np.ones_like(ratios), degrees, effect, variance, monotone, np.zeros(count, bool))


@kernel
def test_pairs(
    moments: Moments, sample: Sample, blankets: Blankets, pairs: np.ndarray, first: int, last: int,
    from_rows: bool, both_blankets: bool, results: Results,
) -> None:  # fmt: skip
    """Test each (s, t) given the blanket of s, or `both_blankets`: from the rows, or roughly from the Gram matrix."""
    for e in range(first, last):
        s, t, starts = pairs[e, 0], pairs[e, 1], moments.starts
        if starts[s] == starts[s + 1] or starts[t] == starts[t + 1]:  # It varies only in rows of no weight.
            continue
        members = _members(moments, blankets, s, t, both_blankets)
        if from_rows:
            _test_rows(moments, sample, blankets, members, not both_blankets, results, e)
        else:
            results.degrees[e] = test_moments(moments, members, results.ratios[e])


@subroutine
def _members(moments: Moments, blankets: Blankets, s: int, t: int, both: bool) -> np.ndarray:
    """What the pair is given, followed by s and t.

    Given a near copy, a column has nothing left to show. So the end that is better explained is not given its near
    copies, and the test from the other end keeps the pair honest.
    """
    members, count = np.empty(blankets.counts[s] + blankets.counts[t] + 2, np.int64), 0
    for end, other in ((s, t), (t, s)):
        for u in blankets.members[end, : blankets.counts[end] if both or end == s else 0]:
            is_new = u != other
            for k in range(count):
                is_new &= members[k] != u
            if is_new and u < len(moments.sizes) and blankets.unexplained[end] < 0.2 * blankets.unexplained[other]:
                is_new = blankets.unexplained[end] > 1 - NEAR_COPY**2 or strength(moments, end, u) < NEAR_COPY
            members[count], count = u, count + is_new
    members[count], members[count + 1] = s, t
    return members[: count + 2]


@subroutine
def _go_betweens(
    moments: Moments, sample: Sample, blankets: Blankets, members: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Set the `weights` of the rows to test on, and return the members that link the pair most strongly.

    A missing cell counts as average, which lets dependence leak through it. Where that would show, its row goes.
    """
    s, t, total = members[-2], members[-1], 1e-30
    for i in range(len(weights)):
        weights[i] = sample.weights[i] * np.float32(sample.observed[s, i] & sample.observed[t, i])
        total += weights[i]
    through, chosen, count, kept = np.zeros(len(members)), np.empty(GO_BETWEENS, np.int64), 0, total
    rank = np.ones(len(members))
    for k in range(len(members) - 2):
        if members[k] < len(moments.sizes):
            through[k] = min(strength(moments, s, members[k]), 1.0) * min(strength(moments, t, members[k]), 1.0)
        for u in blankets.members[t, : blankets.counts[t]]:
            rank[k] = SHARED_PRIORITY if u == members[k] else rank[k]
    for _ in range(len(members) - 2):
        best = 0
        for k in range(len(through)):
            best = k if rank[k] * through[k] > rank[best] * through[best] else best
        u, leak, through[best], left = members[best], through[best] * np.sqrt(total), 0.0, 0.0
        if leak > VISIBLE_LEAK and sample.gaps[u]:
            for i in range(len(weights)):
                left += weights[i] * np.float32(sample.observed[u, i])
            if leak * (1 - left / kept) > VISIBLE_LEAK and left > FEWEST_ROWS * total:
                kept = left
                for i in range(len(weights)):
                    weights[i] *= np.float32(sample.observed[u, i])
        may_leak = rank[best] > 1 or leak * leak > VISIBLE_LEAK * np.sqrt(total)
        if count < GO_BETWEENS and leak > 0 and may_leak and sample.functions[u]:
            chosen[count], count = u, count + 1
    return chosen[:count]


@subroutine
def _design(moments: Moments, sample: Sample, members: np.ndarray, indices: np.ndarray, spare: int) -> np.ndarray:
    """After `spare` rows: what the past predicted of each member, then the members' statistics and factors."""
    s, t, width, at = members[-2], members[-1], len(moments.gram), spare
    for index in indices:
        at += index < width and sample.remembers[index]
    design, at = np.empty((at + len(indices), len(sample.weights)), np.float32), spare
    own, split = indices_of(moments, members[-2:]), moments.starts[s + 1] - moments.starts[s]
    for k in range(len(indices)):
        index, row = indices[k], design[len(design) - len(indices) + k]
        source = sample.values[index] if index < width else sample.factors[index - width]
        for i in range(len(row)):
            row[i] = source[i]
        if index >= width:
            loadings = np.zeros(len(own), np.float32)
            for j in range(len(own) if is_left_out(moments, index - width, s, t) else split):
                loadings[j] = -moments.factors.loadings[index - width, own[j]]
            add_rows(loadings, own, sample.values, 0, row)
        elif sample.remembers[index]:
            row, source, at = design[at], sample.past[index], at + 1
            for i in range(len(row)):
                row[i] = source[i]
    return design


@subroutine
def _centre(design: np.ndarray, weights: np.ndarray, runs: np.ndarray) -> int:
    """Centre each variable within each run, and scale it by the weights' roots; return how many runs hold weight."""
    used, roots = 0, np.empty_like(weights)
    for run in range(len(runs) - 1):
        first, last, total = np.uint64(runs[run]), np.uint64(runs[run + 1]), 1e-30
        for i in range(first, last):
            total, roots[i] = total + weights[i], np.sqrt(weights[i])
        used += total > 1e-30
        for j in range(len(design)):
            row, level = design[j], np.float32(0.0)
            for i in range(first, last):
                level += weights[i] * row[i]
            level = np.float32(level / total)
            for i in range(first, last):
                row[i] = (row[i] - level) * roots[i]
    return used


@subroutine
def _second_moments(design: np.ndarray, total: float) -> np.ndarray:
    """The upper triangle of design · designᵀ / total."""
    size = len(design)
    matrix, step = np.zeros((size, size)), size if size < 2 * PANEL else PANEL
    for first in range(0, size, step):
        panel = design[first : first + step] @ design[first:].T
        for j in range(len(panel)):
            for k in range(j, size - first):
                matrix[first + j, first + k] = panel[j, k] / total
    return matrix


@subroutine
def _residual(matrix: np.ndarray, design: np.ndarray, variate: np.ndarray, out: np.ndarray) -> None:
    """Each row's residual along a `variate` of the last variables, once `partial_out` has factorised the others."""
    given, coef = len(design) - len(variate), np.zeros(len(design))
    for j in range(len(design) - 1, -1, -1):
        if j >= given:
            coef[j] = variate[j - given]
        elif matrix[j, j] > 0:
            for k in range(j + 1, len(design)):
                coef[j] -= matrix[j, k] * coef[k] / matrix[j, j]
    out.fill(0.0)
    add_rows(coef, np.arange(len(design)), design, 0, out)


@subroutine
def _test_rows(
    moments: Moments, sample: Sample, blankets: Blankets, members: np.ndarray, curved: bool, results: Results, e: int
) -> None:
    s, rows = members[-2], len(sample.weights)
    weights, counts, left, right = np.empty((4, rows), np.float32)
    go_betweens = _go_betweens(moments, sample, blankets, members, weights)
    total, squares, observations = 1e-30, 1e-30, 1e-30
    for i in range(rows):
        counts[i] = sample.counts[i] * np.float32(weights[i] > 0)
        total, observations = total + weights[i], observations + counts[i]
        squares += weights[i] * weights[i] / sample.counts[i]
    kish = total * total / squares
    most = int(min(MOST_TERMS, TERMS_PER_ROOT_ROW * np.sqrt(kish), kish / ROWS_PER_TERM)) * curved
    terms = choose_terms(sample.terms, sample.functions, go_betweens, most)
    indices, own = indices_of(moments, members), indices_of(moments, members[-2:])
    design = _design(moments, sample, members, indices, len(terms))
    if len(terms):
        evaluate_terms(sample.terms, terms, go_betweens, sample.tables, sample.position, design[: len(terms)])
    kept = max(1.0 - _centre(design, weights, sample.subjects) / observations, 1e-6)
    matrix, trend = _second_moments(design, total), np.empty(len(own))
    for j in range(len(own)):
        trend[j] = moments.trend[own[j]]
    size, variates = kept * kish, np.zeros((2 * FAMILIES, len(own)))
    free, split = size - partial_out(matrix, len(design) - len(own)), moments.starts[s + 1] - moments.starts[s]
    results.degrees[e] = test_residuals(matrix, trend, split, free, results.ratios[e], variates)
    results.monotone[e] = covariance(matrix, variates[2 * MONOTONE], variates[2 * MONOTONE + 1])
    to_beat = -1.0
    for family in range(WHOLE if len(own) == 2 else 0, FAMILIES, 1 if curved else WHOLE):
        correlation = covariance(matrix, variates[2 * family], variates[2 * family + 1])
        evidence = equivalent_square(abs(results.ratios[e, family]), int(results.degrees[e]) if family == WHOLE else 1)
        if curved and len(own) > 2 and family > MONOTONE and evidence < NO_EVIDENCE:
            results.borne_out[e, family] = 1.0 / sample.inflation
            continue
        _residual(matrix, design, variates[2 * family], left)
        _residual(matrix, design, variates[2 * family + 1], right)
        gaussian, spared = likelihood_ratio(correlation, free - 1.5), max(free, 1e-3) / max(size, 1e-3)
        variance, inflation, clusters = correlation_variance(left, right, correlation, sample.counts, sample.clusters)
        for i in range(rows):
            scale = np.float32(1.0) / np.sqrt(sample.counts[i])
            left[i], right[i] = left[i] * scale, right[i] * scale
        reach = product_reach(left, right, counts)
        for i in range(rows):
            left[i] *= right[i]
        share = min(empirical_likelihood(left, counts, reach) * spared * kept / (gaussian + 1e-30), 1.0)
        share = shrunk(share, SHARE_NOISE / max(size, 1.0))
        excess = max(inflation * kept / sample.inflation, 1.0) if len(sample.clusters) > 2 else 1.0
        inflation = sample.inflation * shrunk(excess, 1.0 / max(clusters, 1))
        share /= inflation
        if inflation > sample.inflation:  # Student's correction allows for a variance that rests on few clusters.
            share = clusters * np.log1p(share * gaussian / clusters) / (gaussian + 1e-30)
        results.borne_out[e, 0 if len(own) == 2 else family : family + 1].fill(share)
        # The best of many directions is the effect only where it beats the normal scores by more than AIC charges.
        if share * gaussian > to_beat:
            results.effect[e], results.variance[e] = abs(correlation), variance * inflation / (total**2 * kept * spared)
            results.is_monotone[e] = family == MONOTONE or len(own) == 2
            to_beat = share * gaussian + 2.0 * len(own) if correlation else -1.0
