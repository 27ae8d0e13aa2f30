"""The fitted node conditionals of the published estimator."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from expx.published.basis import CosineBasis
from expx.runtime.workers import Workers
from expx.solver.partition import interpolate, tabulate
from expx.statistics.fixed import normal_scores

ROWS_PER_BLOCK = 4096


@dataclass(frozen=True)
class NodewiseModel:
    """f(x_s | rest) ∝ exp(B_s(x_s)·η_s + C_s(x_s)). Row s of `coef` holds B_s in its own group, and η_s in the rest."""

    basis: CosineBasis
    coef: sparse.csr_array

    def curve(self, node: int, column: int, x: np.ndarray) -> np.ndarray:
        """The function of `column` in `node`'s conditional: B_s if they are the same, else its term of η_s."""
        size = self.basis.size
        first, last = self.coef.indptr[node : node + 2]
        features, values = self.coef.indices[first:last], self.coef.data[first:last]
        inside = features // size == column
        return np.asarray(values[inside] @ self.basis.of_column(column, x)[features[inside] % size])

    def interaction(self, s: int, t: int, x_s: np.ndarray, x_t: np.ndarray) -> np.ndarray:
        """The edge's log-potential on two grids, averaged over its two conditionals."""
        forward = np.outer(self.curve(s, s, x_s), self.curve(s, t, x_t))
        return 0.5 * (forward + np.outer(self.curve(t, s, x_s), self.curve(t, t, x_t)))

    def trends(self, values: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """How each pair's two fitted terms correlate, on the table, with the product of the columns' normal scores."""
        size, columns = self.basis.size, values.shape[1]
        slope, covariance = np.empty((columns, size)), np.empty((columns, size, size))
        for s, x in enumerate(values.T):
            cosines, score = self.basis.of_column(s, x), np.nan_to_num(normal_scores(x[None], weights))
            moments = np.cov(np.r_[cosines, score], aweights=weights, ddof=0)
            slope[s], covariance[s] = moments[-1, :-1] / np.sqrt(moments[-1, -1] + 1e-12), moments[:-1, :-1]

        def term(node: np.ndarray, column: np.ndarray) -> np.ndarray:
            at = np.repeat(node, size), (column[:, None] * size + np.arange(size)).ravel()
            theta = self.coef[at].reshape(-1, size) if len(node) else np.empty((0, size))
            variance = np.einsum("ea,eab,eb->e", theta, covariance[column], theta)
            return np.array([(theta * slope[column]).sum(1), np.sqrt(variance.clip(0))])

        s, t = pairs.T
        along, spread = term(s, s) * term(s, t) + term(t, t) * term(t, s)
        return np.asarray(along / (spread + 1e-300))

    def conditional_log_density(self, values: np.ndarray) -> np.ndarray:
        """log f(x_s | rest) for every cell, NaN where it is missing."""
        blocks = range(0, len(values), ROWS_PER_BLOCK)
        return np.concatenate([self._score_block(values[first : first + ROWS_PER_BLOCK]) for first in blocks])

    def _score_block(self, values: np.ndarray) -> np.ndarray:
        basis, result = self.basis, np.empty(values.shape)
        features = basis.features(values, Workers(1), np)
        totals = self.coef @ features
        for s, (x, at_nodes, log_measure) in enumerate(zip(values.T, *basis.quadrature(), strict=True)):
            own = slice(s * basis.size, (s + 1) * basis.size)
            shape = self.coef[[s]].toarray()[0, own]
            observed = shape @ features[own]
            eta = 1.0 + totals[s] - observed
            partition = interpolate(tabulate(shape @ at_nodes, log_measure, eta.min(), eta.max()), eta)[0]
            beyond = np.maximum(basis.low[s] - x, x - basis.high[s]) / basis.scale[s]
            with np.errstate(divide="ignore", over="ignore"):
                inside = np.log1p(-basis.outside[s]) + observed * eta + basis.log_base(s, x) - partition
                tail = np.log(basis.outside[s] / (2 * basis.scale[s])) - 2 * np.log1p(np.maximum(beyond, 0))
            result[:, s] = np.where(np.isnan(x) | (beyond > 0), tail, inside)
        return result
