"""The share of a column's variance that its neighbours would predict in new rows."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from expx.edge_tests.intervals import Weights
from expx.edge_tests.moments import RESOLUTION
from expx.edge_tests.tester import Tester


def predictability(tester: Tester, edges: np.ndarray, weights: Weights, fdr: float) -> np.ndarray:
    """Each column's R² on its neighbours' statistics: that of its normal score, or the mean of a category's contrasts.

    It is Akaike's final prediction error, where learning and the choice of the edges count among the parameters.
    """
    features, gram, sizes = tester.features, tester.moments.gram, tester.moments.sizes
    starts, ordered, columns = features.starts, features.ordered, len(sizes)
    learned = weights.learned
    spent = np.bincount(edges.ravel(), np.repeat(learned + _search_cost(weights, columns, fdr), 2), columns)
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(columns, columns))
    graph, result = sparse.csr_array(graph + graph.T), np.zeros(columns)
    for s in np.unique(edges):
        neighbours = graph.indices[graph.indptr[s] : graph.indptr[s + 1]]
        given = np.concatenate([np.arange(starts[t], starts[t + 1]) for t in neighbours])
        own = slice(starts[s], starts[s + 1])
        axes = features.trend[None, own] if ordered[s] else np.eye(features.sizes[s])
        cross = gram[given, own] @ axes.T
        inner = gram[given[:, None], given] + RESOLUTION * np.eye(len(given))
        fitted = (cross * np.linalg.solve(inner, cross)).sum() / ((axes @ gram[own, own] * axes).sum() + 1e-12)
        parameters = 1 + len(given) + spent[s]
        if parameters < sizes[s]:
            result[s] = 1 - (1 - fitted) * (sizes[s] + parameters) / (sizes[s] - parameters)
    return result.clip(0, 1)


def _search_cost(weights: Weights, columns: int, fdr: float) -> np.ndarray:
    """The degrees of freedom of keeping what passes a bar t: t times the density of the z-scores there.

    This is Tibshirani's (2015) count for hard thresholding. The density is a kernel estimate from the edges kept.
    """
    bar = -ndtri(min(fdr * max(len(weights.z), 1) / (columns * (columns - 1)), 0.5))
    margin = np.maximum(np.sqrt(np.maximum(weights.z**2 - weights.degrees + 1, 0)) - bar, 0)
    return np.asarray(bar * np.sqrt(2 / np.pi) * np.exp(-(margin**2) / 2))
