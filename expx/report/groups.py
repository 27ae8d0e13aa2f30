"""What the report of differences between groups shows, as plain data for its scripts."""

from typing import Any

import numpy as np

from expx.changes.differences import Differences
from expx.changes.pictures import group_titles, shared_look
from expx.report.common import columns, network, rounded
from graphs.plot._edges import prominence


def group_contents(result: Differences, labels: Any) -> dict[str, Any]:
    """Edges give their ends as positions in `nodes`, and a field in the plural has a value for each group."""
    table, sizes, schema = result.all_edges, result.sizes, result.setup.schema
    graphs = {label: result.graph(label) for label in sizes.index}
    look, place = shared_look(graphs), {name: at for at, name in enumerate(result.nodes)}
    ends = list(zip(table["source"], table["target"], strict=True))
    weights = table[[f"weight_{label}" for label in graphs]].to_numpy(float)
    strengths, opacities = np.stack([prominence(abs(own), len(place), look["full_weight"]) for own in weights.T], -1)
    return network(result.nodes, look["clusters"], labels, look["positions"]) | {
        "groups": [
            {"name": str(label), "title": title, "rows": int(size)}
            for (label, size), title in zip(sizes.items(), group_titles(sizes), strict=True)
        ],
        "edges": {
            "source": [place[source] for source, _ in ends],
            "target": [place[target] for _, target in ends],
            "q_value": list(map(rounded, table["q_value"])),
            "shape": table["kind"].tolist(),
            "differs": table["differs"].astype(int).tolist(),
            "weights": [list(map(rounded, row)) for row in weights],
            "kinds": [[graph.edges[pair]["kind"] for graph in graphs.values()] for pair in ends],
            "strengths": strengths.round(2).tolist(),
            "opacities": opacities.round(3).tolist(),
        },
        "columns": columns(schema, place, [np.nan] * len(schema.columns)),
    }
