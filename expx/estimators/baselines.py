"""The parametric baselines: the same selection and fitted attributes, with statistics that are fixed in advance."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from expx.data import Table
from expx.density import Model, fit_gaussian, fit_pairwise
from expx.estimators.joint import JointEstimator
from expx.rows import Rows
from expx.rows.intake import require_numbers
from expx.runtime.workers import Workers
from expx.selection.design import Design
from expx.solver.glasso import GraphicalLasso as GraphicalLassoSolver
from expx.solver.path import NodeProblems
from expx.solver.problem import Penalty
from expx.statistics.dictionary.basis import build_dictionary
from expx.statistics.fixed import discrete_family, fixed_features


class Gaussian(JointEstimator):
    """The Gaussian graphical model, by the neighbourhood lasso. The options are those of `JointEstimator`."""

    _ranks: ClassVar[bool] = False
    _solver: ClassVar[type[NodeProblems]] = NodeProblems

    def _design(self, table: Table, rows: Rows, workers: Workers) -> Design:
        require_numbers(table, type(self).__name__)
        features = fixed_features(table.values, rows.weights, table.schema.varies, workers, ranks=self._ranks)
        return Design(features, Penalty(features.sizes), rows, workers, self.device, solver=self._solver)

    def _refit(self, table: Table, weights: np.ndarray, design: Design, edges: np.ndarray) -> Model:
        kinds = table.schema.kinds
        return fit_gaussian(table.values, weights, kinds, edges, normal_scores=self._ranks, workers=design.workers)


class Nonparanormal(Gaussian):
    """The Gaussian copula: a Gaussian graphical model of each column's normal scores."""

    _ranks = True


class GraphicalLasso(Gaussian):
    """The Gaussian graphical model, with scikit-learn's graphical lasso on the path in place of the node-wise one."""

    _solver = GraphicalLassoSolver
    _adjusts = False


class _Discrete(JointEstimator):
    _base: ClassVar[Literal["poisson", "ising"]]
    _continuous = False

    def _objection(self, x: np.ndarray) -> str | None:
        """Why the observed values `x` of a column do not suit this family."""
        raise NotImplementedError

    def _design(self, table: Table, rows: Rows, workers: Workers) -> Design:
        require_numbers(table, type(self).__name__)
        for column, x in zip(table.schema.columns, table.values.T, strict=True):
            if objection := self._objection(x[~np.isnan(x)]):
                raise ValueError(f"{type(self).__name__} cannot model column {column.name!r}: {objection}.")
        features = fixed_features(table.values, rows.weights, table.schema.varies, workers)
        # These families' conditional means are curved, so their tests need a dictionary too.
        features = replace(
            features, dictionary=build_dictionary(table.values, rows.weights, table.schema.kinds, workers)
        )
        family = discrete_family(table.values, rows.weights, table.schema.varies, self._base)
        return Design(features, Penalty(features.sizes), rows, workers, self.device, loss=family)

    def _refit(self, table: Table, weights: np.ndarray, design: Design, edges: np.ndarray) -> Model:
        kinds = table.schema.kinds
        return fit_pairwise(table.values, weights, kinds, [], edges, workers=design.workers, base=self._base)


class Poisson(_Discrete):
    """The Poisson graphical model, f(x) ∝ exp(Σ θ_s x_s + Σ θ_st x_s x_t − Σ log x_s!).

    On all counts that model exists only if no θ_st is positive. Here each column is truncated a little above its
    largest count, so both signs are allowed.
    """

    _base = "poisson"

    def _objection(self, x: np.ndarray) -> str | None:
        return "it holds negative or fractional values" if np.any((x < 0) | (x != np.rint(x))) else None


class Ising(_Discrete):
    """The Ising model, for columns with two values each, however they are coded."""

    _base = "ising"

    def _objection(self, x: np.ndarray) -> str | None:
        levels = len(np.unique(x))
        return f"it has {levels} different values, not two" if levels > 2 else None
