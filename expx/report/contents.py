"""What the report shows, as plain data for its scripts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from expx.data import Column
from expx.shapes import shape_of
from graphs.inputs import labels_for
from graphs.plot._canvas import colour_nodes

SIGNS = {1: "positive", -1: "negative", 0: "not monotone"}
WIDE, POINTS, POINTS_IF_WIDE = 1000, 64, 32
HEIGHT = 99  # Curves are stored as whole numbers up to this, which keeps a wide table's page small.
LEVELS_LISTED = 8


def contents(model: Any, values: np.ndarray, clusters: Any, positions: Mapping[Any, Any]) -> dict[str, Any]:
    """Edges give their ends, and clusters their members, as positions in `nodes`."""
    schema, names = model.schema_, list(model.graph_)
    place = {name: at for at, name in enumerate(names)}
    labels = labels_for(names, clusters)
    colours, _ = colour_nodes(labels, are_clusters=True)
    n_points = POINTS if len(names) <= WIDE else POINTS_IF_WIDE
    nodes = [
        {
            "name": str(name),
            "cluster": None if alone else str(label),
            "colour": colour,
            "x": round(float(positions[name][0]), 4),
            "y": round(float(positions[name][1]), 4),
            "shape": _shape(model, schema.index(name), values, n_points),
        }
        for name, label, colour, alone in zip(names, labels, colours, ~labels.duplicated(keep=False), strict=True)
    ]
    edges = [
        [place[source], place[target], _rounded(weight), int(sign), _rounded(q_value)]
        for source, target, weight, sign, q_value in model.edges_[
            ["source", "target", "weight", "sign", "q_value"]
        ].itertuples(index=False)
    ]
    missing = np.isnan(values).mean(axis=0)
    described = {
        column.name: [str(column.name), column.kind.replace("_", "-"), _treatment(column, place), _rounded(share)]
        for column, share in zip(schema.columns, missing, strict=True)
    } | {name: [str(name), "left out", f"Not a variable: {why}", None] for name, why in schema.ignored.items()}
    return {
        "model": type(model).__name__,
        "selection": _selection(model),
        "rows": len(values),
        "signs": SIGNS,
        "height": HEIGHT,
        "nodes": nodes,
        "edges": edges,
        "columns": [described[name] for name in schema.input_names],
    }


def _rounded(number: float) -> float | None:
    return None if pd.isna(number) else float(f"{number:.3g}")


def _shape(model: Any, s: int, values: np.ndarray, n_points: int) -> dict[str, Any] | None:
    column, x = model.schema_.columns[s], values[:, s]
    if column.kind == "constant" or np.isnan(x).all():
        return None
    shape = shape_of(model, s, x, n_points)
    scale, heights = shape.scale, np.r_[shape.curves, shape.jumps]
    if not heights.size:
        return None
    heights = np.rint(HEIGHT * (heights - heights.min(axis=0)) / np.ptp(heights, axis=0).clip(1e-300)).astype(int)
    count = len(scale.points)
    return {
        "curves": heights[:count].T.tolist(),
        "atoms": np.interp(shape.atoms, scale.points, np.linspace(0, 1, count)).round(3).tolist(),
        "jumps": heights[count:].T.tolist(),
        "ends": [str(float(f"{end:.3g}")).removesuffix(".0") for end in scale.points[[0, -1]]],
        "levels": scale.labels,
        "ordered": column.kind != "categorical",
        "log": scale.logarithmic,
    }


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


def _selection(model: Any) -> str:
    """How the edges were chosen, as the end of a sentence."""
    options = model.get_params(deep=False)
    if options["alpha"] is not None:
        return f"at the penalty {options['alpha']:g}"
    if options.get("n_edges") is not None:
        return "as the best-scored pairs"
    method = "cv" if options["cv"] is not None else options.get("selection", "cv")
    if method == "fdr":
        return f"by tests that aim at a false discovery rate of at most {100 * options['fdr']:g}%"
    return {"cv": "by cross-validation", "ebic": "by extended BIC", "stability": "by stability selection"}[method]
