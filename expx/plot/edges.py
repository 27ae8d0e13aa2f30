"""The picture of an edge's shape, as the report draws it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from sklearn.utils.validation import check_is_fitted

from expx.plot.labelling import label_axis
from expx.plot.relations import FULL_EXCESS, Relations, Shares
from graphs.plot._canvas import INK, axes
from graphs.plot._edges import EDGE_STYLES
from graphs.plot._kinds import edge_kind, unordered_nodes

SHADES = LinearSegmentedColormap.from_list("rows", ["white", "#8eabc4"])
EXCESS_COLOURS = ("#f0b070", "#82b1d8")
MOST_LEVELS_NUMBERED = 10


def edge(
    model: Any,
    source: Any,
    target: Any,
    X: Any,
    *,
    held: bool = False,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `target` against `source`: the rows of `X` in bins, their mean, and the model's mean and central 80%.

    With `held`, what the target's other neighbours explain is first taken out of it, which leaves the edge itself.
    A `target` with unordered levels has no mean, and gets a table of their shares.
    """
    s, t = edge_ends(model, source, target)
    schema, relations = model.schema_, Relations(model, X, sample_weight)
    relation = relations.between(s, t)
    view = relation.held if held and relation.held is not None else relation.plain
    across, up = relations.ruler(s), relations.ruler(t)
    ends = schema.names[s], schema.names[t]
    colour = EDGE_STYLES[edge_kind(model.graph_.edges[ends]["sign"], bool(unordered_nodes(model) & set(ends)))].colour

    ax = axes(ax, (5, 4))
    corners = [ruler.value(np.linspace(0, 1, ruler.n_bins + 1)) for ruler in (across, up)]
    if view.shares is None:
        norm = PowerNorm(0.5, 0, view.cells.max() or 1)
        ax.pcolormesh(*corners, view.cells.T, cmap=SHADES, norm=norm, rasterized=True)
    else:
        _draw_shares(ax, corners, view.shares)
    x = across.value(relations.track(s).centres)
    are_apart = schema.columns[s].kind in ("binary", "categorical")
    marks: dict[str, Any] = {"linestyle": "", "marker": "_", "markersize": 24} if are_apart else {}
    rows: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 4, "color": INK, "markerfacecolor": "white"}
    curves: list[tuple[np.ndarray, str | None, dict[str, Any]]] = [
        (view.expected, "model", {"color": colour, "linewidth": 2.2, "markeredgewidth": 2.2, **marks}),
        (view.lower, "its central 80%", {"color": colour, "linewidth": 1, "linestyle": "--", **marks}),
        (view.upper, None, {"color": colour, "linewidth": 1, "linestyle": "--", **marks}),
        (view.observed, "table", rows),
    ]
    for heights, label, look in curves:
        if (known := ~np.isnan(x + heights)).any():
            ax.plot(x[known], up.value(heights[known]), label=label, **look)
    label_axis(ax, ax.xaxis, schema, s, across.scale)
    label_axis(ax, ax.yaxis, schema, t, up.scale)
    ax.set(xlim=(across.low, across.high), ylim=(up.low, up.high))
    ax.spines[["top", "right"]].set_visible(False)
    if ax.lines:
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small", borderaxespad=0)
    return ax


def _draw_shares(ax: Axes, corners: list[np.ndarray], shares: Shares) -> None:
    colours = LinearSegmentedColormap.from_list("excess", [EXCESS_COLOURS[0], "white", EXCESS_COLOURS[1]])
    mesh = ax.pcolormesh(*corners, shares.excess.T, cmap=colours, vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
    bar = ax.figure.colorbar(mesh, ax=ax, label="Rows, against no dependence")
    bar.set_ticks([-1, 0, 1], labels=[f"÷{FULL_EXCESS:g}", "same", f"×{FULL_EXCESS:g}"])
    if max(shares.excess.shape) > MOST_LEVELS_NUMBERED:
        return
    across, up = ((ends[1:] + ends[:-1]) / 2 for ends in corners)
    for (i, j), observed in np.ndenumerate(shares.observed):
        expected = "" if np.isnan(shares.expected[i, j]) else f"\n({100 * shares.expected[i, j]:.0f})"
        text = ("–" if np.isnan(observed) else f"{observed:.0%}") + expected
        ax.text(across[i], up[j], text, ha="center", va="center", color=INK, fontsize="x-small")
    has_model = not np.isnan(shares.expected).all()
    ax.set_title("Share of each column" + " (and the model's)" * has_model, fontsize="small")


def edge_ends(model: Any, source: Any, target: Any) -> tuple[int, int]:
    """The positions of two columns that must be joined."""
    check_is_fitted(model)
    schema = model.schema_
    s, t = schema.index(source), schema.index(target)
    if not model.graph_.has_edge(schema.names[s], schema.names[t]):
        raise ValueError(f"The graph has no edge between {source!r} and {target!r}. The model's edges_ lists them.")
    return s, t
