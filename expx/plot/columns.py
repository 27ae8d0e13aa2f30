"""Pictures of the statistics of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from expx.plot.labelling import label_axis
from expx.plot.shapes import shape_of
from expx.plot.trends import trend
from graphs.plot import palette
from graphs.plot._canvas import axes
from graphs.plot.colours import NEUTRAL

CURVE_POINTS, MOST_BARS = 200, 40
MOST_PANELS, PANELS_ACROSS = 12, 4


def statistic(model: Any, column: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the curves B(x) through which one column acts on its neighbours, over its histogram if `X` is given.

    A curve's sign and size mean nothing by themselves, since the edges' weights can undo both.
    """
    check_is_fitted(model)
    s = model.schema_.index(column)
    return _draw_statistic(model, s, None if X is None else model.schema_.encode(X), ax)


def statistics(model: Any, X: Any = None, *, columns: Sequence[Any] | None = None) -> Figure:
    """A panel of `statistic` for each of `columns`; by default for the twelve with the strongest edges."""
    import matplotlib.pyplot as plt

    check_is_fitted(model)
    schema = model.schema_
    if columns is None:
        varying = [name for name in model.graph_ if schema.columns[schema.index(name)].kind != "constant"]
        strongest = sorted(varying, key=lambda name: -model.graph_.degree(name, weight="weight"))[:MOST_PANELS]
        columns = sorted(strongest, key=schema.index)
    positions, values = [schema.index(name) for name in columns], None if X is None else schema.encode(X)
    if not positions:
        raise ValueError("There are no columns to draw.")
    across = min(PANELS_ACROSS, len(positions))
    down = -(-len(positions) // across)
    figure = plt.figure(figsize=(2.8 * across, 2.5 * down), layout="constrained")
    for panel, s in enumerate(positions):
        ax = _draw_statistic(model, s, values, figure.add_subplot(down, across, panel + 1))
        ax.set_ylabel("" if panel % across else ax.get_ylabel())
    return figure


def _draw_statistic(model: Any, s: int, values: np.ndarray | None, ax: Axes | None) -> Axes:
    x = None if values is None else values[:, s]
    shape = shape_of(model, s, x, CURVE_POINTS)
    scale, ax = shape.scale, axes(ax, (4.5, 3.2))
    marks: dict[str, Any] = {} if scale.labels is None else {"marker": "o"}
    is_ordered = model.schema_.columns[s].kind != "categorical"
    line = "-" if is_ordered else "none"
    for k, colour in enumerate(palette(shape.curves.shape[1])):
        emphasis: dict[str, Any] = (
            {"linewidth": 1, "alpha": 0.9 / (1 + k / 3)} if k else {"linewidth": 2.2, "zorder": 3}
        )
        word = trend(shape.curves[:, k], is_ordered=is_ordered)
        ax.plot(scale.places, shape.curves[:, k], color=colour, label=word, linestyle=line, **emphasis, **marks)
        if len(shape.atoms):
            ax.plot(shape.atoms, shape.jumps[:, k], "o", color=colour)
    if x is not None and scale.labels is None:
        counts, ends = np.histogram(x, np.r_[scale.points[: -1 : -(-len(scale.points) // MOST_BARS)], scale.points[-1]])
        heights, floor = 0.3 * counts / max(int(counts.max()), 1), ax.get_xaxis_transform()
        ax.fill_between(ends, np.r_[heights, 0], step="post", transform=floor, color=NEUTRAL, alpha=0.5, linewidth=0)
    label_axis(ax, ax.xaxis, model.schema_, s, scale)
    ax.set_ylabel("B(x)")
    if ax.lines:
        tight: dict[str, Any] = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 0.8, "borderaxespad": 0}
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize="x-small", **tight)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
