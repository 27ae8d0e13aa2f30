"""A fitted Gaussian or nonparanormal distribution, on encoded values. Every answer is in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.density.chain.lanes import LOG_ROOT_TWO_PI
from expx.density.marginals.normal import NormalMarginal
from expx.density.normal_scores import ScoreGaussian
from expx.runtime.workers import Workers

_HERMITE_NODES, _HERMITE_WEIGHTS = special.roots_hermitenorm(32)


@dataclass(frozen=True, eq=False)
class GaussianDensity:
    """The columns' standard scores are jointly normal. Every column counts as continuous in a density."""

    marginals: tuple[NormalMarginal, ...]
    gaussian: ScoreGaussian

    @property
    def is_linear(self) -> bool:
        return all(marginal.warp is None for marginal in self.marginals)

    def log_density(self, values: np.ndarray, workers: Workers) -> np.ndarray:
        (z, log_slopes), whitener = self._scores(values), self.gaussian.whitener
        result = np.nansum(log_slopes, axis=1) + (np.log(whitener.diagonal()) - LOG_ROOT_TWO_PI).sum()
        for rows, gone, _, covariance in self.gaussian.complete(z):
            result[rows] += len(gone) * LOG_ROOT_TWO_PI + np.linalg.slogdet(covariance)[1] / 2
        return np.asarray(result - ((z @ whitener.T) ** 2).sum(axis=1) / 2)

    def conditional_log_density(self, values: np.ndarray, workers: Workers) -> np.ndarray:
        z, log_slopes = self._scores(values)
        precisions, pulls = self.gaussian.leave_one_out(z)
        return np.asarray((np.log(precisions) - pulls**2 / precisions) / 2 - LOG_ROOT_TWO_PI + log_slopes)

    def draw(
        self, n: int, evidence: np.ndarray, rng: np.random.Generator, workers: Workers, as_data: bool
    ) -> tuple[np.ndarray, float]:
        values, free = np.tile(evidence, (n, 1)), np.flatnonzero(np.isnan(evidence))
        # Evidence beyond the data may take other columns beyond them too.
        usual = not any(
            x < m.support.least or x > m.support.greatest for m, x in zip(self.marginals, evidence, strict=True)
        )
        for s, z in zip(free, self.gaussian.draw(n, self._scores(evidence[None])[0][0], rng), strict=True):
            marginal = self.marginals[s]
            x = marginal.values(z)
            if as_data:
                x = marginal.support.within_reach(x) if usual and marginal.warp is not None else x
                x = marginal.support.rounded(marginal.allowed(x))
            values[:, s] = x
        return values, 1.0

    def covariance(self, evidence: np.ndarray) -> np.ndarray:
        """The covariance of the columns given `evidence`, if the model `is_linear`."""
        free, result = np.isnan(evidence), np.zeros((len(evidence), len(evidence)))
        scales = np.array([marginal.scale for marginal in self.marginals])[free]
        result[np.ix_(free, free)] = np.linalg.inv(self.gaussian.precision[np.ix_(free, free)]) * np.outer(
            scales, scales
        )
        return result

    def column_log_density(self, s: int, x: np.ndarray, evidence: np.ndarray, workers: Workers) -> np.ndarray:
        mean, deviation = (moment[0, s] for moment in self.gaussian.moments(self._scores(evidence[None])[0]))
        z, log_slopes = self.marginals[s].scores(x)
        return np.asarray(log_slopes - ((z - mean) / deviation) ** 2 / 2 - LOG_ROOT_TWO_PI - np.log(deviation))

    def summarise(self, values: np.ndarray, s: int, levels: Sequence[float], workers: Workers) -> np.ndarray:
        mean, deviation = (moment[:, s] for moment in self.gaussian.moments(self._scores(values)[0]))
        marginal = self.marginals[s]
        quantiles = [marginal.allowed(marginal.values(mean + deviation * special.ndtri(level))) for level in levels]
        return np.column_stack([_mean(marginal, mean, deviation), *quantiles])

    def fill(self, values: np.ndarray, unordered: Sequence[bool], workers: Workers) -> np.ndarray:
        (means, deviations), filled = self.gaussian.moments(self._scores(values)[0]), values.copy()
        for s, marginal in enumerate(self.marginals):
            gone = np.isnan(values[:, s])
            filled[gone, s] = marginal.allowed(_mean(marginal, means[gone, s], deviations[gone, s]))
        return filled

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """The (rows, columns) scores, and their log slopes."""
        columns = [marginal.scores(x) for marginal, x in zip(self.marginals, values.T, strict=True)]
        return np.ascontiguousarray(np.transpose(columns, (1, 2, 0)))


def _mean(marginal: NormalMarginal, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """The mean of x where its score is normal."""
    if marginal.warp is None:
        return marginal.support.bounded(marginal.values(mean))
    x = marginal.support.bounded(marginal.values(mean[:, None] + deviation[:, None] * _HERMITE_NODES))
    return np.asarray(x @ _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum())
