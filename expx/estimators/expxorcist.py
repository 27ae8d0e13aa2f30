"""The default estimator."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from expx.data import Table
from expx.data.tallies import find_tallies
from expx.density import Model, fit_pairwise
from expx.estimators.joint import JointEstimator
from expx.rows import Rows
from expx.runtime.devices import array_library
from expx.runtime.workers import Workers
from expx.selection.design import Design, block_penalty
from expx.statistics.dictionary.basis import Dictionary, build_dictionary
from expx.statistics.dictionary.function import Statistic
from expx.statistics.features import Features
from expx.statistics.learning.levels import pool_level_scores
from expx.statistics.learning.rounds import LearnedStatistics, learn_statistics


class Expxorcist(JointEstimator):
    """A sparse pairwise model, f(x) ∝ exp(Σ C_s(x_s) + Σ B_s(x_s)ᵀ Θ_st B_t(x_t)), with every B_s and C_s learned.

    The options are those of `JointEstimator`; none is needed.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> model = Expxorcist(random_state=0).fit({"x": x, "y": x**2 + noise})
    >>> model.edges_[["source", "target", "sign"]].values.tolist()
    [['x', 'y', 0]]
    """

    model_: Model
    _learns = True

    @property
    def statistics_(self) -> dict[Any, Statistic]:
        """B_s by column name: call one on some values to see how that column acts on its neighbours."""
        check_is_fitted(self)
        return dict(zip(self.schema_.names, self.model_.statistics, strict=True))

    def _design(self, table: Table, rows: Rows, workers: Workers) -> Design:
        # Learning sees the rows as they stand, but the tests will see them nearly independent: so it meets halfway.
        kinds, worth = table.schema.kinds, rows.weights / np.sqrt(rows.inflation)
        scores, cost = pool_level_scores(table.values, worth, table.schema)
        dictionary = build_dictionary(table.values, rows.weights, kinds, workers, array_library(self.device), scores)
        found = learn_statistics(dictionary, worth, cost, workers)
        features = Features.of(found.statistics, dictionary, workers)
        features = replace(features, learned=found, tallies=find_tallies(table.values))
        return Design(features, block_penalty(features.sizes), rows, workers, self.device)

    def _refit(self, table: Table, weights: np.ndarray, design: Design, edges: np.ndarray) -> Model:
        dictionary = cast(Dictionary, design.features.dictionary)
        tables, sizes, *_ = cast(LearnedStatistics, design.features.learned).statistics
        statistics = [dictionary.statistic(s, tables[s, :size]) for s, size in enumerate(sizes)]
        kinds = table.schema.kinds
        return fit_pairwise(table.values, weights, kinds, statistics, edges, workers=design.workers)
