"""The test of one pair given some other columns: its effect, that effect's variance, and each family's χ²."""

from typing import NamedTuple

import numpy as np

from expx.edge_tests.blankets import Blankets
from expx.edge_tests.from_rows.products import correlation_variance, empirical_likelihood, product_reach, shrunk
from expx.edge_tests.from_rows.regression import Sample, count_subjects, plan_regression, residuals, second_moments
from expx.edge_tests.from_rows.series import GO_BETWEENS, choose_terms
from expx.edge_tests.moments import (
    FAMILIES,
    LEADING,
    MONOTONE,
    WHOLE,
    Moments,
    covariance,
    equivalent_square,
    indices_of,
    likelihood_ratio,
    partial_out,
    strength,
    test_moments,
    test_residuals,
)
from expx.runtime.borrowing import borrowed
from expx.runtime.kernels import kernel, subroutine

NEAR_COPY = 0.97
VISIBLE_LEAK = 0.5  # In standard errors.
SHARED_PRIORITY = 5.0
MOST_TERMS = 64
SHARE_NOISE = 4.0  # n times the variance that chance gives the log of a share that is borne out, in Gaussian rows.
ROWS_PER_TERM = 25
TERMS_PER_ROOT_ROW = 0.8
NO_EVIDENCE = 2.0  # A χ² that is not worth checking against the rows.
FEWEST_ROWS = 0.3  # The share that insisting on observed go-betweens must leave.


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
    moments, sample, blankets, results = borrowed((moments, sample, blankets, results))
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
def _test_rows(
    moments: Moments, sample: Sample, blankets: Blankets, members: np.ndarray, curved: bool, results: Results, e: int
) -> None:
    s, rows = members[-2], len(sample.weights)
    roots, counts, scales = np.empty(rows, np.float32), np.empty(rows, np.float32), np.empty(rows, np.float32)
    go_betweens = _go_betweens(moments, sample, blankets, members, roots)
    total, squares, observations = 1e-30, 1e-30, 1e-30
    for i in range(rows):
        weight, counts[i] = roots[i], sample.counts[i] * np.float32(roots[i] > 0)
        total, observations = total + weight, observations + counts[i]
        squares += weight * weight / sample.counts[i]
        roots[i], scales[i] = np.sqrt(weight), np.float32(1.0) / np.sqrt(sample.counts[i])
    kish = total * total / squares
    most = int(min(MOST_TERMS, TERMS_PER_ROOT_ROW * np.sqrt(kish), kish / ROWS_PER_TERM)) * curved
    terms, own = choose_terms(sample.terms, sample.functions, go_betweens, most), indices_of(moments, members[-2:])
    fit = plan_regression(moments, sample, members, go_betweens, terms, roots)
    kept = max(1.0 - count_subjects(sample, roots) / observations, 1e-6)
    matrix, trend = second_moments(moments, sample, fit, total), np.empty(len(own))
    for j in range(len(own)):
        trend[j] = moments.trend[own[j]]
    size, variates = kept * kish, np.zeros((2 * FAMILIES, len(own)))
    free = size - max(partial_out(matrix, len(matrix) - len(own)) - 1, 0)  # The constant is counted in `kept`.
    split = moments.starts[s + 1] - moments.starts[s]
    results.degrees[e] = test_residuals(matrix, trend, split, free, results.ratios[e], variates)
    results.monotone[e] = covariance(matrix, variates[2 * MONOTONE], variates[2 * MONOTONE + 1])
    is_needed = np.empty(FAMILIES, np.bool_)
    for family in range(FAMILIES):  # Residuals along directions of zeros cost nothing.
        evidence = equivalent_square(abs(results.ratios[e, family]), int(results.degrees[e]) if family == WHOLE else 1)
        is_faint = curved and len(own) > 2 and family > MONOTONE and evidence < NO_EVIDENCE
        is_needed[family] = family == WHOLE if len(own) == 2 else not is_faint and (curved or family != LEADING)
        if is_faint:
            results.borne_out[e, family] = 1.0 / sample.inflation
        if not is_needed[family]:
            variates[2 * family : 2 * family + 2].fill(0.0)
    residual = residuals(moments, sample, fit, matrix, variates)
    to_beat = -1.0
    for family in range(FAMILIES):
        if not is_needed[family]:
            continue
        correlation = covariance(matrix, variates[2 * family], variates[2 * family + 1])
        left, right = residual[2 * family], residual[2 * family + 1]
        gaussian, spared = likelihood_ratio(correlation, free - 1.5), max(free, 1e-3) / max(size, 1e-3)
        variance, inflation, clusters = correlation_variance(left, right, correlation, sample.counts, sample.clusters)
        for i in range(rows):
            left[i], right[i] = left[i] * scales[i], right[i] * scales[i]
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
