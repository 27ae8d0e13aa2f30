"""The course of a fit for every estimator that ends in one symmetric model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from expx.data import Table
from expx.density import Model, fit_gaussian
from expx.edge_tests.tester import compiling_tests_ahead
from expx.estimators.family import Family
from expx.estimators.forecasting import Series, SeriesMixin
from expx.estimators.nodes import labelled
from expx.estimators.options import check_choice, check_min_weight, check_selection
from expx.estimators.preparation import Prepared, prepare
from expx.rows import Rows
from expx.runtime.blas import single_threaded_blas
from expx.selection.choice import METHODS, Request, select
from expx.selection.design import Design
from expx.selection.scores import RULES
from expx.solver.trace import Path, trace_path


class JointEstimator(SeriesMixin, Family):
    """Statistics, then a path of node-wise group lassos, then a selection, then a joint density.

    Args:
        selection: "fdr" tests every edge; "cv", "ebic" and "stability" are the alternatives.
        fdr: the false discovery rate that "fdr" aims to stay within.
        min_weight: select only edges that the tests show to be stronger than this.
        alpha: select the lasso's edges at this penalty instead.
        n_edges: select this many of the best-scored edges instead.
        cv: select by cross-validation with this splitter or number of folds instead.
        rule: whether a penalty's graph needs an edge in either node's lasso ("or") or in both ("and").
        required, forbidden: pairs of column names that must, or must not, be edges.
        covariates: columns that every node is adjusted for, and that are not nodes.
        lags: model each column given this many rows before it, and its own running volatility.
        n_factors: find the graph given this many hidden common causes, or as many as "auto" finds.
        kinds: the kind of some columns, by name, where the recognised one is wrong; or a column's levels in order.
        subjects: the column that says which rows belong together. "auto" looks for one, and None says there is none.
        repeats: whether the tests "count" or "ignore" repeated rows and whole weights. "auto" counts them where rows
            can be equal by chance.
        n_jobs: threads; every core by default.
        device: "cpu" or "cuda".
        client: a Dask client, or its scheduler's address.

    Attributes:
        lagged_edges_: source, target, lag, weight, sign and q_value of each series that leads another.
        factors_: each node's loading on each hidden factor.
    """

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn the graph and the joint density of an array, or of a pandas or polars frame."""
        check_choice("selection", self.selection, METHODS)
        check_choice("rule", self.rule, RULES)
        check_selection(self.selection, self.fdr, self.alpha, self.n_edges, self.cv)
        method = self.selection if self.cv is None else "cv"
        least = check_min_weight(self.min_weight)
        request = Request(method, self.fdr, self.alpha, self.n_edges, self.cv, self.rule, self.random_state, least)
        with single_threaded_blas(), compiling_tests_ahead(self.n_jobs):
            prepared = prepare(self, X, sample_weight)
            chosen = select(prepared.designs, prepared.nodes, request)
            pairs = np.concatenate([chosen.edges[["source", "target"]].to_numpy(), prepared.adjustments])
            self._fit_densities(prepared, pairs)
        table, nodes = prepared.table, np.flatnonzero(prepared.nodes)
        edges = labelled(chosen.edges, table)
        self._publish(table.schema, nodes, edges, chosen.scores, chosen.alpha, chosen.curve, chosen.predictability)
        leads = None if prepared.filtered is None else prepared.filtered.edges
        self._publish_causes(None if leads is None else leads[leads["target"].isin(nodes)], prepared.loadings[nodes])
        return self

    def _fit_densities(self, prepared: Prepared, pairs: np.ndarray) -> None:
        """The model of a row by itself and, with lags, that of its innovations."""
        first, filtered, self.series_ = prepared.designs[0], prepared.filtered, None

        def refit(table: Table, weights: np.ndarray, used: Table, rows: Rows) -> Model:
            design = first if used is prepared.adjusted else self._design(used, rows, first.workers)
            return self._refit(table, weights, design, pairs)

        self.model_ = refit(prepared.table, prepared.weights, prepared.used, prepared.rows)
        if filtered is not None:
            news, weights, workers = filtered.innovations, prepared.rows.weights, first.workers
            if self._continuous:
                model = refit(news, weights, news, filtered.rows)
            else:
                kinds = news.schema.kinds
                model = fit_gaussian(news.values, weights, kinds, pairs, normal_scores=False, workers=workers)
            self.series_ = Series(filtered.dynamics, model)

    def _publish_causes(self, leads: pd.DataFrame | None, loadings: np.ndarray | None) -> None:
        """Set `lagged_edges_`, whose ends are given as positions, and `factors_`."""
        names = pd.Index(self.schema_.names, tupleize_cols=False)
        if leads is None:
            types = dict.fromkeys(["source", "target", "lag"], int) | {"weight": float, "sign": int, "q_value": float}
            leads = pd.DataFrame(columns=list(types)).astype(types)
        ends = {end: names[leads[end].to_numpy()] for end in ("source", "target")}
        self.lagged_edges_ = leads.assign(**ends).reset_index(drop=True)
        self.factors_ = pd.DataFrame(loadings, self.nodes_.index).rename(columns=lambda k: f"factor_{k + 1}")

    def conditional_log_density(self, X: Any) -> np.ndarray:
        """log f(x_s | the row's other observed cells) for each node, in the data's own units; NaN where missing."""
        return super().conditional_log_density(X)[:, [self.schema_.index(name) for name in self.graph_]]

    def path(self, X: Any, alphas: Sequence[float] | np.ndarray | None = None, sample_weight: Any = None) -> Path:
        """The node-wise solutions at each penalty, with no selection and no density."""
        with single_threaded_blas():
            design = (prepared := prepare(self, X, sample_weight)).designs[0]
            if design.features.learned is not None:
                design = design.for_lasso(design.least_squares(design.rows.weights))
            path = trace_path(design.problems(design.rows.weights), alphas)
        return path.of_first(len(design.penalty.sizes) - prepared.loadings.shape[1])

    def _refit(self, table: Table, weights: np.ndarray, design: Design, edges: np.ndarray) -> Model:
        """The joint model on `edges`."""
        raise NotImplementedError
