"""The published estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from expx.estimators.base import GraphEstimator
from expx.estimators.nodes import labelled
from expx.estimators.options import check_alpha, check_choice
from expx.published.basis import cosine_basis
from expx.published.model import NodewiseModel
from expx.published.path import published_problems
from expx.published.selection import choose_penalty
from expx.rows import Rows
from expx.rows.intake import require_numbers, require_room, weighted_table
from expx.runtime.blas import single_threaded_blas
from expx.runtime.devices import array_library
from expx.runtime.workers import Workers
from expx.selection.criteria import ALPHA_RATIO, Search, make_splits
from expx.selection.scores import RULES, entries, monotone_sign, pairs_of, path_scores, undirected
from expx.solver.problem import Penalty


class NodewiseExpxorcist(GraphEstimator):
    """The Expxorcist as published: one group lasso a node on `n_basis` cosines, and no joint density.

    Args:
        alpha: the penalty; None chooses it by held-out conditional likelihood, with the splitter or folds in `cv`.
        base_measure: "uniform", "gaussian" or "laplace".
        domain: one (low, high) range for the whole table; None is a robust range for each column.
        rule: whether an edge needs to be in either node's neighbourhood ("or") or in both ("and").

    It tests no edge, so `q_value` is NaN. An edge's weight is the norm of its group.
    """

    model_: NodewiseModel

    def __init__(
        self,
        *,
        alpha: float | None = None,
        n_basis: int = 10,
        base_measure: str = "uniform",
        domain: tuple[float, float] | None = None,
        rule: str = "or",
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        self.alpha = alpha
        self.n_basis = n_basis
        self.base_measure = base_measure
        self.domain = domain
        self.rule = rule
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn the graph and the node conditionals of an array, or of a pandas or polars frame."""
        check_alpha(self.alpha)
        check_choice("rule", self.rule, RULES)
        array_library(self.device)
        workers = Workers(self.n_jobs, self.client)
        require_room(X)
        table, weights = weighted_table(X, sample_weight, workers)
        require_numbers(table, "The published Expxorcist")
        with single_threaded_blas():
            basis = cosine_basis(table.values, weights, self.n_basis, self.base_measure, self.domain)
            if self.alpha is None:
                splits = make_splits(
                    self.cv,
                    Rows(len(weights), np.arange(len(weights)), weights, weights),
                    table.values.shape[1],
                    self.random_state,
                )
                search, winner = choose_penalty(table, basis, weights, splits, workers, self.device)
                path, chosen, curve = search.path, winner.solution(), winner.curve("held_out_loss", self.rule)
            else:
                problems = published_problems(table, basis, weights, workers, self.device)
                steps = max(0, int(np.log(self.alpha / problems.largest_alpha()) / np.log(ALPHA_RATIO)))
                path = problems.solve(self.alpha / ALPHA_RATIO ** np.arange(steps, -1, -1))
                objective = np.array([point.objective.mean() for point in path])
                chosen, curve = path[-1], Search(problems, path, objective, steps).curve("objective", self.rule)
            self.model_ = NodewiseModel(basis, chosen.coef)
            graph = undirected(chosen.norms, self.rule)
            pairs = pairs_of(graph)
            signs = monotone_sign(self.model_.trends(table.values, weights, pairs))
        ends = {"source": pairs[:, 0], "target": pairs[:, 1]}
        edges = pd.DataFrame({**ends, "weight": entries(graph, pairs), "sign": signs, "q_value": np.nan})
        edges = labelled(edges, table)
        nodes = np.ones(table.values.shape[1], bool)
        self._publish(
            table.schema, nodes, edges, path_scores(path, Penalty(nodes), rule=self.rule), chosen.alpha, curve
        )
        return self

    def conditional_log_density(self, X: Any) -> np.ndarray:
        """log f(x_s | rest) for each cell, in the data's own units; NaN where the cell is missing."""
        check_is_fitted(self)
        return self.model_.conditional_log_density(self.schema_.encode(X))
