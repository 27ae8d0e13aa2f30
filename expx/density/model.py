"""What an estimator keeps of its fit: the edges and statistics at once, and the density when it is first wanted."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Any, Literal

import numpy as np

from expx.data import Kind
from expx.density.fitting.chain import fit_chain
from expx.density.fitting.gaussian import fit_normal
from expx.density.ordered import Ordered
from expx.rows.weights import effective_size, with_total
from expx.runtime.blas import single_threaded_blas
from expx.runtime.devices import share_out
from expx.runtime.workers import Workers
from expx.statistics.dictionary.function import Statistic

Base = Literal["learned", "poisson", "ising"]

# The density of a taller table is fitted on this many random rows: a correlation's standard error is then 0.002.
MOST_ROWS = 200_000
LARGEST_MEAN_WEIGHT = 100.0
CELLS_PER_TASK = 1 << 21


class Model:
    """`edges` is (edges, 2) positions of columns. `statistics` has each column's B_s, and none for a Gaussian model.

    `density` is a fitted density, or a function that fits one. The function and the rows that it holds are dropped
    once it has run, and it is run before the model is saved, pickled or copied.
    """

    def __init__(
        self, edges: np.ndarray, statistics: Sequence[Statistic], density: Ordered | Callable[[Workers], Ordered]
    ) -> None:
        self.edges, self.statistics, self._density, self._lock = edges, list(statistics), density, Lock()
        self.workers = Workers()

    def density(self, workers: Workers | None = None) -> Ordered:
        with self._lock:
            if not isinstance(self._density, Ordered):
                with single_threaded_blas():
                    self._density = self._density(workers or self.workers)
            return self._density

    def features(self, s: int, x: np.ndarray) -> np.ndarray:
        """B_s(x), as (values, statistics)."""
        return self.statistics[s](x) if self.statistics else self.density().scores(s, x)[:, None]

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.edges, self.statistics, self.density())


def fit_pairwise(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    statistics: Sequence[Statistic],
    edges: np.ndarray,
    *,
    workers: Workers,
    base: Base = "learned",
) -> Model:
    """The model whose density is a chain of conditionals along `edges`, tilted by roughly orthonormal `statistics`.

    With a fixed `base` those are not used: B(x) = x, and every column is a count or has two levels.
    """
    if base not in ("learned", "poisson", "ising"):
        raise ValueError(f"base must be 'learned', 'poisson' or 'ising', not {base!r}.")
    (values, weights), edges = _private_rows(values, weights, workers), np.array(edges, np.int64).reshape(-1, 2)
    if base != "learned":
        kinds = ["count" if base == "poisson" else "binary"] * len(kinds)
        statistics = [_identity(x) for x in values.T]
    model = Model(edges, statistics, partial(fit_chain, values, weights, list(kinds), list(statistics), edges))
    model.workers = workers.local()
    return model


def fit_gaussian(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    edges: np.ndarray,
    *,
    normal_scores: bool,
    workers: Workers,
) -> Model:
    """The model in which the columns, or their `normal_scores`, are jointly normal."""
    edges = np.array(edges, np.int64).reshape(-1, 2)
    values, weights = _private_rows(values, weights, workers)
    return Model(edges, [], partial(fit_normal, values, weights, list(kinds), edges, normal_scores))


def _private_rows(values: np.ndarray, weights: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the rows that have weight. Whole weights count as repeats; very small or large ones in proportion."""
    rows = np.flatnonzero(weights > 0)
    if len(rows) > MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
    kept = np.empty((len(rows), values.shape[1]), order="F")

    def copy(_: None, block: range) -> None:
        columns = values.T[block.start : block.stop]
        kept.T[block.start : block.stop] = columns if len(rows) == len(values) else columns.take(rows, axis=1)

    pool, blocks = share_out(np, workers, values.shape[1], len(rows), CELLS_PER_TASK)
    pool.map(copy, None, blocks)
    weights = np.asarray(weights, float)[rows]
    total = min(max(weights.sum(), effective_size(weights)), LARGEST_MEAN_WEIGHT * len(weights))
    return kept, weights if total == weights.sum() else with_total(weights, total)


def _identity(x: np.ndarray) -> Statistic:
    ends = np.unique(np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)]))
    return Statistic(ends, ends[:, None][:, : len(ends) - 1])
