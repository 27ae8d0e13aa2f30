"""A table's statistics, evaluated: what the node problems and the edge tests work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from expx.runtime.devices import is_positive_definite, library_of, to_host
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers
from expx.solver.squares import LeastSquares
from expx.statistics.dictionary.basis import Dictionary, evaluate
from expx.statistics.learning.completion import Statistics
from expx.statistics.learning.rounds import LearnedStatistics
from expx.statistics.moments import gram_matrix


@dataclass(frozen=True)
class Features:
    """`values` (Σ sizes, n) holds each column's statistics: centred, uncorrelated, of unit variance, 0 if missing.

    `observed` is (p, n), and lies on the same device. `trend` and `spread` are each statistic's correlation with its
    column's normal score and with that score's size. A `dictionary` says that a conditional mean need not be linear in
    the statistics. `past` is what each statistic's earlier rows predicted, where `values` have been rid of that.
    `tallies` marks the columns that count things, where nearly all do, so that a row has a depth.
    """

    values: Any
    sizes: np.ndarray
    observed: Any
    trend: np.ndarray
    spread: np.ndarray
    dictionary: Dictionary | None = None
    learned: LearnedStatistics | None = None
    past: np.ndarray | None = None
    tallies: np.ndarray | None = None

    @staticmethod
    def of(statistics: Statistics, dictionary: Dictionary, workers: Workers) -> Features:
        """Some tabulated statistics, at the rows that their dictionary was built on."""
        tables, sizes, trend, spread = statistics
        values = evaluate(tables, sizes, dictionary.position, workers)
        return Features(values, sizes, dictionary.position >= 0, trend, spread, dictionary)

    @property
    def starts(self) -> np.ndarray:
        return np.concatenate(([0], np.cumsum(self.sizes)))

    @property
    def owners(self) -> np.ndarray:
        """The column of each statistic."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def ordered(self) -> np.ndarray:
        """Which columns have a normal score, or a scale of levels in its place."""
        return np.bincount(self.owners, self.trend**2, len(self.sizes)) > 0.5

    @property
    def are_learned(self) -> np.ndarray:
        """Which statistics learning chose, or all of a column's where it chose none."""
        counts = (
            self.sizes if self.learned is None else np.where(self.learned.learned, self.learned.learned, self.sizes)
        )
        return np.asarray(np.arange(len(self.trend)) < (self.starts[:-1] + counts)[self.owners])

    @cached_property
    def complete(self) -> bool:
        """Whether no cell is missing from a column that varies."""
        return bool(to_host(self.observed.all(1))[self.sizes > 0].all())

    def on(self, xp: Any) -> Features:
        """The same features in the memory of the array library `xp`."""
        move = to_host if xp is np else xp.asarray
        return replace(self, values=move(self.values), observed=move(self.observed))

    def least_squares(self, weights: np.ndarray, workers: Workers) -> LeastSquares:
        """The regressions of each column's statistics on the others', under these row weights."""
        xp, width = library_of(self.values), len(self.values)
        require_memory(4 * width**2 + self.values.nbytes, f"The Gram matrix of {width:,} statistics")
        rows = np.flatnonzero(weights)
        root = xp.asarray(np.sqrt(weights[rows] / weights.sum()), dtype=np.float32)

        def moments(array: Any) -> Any:
            return gram_matrix((array if weights.all() else array.take(xp.asarray(rows), axis=1)) * root, workers)

        gram = moments(self.values)
        if not self.complete:
            owner = xp.asarray(self.owners)
            gram = _undo_missing(gram, xp.maximum(moments(self.observed), 1e-9), owner)
        return LeastSquares(gram, self.starts)


def _undo_missing(gram: Any, shared: Any, owner: Any) -> Any:
    """Move from the moments of the zero-filled table toward pairwise-complete ones, while they stay a Gram matrix."""
    xp = library_of(gram)
    alone = xp.sqrt(shared.diagonal())
    safe = alone[:, None] * alone
    for reach in (1.0, 0.8, 0.5):
        trial = gram * (reach / shared + (1 - reach) / safe)[owner].take(owner, axis=1)
        if is_positive_definite(trial + 1e-5 * xp.eye(len(trial), dtype=np.float32)):
            return trial
    return gram / safe[owner].take(owner, axis=1)
