"""Bookkeeping for a block of node problems: which groups each node works on, and what it has found.

`coef` and `gradient` are (outputs of the block, all features). Node b of the block owns the rows
rows[b]:rows[b + 1], and group t owns the features starts[t]:starts[t + 1].
"""

import numpy as np

from expx.kernels import kernel
from expx.solver.descent import group_norm

FIRST_WORKING_SET = 12


@kernel
def gather(groups: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features of `groups`, end to end, and the bounds of each group among them."""
    bounds = np.zeros(len(groups) + 1, np.int64)
    for g in range(len(groups)):
        bounds[g + 1] = bounds[g] + starts[groups[g] + 1] - starts[groups[g]]
    features = np.empty(bounds[-1], np.int64)
    for g in range(len(groups)):
        for j in range(bounds[g + 1] - bounds[g]):
            features[bounds[g] + j] = starts[groups[g]] + j
    return features, bounds


@kernel
def admit(
    gradient: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    thresholds: np.ndarray,
    tolerance: np.ndarray,
    working: np.ndarray,
    pending: np.ndarray,
) -> np.ndarray:
    """Add each pending node's worst violators to its working set, at most doubling it; return its worst violation."""
    worst = np.zeros(len(pending))
    excess, violators = np.empty(working.shape[1]), np.empty(working.shape[1], np.int64)
    squares = np.empty(gradient.shape[1], np.float32)
    for b in range(len(pending)):
        if not pending[b]:
            continue
        squares.fill(0.0)
        for k in range(rows[b], rows[b + 1]):
            for j in range(len(squares)):
                squares[j] += gradient[k, j] * gradient[k, j]
        found, size = 0, 0
        for t in range(working.shape[1]):
            pull = 0.0
            for j in range(starts[t], starts[t + 1]):
                pull += squares[j]
            if working[b, t]:
                size += 1
            elif pull > (thresholds[b, t] + tolerance[b]) ** 2:
                excess[found], violators[found] = np.sqrt(pull) - thresholds[b, t], t
                found += 1
        for _ in range(min(found, max(FIRST_WORKING_SET, size))):
            best = np.argmax(excess[:found])
            worst[b] = max(worst[b], excess[best])
            working[b, violators[best]], excess[best] = True, 0.0
    return worst


@kernel
def harvest(
    coef: np.ndarray, rows: np.ndarray, starts: np.ndarray, working: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop the zero groups from the working sets; return the node, group and norm of the others."""
    count = np.count_nonzero(working)
    nodes, groups, norms = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    found = 0
    for b in range(working.shape[0]):
        for t in range(working.shape[1]):
            if working[b, t]:
                norms[found] = group_norm(coef[rows[b] : rows[b + 1]], starts[t], starts[t + 1])
                nodes[found], groups[found] = b, t
                working[b, t] = norms[found] != 0.0
                found += working[b, t]
    return nodes[:found], groups[:found], norms[:found]
