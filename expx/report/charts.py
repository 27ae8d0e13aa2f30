"""The charts of columns and edges, packed small: a byte for each point of a curve and a digit for each bin."""

import json
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import numpy as np

from expx.plot.relations import Relations, View
from expx.plot.rulers import Ruler
from expx.plot.trends import trend, upright
from graphs.plot._names import short_names

TOP, UNKNOWN = 254, 255
DARKEST, NO_EXCESS = 9, 4
LONGEST_LEVEL = 20
MOST_CONTRASTS = 4  # A category has one for nearly every level, and the later ones say little.
# Edges get charts, strongest first, until the larger of these is spent.
EDGE_BYTES, EDGE_BYTES_PER_COLUMN = 1_800_000, 1500


def column_chart(relations: Relations, s: int, steps: np.ndarray | None) -> dict[str, Any] | None:
    """A column's axis and its statistics. `steps` are where the curves of its edges have their points."""
    if not relations.is_drawable(s):
        return None
    shape, ruler, is_ordered = relations.shape(s), relations.ruler(s), relations.columns[s].kind != "categorical"
    heights = np.r_[shape.curves, shape.jumps] * [upright(curve) for curve in shape.curves.T]
    heights = (heights - heights.min(axis=0)) / np.ptp(heights, axis=0).clip(1e-300)
    curves, jumps = np.split(heights if is_ordered else heights[:, :MOST_CONTRASTS], [len(shape.curves)])
    return {
        **_axis(ruler),
        "kind": relations.columns[s].kind,
        "steps": "" if steps is None else _packed(steps),
        "span": ruler.place(shape.scale.points[[0, -1]]).round(3).tolist(),
        "curves": [_packed(curve) for curve in curves.T],
        "trends": [trend(curve, is_ordered=is_ordered) for curve in curves.T],
        "atoms": _packed(ruler.place(shape.atoms)),
        "jumps": [_packed(jump) for jump in jumps.T],
    }


def edge_charts(relations: Relations, ends: Iterable[tuple[Any, Any, int]]) -> tuple[list[Any], dict[int, np.ndarray]]:
    """For each edge, whether its source runs across and then its views; and the steps of the columns that do."""
    room = max(EDGE_BYTES, EDGE_BYTES_PER_COLUMN * relations.width)
    charts: list[Any] = []
    steps = {}
    for source, target, lag in ends:
        if room <= 0 or (relation := relations.of(source, target, lag)) is None:
            charts.append(None)
            continue
        views = [_view(view) for view in (relation.plain, relation.held) if view is not None]
        charts.append([int(relation.up == relations.model.schema_.index(target)), *views])
        steps[relation.across % relations.width] = relations.track(relation.across).centres
        room -= len(json.dumps(charts[-1]))
    return charts, steps


def _axis(ruler: Ruler) -> dict[str, Any]:
    if (levels := ruler.scale.labels) is not None:
        return {"levels": short_names(levels, LONGEST_LEVEL), "bins": ruler.n_bins}
    # As many digits as place a tick to a thousandth of the axis, however far that lies from zero.
    spans = (ruler.low, ruler.high) if ruler.scale.logarithmic else [ruler.high - ruler.low] * 2
    ends = [
        round(end, 3 - int(np.floor(np.log10(span)))) for end, span in zip((ruler.low, ruler.high), spans, strict=True)
    ]
    return {"ends": ends, "log": ruler.scale.logarithmic, "whole": ruler.is_whole, "bins": ruler.n_bins}


def _view(view: View) -> list[str]:
    if (shares := view.shares) is not None:
        shades = np.rint(NO_EXCESS * (1 + shares.excess)).astype(int)
        numbers = np.r_[shares.observed.ravel(), shares.expected.ravel()].round(2)  # A byte then keeps the percentage.
        return ["".join(map(str, shades.ravel().tolist())), _packed(numbers)]
    shades = np.ceil(DARKEST * np.sqrt(view.cells / (view.cells.max() or 1))).astype(int)
    curves = np.r_[view.observed, view.expected, view.lower, view.upper]
    return ["".join(map(str, shades.ravel().tolist())), _packed(curves)]


def _packed(places: np.ndarray) -> str:
    codes = np.where(np.isnan(places), UNKNOWN, np.rint(TOP * places.clip(0, 1)))
    return b64encode(codes.astype(np.uint8).tobytes()).decode()
