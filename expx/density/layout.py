"""A pairwise model as flat arrays, which is how the compiled loops see it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from expx.density.grid import Grid
from expx.density.ragged import offsets, runs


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


class Rows(NamedTuple):
    """The statistics of each row, as (statistics, rows), padded to whole blocks of lanes with rows of weight zero."""

    features: np.ndarray
    weights: np.ndarray
    observed: np.ndarray


class Wiring(NamedTuple):
    """Where the edges' blocks, laid end to end in one vector θ, stand in the symmetric coupling matrix.

    Entry j of θ couples statistics `rows[j]` and `columns[j]` and belongs to edge `edge[j]`. The sparse matrix
    (θ[parameter], indices, indptr) holds it twice. The rows of one column's statistics have the same indices.
    """

    first: np.ndarray
    block_start: np.ndarray
    edge: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    parameter: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """How many statistics each column has."""
        return np.diff(self.first)

    @property
    def fan_in(self) -> np.ndarray:
        """How many statistics each column's neighbours have."""
        return np.diff(self.indptr[self.first]) // np.maximum(self.sizes, 1)

    def matrix(self, theta: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((theta[self.parameter], self.indices, self.indptr), shape=(self.first[-1],) * 2)

    def own(self, s: int) -> slice:
        """The statistics of column s."""
        return slice(self.first[s], self.first[s + 1])

    def inputs(self, s: int) -> np.ndarray:
        """The statistics of column s's neighbours."""
        return self.indices[self.indptr[self.first[s]] : self.indptr[min(self.first[s] + 1, self.first[s + 1])]]

    def slots(self, s: int) -> slice:
        """The matrix entries in column s's rows: an (own, inputs) block."""
        return slice(self.indptr[self.first[s]], self.indptr[self.first[s + 1]])


def wire(sizes: Sequence[int], edges: np.ndarray) -> Wiring:
    """Lay out the edges between columns that have `sizes` statistics."""
    first = offsets(sizes)
    heights, lengths = np.diff(first)[edges.T]
    block_start = offsets(heights * lengths)
    edge, place = runs(heights * lengths)
    row, column = np.divmod(place, lengths[edge])
    rows, columns = first[edges[edge, 0]] + row, first[edges[edge, 1]] + column
    both_rows, both_columns = np.concatenate([rows, columns]), np.concatenate([columns, rows])
    order = np.lexsort((both_columns, both_rows))
    indptr = offsets(np.bincount(both_rows, minlength=first[-1]))
    return Wiring(first, block_start, edge, rows, columns, order % max(len(edge), 1), both_columns[order], indptr)


def pack(grids: Sequence[Grid], wiring: Wiring) -> Packed:
    widths, points, weights = np.concatenate([grid.rule for grid in grids], axis=1)
    following = np.where(widths > 0, np.roll(weights, -1), weights)
    tables = [grid.statistic.values.T.ravel() for grid in grids]
    shares = (
        np.concatenate(tables),
        points / weights,
        widths / weights,
        widths / following,
        np.log(weights / following),
    )
    return Packed(
        offsets([grid.size for grid in grids]),
        wiring.first,
        offsets([len(table) for table in tables]),
        wiring.indptr,
        wiring.indices,
        *(share.astype(np.float32) for share in shares),
    )


def adjacency(edges: np.ndarray, size: int) -> sparse.csr_array:
    """The symmetric matrix with a one for each edge."""
    return sparse.csr_array((np.ones(edges.size), (edges.ravel(), edges[:, ::-1].ravel())), shape=(size, size))


def tasks(work: np.ndarray, most: float) -> list[range]:
    """Cut a sequence into runs of about `most` work each. The cut does not depend on the number of workers."""
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(work) // most)) + 1).tolist(), len(work)]
    return [range(start, stop) for start, stop in pairwise(cuts)]


def block_diagonal(blocks: Sequence[np.ndarray]) -> sparse.csr_array:
    """As `scipy.sparse.block_diag`, which takes a hundred times longer for thousands of small dense blocks."""
    heights, lengths = np.array([block.shape for block in blocks]).T
    first, counts = offsets(lengths), np.repeat(lengths, heights)
    indptr = offsets(counts)
    indices = np.arange(indptr[-1]) - np.repeat(indptr[:-1] - np.repeat(first[:-1], heights), counts)
    data = np.concatenate([block.ravel() for block in blocks])
    return sparse.csr_array((data, indices, indptr), shape=(heights.sum(), first[-1]))
