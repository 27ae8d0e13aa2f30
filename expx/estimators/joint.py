"""The course of a fit for every estimator that ends in one symmetric model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from expx.data import Kind, Table, require_memory, table_shape
from expx.data.redundancy import find_derived
from expx.density import DensityMixin, Model
from expx.devices import array_library
from expx.estimators.base import GraphEstimator
from expx.estimators.nodes import labelled
from expx.estimators.options import check_choice, check_min_weight, check_selection, constraints, named_columns
from expx.intake import described_table
from expx.rows import REPEATS, Rows
from expx.selection.choice import METHODS, Request, select
from expx.selection.design import Design
from expx.selection.scores import RULES
from expx.solver.path import NodeProblems
from expx.solver.trace import Path, trace_path
from expx.workers import Workers, single_threaded_blas

BYTES_PER_CELL = 40
BYTES_PER_PAIR = 8


class JointEstimator(DensityMixin, GraphEstimator):
    """Statistics, then a path of node-wise group lassos, then a selection, then a symmetric refit.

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
        kinds: the kind of some columns, by name, where the recognised one is wrong; or a column's levels in order.
        subjects: the column that says which rows belong together. "auto" looks for one, and None says there is none.
        repeats: whether the tests "count" or "ignore" repeated rows and whole weights. "auto" counts them where rows
            can be equal by chance.
        n_jobs: threads; every core by default.
        device: "cpu" or "cuda".
        client: a Dask client, or its scheduler's address.
    """

    def __init__(
        self,
        *,
        selection: str = "fdr",
        fdr: float = 0.1,
        min_weight: float | None = None,
        alpha: float | None = None,
        n_edges: int | None = None,
        cv: Any = None,
        rule: str = "or",
        required: Iterable[Any] | None = None,
        forbidden: Iterable[Any] | None = None,
        covariates: Any = None,
        kinds: Mapping[Any, Kind | Sequence[Any]] | None = None,
        subjects: Any = "auto",
        repeats: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        self.selection = selection
        self.fdr = fdr
        self.min_weight = min_weight
        self.alpha = alpha
        self.n_edges = n_edges
        self.cv = cv
        self.rule = rule
        self.required = required
        self.forbidden = forbidden
        self.covariates = covariates
        self.kinds = kinds
        self.subjects = subjects
        self.repeats = repeats
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn the graph and the joint density of an array, or of a pandas or polars frame."""
        check_choice("selection", self.selection, METHODS)
        check_choice("rule", self.rule, RULES)
        check_selection(self.selection, self.fdr, self.alpha, self.n_edges, self.cv)
        method = self.selection if self.cv is None else "cv"
        least = check_min_weight(self.min_weight)
        request = Request(method, self.fdr, self.alpha, self.n_edges, self.cv, self.rule, self.random_state, least)
        with single_threaded_blas():
            table, weights, nodes, designs = self._prepare(X, sample_weight)
            chosen = select(designs, nodes, request)
            adjustments = designs[0].penalty.required[~nodes[designs[0].penalty.required].all(1)]
            pairs = chosen.edges[["source", "target"]].to_numpy()
            self.model_ = self._refit(table, weights, designs[0], np.concatenate([pairs, adjustments]))
        edges = labelled(chosen.edges, table)
        self._publish(table.schema, nodes, edges, chosen.scores, chosen.alpha, chosen.curve, chosen.predictability)
        return self

    def conditional_log_density(self, X: Any) -> np.ndarray:
        """log f(x_s | the row's other observed cells) for each node, in the data's own units; NaN where missing."""
        return super().conditional_log_density(X)[:, [self.schema_.index(name) for name in self.graph_]]

    def path(self, X: Any, alphas: Sequence[float] | np.ndarray | None = None, sample_weight: Any = None) -> Path:
        """The node-wise solutions at each penalty, with no selection and no refit."""
        with single_threaded_blas():
            design = self._prepare(X, sample_weight)[3][0]
            if design.features.learned is not None:
                design = design.for_lasso(design.least_squares(design.rows.weights))
            return trace_path(design.problems(design.rows.weights), alphas)

    def _prepare(self, X: Any, sample_weight: Any) -> tuple[Table, np.ndarray, np.ndarray, list[Design]]:
        """The table, the weights of its density, the mask of nodes, and a design for each stratum of the rows."""
        check_choice("repeats", self.repeats, REPEATS)
        xp, workers = array_library(self.device), Workers(self.n_jobs, self.client)
        length, columns = table_shape(X)
        needed = BYTES_PER_CELL * length * columns + BYTES_PER_PAIR * columns**2
        require_memory(needed, f"Fitting {length:,} rows and {columns:,} columns")
        named = named_columns(self.kinds, self.covariates, self.required, self.forbidden)
        table, weights, rows = described_table(
            X, sample_weight, workers, self.kinds, self.subjects, self.repeats, named
        )
        nodes, required, forbidden = constraints(table.schema, self.required, self.forbidden, self.covariates)
        used = replace(table, values=rows.take(table.values))
        design = self._design(used, rows, workers)
        penalty = replace(design.penalty, required=required, forbidden=forbidden)
        design = replace(design, features=design.features.on(xp), penalty=penalty)
        if design.solver is NodeProblems:
            protected = ~nodes
            for pairs in (required, forbidden):
                protected[pairs[nodes[pairs].all(1)]] = True
            design = design.without_derived(find_derived(used, protected))
        return table, weights, nodes, design.strata(used.values)

    def _design(self, table: Table, rows: Rows, workers: Workers) -> Design:
        """The statistics and node problems of this family, for a table of just these rows."""
        raise NotImplementedError

    def _refit(self, table: Table, weights: np.ndarray, design: Design, edges: np.ndarray) -> Model:
        """The joint model on `edges`."""
        raise NotImplementedError
