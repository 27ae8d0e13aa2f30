"""Group the nodes of a weighted graph into communities."""

import numpy as np
import pandas as pd
from scipy import sparse

from graphs._checks import RandomState, check_count, draw_seed
from graphs.inputs import GraphLike, as_adjacency, node_index

# Weights further than this below the largest are lost to rounding in a community's total.
_SMALLEST_WEIGHT = 1e-12


def cluster(graph_or_model: GraphLike, *, n_clusters: int | None = None, random_state: RandomState = None) -> pd.Series:
    """Label each node with its community, numbered from 0 for the largest.

    A fitted model is clustered on its `edge_scores_`, which hold more than its selected graph does. Weights count by
    their size. The result is the consensus of many Louvain runs. With `n_clusters` there are exactly that many
    communities; without it, modularity decides and each isolated node is a community of its own.
    """
    graph = as_adjacency(graph_or_model, scores=True)
    if n_clusters is not None:
        check_count("n_clusters", n_clusters, high=len(graph.nodes))
    weights = abs(graph.weights)
    labels = np.zeros(len(graph.nodes), dtype=int)
    if weights.nnz:
        weights.data = np.maximum(weights.data / weights.data.max(), _SMALLEST_WEIGHT)
    strength = weights.sum(axis=1)
    isolated = np.flatnonzero(strength == 0)
    # Taking the nodes by strength keeps the order of the columns out of the result.
    linked = np.argsort(strength.astype(np.float32), kind="stable")[len(isolated) :]
    if len(linked):
        rng = np.random.default_rng(draw_seed(random_state))
        labels[linked] = _cluster_linked(weights[linked][:, linked], n_clusters, len(isolated) > 0, rng)
    labels[isolated] = _label_isolated(np.bincount(labels[linked]), len(isolated), n_clusters)
    return pd.Series(_number_by_size(labels), index=node_index(graph.nodes), name="cluster")


def _cluster_linked(
    weights: sparse.csr_array, n_clusters: int | None, any_isolated: bool, rng: np.random.Generator
) -> np.ndarray:
    from graphs._consensus import communities, resize  # Numba is slow to import.

    labels = communities(weights, rng)
    if n_clusters is None:
        return labels
    # Sooner than split a community, let the isolated nodes be one of the clusters.
    spare = any_isolated and labels.max() + 1 < n_clusters
    return resize(weights, labels, min(n_clusters - spare, len(labels)), rng)


def _label_isolated(sizes: np.ndarray, n_isolated: int, n_clusters: int | None) -> np.ndarray:
    """Isolated nodes share the labels that are left, or join the smallest community if none is."""
    left = n_isolated if n_clusters is None else n_clusters - len(sizes)
    if left == 0 and n_isolated:
        return np.full(n_isolated, sizes.argmin())
    return len(sizes) + np.minimum(np.arange(n_isolated), left - 1)


def _number_by_size(labels: np.ndarray) -> np.ndarray:
    _, first_member, inverse, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first_member, -sizes)))[inverse]
