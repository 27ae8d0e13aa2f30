"""The share of a column's variance that its neighbours would predict in new rows."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from expx.edge_tests.intervals import Weights
from expx.edge_tests.moments import RESOLUTION
from expx.edge_tests.tester import Tester

ENTRIES_PER_BATCH = 1 << 20


def predictability(tester: Tester, edges: np.ndarray, weights: Weights, fdr: float) -> np.ndarray:
    """Each column's R² on its neighbours' statistics: that of its normal score, or the mean of a category's contrasts.

    It is Akaike's final prediction error, where learning and the choice of the edges count among the parameters.
    """
    features, gram, sizes = tester.features, tester.moments.gram, tester.moments.sizes
    starts, ordered, columns = features.starts, features.ordered, len(sizes)
    learned = weights.learned
    spent = np.bincount(edges.ravel(), np.repeat(learned + _search_cost(weights, columns, fdr), 2), columns)
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(columns, columns))
    given = sparse.csr_array(graph + graph.T)[:, features.owners]  # Row s lists its neighbours' statistics.
    counts, fitted = np.diff(given.indptr), np.zeros(columns)
    shapes = np.column_stack([counts, features.sizes, ordered])
    for count, size, is_ordered in np.unique(shapes[(counts > 0) & (features.sizes > 0)], axis=0):
        alike = np.flatnonzero((shapes == (count, size, is_ordered)).all(1))
        for nodes in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // ENTRIES_PER_BATCH)):
            own = starts[nodes, None] + np.arange(size)
            axes = features.trend[own][:, None] if is_ordered else np.eye(size)[None]
            fitted[nodes] = _explained(gram, own, axes, given.indices[given.indptr[nodes, None] + np.arange(count)])
    parameters = 1 + counts + spent
    known = (counts > 0) & (parameters < sizes)
    result = np.zeros(columns)
    result[known] = 1 - ((1 - fitted) * (sizes + parameters))[known] / (sizes - parameters)[known]
    return result.clip(0, 1)


def _explained(gram: np.ndarray, own: np.ndarray, axes: np.ndarray, given: np.ndarray) -> np.ndarray:
    """For each of some nodes, the R² along the `axes` of its `own` statistics on the `given` ones."""
    cross = gram[given[:, :, None], own[:, None]] @ axes.mT
    inner = gram[given[:, :, None], given[:, None]] + RESOLUTION * np.eye(given.shape[1])
    variance = (axes @ gram[own[:, :, None], own[:, None]] * axes).sum((1, 2))
    return np.asarray((cross * np.linalg.solve(inner, cross)).sum((1, 2)) / (variance + 1e-12))


def _search_cost(weights: Weights, columns: int, fdr: float) -> np.ndarray:
    """The degrees of freedom of keeping what passes a bar t: t times the density of the z-scores there.

    This is Tibshirani's (2015) count for hard thresholding. The density is a kernel estimate from the edges kept.
    """
    bar = -ndtri(min(fdr * max(len(weights.z), 1) / (columns * (columns - 1)), 0.5))
    margin = np.maximum(np.sqrt(np.maximum(weights.z**2 - weights.degrees + 1, 0)) - bar, 0)
    return np.asarray(bar * np.sqrt(2 / np.pi) * np.exp(-(margin**2) / 2))
