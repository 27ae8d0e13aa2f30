"""A table's statistics, evaluated: what the node problems and the edge tests work on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from expx.data import require_memory
from expx.solver.squares import LeastSquares
from expx.statistics.learning import LearnedStatistics
from expx.statistics.moments import gram_matrix
from expx.workers import Workers


@dataclass(frozen=True)
class Features:
    """`values` (Σ sizes, n) holds each column's statistics: centred, uncorrelated, of unit variance, 0 if missing.

    `observed` is (p, n). `curved` says that a conditional mean need not be linear in the statistics.
    """

    values: np.ndarray
    sizes: np.ndarray
    observed: np.ndarray
    curved: bool = False
    learned: LearnedStatistics | None = None

    @property
    def starts(self) -> np.ndarray:
        return np.concatenate(([0], np.cumsum(self.sizes)))

    @property
    def trend(self) -> np.ndarray:
        """Each statistic's correlation with its column's normal score; zero for a category, which has no order."""
        if self.learned is None:
            return np.ones(len(self.values))
        dictionary, tables = self.learned.dictionary, self.learned.tables
        weighted_score = dictionary.mass * dictionary.tabulate(dictionary.landmarks[:, :1])[:, 0]
        return np.asarray(
            np.einsum("skj,sj->sk", tables, weighted_score)[np.arange(tables.shape[1]) < self.sizes[:, None]]
        )

    def least_squares(self, weights: np.ndarray, workers: Workers, xp: Any = np) -> LeastSquares:
        """The regressions of each column's statistics on the others', under these row weights."""
        width = len(self.values)
        require_memory(4 * width**2 + self.values.nbytes, f"The Gram matrix of {width:,} statistics")
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        root = np.sqrt(weights[rows] / weights.sum()).astype(np.float32)
        gram = gram_matrix(self.values[:, rows] * root, workers, xp)
        if not self.observed[self.sizes > 0].all():
            shared = gram_matrix(self.observed[:, rows] * root, workers, xp)
            gram = _undo_missing(gram, np.maximum(shared, 1e-9), np.repeat(np.arange(len(self.sizes)), self.sizes))
        return LeastSquares(gram, self.starts)


def _undo_missing(gram: np.ndarray, shared: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Move from the moments of the zero-filled table toward pairwise-complete ones, while they stay a Gram matrix."""
    alone = np.sqrt(shared.diagonal())
    safe = np.outer(alone, alone)
    for reach in (1.0, 0.8, 0.5):
        trial = gram * (reach / shared + (1 - reach) / safe)[np.ix_(owner, owner)]
        if linalg.lapack.spotrf(trial + np.diag(np.full(len(trial), 1e-5, np.float32)), overwrite_a=True)[1] == 0:
            return np.asarray(trial)
    return np.asarray(gram / safe[np.ix_(owner, owner)])
