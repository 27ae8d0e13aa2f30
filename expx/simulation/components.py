"""Which connected parts of a graph are trees, and so can be sampled exactly."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


class Components(NamedTuple):
    """Each column's connected `group`, and whether that is `loopy`.

    `order` lists the columns of the trees with an edge, children before their `parent`, which is −1 for a root.
    """

    group: np.ndarray
    alone: np.ndarray
    loopy: np.ndarray
    order: np.ndarray
    parent: np.ndarray


def find_components(edges: np.ndarray, size: int) -> Components:
    neighbours = sparse.csr_array((np.ones(edges.size), (edges.ravel(), edges[:, ::-1].ravel())), shape=(size, size))
    count, group = csgraph.connected_components(neighbours)
    sizes = np.bincount(group)
    loopy = np.bincount(group[edges[:, 0]], minlength=count) >= sizes
    order, parent = [np.zeros(0, np.int64)], np.full(size, -1, np.int64)
    for root in np.unique(group, return_index=True)[1][~loopy & (sizes > 1)]:
        visited, above = csgraph.breadth_first_order(neighbours, root)
        parent[visited[1:]] = above[visited[1:]]
        order.append(visited[::-1])
    return Components(group, sizes[group] == 1, loopy[group], np.concatenate(order), parent)
