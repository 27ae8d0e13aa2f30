"""The multivariate normal distribution of the columns' scores, which every family of density has."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg


@dataclass(frozen=True, eq=False)
class ScoreGaussian:
    """`whitener` is lower triangular, and turns a row of scores into independent standard normal residuals.

    It is `direct` plus, below the diagonal, the product of two (columns, factors) `through_factors`. So a wide model
    is small to save.
    """

    direct: np.ndarray
    through_factors: np.ndarray | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ScoreGaussian, (self.direct, self.through_factors)

    @cached_property
    def whitener(self) -> np.ndarray:
        whitener = self.direct.astype(float, order="C")
        if self.through_factors is not None:
            slopes, directions = self.through_factors.astype(float)
            whitener += np.tril(slopes @ directions.T, -1)
        return whitener

    @cached_property
    def precision(self) -> np.ndarray:
        return np.asarray(self.whitener.T @ self.whitener)

    def complete(self, z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Put each missing score at its conditional mean, in place. For each pattern of missing cells, yield its
        rows, its columns, their rows of the precision, and their conditional covariance."""
        missing = np.isnan(z)
        z[missing] = 0
        patterns: dict[bytes, list[int]] = {}
        for i in np.flatnonzero(missing.any(axis=1)).tolist():
            patterns.setdefault(missing[i].tobytes(), []).append(i)
        for rows in map(np.array, patterns.values()):
            gone = np.flatnonzero(missing[rows[0]])
            links = self.precision[gone]
            covariance = np.linalg.inv(links[:, gone])
            z[rows[:, None], gone] = -z[rows] @ links.T @ covariance
            yield rows, gone, links, covariance

    def moments(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The conditional mean and standard deviation of each missing score."""
        z, deviations = z.copy(), np.zeros(z.shape)
        for rows, gone, _, covariance in self.complete(z):
            deviations[rows[:, None], gone] = np.sqrt(covariance.diagonal())
        return z, deviations

    def leave_one_out(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Complete `z` in place. For each score, given the other observed ones: its precision, and that
        times its distance from its mean."""
        precisions = np.tile(self.precision.diagonal(), (len(z), 1))
        for rows, gone, links, covariance in self.complete(z):
            precisions[rows] -= (links * (covariance @ links)).sum(axis=0)
            precisions[rows[:, None], gone] = 1 / covariance.diagonal()
        return precisions, z @ self.precision

    def draw(self, n: int, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(missing, n) draws of the scores that one row lacks."""
        free = np.isnan(z)
        noise = rng.standard_normal((free.sum(), n))
        if free.all():
            return np.asarray(linalg.solve_triangular(self.whitener, noise, lower=True))
        links = self.precision[free]
        root = np.linalg.cholesky(links[:, free])
        offsets = linalg.solve_triangular(root, links @ np.nan_to_num(z), lower=True)
        return np.asarray(linalg.solve_triangular(root, noise - offsets[:, None], lower=True, trans="T"))
