"""A fitted pairwise distribution, on encoded values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any

import numpy as np

from expx.density import integrals, predictions, sampling
from expx.density.calibration import calibrate
from expx.density.estimate import Estimate
from expx.density.field import Field
from expx.statistics.function import Statistic
from expx.workers import Workers, single_threaded_blas

ONE_THREAD = Workers(1)
BATCH_CELLS = 1 << 20
MIXTURE_DRAWS = 2048


@dataclass(frozen=True, eq=False)
class PairwiseModel:
    """f(x) = exp(Σ C_s(x_s) + Σ B_s(x_s)ᵀ Θ_st B_t(x_t)) / Z, with each edge's strength as a partial correlation.

    `shares` is the data's distribution over each column's nodes, which the base measures of `fitted` are calibrated
    to when a density is first needed; it is empty where they must stay as they are. `cache` holds that result, and Z.
    """

    fitted: Field
    strengths: np.ndarray
    shares: np.ndarray
    cache: dict[str, Any] = dataclass_field(default_factory=dict, repr=False)

    @property
    def edges(self) -> np.ndarray:
        return self.fitted.edges

    @property
    def statistics(self) -> list[Statistic]:
        return [grid.statistic for grid in self.fitted.grids]

    @property
    def blocks(self) -> list[np.ndarray]:
        """Θ_st for each edge."""
        return [self.fitted.block(edge) for edge in range(len(self.edges))]

    def interaction(self, s: int, t: int, x_s: np.ndarray, x_t: np.ndarray) -> np.ndarray:
        """B_s(x_s)ᵀ Θ_st B_t(x_t) on two grids of values, as (len(x_s), len(x_t)); zero where there is no edge."""
        field = self.fitted
        return field.grids[s].statistic(x_s) @ field.between(s, t) @ field.grids[t].statistic(x_t).T

    def field(self, workers: Workers = ONE_THREAD) -> Field:
        """The unnormalised density, calibrated on first use."""
        if "field" not in self.cache:
            with single_threaded_blas():
                self.cache["field"] = calibrate(self.fitted, self.shares, workers) if len(self.shares) else self.fitted
        return self.cache["field"]

    def log_partition(self, workers: Workers = ONE_THREAD) -> Estimate:
        """log Z, computed on first use."""
        if "log_partition" not in self.cache:
            self.cache["log_partition"] = integrals.log_partition(self.field(workers), workers)
        return self.cache["log_partition"]

    def log_density(self, values: np.ndarray, workers: Workers = ONE_THREAD) -> np.ndarray:
        """The log-density of each row's observed cells."""
        result = np.zeros(len(values))
        for rows in self._batches(np.flatnonzero(~np.isnan(values).all(axis=1))):
            result[rows] = (
                integrals.log_marginal(self.field(workers), values[rows], workers) - self.log_partition(workers).value
            )
        return result

    def conditional_log_density(self, values: np.ndarray, workers: Workers = ONE_THREAD) -> np.ndarray:
        """log f(x_s | the row's other observed cells), with NaN where x_s is missing."""
        result = np.empty(values.shape)
        for rows in self._batches(np.arange(len(values))):
            result[rows] = predictions.conditional_log_density(self.field(workers), values[rows], workers)
        return result

    def draw(
        self, n: int, evidence: np.ndarray, rng: np.random.Generator, workers: Workers = ONE_THREAD
    ) -> tuple[np.ndarray, int]:
        """n rows that keep the cells of `evidence` that are not NaN, and how many chains they came from in turn."""
        with single_threaded_blas():
            return sampling.draw(self.field(workers), n, evidence, rng, workers)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """Drawn rows as the table could hold them, which this model's already are."""
        return values

    def column_log_density(
        self, s: int, x: np.ndarray, evidence: np.ndarray, workers: Workers = ONE_THREAD
    ) -> np.ndarray:
        """log f(x_s | evidence) at each of `x`."""
        others = evidence[None]
        if np.isnan(evidence[self.fitted.neighbours[[s]].indices]).any():
            others, _ = self.draw(MIXTURE_DRAWS, evidence, np.random.default_rng(integrals.SEED), workers)
        return predictions.mixture_log_density(self.field(workers), s, others, x)

    def summarise(
        self, values: np.ndarray, s: int, levels: Sequence[float], workers: Workers = ONE_THREAD
    ) -> np.ndarray:
        """For rows in which column s is missing: its mean, then its quantiles at `levels`."""
        pieces = predictions.Pieces(self.field(workers), s, parts=4)
        result = np.empty((len(values), 1 + len(levels)))
        for rows in self._batches(np.arange(len(values)), len(pieces.lower)):
            ((_, _, probabilities),) = predictions.predictive(
                self.field(workers), values[rows], {s: pieces}, 4, workers
            )
            quantiles = [pieces.quantile(probabilities, level) for level in levels]
            result[rows] = np.column_stack([pieces.mean(probabilities), *quantiles])
        return np.full_like(result, np.nan) if self.fitted.grids[s].measure == "empty" else result

    def fill(self, values: np.ndarray, unordered: Sequence[bool], workers: Workers = ONE_THREAD) -> np.ndarray:
        """Put each missing cell at its conditional mean; if discrete, its median; if `unordered`, its mode."""
        grids, missing, filled = self.fitted.grids, np.isnan(values), values.copy()
        columns = [s for s in np.flatnonzero(missing.any(axis=0)).tolist() if grids[s].measure != "empty"]
        pieces = {s: predictions.Pieces(self.field(workers), s, parts=1) for s in columns}
        for rows in self._batches(np.flatnonzero(missing.any(axis=1)), 16 * len(columns)):
            for s, gone, probabilities in predictions.predictive(self.field(workers), values[rows], pieces, 1, workers):
                if grids[s].measure == "line":
                    filled[rows[gone], s] = pieces[s].mean(probabilities)
                elif unordered[s]:
                    filled[rows[gone], s] = pieces[s].mode(probabilities)
                else:
                    filled[rows[gone], s] = pieces[s].quantile(probabilities, 0.5)
        return filled

    def _batches(self, rows: np.ndarray, extra_width: int = 0) -> Iterator[np.ndarray]:
        size = max(256, BATCH_CELLS // (len(self.fitted.grids) + extra_width))
        return (rows[start : start + size] for start in range(0, len(rows), size))
