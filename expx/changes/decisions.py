"""From each pair's tests to the edges that differ, the edges of all rows together, and one p-value for the graphs."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from expx.changes.adjustment import Adjustment
from expx.changes.contrasts import Comparer, Contrast
from expx.edge_tests.discovery import benjamini_hochberg, weighted_bonferroni
from expx.edge_tests.procedure import REFERENCE_RATE
from expx.runtime.workers import Workers

VIEW_SHARES = np.array([0.4, 0.4, 0.2])  # Of a pair's error rate: the scores, the pooled direction, the whole.
TIER_SHARES = np.array([0.5, 0.25, 0.25])  # Of all of it: edges of the pooled rows, their near misses, other pairs.
MISJUDGED = 0.1  # The share by which all pairs' variances may be off together. A sum of many would feel that.


class Decisions(NamedTuple):
    """For each of the `pairs`, the q-values of a difference and of an edge in the `pooled` rows."""

    pairs: np.ndarray
    contrasts: list[Contrast]
    q_values: np.ndarray
    pooled: np.ndarray
    p_value: float


def decide(adjustment: Adjustment, workers: Workers) -> Decisions:
    """Benjamini and Hochberg's rule, with more weight on the pairs that the pooled rows speak for."""
    sample, found = adjustment.sample, Comparer.of(adjustment).contrasts(adjustment.pairs, workers)
    tested = np.array([contrast is not None for contrast in found], bool)
    contrasts = [contrast for contrast in found if contrast is not None]
    if not contrasts:
        return Decisions(adjustment.pairs[:0], [], np.empty(0), np.empty(0), 1.0)
    ends = int(np.count_nonzero(sample.nodes & (sample.penalty.sizes > 0)))
    tests, listed = ends * (ends - 1) // 2, adjustment.pooled[tested]
    pooled = benjamini_hochberg(weighted_bonferroni(np.array([each.pooled for each in contrasts]), VIEW_SHARES), tests)
    tier = np.where(listed, pooled > REFERENCE_RATE, 2)
    sizes = np.bincount(tier, minlength=3)
    sizes[2] = tests - listed.sum()
    weights = tests * TIER_SHARES[tier] / (TIER_SHARES @ (sizes > 0)) / sizes[tier]
    p_values = weighted_bonferroni(np.array([each.differ for each in contrasts]), VIEW_SHARES) / weights
    few = np.min(np.sort(p_values) * tests / np.arange(1, len(p_values) + 1))  # Simes' test.
    many = _combined([each for each, level in zip(contrasts, tier, strict=True) if level == 0])
    q_values = benjamini_hochberg(p_values, tests)
    return Decisions(adjustment.pairs[tested], contrasts, q_values, pooled, float(min(2 * few, 2 * many, 1.0)))


def _combined(contrasts: list[Contrast]) -> float:
    """One p-value that many small differences can lower: Brown's for a sum of correlated χ² statistics."""
    if not contrasts or not (degrees := len(contrasts[0].influence)):
        return 1.0
    leading = [each.differ[int(each.correlations[0].size > 1)] for each in contrasts]
    total = chdtri(degrees, np.maximum(leading, 1e-300)).sum()
    influence = np.concatenate([each.influence for each in contrasts], dtype=float)
    influence /= np.linalg.norm(influence, axis=1, keepdims=True) + 1e-30
    scale = max(np.sum((influence.T @ influence) ** 2) / len(influence), 1.0) + len(influence) * MISJUDGED**2 / 2
    return float(chdtrc(len(influence) / scale, total / scale))
