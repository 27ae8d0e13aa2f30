"""What every report shows, as plain data for its scripts: the nodes, their key, and the table's columns."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from expx.changes.groups import GROUPS
from expx.data import Column, Schema
from expx.rows.intake import SUBJECTS
from graphs.inputs import labels_for
from graphs.plot._canvas import colour_nodes
from graphs.plot._edges import EDGE_STYLES, HIGHLIGHT
from graphs.plot._names import node_labels, short_names
from graphs.plot.positions import spacing

LEVELS_LISTED = 8
ROLES = {SUBJECTS: "Says which rows belong to one subject", GROUPS: "Says which group a row is in"}


def network(names: list[Any], clusters: Any, labels: Any, positions: Mapping[Any, Any]) -> dict[str, Any]:
    """The nodes field by field, their key, and how edges look."""
    clusters = labels_for(names, clusters)
    groups = clusters if labels is None else labels_for(names, labels)
    colours, key = colour_nodes(groups, are_clusters=labels is None)
    return {
        "styles": {kind: style._asdict() for kind, style in EDGE_STYLES.items()},
        "highlight": HIGHLIGHT,
        "spacing": round(min(spacing(np.array([positions[name] for name in names], float)), 1.0) or 1.0, 5),
        "key": list(zip(short_names(key), key.values(), strict=True)) if len(key) > 1 else [],
        "nodes": {
            "name": list(map(str, names)),
            "label": node_labels(names),
            "cluster": list(map(as_text, clusters.where(clusters.duplicated(keep=False)))),
            "group": [None] * len(names) if labels is None else list(map(as_text, groups)),
            "colour": colours,
            "x": [round(float(positions[name][0]), 4) for name in names],
            "y": [round(float(positions[name][1]), 4) for name in names],
        },
    }


def columns(schema: Schema, nodes: Collection[Any], missing: Iterable[float]) -> list[list[Any]]:
    """The name, kind, use and missing share of each column of the input."""
    described = {
        column.name: [str(column.name), column.kind.replace("_", "-"), _treatment(column, nodes), rounded(share)]
        for column, share in zip(schema.columns, missing, strict=True)
    }
    for name, why in schema.ignored.items():
        described[name] = [str(name), "left out", ROLES.get(why, f"Not a variable: {why}"), None]
    return [described[name] for name in schema.input_names]


def as_text(label: Any) -> str | None:
    return None if pd.isna(label) else str(label)


def rounded(number: float) -> float | None:
    return None if pd.isna(number) else float(f"{number:.6g}")


def _treatment(column: Column, nodes: Collection[Any]) -> str:
    if column.name not in nodes:
        return "A covariate: every node is adjusted for it"
    if column.kind == "constant":
        return "A node that can have no edge"
    if column.labels is None:
        return "A node"
    more = len(column.labels) - LEVELS_LISTED
    listed = ", ".join(map(str, column.labels[:LEVELS_LISTED]))
    return f"A node with the levels {listed}" + (f" and {more} more" if more > 0 else "")
