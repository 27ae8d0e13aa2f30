"""One array of its own size for each column, end to end, so that a compiled loop can take many columns in one call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from expx.kernels import subroutine


class Ragged(NamedTuple):
    """Column s has the matrix data[starts[s]:starts[s + 1]], in `heights[s]` rows of `lengths[s]`."""

    data: np.ndarray
    starts: np.ndarray
    heights: np.ndarray
    lengths: np.ndarray

    def __call__(self, s: int) -> np.ndarray:
        return self.data[self.starts[s] : self.starts[s + 1]].reshape(self.heights[s], self.lengths[s])

    def diagonals(self) -> np.ndarray:
        """The diagonals of square matrices, end to end."""
        owner, place = runs(self.heights)
        return self.data[self.starts[owner] + place * (self.lengths[owner] + 1)]

    def cells(self, columns: np.ndarray) -> np.ndarray:
        """The (len(columns), height, length) positions in `data` of some matrices of one shape."""
        height, length = self.heights[columns[0]], self.lengths[columns[0]]
        return self.starts[columns, None, None] + np.arange(height * length).reshape(height, length)


def offsets(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def runs(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these sizes laid end to end: the run that each item is in, and its place there."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) - offsets(sizes)[owner]


def zeros(heights: np.ndarray, lengths: np.ndarray) -> Ragged:
    """Matrices of these shapes."""
    starts = offsets(heights * lengths)
    return Ragged(np.zeros(starts[-1]), starts, heights, lengths)


def ragged(arrays: Sequence[np.ndarray]) -> Ragged:
    """Copies of some matrices, or of vectors as matrices of one row."""
    shapes = np.array([array.shape for array in arrays], np.int64)
    heights, lengths = shapes[:, :-1].prod(1), shapes[:, -1].copy()
    return Ragged(np.concatenate(arrays, axis=None, dtype=float), offsets(heights * lengths), heights, lengths)


@subroutine
def vector(of: Ragged, s: int) -> np.ndarray:
    return of.data[of.starts[s] : of.starts[s + 1]]


@subroutine
def matrix(of: Ragged, s: int) -> np.ndarray:
    return of.data[of.starts[s] : of.starts[s + 1]].reshape((of.heights[s], of.lengths[s]))


@subroutine
def add_product(left: np.ndarray, right: np.ndarray, scale: float, out: np.ndarray) -> np.ndarray:
    """out += scale · left · rightᵀ, for matrices too small to be worth a call to BLAS."""
    for j in range(len(left)):
        for k in range(len(right)):
            total = 0.0
            for i in range(left.shape[1]):
                total += left[j, i] * right[k, i]
            out[j, k] += scale * total
    return out


@subroutine
def invert(square: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Put the inverse of a symmetric matrix in `out`, which may be the matrix itself."""
    if len(square):
        inverse = np.linalg.inv(square)
        for j in range(len(out)):
            for k in range(len(out)):
                out[j, k] = inverse[k, j]
    return out
