"""Write graphs for spreadsheets and for tools such as Gephi and Cytoscape."""

import re
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from graphs._files.atomic import FilePath, atomic_path
from graphs._files.csv import write_csv
from graphs.inputs import GraphLike, labels_for, to_networkx

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def edge_list(graph: GraphLike) -> pd.DataFrame:
    """A row for each edge, strongest first: source, target, weight and any other attributes."""
    edges = sorted(to_networkx(graph).edges(data=True), key=lambda edge: -abs(edge[2]["weight"]))
    rows = [{**attributes, "source": source, "target": target} for source, target, attributes in edges]
    columns = dict.fromkeys(["source", "target", "weight", *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(columns))


def write_edge_list(graph: GraphLike, path: FilePath) -> None:
    """Write `edge_list(graph)` as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    write_csv(edge_list(graph), path)


def write_graphml(graph: GraphLike, path: FilePath, *, clusters: Any = None) -> None:
    """Write every node and edge with its attributes as GraphML. `clusters` become the node attribute `cluster`."""
    source = to_networkx(graph)
    if clusters is not None:
        nx.set_node_attributes(source, labels_for(list(source), clusters).to_dict(), "cluster")
    plain = nx.Graph()
    plain.add_nodes_from((_xml_text(node), _xml_attributes(values)) for node, values in source.nodes(data=True))
    if len(plain) < len(source):
        raise ValueError("Two nodes have the same name as text, such as 1 and '1'. GraphML cannot tell them apart.")
    plain.add_edges_from((str(one), str(other), _xml_attributes(values)) for one, other, values in source.edges.data())
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        nx.write_graphml(plain, file, infer_numeric_types=True)


def _xml_attributes(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """GraphML holds numbers, truth values and text. Missing values are left out and anything else becomes text."""
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in attributes.items()}
    return {
        _xml_text(name): value if isinstance(value, int | float) else _xml_text(value)
        for name, value in plain.items()
        if pd.isna(value) is not True
    }


def _xml_text(value: Any) -> str:
    if _NOT_XML.search(text := str(value)):
        raise ValueError(f"{text!r} holds a control character, which GraphML cannot store. Rename it.")
    return text
