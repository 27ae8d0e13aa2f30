"""What the report shows, as plain data for its scripts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from expx.data import Column
from expx.plot.relations import Relations
from expx.report.charts import column_chart, edge_charts
from expx.report.methods import constrained
from expx.rows.intake import SUBJECTS
from graphs.inputs import labels_for
from graphs.plot._arrows import leads_of
from graphs.plot._canvas import colour_nodes
from graphs.plot._edges import EDGE_STYLES, edge_kind, prominence, unordered_nodes
from graphs.plot._names import node_labels, short_names

LEVELS_LISTED = 8
NUMBERS = ("weight", "sign", "q_value", "lower", "upper", "monotone")


def contents(relations: Relations, clusters: Any, labels: Any, positions: Mapping[Any, Any]) -> dict[str, Any]:
    """Edges give their ends as positions in `nodes`."""
    model = relations.model
    schema, names = model.schema_, list(model.graph_)
    place = {name: at for at, name in enumerate(names)}
    clusters = labels_for(names, clusters)
    groups = clusters if labels is None else labels_for(names, labels)
    colours, key = colour_nodes(groups, are_clusters=labels is None)
    factors = getattr(model, "factors_", pd.DataFrame())
    edges, steps = _edges(relations, place)
    columns: dict[str, Iterable[Any]] = {
        "name": map(str, names),
        "label": node_labels(names),
        "cluster": map(_text, clusters.where(clusters.duplicated(keep=False))),
        "group": [None] * len(names) if labels is None else map(_text, groups),
        "colour": colours,
        "x": [round(float(positions[name][0]), 4) for name in names],
        "y": [round(float(positions[name][1]), 4) for name in names],
        **{measure: map(_rounded, numbers) for measure, numbers in model.nodes_.items()},
        **{factor: map(_rounded, loadings) for factor, loadings in factors.items()},
        "chart": [column_chart(relations, s, steps.get(s)) for s in map(schema.index, names)],
    }
    described = {
        column.name: [str(column.name), column.kind.replace("_", "-"), _treatment(column, place), _rounded(share)]
        for column, share in zip(schema.columns, relations.missing, strict=True)
    } | {name: [str(name), "left out", _absence(why), None] for name, why in schema.ignored.items()}
    return {
        "has_subjects": relations.subjects is not None,
        "factors": list(factors),
        "lags": relations.lags,
        "styles": {kind: style._asdict() for kind, style in EDGE_STYLES.items()},
        "key": list(zip(short_names(key), key.values(), strict=True)) if len(key) > 1 else [],
        "nodes": {field: list(cells) for field, cells in columns.items()},
        "edges": edges,
        "columns": [described[name] for name in schema.input_names],
    }


def edge_kinds(model: Any) -> list[str]:
    """A word for each row of `edges_`: positive, negative, curved or categorical."""
    unordered, rows = unordered_nodes(model), model.edges_[["source", "target", "sign"]].itertuples(index=False)
    return [edge_kind(sign, source in unordered or target in unordered) for source, target, sign in rows]


def _edges(relations: Relations, place: Mapping[Any, int]) -> tuple[dict[str, list[Any]], dict[int, np.ndarray]]:
    """The edges and the leads field by field, and the steps of each column that runs across in one of their charts."""
    table = relations.model.edges_.assign(lag=0, kind=edge_kinds(relations.model))
    if len(leads := leads_of(relations.model)):
        table = pd.concat([table, leads]).sort_values("weight", ascending=False, kind="stable")
    ends = list(table[["source", "target", "lag"]].itertuples(index=False))
    required = set(map(frozenset, constrained(relations.model, "required")))
    strength, opacity = prominence(table["weight"].to_numpy(float), len(place))
    charts, steps = edge_charts(relations, ends)
    edges = {
        "source": [place[source] for source, _, _ in ends],
        "target": [place[target] for _, target, _ in ends],
        **{name: [_rounded(number) for number in table[name]] for name in NUMBERS if name in table},
        **({"contrast": list(map(_text, table["contrast"]))} if "contrast" in table else {}),
        "lag": table["lag"].tolist(),
        "kind": table["kind"].tolist(),
        "required": [int(not lag and frozenset(pair) in required) for *pair, lag in ends],
        "strength": strength.round(2).tolist(),
        "opacity": opacity.round(3).tolist(),
        "chart": charts,
    }
    return edges, steps


def _text(label: Any) -> str | None:
    return None if pd.isna(label) else str(label)


def _rounded(number: float) -> float | None:
    return None if pd.isna(number) else float(f"{number:.6g}")


def _absence(reason: str) -> str:
    return "Says which rows belong to one subject" if reason == SUBJECTS else f"Not a variable: {reason}"


def _treatment(column: Column, nodes: Mapping[Any, int]) -> str:
    if column.name not in nodes:
        return "A covariate: every node is adjusted for it"
    if column.kind == "constant":
        return "A node that can have no edge"
    if column.labels is None:
        return "A node"
    more = len(column.labels) - LEVELS_LISTED
    listed = ", ".join(map(str, column.labels[:LEVELS_LISTED]))
    return f"A node with the levels {listed}" + (f" and {more} more" if more > 0 else "")
