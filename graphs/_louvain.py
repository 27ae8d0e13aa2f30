"""The Louvain method on a sparse matrix, quick enough to run dozens of times for one consensus."""

from contextlib import suppress
from pickle import UnpicklingError

import numba
import numpy as np
from scipy import sparse


# Not networkx's, with which clustering 452 stocks or 5,000 nodes takes over ten times as long, compiling included.
def louvain(weights: sparse.csr_array, resolution: float, rng: np.random.Generator) -> np.ndarray:
    """Labels 0..k-1 that locally maximise modularity: move nodes, merge each community into a node, and repeat."""
    labels = np.arange(weights.shape[0])
    level = weights
    while True:
        merged = _improve(level, np.arange(level.shape[0]), resolution, rng)
        if merged.max() + 1 == level.shape[0]:
            # Nodes that were merged early may by now belong elsewhere.
            return _improve(weights, labels, resolution, rng)
        level, labels = aggregate(level, merged), merged[labels]


def aggregate(weights: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The total weight between each two communities, and on the diagonal within each."""
    members = membership(labels)
    return sparse.csr_array(members.T @ (weights @ members))


def membership(labels: np.ndarray) -> sparse.csr_array:
    """The (nodes, communities) indicator matrix."""
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def compact(labels: np.ndarray) -> np.ndarray:
    """The same partition with labels 0..k-1."""
    return np.unique(labels, return_inverse=True)[1]


def _improve(weights: sparse.csr_array, labels: np.ndarray, resolution: float, rng: np.random.Generator) -> np.ndarray:
    strength = weights.sum(axis=1)
    totals = np.bincount(labels, strength, minlength=len(labels))
    # One index type, so that the kernel compiles once.
    starts, neighbours = weights.indptr.astype(np.int64, copy=False), weights.indices.astype(np.int64, copy=False)
    labels, order, scratch = labels.astype(np.int64), rng.permutation(len(labels)), np.zeros(len(labels))
    arguments = starts, neighbours, weights.data, strength, resolution / strength.sum(), order, labels, totals, scratch
    try:
        _cached_kernel(*arguments)
    except OSError, EOFError, UnpicklingError:  # A full disk or half a file in the cache. No node has moved yet.
        _plain_kernel(*arguments)
    return compact(labels)


def _move_nodes(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    strength: np.ndarray,
    crowding: float,
    order: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    link: np.ndarray,
) -> None:
    """Move each node to its best neighbouring community until none gains. `link` is zeroed scratch space."""
    moved = True
    while moved:
        moved = False
        for node in order:
            for edge in range(starts[node], starts[node + 1]):
                if neighbours[edge] != node:
                    link[labels[neighbours[edge]]] += weights[edge]
            home = best = labels[node]
            totals[home] -= strength[node]
            cost = crowding * strength[node]
            # The margin stops rounding error from moving a node back and forth for ever.
            best_gain = link[home] - cost * totals[home] + 1e-9 * strength[node]
            for edge in range(starts[node], starts[node + 1]):
                community = labels[neighbours[edge]]
                gain = link[community] - cost * totals[community]
                if link[community] > 0 and gain > best_gain:
                    best, best_gain = community, gain
                link[community] = 0.0
            totals[best] += strength[node]
            labels[node] = best
            moved = moved or best != home


_cached_kernel = _plain_kernel = numba.njit(nogil=True)(_move_nodes)
with suppress(RuntimeError):  # Numba finds no folder that it can write in.
    _cached_kernel = numba.njit(nogil=True, cache=True)(_move_nodes)
