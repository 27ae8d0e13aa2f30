"""From many pairs' p-values to q-values."""

from functools import reduce

import numpy as np
from scipy import sparse

ALTERNATIVES = ("rising", "falling", "leading, positive", "leading, negative", "any")
PRIOR_FINDS = np.array([2.0, 2.0, 2.0, 2.0, 2.0])
SMALLEST_SHARE = np.array([0.05, 0.05, 0.02, 0.02, 0.03])
CLEAR_FIND = 0.2


def benjamini_hochberg(p_values: np.ndarray, tests: int) -> np.ndarray:
    """q-values, where the tests that are not listed have p = 1.

    The rank r counts as r³/(r² + 4). That costs a large graph next to nothing, and holds a lone edge to a fifth
    of the rate, so that a table of noise nearly always gives none.
    """
    order, rank = np.argsort(p_values), np.arange(1.0, len(p_values) + 1)
    result, tests = np.empty(len(order)), max(tests, len(order))
    result[order] = np.minimum.accumulate((p_values[order] * tests * (rank**2 + 4) / rank**3)[::-1])[::-1]
    return np.minimum(result, 1.0)


def learn_shares(p_values: np.ndarray, tests: int) -> np.ndarray:
    """How to share out each pair's error rate: by how often each alternative is the best among the clear finds.

    `p_values` is (pairs, alternatives), with NaN where one does not apply or repeats the monotone ones.
    """
    found = benjamini_hochberg(weighted_bonferroni(p_values, PRIOR_FINDS), tests) < CLEAR_FIND
    finds = np.bincount(np.nanargmin(p_values[found], axis=1), minlength=len(ALTERNATIVES))
    finds = PRIOR_FINDS + np.maximum(finds - 1, 0)  # A pair may not vote for itself.
    shares = np.maximum(finds / finds.sum(), SMALLEST_SHARE)
    return np.asarray(shares / shares.sum())


def weighted_bonferroni(p_values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One p-value from those of the alternatives, along the last axis. One that is NaN leaves its share to others."""
    alternatives = np.moveaxis(p_values, -1, 0)  # NumPy is slow to reduce a short last axis.
    least = reduce(np.fmin, (p / share for p, share in zip(alternatives, shares, strict=True)))
    return np.minimum(least * (~np.isnan(p_values) @ shares), 1.0)


def sharing_a_neighbour(edges: np.ndarray, columns: int) -> np.ndarray:
    """The pairs s < t that have a neighbour in common."""
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(columns, columns))
    graph += graph.T
    return np.column_stack(sparse.triu(graph @ graph, 1).coords).astype(np.int64)
