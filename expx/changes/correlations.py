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
    """

    matrix: np.ndarray
    axes: np.ndarray
    influence: np.ndarray


def partial_correlations(
    design: np.ndarray, weights: np.ndarray, counts: np.ndarray, split: int, size: int
) -> Correlations:
    """Those of the last `size` rows of `design`, of which `split` are one end's, given the rest. It is overwritten.

    Each of its columns stands for `counts` observations.
    """
    shares, given, other = (weights / weights.sum()).astype(np.float32), len(design) - size, size - split
    design -= (design @ shares)[:, None]
    design *= np.sqrt(shares)
    gram = (design @ design.T).astype(float)
    gram.flat[:: len(gram) + 1] += RIDGE
    basis = whitening(gram[:given, :given])
    slopes = gram[given:, :given] @ basis.T
    covariance = gram[given:, given:] - slopes @ slopes.T
    apart = covariance.copy()
    apart[:split, split:] = apart[split:, :split] = 0
    axes = whitening(apart)
    matrix = axes[:split] @ covariance @ axes[split:].T

    mixing = np.zeros(gram.shape, np.float32)
    mixing[:given, :given], mixing[given:, :given], mixing[given:, given:] = basis, -axes @ slopes @ basis, axes
    white = mixing @ design
    # The regression has shrunk the residuals of rows with high leverage (MacKinnon and White's HC2).
    leverage = (np.einsum("ai,ai->i", white[:given], white[:given]) + shares) / counts.astype(np.float32)
    residuals = white[given:] / np.sqrt(np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE)))
    a, b = residuals[:split], residuals[split:]
    # A row also moves the whitening, and Cholesky's factor passes that on only to the later statistics.
    by_a = (_triangle(split)[:, None] * matrix.T).astype(np.float32).reshape(-1, split) @ a
    by_b = (_triangle(other) * matrix[:, None]).astype(np.float32).reshape(-1, other) @ b
    influence = a[:, None] * (b - by_a.reshape(split, other, -1)) - b * by_b.reshape(split, other, -1)
    return Correlations(matrix, axes, influence.reshape(matrix.size, -1))


def whitening(covariance: np.ndarray) -> np.ndarray:
    """The inverse of Cholesky's lower factor."""
    if not len(covariance):
        return covariance
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0])


@cache
def _triangle(size: int) -> np.ndarray:
    return np.tri(size) - np.eye(size) / 2
