"""Bookkeeping for a block of node problems: which groups each node works on, and what it has found.

`coef` and `gradient` are (outputs of the block, all features). Node b of the block owns the rows
rows[b]:rows[b + 1], and group t owns the features starts[t]:starts[t + 1].
"""

import numpy as np
from scipy import sparse

from expx.runtime.kernels import kernel, subroutine
from expx.solver.descent import group_norm
from expx.solver.problem import Block, Problem

FIRST_WORKING_SET = 12


class CoordinateBlock:
    """Some consecutive nodes on the host, with a factor for each of their groups and perhaps a warm start."""

    def __init__(self, problem: Problem, nodes: range, factors: np.ndarray, start: sparse.csr_array | None) -> None:
        self.problem, self.starts, self.factors = problem, problem.starts, factors
        rows = problem.outputs[nodes.start : nodes.stop + 1] - problem.outputs[nodes.start]
        coef, working = np.zeros((rows[-1], self.starts[-1])), np.zeros(factors.shape, bool)
        if start is not None:
            row = np.repeat(np.arange(rows[-1]), np.diff(start.indptr))
            coef[row, start.indices] = start.data
            working[rows.searchsorted(row, "right") - 1, self.starts.searchsorted(start.indices, "right") - 1] = True
        self.state = Block(nodes, rows, coef, np.zeros(coef.shape, np.float32), working, *np.zeros((2, len(nodes))))

    def penalise(self, alphas: np.ndarray, tolerance: np.ndarray) -> None:
        """Set each node's penalty, and how closely it is to be solved."""
        self.thresholds, self.tolerance = alphas[:, None] * self.factors, tolerance

    def admit(self, pending: np.ndarray) -> np.ndarray:
        """Add each pending node's worst violators to its working set, about doubling it; return its worst violation."""
        state = self.state
        return _admit(state.gradient, state.rows, self.starts, self.thresholds, self.tolerance, state.working, pending)

    def improve(self, pending: np.ndarray, max_steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Solve the pending nodes on their working sets; return every node's loss and optimality there."""
        self.problem.improve(self.state, pending, self.thresholds, self.tolerance, max_steps)
        return self.state.loss, self.state.residual

    def groups(self) -> tuple[np.ndarray, ...]:
        """Drop the zero groups from the working sets; return the node, group, norm and factor of the others."""
        nodes, groups, norms = _harvest(self.state.coef, self.state.rows, self.starts, self.state.working)
        return nodes, groups, norms, self.factors[nodes, groups]

    def coefficients(self) -> tuple[np.ndarray, ...]:
        """The row, feature and value of every coefficient that is not zero."""
        cells = members((self.state.coef != 0).ravel())
        return *np.divmod(cells, max(self.starts[-1], 1)), self.state.coef.ravel()[cells]


@subroutine
def gather(groups: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features of `groups`, end to end, and the bounds of each group among them."""
    bounds = np.zeros(len(groups) + 1, np.int64)
    for g in range(len(groups)):
        bounds[g + 1] = bounds[g] + starts[groups[g] + 1] - starts[groups[g]]
    features = np.empty(bounds[-1], np.uint64)  # Unsigned, which spares every look-up a test for negative indices.
    for g in range(len(groups)):
        for j in range(bounds[g + 1] - bounds[g]):
            features[bounds[g] + j] = starts[groups[g]] + j
    return features, bounds


@kernel
def members(flags: np.ndarray) -> np.ndarray:
    """As `np.flatnonzero`, passing quickly over the long stretches where nothing is set."""
    result, found = np.empty(len(flags) + 1, np.int64), 0
    whole = len(flags) // 8
    words = flags[: 8 * whole].view(np.uint64)
    for word in range(whole + 1):
        if word == whole or words[word]:
            for t in range(8 * word, min(8 * word + 8, len(flags))):
                result[found] = t
                found += flags[t]
    return result[:found]


@kernel
def _admit(
    gradient: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    thresholds: np.ndarray,
    tolerance: np.ndarray,
    working: np.ndarray,
    pending: np.ndarray,
) -> np.ndarray:
    worst, groups = np.zeros(len(pending)), working.shape[1]
    squares, pull = np.zeros(gradient.shape[1] + 1, np.float32), np.empty(groups, np.float32)
    violates, several = np.empty(groups, np.bool_), np.empty(groups, np.bool_)
    for t in range(groups):
        several[t] = starts[t + 1] - starts[t] > 1
    wide = members(several)
    for b in members(pending):
        squares.fill(0.0)
        for k in range(rows[b], rows[b + 1]):
            for j in range(gradient.shape[1]):
                squares[j] += gradient[k, j] * gradient[k, j]
        for t in range(groups):  # An empty group reads the next one's feature, but its threshold is infinite.
            pull[t] = squares[np.uint64(starts[t])]
        for t in wide:
            pull[t] += squares[starts[t] + 1]
            for j in range(starts[t] + 2, starts[t + 1]):
                pull[t] += squares[j]
        size, slack = 0, tolerance[b]
        for t in range(groups):
            size += working[b, t]
            violates[t] = (pull[t] > (thresholds[b, t] + slack) ** 2) > working[b, t]
        violators = members(violates)
        excess = np.empty(len(violators))
        for v in range(len(violators)):
            excess[v] = np.sqrt(pull[violators[v]]) - thresholds[b, violators[v]]
            worst[b] = max(worst[b], excess[v])
        room = max(FIRST_WORKING_SET, size)
        bar, room = _bar(excess, room, float(worst[b])), room + room // 2  # Ties may not flood the set.
        for v in range(len(violators)):
            if room > 0 and excess[v] >= bar:
                working[b, violators[v]], room = True, room - 1
    return worst


@subroutine
def _bar(values: np.ndarray, count: int, largest: float) -> float:
    """A level that `count` of the positive `values` reach, or hardly more, found by bisection."""
    low, high, above = 0.0, largest, len(values)
    for _ in range(12):
        if above <= count:
            break
        reached = 0
        for v in range(len(values)):
            reached += values[v] >= 0.5 * (low + high)
        if reached >= count:
            low, above = 0.5 * (low + high), reached
        else:
            high = 0.5 * (low + high)
    return low


@kernel
def _harvest(
    coef: np.ndarray, rows: np.ndarray, starts: np.ndarray, working: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = members(working.reshape(-1))
    nodes, groups, norms = np.empty(len(cells), np.int64), np.empty(len(cells), np.int64), np.empty(len(cells))
    found = 0
    for cell in cells:
        b, t = divmod(cell, working.shape[1])
        norms[found] = group_norm(coef[rows[b] : rows[b + 1]], starts[t], starts[t + 1])
        nodes[found], groups[found] = b, t
        working[b, t] = norms[found] != 0.0
        found += working[b, t]
    return nodes[:found], groups[:found], norms[:found]
