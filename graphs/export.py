"""Write graphs for spreadsheets and for tools such as Gephi and Cytoscape."""

import io
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from graphs.inputs import GraphLike, labels_for, to_networkx

_FORMULA = re.compile(r"(?![+-][\d.]+\Z)'*(\s*[=+\-@]|[\t\r])")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def edge_list(graph: GraphLike) -> pd.DataFrame:
    """A row for each edge, strongest first: source, target, weight and any other attributes."""
    edges = sorted(to_networkx(graph).edges(data=True), key=lambda edge: -abs(edge[2]["weight"]))
    rows = [{**attributes, "source": source, "target": target} for source, target, attributes in edges]
    columns = dict.fromkeys(["source", "target", "weight", *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(columns))


def write_edge_list(graph: GraphLike, path: str | os.PathLike[str]) -> None:
    """Write `edge_list(graph)` as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = edge_list(graph).map(_defuse).rename(columns=_defuse)
    _replace_file(path, table.to_csv(index=False, lineterminator="\r\n").encode())


def write_graphml(graph: GraphLike, path: str | os.PathLike[str], *, clusters: Any = None) -> None:
    """Write every node and edge with its attributes as GraphML. `clusters` become the node attribute `cluster`."""
    source = to_networkx(graph)
    if clusters is not None:
        nx.set_node_attributes(source, labels_for(list(source), clusters).to_dict(), "cluster")
    plain = nx.Graph()
    plain.add_nodes_from((_xml_text(node), _xml_attributes(values)) for node, values in source.nodes(data=True))
    if len(plain) < len(source):
        raise ValueError("Two nodes have the same name as text, such as 1 and '1'. GraphML cannot tell them apart.")
    plain.add_edges_from((str(one), str(other), _xml_attributes(values)) for one, other, values in source.edges.data())
    content = io.BytesIO()
    nx.write_graphml(plain, content, infer_numeric_types=True)
    _replace_file(path, content.getvalue())


def _defuse(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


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


def _replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Rename a finished file into place, so that a failure leaves an earlier one whole."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it exists and is not a regular file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".graphs-", dir=target.parent) as folder:
        staged = Path(folder, target.name)
        staged.write_bytes(content)
        if target.exists():
            staged.chmod(target.stat().st_mode)
        staged.replace(target)
