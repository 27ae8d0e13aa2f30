"""The default estimator."""

from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from expx.data import Table
from expx.density import PairwiseModel, fit_pairwise
from expx.devices import array_library
from expx.estimators.joint import JointEstimator
from expx.selection.choice import Design, block_factors
from expx.solver.problem import Penalty
from expx.statistics.dictionary import build_dictionary, evaluate
from expx.statistics.features import Features
from expx.statistics.function import Statistic
from expx.statistics.learning import LearnedStatistics, learn_statistics
from expx.workers import Workers


class Expxorcist(JointEstimator):
    """A sparse pairwise model, f(x) ∝ exp(Σ C_s(x_s) + Σ B_s(x_s)ᵀ Θ_st B_t(x_t)), with every B_s and C_s learned.

    The options are those of `JointEstimator`; none is needed.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> model = Expxorcist(random_state=0).fit({"x": x, "y": x**2 + noise})
    >>> model.edges_[["source", "target", "sign"]].values.tolist()
    [['x', 'y', 0]]
    """

    model_: PairwiseModel

    @property
    def statistics_(self) -> dict[Any, Statistic]:
        """B_s by column name: call one on some values to see how that column acts on its neighbours."""
        check_is_fitted(self)
        return dict(zip(self.schema_.names, self.model_.statistics, strict=True))

    def _design(self, table: Table, weights: np.ndarray, workers: Workers) -> Design:
        kinds = table.schema.kinds
        dictionary = build_dictionary(table.values, weights, kinds, workers, array_library(self.device))
        found = learn_statistics(dictionary, weights, np.array(kinds) == "categorical", workers)
        values = evaluate(found.tables, found.sizes, dictionary.position, workers)
        features = Features(values, found.sizes, dictionary.position >= 0, True, found)
        return Design(features, Penalty(found.sizes, block_factors(found.sizes.max())), workers, self.device)

    def _refit(self, table: Table, weights: np.ndarray, design: Design, edges: np.ndarray) -> PairwiseModel:
        learned = cast(LearnedStatistics, design.features.learned)
        dictionary, tables, sizes = learned.dictionary, learned.tables, learned.sizes
        statistics = [dictionary.statistic(s, tables[s, :size]) for s, size in enumerate(sizes)]
        kinds = table.schema.kinds
        return fit_pairwise(table.values, weights, kinds, statistics, edges, workers=design.workers)
