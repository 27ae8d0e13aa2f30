"""From directed node-wise solutions to undirected edges and their scores."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from expx.solver.path import Solution
from expx.solver.problem import Penalty

RULES = ("or", "and")
MONOTONE_SHARE = 0.5
DEMOTION = 0.5
PROMOTION = 0.15
FOUND = 0.1
MISSED = 5.0


def undirected(norms: sparse.sparray, rule: str) -> sparse.csr_array:
    """Symmetric weights with an empty diagonal: the mean of both directions ("or"), or the lesser ("and")."""
    directed = sparse.csr_array(norms)
    upper = sparse.triu((directed + directed.T) / 2 if rule == "or" else directed.minimum(directed.T), 1, "csr")
    upper.eliminate_zeros()
    return sparse.csr_array(upper + upper.T)


def path_scores(path: Sequence[Solution], penalty: Penalty, floor: float = 0.0, rule: str = "or") -> sparse.csr_array:
    """Each edge's mean norm along the path, for the size of its block: high if it enters early and stays large.

    Points with penalties below `floor` are mostly noise, and do little more than break ties.
    """
    weights = np.array([(point.alpha / max(point.alpha, floor)) ** 3 for point in path])
    s, t = np.concatenate([point.norms.coords for point in path], axis=1)
    norms = np.concatenate([point.norms.data * w for point, w in zip(path, weights / weights.sum(), strict=True)])
    if penalty.by_size is not None:
        norms /= penalty.by_size[penalty.sizes[s], penalty.sizes[t]]
    return undirected(sparse.coo_array((norms, (s, t)), shape=path[0].norms.shape), rule)


def blend(rankings: list[np.ndarray], p_values: np.ndarray, q_values: np.ndarray, rows: float) -> np.ndarray:
    """One score from the first ranking, that of the normal scores if there is a second, and the tests.

    The second counts as far as the first missed what the tests found. Pairs that the tests find nothing in are
    lowered, for the lasso keeps some only as stand-ins; those that they do find are raised, for a factor hides some.
    """
    first, monotone, found = rankings[0], rankings[-1], q_values <= FOUND
    missed = (monotone * (monotone > MISSED * first))[found].sum() / (np.maximum(monotone, first)[found].sum() + 1e-12)
    score = first + min(1.0, 2 * missed) * (monotone - first)
    correlation = np.tanh(-ndtri(np.maximum(p_values, 1e-20) / 2) / np.sqrt(rows))
    return np.asarray(score * (1 - DEMOTION * q_values**4) + PROMOTION * correlation * (1 - q_values) ** 4)


def pairs_of(matrix: sparse.sparray) -> np.ndarray:
    """The (E, 2) positions, s < t and in order, of a symmetric matrix's stored entries."""
    upper = sparse.triu(matrix, 1, "csr")
    upper.sort_indices()
    return np.column_stack(upper.tocoo().coords).astype(np.int64)


def entries(matrix: sparse.sparray, pairs: np.ndarray) -> np.ndarray:
    """matrix[s, t] for each pair."""
    return np.asarray(sparse.csr_array(matrix)[pairs[:, 0], pairs[:, 1]]) if len(pairs) else np.empty(0)


def monotone_sign(share: np.ndarray) -> np.ndarray:
    """+1 or −1 where the columns' normal scores carry most of an edge's strongest correlation, else 0."""
    return np.where(np.abs(share) >= MONOTONE_SHARE, np.sign(share), 0).astype(np.int64)
