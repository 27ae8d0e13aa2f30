"""Which kind each edge is: positive, negative, curved or categorical. Nothing here needs matplotlib."""

from collections.abc import Hashable
from typing import Any

import networkx as nx
import pandas as pd

from graphs.inputs import GraphLike, to_networkx


def with_kinds(graph: GraphLike) -> nx.Graph:
    """The graph for networkx, with a key of `EDGE_STYLES` as the `kind` of each edge."""
    drawn = to_networkx(graph)
    unordered = unordered_nodes(graph)
    for one, other, values in drawn.edges(data=True):
        sign = -1 if values["weight"] < 0 else values.get("sign", 1)
        values["kind"] = edge_kind(sign, values.get("kind") == "categorical" or not unordered.isdisjoint((one, other)))
    return drawn


def unordered_nodes(graph: GraphLike) -> set[Hashable]:
    """The nodes that a fitted model knows to be categories."""
    columns = getattr(getattr(graph, "schema_", None), "columns", ())
    return {column.name for column in columns if column.kind == "categorical"}


def edge_kind(sign: Any, has_unordered_end: bool) -> str:
    return "categorical" if has_unordered_end else {-1: "negative", 0: "curved"}.get(sign, "positive")


def edge_kinds(model: Any, edges: pd.DataFrame) -> list[str]:
    """The kind of each row in a table of a fitted model's edges."""
    unordered, rows = unordered_nodes(model), edges[["source", "target", "sign"]].itertuples(index=False)
    return [edge_kind(sign, not unordered.isdisjoint(ends)) for *ends, sign in rows]


def leads_of(graph: GraphLike) -> pd.DataFrame:
    """The rows of `lagged_edges_` that join two nodes, each with its `kind`; none for any other graph."""
    if (leads := getattr(graph, "lagged_edges_", None)) is None:
        return pd.DataFrame(columns=["source", "target", "lag", "weight", "sign", "q_value", "kind"])
    leads = leads.loc[[source in graph.graph_ for source in leads["source"]]]
    return leads.assign(kind=edge_kinds(graph, leads))
