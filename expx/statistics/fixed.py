"""The statistics of the parametric baselines, which are not learned: the value itself, or its normal score."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtri

from expx.runtime.kernels import kernel
from expx.runtime.workers import Workers
from expx.solver.likelihood import Likelihood
from expx.statistics.features import Features
from expx.statistics.scaling import standardise

CELLS_PER_TASK = 100_000
LEAST_DEVIATION = 1e-8  # As a share of the column's range.
ROOT_STEP = 0.4  # The square root of a Poisson count has deviation ½, so finer nodes add nothing.


def normal_scores(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Φ⁻¹(rank / (n + 1)) for each row of `x`, with ties at their mean rank and NaN left missing."""
    x = np.ascontiguousarray(x)
    missing = np.isnan(x)
    order = np.argsort(np.where(missing, np.inf, x) if missing.any() else x, axis=1)  # NaN makes sorting slow.
    result = np.empty(x.shape)
    np.put_along_axis(result, order, ndtri(_mid_ranks(x, order, weights)), axis=1)
    return result


@kernel
def _mid_ranks(x: np.ndarray, order: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """rank / (n + 1), in the given order."""
    result = np.full(x.shape, np.nan)
    for s in range(len(x)):
        total, below, first = 0.0, 0.0, 0
        for i in range(len(weights)):
            total += weights[i] * (x[s, i] == x[s, i])
        while first < len(weights):
            value, last, tied = x[s, order[s, first]], first, 0.0
            while last < len(weights) and x[s, order[s, last]] == value:
                tied, last = tied + weights[order[s, last]], last + 1
            if last == first:
                break
            while first < last:
                result[s, first], first = (2 * below + tied + 1) / (2 * total + 2), first + 1
            below += tied
    return result


def _standard_scores(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row of `x`, in any units, standardised and 0 where missing; and its mean and deviation."""
    seen, low = ~np.isnan(x), np.nan_to_num(np.fmin.reduce(x, axis=1))
    scores = np.where(seen, x - low[:, None], 0.0)
    span = scores.max(1).clip(1e-300)  # Squares of extreme units would overflow.
    scores /= span[:, None]
    mean, deviation = standardise(scores, seen, weights, LEAST_DEVIATION**2)
    return scores, low + mean * span, np.maximum(deviation, LEAST_DEVIATION) * span


def fixed_features(
    values: np.ndarray, weights: np.ndarray, varies: np.ndarray, workers: Workers, *, ranks: bool = False
) -> Features:
    """One standardised statistic for each column that varies."""
    columns = np.flatnonzero(varies)
    result = np.empty((len(columns), len(values)), np.float32)

    def fill(_: None, block: range) -> None:
        x = values.T[columns[block]]
        result[block.start : block.stop] = _standard_scores(normal_scores(x, weights) if ranks else x, weights)[0]

    workers.local().map(fill, None, workers.blocks(len(columns), max(1, CELLS_PER_TASK // len(values))))
    observed = np.ascontiguousarray(~np.isnan(values.T))
    return Features(result, varies.astype(np.int64), observed, np.ones(len(columns)), np.zeros(len(columns)))


@dataclass(frozen=True)
class DiscreteFamily:
    """Poisson or Ising conditionals, as standardised statistics on each column's levels."""

    values: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    levels: np.ndarray
    log_measure: np.ndarray

    def _features(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.nan_to_num((values - self.centre) / self.scale).T, np.float32)

    def __call__(self, weights: np.ndarray) -> Likelihood:
        """The node problems under these row weights."""
        basis = np.ascontiguousarray(((self.levels - self.centre[:, None]) / self.scale[:, None])[:, None])
        return Likelihood.on_rows(self._features, self.values, weights, basis, self.log_measure, learns_statistic=False)


def discrete_family(values: np.ndarray, weights: np.ndarray, varies: np.ndarray, base: str) -> DiscreteFamily:
    """Each base measure is tilted to its column's mean, so that the path starts from an intercept near zero."""
    _, centre, scale = _standard_scores(values.T, weights)
    scale = np.where(varies, scale, 1.0)
    low, high = np.nan_to_num(np.fmin.reduce(values)), np.nan_to_num(np.fmax.reduce(values))
    if base == "ising":
        share = ((centre - low) / np.where(varies, high - low, 1.0)).clip(1e-9, 1 - 1e-9)
        return DiscreteFamily(values, centre, scale, np.column_stack([low, high]), np.log(np.c_[1 - share, share]))
    limit = np.ceil(high + 2 * np.sqrt(high) + 1)  # Truncation is what lets counts depend positively on each other.
    counts = np.unique(
        np.rint(np.arange(0, np.sqrt(limit.max()) + 1, ROOT_STEP / 2 if limit.max() < 200 else ROOT_STEP) ** 2)
    )
    log_measure = np.log(np.gradient(counts)) - gammaln(counts + 1) + np.outer(np.log(centre.clip(1e-9)), counts)
    log_measure = np.where(counts <= limit[:, None], log_measure - centre[:, None], -1e9)
    return DiscreteFamily(values, centre, scale, np.minimum(counts, limit[:, None]), log_measure)
