"""A pairwise model as flat arrays, which is how the compiled loops see it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from expx.simulation.measure import Grid


class Packed(NamedTuple):
    """Column s owns nodes `node_start[s]:node_start[s + 1]` and statistics `first[s]:first[s + 1]`.

    `table` holds each statistic at its column's nodes, from `table_start[s]`. `indptr` and `indices` are the sparse
    rows of the matrix that couples the statistics. A node's trapezoid weight is split into the share `point` of
    the node itself and halves of the intervals beside it: `left` and `right` are the width of the next interval
    over the weights of its two ends, and `shift` is the log of their ratio. All of these are free of units.
    """

    node_start: np.ndarray
    first: np.ndarray
    table_start: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    table: np.ndarray
    point: np.ndarray
    left: np.ndarray
    right: np.ndarray
    shift: np.ndarray


class Wiring(NamedTuple):
    """Where the edges' blocks, laid end to end in one vector θ, stand in the symmetric coupling matrix.

    Column s has the statistics from `first[s]`. The sparse matrix (θ[parameter], indices, indptr) holds θ twice.
    """

    first: np.ndarray
    parameter: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray

    def matrix(self, theta: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((theta[self.parameter], self.indices, self.indptr), shape=(self.first[-1],) * 2)


def offsets(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def wire(sizes: Sequence[int], edges: np.ndarray) -> Wiring:
    """Lay out the edges between columns that have `sizes` statistics."""
    first = offsets(sizes)
    heights, lengths = np.diff(first)[edges.T]
    edge = np.repeat(np.arange(len(edges)), heights * lengths)
    place = np.arange(len(edge)) - offsets(heights * lengths)[edge]
    row, column = np.divmod(place, lengths[edge])
    rows, columns = first[edges[edge, 0]] + row, first[edges[edge, 1]] + column
    both_rows, both_columns = np.concatenate([rows, columns]), np.concatenate([columns, rows])
    order = np.lexsort((both_columns, both_rows))
    indptr = offsets(np.bincount(both_rows, minlength=first[-1]))
    return Wiring(first, order % max(len(edge), 1), both_columns[order], indptr)


def pack(grids: Sequence[Grid], wiring: Wiring) -> Packed:
    widths, points, weights = np.concatenate([(grid.widths, grid.points, grid.weights) for grid in grids], axis=1)
    following = np.where(widths > 0, np.roll(weights, -1), weights)
    tables = [grid.table.T.ravel() for grid in grids]
    shares = (
        np.concatenate(tables),
        points / weights,
        widths / weights,
        widths / following,
        np.log(weights / following),
    )
    return Packed(
        offsets([len(grid.nodes) for grid in grids]),
        wiring.first,
        offsets([len(table) for table in tables]),
        wiring.indptr,
        wiring.indices,
        *(share.astype(np.float32) for share in shares),
    )
