"""Read a graph from whatever a tool hands over: an array, a sparse matrix, a table, a networkx graph or a model."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

GraphLike = Any


@dataclass(frozen=True)
class Adjacency:
    """Symmetric signed weights with no diagonal and no stored zeros, and the nodes that they join."""

    weights: sparse.csr_array
    nodes: list[Hashable]
    named: bool = True
    # A table of edges cannot list the nodes that have none.
    omits_isolated: bool = False

    def reordered(self, nodes: list[Hashable]) -> Adjacency:
        """The same edges on `nodes`, which include all of ours."""
        position = {node: index for index, node in enumerate(nodes)}
        moved = np.array([position[node] for node in self.nodes], dtype=int)
        entries = self.weights.tocoo()
        shape = (len(nodes), len(nodes))
        return Adjacency(sparse.csr_array((entries.data, (moved[entries.row], moved[entries.col])), shape), nodes)


def as_adjacency(graph: GraphLike, *, scores: bool = False) -> Adjacency:
    """Read any supported graph. A fitted model gives its `edge_scores_` if `scores` is set, else its `graph_`."""
    if hasattr(graph, "graph_"):
        use_scores = scores and hasattr(graph, "edge_scores_")
        return _from_matrix(graph.edge_scores_, list(graph.graph_)) if use_scores else _from_networkx(graph.graph_)
    if hasattr(graph, "fit"):
        raise ValueError(f"This {type(graph).__name__} has no graph_. Fit it first, or pass a matrix of its edges.")
    if isinstance(graph, nx.Graph):
        adjacency = _from_networkx(graph)
        positions: list[Hashable] = list(range(len(graph)))
        # Nodes 0..p-1 stand for the rows of a matrix, in whatever order they were added.
        return adjacency.reordered(positions) if set(graph) == set(positions) else adjacency
    if _is_edge_table(graph):
        listed = _from_networkx(to_networkx(graph))
        return Adjacency(listed.weights, listed.nodes, omits_isolated=True)
    if hasattr(graph, "columns"):
        return _from_frame(graph)
    return _from_matrix(graph, None)


def to_networkx(graph: GraphLike) -> nx.Graph:
    """Any supported graph as a new undirected networkx graph, with the attributes that it came with."""
    graph = getattr(graph, "graph_", graph)
    if _is_edge_table(graph):
        table = pd.DataFrame({name: list(graph[name]) for name in graph.columns})
        extras = [name for name in table.columns if name not in ("source", "target")]
        graph = nx.from_pandas_edgelist(table, edge_attr=extras or None, create_using=nx.DiGraph)
    adjacency = as_adjacency(graph)
    result = nx.Graph()
    result.add_nodes_from(adjacency.nodes)
    upper = sparse.triu(adjacency.weights, format="coo")
    result.add_weighted_edges_from(
        (adjacency.nodes[row], adjacency.nodes[column], weight)
        for row, column, weight in zip(upper.row, upper.col, upper.data.tolist(), strict=True)
    )
    if isinstance(graph, nx.Graph):
        result.add_nodes_from(graph.nodes(data=True))
        for source, target, attributes in graph.edges(data=True):
            if result.has_edge(source, target):
                result[source][target].update(attributes | result[source][target])
    return result


def align(truth: Adjacency, other: Adjacency) -> tuple[Adjacency, Adjacency]:
    """Put two graphs on the same nodes: by name where both have names, otherwise by position."""
    for full, partial in ((truth, other), (other, truth)):
        if partial.omits_isolated:
            nodes = list(dict.fromkeys(full.nodes + partial.nodes))
            if len(nodes) == len(full.nodes) or full.omits_isolated:
                return truth.reordered(nodes), other.reordered(nodes)
            raise ValueError(f"The table of edges names {nodes[len(full.nodes)]!r}, which the other graph lacks.")
    if len(truth.nodes) != len(other.nodes):
        raise ValueError(
            f"The truth has {len(truth.nodes)} nodes but the estimate has {len(other.nodes)}. "
            "Both must hold every node, isolated ones included."
        )
    known = set(truth.nodes)
    if truth.named and other.named and known == set(other.nodes):
        return truth, other.reordered(truth.nodes)
    if list(range(len(known))) in (truth.nodes, other.nodes):
        return truth, other
    stranger = next(node for node in other.nodes if node not in known)
    raise ValueError(f"The graphs name different nodes: {stranger!r} is in the estimate but not in the truth.")


def labels_for(nodes: list[Hashable], labels: Any) -> pd.Series:
    """One label for each node, from a Series or mapping by node name, or from a sequence in node order."""
    index = node_index(nodes)
    if hasattr(labels, "keys"):
        by_node = dict(labels.items())
        if any(node in by_node for node in nodes):
            return pd.Series([by_node.get(node) for node in nodes], index=index, dtype=object)
        if list(by_node) != list(range(len(nodes))) and nodes != list(range(len(by_node))):
            raise ValueError(f"The labels name none of the nodes, such as {nodes[0]!r}. Index them by node name.")
        labels = by_node.values()
    values = list(labels)
    if len(values) != len(nodes):
        raise ValueError(f"There are {len(values)} labels for {len(nodes)} nodes.")
    return pd.Series(values, index=index, dtype=object)


def node_index(nodes: list[Hashable]) -> pd.Index:
    """A flat index of nodes, even where their names are tuples."""
    return pd.Index(nodes, name="node", tupleize_cols=False)


def _is_edge_table(graph: GraphLike) -> bool:
    if not hasattr(graph, "columns") or not {"source", "target"} <= set(graph.columns):
        return False
    # A square matrix may have variables of those names, and then it has rows of those names too.
    return "source" not in getattr(graph, "index", ())


def _from_networkx(graph: nx.Graph) -> Adjacency:
    position = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data="weight", default=1.0))
    ends = np.array([(position[source], position[target]) for source, target, _ in edges], dtype=int).reshape(-1, 2)
    weights = _as_numbers([weight for _, _, weight in edges])
    return _from_matrix(sparse.coo_array((weights, tuple(ends.T)), shape=(len(graph), len(graph))), list(graph))


def _from_frame(frame: Any) -> Adjacency:
    nodes = list(frame.columns)
    if len(set(nodes)) < len(nodes):
        raise ValueError("The matrix repeats a column name, so its nodes cannot be told apart.")
    rows = list(getattr(frame, "index", range(len(frame))))
    if len(rows) == len(nodes) and set(rows) == set(nodes):
        frame = frame.reindex(nodes)
    elif len(rows) == len(nodes) and rows != list(range(len(rows))):
        raise ValueError("The rows and the columns of the matrix name different nodes.")
    return _from_matrix(frame.to_numpy(), nodes)


def _as_numbers(values: Any) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A graph's weights must be numbers: {error}") from error


def _from_matrix(matrix: Any, nodes: list[Hashable] | None) -> Adjacency:
    if not sparse.issparse(matrix):
        matrix = _as_numbers(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A graph's matrix must be square, with a row and a column for each node, not {matrix.shape}.")
    if matrix.shape[0] == 0:
        return Adjacency(sparse.csr_array((0, 0)), [], named=nodes is not None)
    names: list[Hashable] = list(range(matrix.shape[0])) if nodes is None else nodes
    if len(names) != matrix.shape[0]:
        raise ValueError(f"The matrix has {matrix.shape[0]} rows for {len(names)} nodes.")
    entries = sparse.coo_array(matrix, dtype=float)
    upper, lower = sparse.triu(entries, 1, format="csr"), sparse.triu(entries.T, 1, format="csr")
    for half in (upper, lower):
        if not np.isfinite(half.data).all():
            found = half.tocoo()
            bad = np.argmin(np.isfinite(found.data))
            pair = f"{names[found.row[bad]]!r} and {names[found.col[bad]]!r}"
            raise ValueError(f"The weight between {pair} is {found.data[bad]}. Weights must be finite.")
    # Of a pair's two directions keep the stronger, which also completes a triangular matrix.
    lower_wins = abs(lower) > abs(upper)
    stronger = upper - upper.multiply(lower_wins) + lower.multiply(lower_wins)
    weights = sparse.csr_array(stronger + stronger.T)
    weights.eliminate_zeros()
    return Adjacency(weights, names, named=nodes is not None)
