"""The partial correlations between two columns' statistics in one group of rows, and each row's influence on them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

RIDGE = 1e-4
LARGEST_LEVERAGE = 0.9


class Correlations(NamedTuple):
    """`matrix` holds those of the two ends' residuals, once `axes` has whitened each end's in their order.

    `influence` is (cells of the matrix, rows), and its squares sum to each cell's variance.
    Each has a first axis of pairs.
    """

    matrix: np.ndarray
    axes: np.ndarray
    influence: np.ndarray


def partial_correlations(
    design: np.ndarray, weights: np.ndarray, counts: np.ndarray, split: int, size: int
) -> Correlations:
    """Those of the last `size` variables, of which `split` are one end's, given the rest, which may be all zeros.

    `design` is (pairs, variables, rows), and is overwritten. Each row stands for `counts` observations.
    """
    pairs, given, other = len(design), design.shape[1] - size, size - split
    shares = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    design -= design @ shares[..., None]
    design *= np.sqrt(shares)[:, None]
    gram = design @ design.mT + RIDGE * np.eye(given + size)
    basis = whitening(gram[:, :given, :given])
    slopes = gram[:, given:, :given] @ basis.mT
    covariance = gram[:, given:, given:] - slopes @ slopes.mT
    apart = covariance.copy()
    apart[:, :split, split:] = apart[:, split:, :split] = 0
    axes = whitening(apart)
    matrix = axes[:, :split] @ covariance @ axes[:, split:].mT

    mixing = np.zeros(gram.shape, np.float32)
    mixing[:, :given, :given], mixing[:, given:] = basis, np.concatenate([-axes @ slopes @ basis, axes], axis=2)
    white = mixing @ design
    # The regression has shrunk the residuals of rows with high leverage (MacKinnon and White's HC2).
    leverage = (np.einsum("pai,pai->pi", white[:, :given], white[:, :given]) + shares) / counts.astype(np.float32)
    residuals = white[:, given:] / np.sqrt(np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE)))[:, None]
    a, b = residuals[:, :split], residuals[:, split:]
    # A row also moves the whitening, and Cholesky's factor passes that on only to the later statistics.
    by_a = (_triangle(split)[:, None] * matrix.mT[:, None]).astype(np.float32).reshape(pairs, -1, split) @ a
    by_b = (_triangle(other) * matrix[:, :, None]).astype(np.float32).reshape(pairs, -1, other) @ b
    cells = pairs, split, other, -1
    influence = a[:, :, None] * (b[:, None] - by_a.reshape(cells)) - b[:, None] * by_b.reshape(cells)
    return Correlations(matrix, axes, influence.reshape(pairs, split * other, -1))


def whitening(covariances: np.ndarray) -> np.ndarray:
    """The inverse of Cholesky's lower factor, of one matrix or of each in a stack."""
    if not covariances.size:
        return covariances
    roots = np.linalg.cholesky(covariances).reshape(-1, *covariances.shape[-2:])
    return np.reshape([lapack.dtrtri(root, lower=1)[0] for root in roots], covariances.shape)


@cache
def _triangle(size: int) -> np.ndarray:
    return np.tri(size) - np.eye(size) / 2
