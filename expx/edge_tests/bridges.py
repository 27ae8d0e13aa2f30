"""Edges that keep strongly dependent columns joined, where redundant columns hide each other's part in it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from expx.edge_tests.blankets import Blankets
from expx.edge_tests.discovery import PRIOR_FINDS, weighted_bonferroni
from expx.edge_tests.tester import Tester

STRONG = 0.3
STRICTNESS = 0.1
FEWEST_SHARERS = 10
ROWS_PER_BLOCK = 512
TRIES = 3


def find_bridges(
    tester: Tester, edges: np.ndarray, admissible: Callable[[np.ndarray], np.ndarray], tests: int, fdr: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that Kruskal's algorithm adds to join the parts of a graph, with their p-values and q-values.

    Two parts with no path between them are independent, but for what the whole row shares. So a pair is tested given
    only that, by Bonferroni's rule.
    """
    moments, columns = tester.moments, len(tester.moments.sizes)
    count, part = connected_components(sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (columns, columns)))
    sharers = moments.factors.sharers
    shared = np.flatnonzero(
        (sharers >= max(FEWEST_SHARERS, columns / 3)) & (np.arange(len(sharers)) >= moments.factors.scales)
    )
    pairs = (
        admissible(_strong_pairs(tester, part, tests)) if count > 1 and tests > 0 and not tester.directed else edges[:0]
    )
    ends = np.sort(part[pairs], axis=1) @ [count, 1]
    order = np.argsort(ends, kind="stable")
    pairs = pairs[np.sort(order[np.arange(len(order)) - np.searchsorted(ends[order], ends[order]) < TRIES])]
    pairs = pairs[: 10 * columns]
    blankets = tester.blankets
    members, counts = blankets.members.copy(), blankets.fixed + len(shared)
    members[np.arange(columns)[:, None], blankets.fixed[:, None] + np.arange(len(shared))] = columns + shared
    bare = replace(tester, blankets=Blankets(members, counts, blankets.fixed, np.ones(columns)))
    for from_rows in (False, True):
        p_values = bare.p_values(np.concatenate([pairs, pairs[:, ::-1]]), from_rows=from_rows)
        q = weighted_bonferroni(p_values, PRIOR_FINDS).reshape(2, -1).max(0) * tests / STRICTNESS
        pairs, q = pairs[q <= fdr], q[q <= fdr]
    effects, parts, chosen = bare.effects(pairs).effect, DisjointSet(range(count)), []
    for e in np.argsort(-effects, kind="stable"):
        if effects[e] >= STRONG and parts.merge(*part[pairs[e]].tolist()):
            chosen.append(e)
    return pairs[chosen], q[chosen] * STRICTNESS / max(tests, 1), q[chosen]


def _strong_pairs(tester: Tester, part: np.ndarray, tests: int) -> np.ndarray:
    """The pairs in different parts that have a large correlation, the largest first."""
    gram, owners = tester.moments.gram, tester.features.owners
    bar = max(0.7 * STRONG, np.tanh(-ndtri(0.1 / max(tests, 1)) / np.sqrt(tester.moments.sizes.max() + 1)))

    def search(_: None, first: int) -> tuple[np.ndarray, ...]:
        a, b = np.nonzero(np.abs(gram[first : first + ROWS_PER_BLOCK, first:]) > bar)
        s, t = owners[a + first], owners[b + first]
        apart = (part[s] != part[t]) & (s < t)
        return s[apart], t[apart], gram[a[apart] + first, b[apart] + first] ** 2

    found = tester.workers.map(search, None, range(0, len(gram), ROWS_PER_BLOCK))
    s, t, squares = map(np.concatenate, zip(*found, strict=True))
    strengths = sparse.csr_array((squares, (s, t)), shape=(len(part),) * 2).tocoo()
    return np.column_stack(strengths.coords).astype(np.int64)[np.argsort(-strengths.data, kind="stable")]
