"""A fitted Gaussian or nonparanormal distribution, on encoded values. Every answer is in closed form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import SuperLU, splu

from expx.density.estimate import Estimate
from expx.density.margins import LOG_ROOT_TWO_PI, Margin
from expx.density.pairwise import ONE_THREAD
from expx.workers import Workers

_HERMITE_NODES, _HERMITE_WEIGHTS = special.roots_hermitenorm(32)


def precision_matrix(diagonal: np.ndarray, edges: np.ndarray, entries: np.ndarray) -> sparse.csr_array:
    upper = sparse.csr_array((entries, tuple(edges.T)), shape=(len(diagonal),) * 2)
    return sparse.csr_array(upper + upper.T + sparse.diags_array(diagonal))


def factorise(precision: sparse.csr_array) -> SuperLU:
    """L D Lᵀ with a fill-reducing order, as an LU factorisation that never pivots."""
    return splu(precision.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})


@dataclass(frozen=True, eq=False)
class GaussianModel:
    """The columns' standard scores are normal, with a precision that has `diagonal`, and `entries` on `edges`.

    Its methods are those of `PairwiseModel`. Every column counts as continuous in a density.
    """

    margins: tuple[Margin, ...]
    edges: np.ndarray
    diagonal: np.ndarray
    entries: np.ndarray

    @cached_property
    def precision(self) -> sparse.csr_array:
        return precision_matrix(self.diagonal, self.edges, self.entries)

    @cached_property
    def _log_determinant(self) -> float:
        return float(np.log(factorise(self.precision).U.diagonal()).sum())

    @property
    def partial_correlations(self) -> np.ndarray:
        return -self.entries / np.sqrt(self.diagonal[self.edges].prod(axis=1))

    @property
    def strengths(self) -> np.ndarray:
        return np.maximum(np.abs(self.partial_correlations), 1e-12)

    def interaction(self, s: int, t: int, x_s: np.ndarray, x_t: np.ndarray) -> np.ndarray:
        z_s, z_t = (self.margins[u].forward(np.asarray(x, dtype=float)) for u, x in ((s, x_s), (t, x_t)))
        return -self.precision[s, t] * np.outer(z_s, z_t)

    def log_partition(self, workers: Workers = ONE_THREAD) -> Estimate:
        """log Z of the standard scores."""
        return Estimate(float(len(self.margins) * LOG_ROOT_TWO_PI - self._log_determinant / 2), 0.0)

    def log_density(self, values: np.ndarray, workers: Workers = ONE_THREAD) -> np.ndarray:
        z, result = self._scores(values), np.nansum(self._log_slopes(values), axis=1)
        for rows, gone, _, covariance in self._complete(z):
            result[rows] += len(gone) * LOG_ROOT_TWO_PI + np.linalg.slogdet(covariance)[1] / 2
        return result - np.multiply(z, z @ self.precision, order="C").sum(axis=1) / 2 - self.log_partition().value

    def conditional_log_density(self, values: np.ndarray, workers: Workers = ONE_THREAD) -> np.ndarray:
        z, precisions = self._scores(values), np.tile(self.diagonal, (len(values), 1))
        for rows, gone, links, covariance in self._complete(z):
            precisions[rows] -= (links * (covariance @ links)).sum(axis=0)
            precisions[np.ix_(rows, gone)] = 1
        standard = (np.log(precisions) - (z @ self.precision) ** 2 / precisions) / 2 - LOG_ROOT_TWO_PI
        return standard + self._log_slopes(values)

    def draw(
        self, n: int, evidence: np.ndarray, rng: np.random.Generator, workers: Workers = ONE_THREAD
    ) -> tuple[np.ndarray, int]:
        values, free = np.tile(evidence, (n, 1)), np.flatnonzero(np.isnan(evidence))
        if len(free):
            links = self.precision[free]
            factors = factorise(links[:, free])
            # Noise whose covariance is the precision becomes, once solved for, noise of the inverse covariance.
            noise = factors.L @ (np.sqrt(factors.U.diagonal())[:, None] * rng.standard_normal((len(free), n)))
            z = factors.solve(noise[factors.perm_r] - links @ np.nan_to_num(self._scores(evidence[None])).T)
            for s, scores in zip(free, z, strict=True):
                values[:, s] = self.margins[s].inverse(scores)
        return values, n

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """Drawn rows, with discrete columns at their nearest allowed value."""
        return np.column_stack([margin.rounded(x) for margin, x in zip(self.margins, values.T, strict=True)])

    def column_log_density(
        self, s: int, x: np.ndarray, evidence: np.ndarray, workers: Workers = ONE_THREAD
    ) -> np.ndarray:
        means, deviations = self._moments(evidence[None])
        mean, deviation, margin = means[0, s], deviations[0, s], self.margins[s]
        standard = -(((margin.forward(x) - mean) / deviation) ** 2) / 2 - LOG_ROOT_TWO_PI
        return standard - np.log(deviation) + margin.log_slope(x)

    def summarise(
        self, values: np.ndarray, s: int, levels: Sequence[float], workers: Workers = ONE_THREAD
    ) -> np.ndarray:
        mean, deviation = (moment[:, s] for moment in self._moments(values))
        margin = self.margins[s]
        quantiles = [margin.rounded(margin.inverse(mean + deviation * special.ndtri(level))) for level in levels]
        return np.column_stack([_mean(margin, mean, deviation), *quantiles])

    def fill(self, values: np.ndarray, unordered: Sequence[bool], workers: Workers = ONE_THREAD) -> np.ndarray:
        (means, deviations), filled = self._moments(values), values.copy()
        for s, margin in enumerate(self.margins):
            gone = np.isnan(values[:, s])
            filled[gone, s] = margin.rounded(_mean(margin, means[gone, s], deviations[gone, s]))
        return filled

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([margin.forward(x) for margin, x in zip(self.margins, values.T, strict=True)])

    def _log_slopes(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([margin.log_slope(x) for margin, x in zip(self.margins, values.T, strict=True)])

    def _complete(self, z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Put each missing score at its conditional mean, in place. For each pattern of missing cells, yield its
        rows, its columns, their rows of the precision, and their conditional covariance."""
        missing = np.isnan(z)
        z[missing] = 0
        patterns: dict[bytes, list[int]] = {}
        for i in np.flatnonzero(missing.any(axis=1)).tolist():
            patterns.setdefault(missing[i].tobytes(), []).append(i)
        for rows in map(np.array, patterns.values()):
            gone = np.flatnonzero(missing[rows[0]])
            links = self.precision[gone].toarray()
            covariance = np.linalg.inv(links[:, gone])
            z[np.ix_(rows, gone)] = -z[rows] @ links.T @ covariance
            yield rows, gone, links, covariance

    def _moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The conditional mean and standard deviation of each missing score."""
        z, deviations = self._scores(values), np.zeros(values.shape)
        for rows, gone, _, covariance in self._complete(z):
            deviations[np.ix_(rows, gone)] = np.sqrt(covariance.diagonal())
        return z, deviations


def _mean(margin: Margin, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The mean of x where its score is normal."""
    if margin.warp is None:
        return margin.inverse(mean)
    return (
        margin.inverse(mean[:, None] + deviation[:, None] * _HERMITE_NODES) @ _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
    )
