"""How the missing cells of a table hang together in the graph."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from expx.kernels import kernel

MAX_ROUNDS = 10
# Rounds of completion go on until about this share of the first completion's bias is left.
REMAINING_BIAS = 0.002


@dataclass(frozen=True)
class Gaps:
    """The connected groups of missing cells in each row. Given the observed cells, they are independent.

    All are (rows, columns). `group` names a group by one of its columns. A cell is `alone`, in a `tree`, or in
    a `loopy` group. `order` lists the cells of the trees, children before their `parent`, and then holds −1.
    """

    group: np.ndarray
    alone: np.ndarray
    tree: np.ndarray
    loopy: np.ndarray
    order: np.ndarray
    parent: np.ndarray


def find_gaps(neighbours: sparse.csr_array, missing: np.ndarray) -> Gaps:
    group, order, parent, kind = np.full((4, *missing.shape), -1, dtype=np.int64)
    indptr, indices = neighbours.indptr.astype(np.int64), neighbours.indices.astype(np.int64)
    _search(indptr, indices, np.array(missing, order="C"), group, order, parent, kind)
    return Gaps(group, kind == 0, kind == 1, kind == 2, order, parent)


def completion_rounds(observed: np.ndarray, edges: np.ndarray) -> int:
    """How often to refit on redrawn cells: each round keeps about the missing share of the bias.

    `observed` is (columns, rows).
    """
    if not len(edges):
        return 0
    share = 1 - observed.mean(axis=1)[edges]
    worst = float(np.max(1 - (1 - share[:, 0]) * (1 - share[:, 1])))
    if worst == 0:
        return 0
    return int(np.clip(np.ceil(np.log(REMAINING_BIAS) / np.log(min(worst, 0.99))), 1, MAX_ROUNDS))


@kernel
def _search(
    indptr: np.ndarray, indices: np.ndarray, missing: np.ndarray,
    group: np.ndarray, order: np.ndarray, parent: np.ndarray, kind: np.ndarray,
) -> None:  # fmt: skip
    """Breadth-first search of each row's missing cells; `kind` is 0 alone, 1 in a tree and 2 in a loopy group."""
    queue = np.empty(missing.shape[1], np.int64)
    for i in range(len(missing)):
        listed = 0
        for root in range(missing.shape[1]):
            if not missing[i, root] or group[i, root] >= 0:
                continue
            queue[0], group[i, root] = root, root
            visited, found, ends = 0, 1, 0
            while visited < found:
                s = queue[visited]
                visited += 1
                for j in range(indptr[s], indptr[s + 1]):
                    t = indices[j]
                    ends += missing[i, t]
                    if missing[i, t] and group[i, t] < 0:
                        queue[found], group[i, t], parent[i, t] = t, root, s
                        found += 1
            shape = 0 if found == 1 else 1 if ends == 2 * (found - 1) else 2
            for k in range(found - 1, -1, -1):
                kind[i, queue[k]] = shape
                if shape == 1:
                    order[i, listed] = queue[k]
                    listed += 1
