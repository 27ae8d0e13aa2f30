"""What the report of a fit shows, as plain data for its scripts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from expx.plot.edges import EXCESS_COLOURS
from expx.plot.relations import FEWEST_ROWS, Relations
from expx.report.charts import column_chart, edge_charts
from expx.report.common import as_text, columns, network, rounded
from expx.report.methods import constrained
from graphs.plot._edges import prominence
from graphs.plot._kinds import edge_kinds, leads_of

NUMBERS = ("weight", "sign", "q_value", "lower", "upper", "monotone")


def contents(relations: Relations, clusters: Any, labels: Any, positions: Mapping[Any, Any]) -> dict[str, Any]:
    """Edges give their ends as positions in `nodes`."""
    model = relations.model
    schema, names = model.schema_, list(model.graph_)
    place = {name: at for at, name in enumerate(names)}
    factors = getattr(model, "factors_", pd.DataFrame())
    edges, steps = _edges(relations, place)
    data = network(names, clusters, labels, positions)
    data["nodes"] |= {
        **{field: list(map(rounded, numbers)) for field, numbers in (*model.nodes_.items(), *factors.items())},
        "chart": [column_chart(relations, s, steps.get(s)) for s in map(schema.index, names)],
    }
    return data | {
        "has_subjects": relations.subjects is not None,
        "factors": list(factors),
        "lags": relations.lags,
        "fewest_rows": FEWEST_ROWS,
        "excess_colours": EXCESS_COLOURS,
        "edges": edges,
        "columns": columns(schema, place, relations.missing),
    }


def _edges(relations: Relations, place: Mapping[Any, int]) -> tuple[dict[str, list[Any]], dict[int, np.ndarray]]:
    """The edges and the leads field by field, and the steps of each column that runs across in one of their charts."""
    table = relations.model.edges_.assign(lag=0, kind=edge_kinds(relations.model, relations.model.edges_))
    if len(leads := leads_of(relations.model)):
        table = pd.concat([table, leads]).sort_values("weight", ascending=False, kind="stable")
    ends = list(table[["source", "target", "lag"]].itertuples(index=False))
    required = set(map(frozenset, constrained(relations.model, "required")))
    strength, opacity = prominence(table["weight"].to_numpy(float), len(place))
    charts, steps = edge_charts(relations, ends)
    edges = {
        "source": [place[source] for source, _, _ in ends],
        "target": [place[target] for _, target, _ in ends],
        **{name: [rounded(number) for number in table[name]] for name in NUMBERS if name in table},
        **({"contrast": list(map(as_text, table["contrast"]))} if "contrast" in table else {}),
        "lag": table["lag"].tolist(),
        "kind": table["kind"].tolist(),
        "required": [int(not lag and frozenset(pair) in required) for *pair, lag in ends],
        "strength": strength.round(2).tolist(),
        "opacity": opacity.round(3).tolist(),
        "chart": charts,
    }
    return edges, steps
