"""What every graph estimator shares: its fitted attributes, its files, and how it is copied."""

from os import PathLike
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from expx.data import Schema, record_features
from expx.estimators.nodes import node_measures, weight_matrix
from expx.estimators.saving import save


class GraphEstimator(BaseEstimator):
    """An estimator that ends in a graph.

    Attributes:
        graph_: a networkx graph on the column names, whose edges carry the columns of `edges_`.
        edges_: source, target, weight, sign and q_value of each edge, strongest first. Then `lower` and `upper`, a 95%
            interval for the weight; the share of it that is `monotone`; the edge's `kind` in a word; and the
            `contrast` of a binary end's levels that the sign refers to.
        nodes_: strength, expected_influence and predictability, by node.
        edge_scores_: a symmetric sparse (p, p) array, in the order of `graph_`'s nodes, that ranks pairs.
        alpha_: the penalty behind the selection.
        selection_curve_: the criterion that made the selection, against the number of edges.
        schema_: the kind of each column, and the columns that were left out.
    """

    client: Any
    model_: Any

    @property
    def weight_matrix_(self) -> pd.DataFrame:
        """The symmetric matrix of the edges' weights by node, negative where `sign` is −1."""
        check_is_fitted(self)
        return weight_matrix(self.edges_, self.nodes_.index)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted estimator to one file, without pickle. `expx.load` reads it."""
        check_is_fitted(self)
        save(self, path)

    def _publish(
        self,
        schema: Schema,
        nodes: np.ndarray,
        edges: pd.DataFrame,
        scores: sparse.csr_array,
        alpha: float,
        curve: pd.DataFrame,
        predictability: np.ndarray | None = None,
    ) -> None:
        """Set the fitted attributes. `edges` gives its ends as positions among the schema's columns."""
        names = pd.Index(schema.names, tupleize_cols=False)
        edges = edges.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
        edges = edges.replace({"contrast": {"": np.nan}})  # Model files cannot hold missing text.
        self.edges_ = edges.assign(source=names[edges["source"].to_numpy()], target=names[edges["target"].to_numpy()])
        self.nodes_ = node_measures(self.edges_, names[nodes], predictability)
        self.graph_ = nx.Graph()
        self.graph_.add_nodes_from(names[nodes].tolist())
        columns = {name: cells.tolist() for name, cells in self.edges_.items()}
        ends = columns.pop("source"), columns.pop("target")
        details = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        self.graph_.add_edges_from(zip(*ends, details, strict=True))
        self.schema_, self.edge_scores_, self.alpha_, self.selection_curve_ = schema, scores, alpha, curve
        record_features(self, schema)

    def _address(self) -> str | None:
        """A Dask client holds sockets and cannot be copied, so copies carry its scheduler's address."""
        return self.client if self.client is None or isinstance(self.client, str) else self.client.scheduler.address

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": self._address()}

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False) | {"client": self._address()}
        return type(self)(**{name: clone(value, safe=False) for name, value in parameters.items()})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
