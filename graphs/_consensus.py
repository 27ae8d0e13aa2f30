"""Communities that hold over many Louvain runs and over several readings of the same weights."""

import numpy as np
from scipy import sparse

from graphs._louvain import aggregate, compact, louvain, membership

_RUNS_PER_VIEW = 12
_RESOLUTION_STEP = 1.25
_MAX_VOTES = 20
_MAX_TWO_STEP_PATHS = 1_500_000


def communities(weights: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Consensus labels 0..k-1 for a graph with positive weights and no isolated node."""
    return _median_partition([louvain(view, 1.0, rng) for view in _views(weights) for _ in range(_RUNS_PER_VIEW)])


def resize(weights: sparse.csr_array, labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Exactly `count` communities: split them until there are enough, then merge any surplus."""
    resolution = 1.0
    while labels.max() + 1 < count:
        labels = _split(weights, labels, resolution, rng)
        resolution *= _RESOLUTION_STEP
    return _merge(weights, labels, count)


def _views(weights: sparse.csr_array) -> list[sparse.csr_array]:
    """The weights with hubs held back, with the strongest edges held back, and with shared neighbours added.

    On the raw weights a hub or a few near-copies can decide a run. Each view corrects for that in its own way.
    """
    scale = sparse.diags_array(weights.sum(axis=1) ** -0.5)
    return [sparse.csr_array(scale @ weights @ scale), weights.sqrt(), weights + _two_steps(weights)]


def _two_steps(weights: sparse.csr_array) -> sparse.csr_array:
    """The flow of a two-step random walk. A sparse fit links a node to only a few of its peers; this finds the rest."""
    size = weights.shape[0]
    # Only the strongest edges of each middle node are followed, which bounds the product's size.
    width = max(int(np.sqrt(_MAX_TWO_STEP_PATHS / size)), 2)
    edges = weights.tocoo()
    strongest = np.lexsort((-edges.data, edges.row))[np.arange(edges.nnz) - weights.indptr[edges.row] < width]
    steps = sparse.csr_array((edges.data[strongest], (edges.row[strongest], edges.col[strongest])), weights.shape)
    flow = sparse.triu(steps.T @ sparse.diags_array(1 / steps.sum(axis=1)) @ steps, 1, format="csr")
    return flow + flow.T


def _median_partition(runs: list[np.ndarray]) -> np.ndarray:
    """A partition that disagrees with the runs on few pairs of nodes, found without listing the pairs.

    Start from the most typical run. Then move each node to the community where it is most at home: a member counts
    for it if they share a community in over half the runs, and against it otherwise.
    """
    votes = sparse.hstack([membership(run) for run in runs], format="csr")

    def agreement(labels: np.ndarray) -> float:
        overlaps = membership(labels).T @ votes
        return (overlaps.data**2).sum() / len(runs) - (np.bincount(labels) ** 2).sum() / 2

    labels = max(runs, key=agreement)
    for _ in range(_MAX_VOTES):
        members = membership(labels)
        support = sparse.csr_array(votes @ (votes.T @ members)) / len(runs)
        support.data -= np.bincount(labels)[support.indices] / 2
        # A node does not vote for itself. The shift keeps every candidate above the matrix's implicit zeros.
        support = support - members / 2
        support.data += len(labels)
        moved = compact(support.argmax(axis=1))
        if agreement(moved) <= agreement(labels):
            break
        labels = moved
    return labels


def _split(weights: sparse.csr_array, labels: np.ndarray, resolution: float, rng: np.random.Generator) -> np.ndarray:
    """Find the communities within each community, as if it were the whole graph."""
    parts = np.arange(len(labels))
    for community in np.flatnonzero(np.bincount(labels) > 1):
        members = np.flatnonzero(labels == community)
        if (inside := weights[members][:, members]).nnz:
            parts[members] = members[louvain(inside, resolution, rng)]
    return compact(parts)


def _merge(weights: sparse.csr_array, labels: np.ndarray, count: int) -> np.ndarray:
    """Merge the two communities whose union costs the least modularity, until `count` are left."""
    between = aggregate(weights, labels)
    while (size := between.shape[0]) > count:
        strength = between.sum(axis=1)
        linked = sparse.triu(between, 1, format="coo")
        # Of all the pairs with no edge between them, none can beat the two lightest communities.
        lightest = np.argpartition(strength, 1)[:2]
        first, second = np.r_[linked.row, lightest[0]], np.r_[linked.col, lightest[1]]
        best = np.argmax(np.r_[linked.data, 0] - strength[first] * strength[second] / strength.sum())
        merged = compact(np.where(np.arange(size) == second[best], first[best], np.arange(size)))
        between, labels = aggregate(between, merged), merged[labels]
    return labels
