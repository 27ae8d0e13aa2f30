"""What a density answers, on encoded values, and how one that keeps its columns in its own order meets the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expx.density.chain.density import ChainDensity
from expx.density.gaussian import GaussianDensity
from expx.runtime.workers import Workers


@dataclass(frozen=True, eq=False)
class Ordered:
    """Column k of `density` is column `order[k]` of the table. NaN marks a cell that is missing, or not given."""

    order: np.ndarray
    density: ChainDensity | GaussianDensity

    @cached_property
    def place(self) -> np.ndarray:
        return self.order.argsort()

    def log_density(self, values: np.ndarray, workers: Workers) -> np.ndarray:
        """The log-density of each row's observed cells."""
        return self.density.log_density(values[:, self.order], workers)

    def conditional_log_density(self, values: np.ndarray, workers: Workers) -> np.ndarray:
        """log f(x_s | the row's other observed cells), with NaN where x_s is missing."""
        return self.density.conditional_log_density(values[:, self.order], workers)[:, self.place]

    def draw(
        self, n: int, evidence: np.ndarray, rng: np.random.Generator, workers: Workers, as_data: bool = True
    ) -> tuple[np.ndarray, float]:
        """n rows that keep the `evidence`, and the share of them that are as good as independent.

        They are rounded and bounded `as_data` are, or else follow the density to the letter.
        """
        values, share = self.density.draw(n, evidence[self.order], rng, workers, as_data)
        return values[:, self.place], share

    def exact_covariance(self, evidence: np.ndarray) -> np.ndarray | None:
        """The covariance given `evidence`, where it has a closed form."""
        if isinstance(self.density, GaussianDensity) and self.density.is_linear:
            return self.density.covariance(evidence[self.order])[np.ix_(self.place, self.place)]
        return None

    def column_log_density(self, s: int, x: np.ndarray, evidence: np.ndarray, workers: Workers) -> np.ndarray:
        """log f(x_s | evidence) at each of `x`."""
        return self.density.column_log_density(self.place[s], x, evidence[self.order], workers)

    def summarise(self, values: np.ndarray, s: int, levels: Sequence[float], workers: Workers) -> np.ndarray:
        """For rows in which column s is missing: its mean, then its quantiles at `levels`."""
        return self.density.summarise(values[:, self.order], self.place[s], levels, workers)

    def fill(self, values: np.ndarray, unordered: Sequence[bool], workers: Workers) -> np.ndarray:
        """Put each missing cell at its conditional mean; if discrete, its median; if `unordered`, its mode."""
        return self.density.fill(values[:, self.order], [unordered[s] for s in self.order], workers)[:, self.place]

    def scores(self, s: int, x: np.ndarray) -> np.ndarray:
        """The normal scores of some values of column s."""
        return self.density.marginals[self.place[s]].scores(np.asarray(x, float))[0]
