"""Pictures of groups' graphs side by side, and of edge weights through time."""

from collections.abc import Iterable, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from graphs.inputs import labels_for
from graphs.plot import layout, network, palette
from graphs.plot._canvas import INK, LITERAL, add_key, add_legend, axes, colour_nodes
from graphs.plot._edges import EDGE_STYLES, FULL_QUANTILE, HIGHLIGHT, edge_key, kinds_to_explain
from graphs.plot._kinds import with_kinds
from graphs.plot._names import short_names
from graphs.plot.colours import NEUTRAL
from graphs.plot.positions import joined_clusters

PANELS_ACROSS = 3
PANEL_INCHES = 6.0
MOST_NODES_NAMED = 120
FULL_SHARE = 0.7  # Of the largest weight: heavier edges are drawn no wider.
EDGES_SHOWN = 6


def shared_look(graphs: Mapping[Any, nx.Graph]) -> dict[str, Any]:
    """The `clusters`, `positions` and `full_weight` for all the graphs, from each edge where it is heaviest."""
    union = next(iter(graphs.values())).copy()
    for one, other, values in union.edges(data=True):
        values["weight"] = max(graph[one][other]["weight"] for graph in graphs.values())
    weights = np.array([weight for *_, weight in union.edges(data="weight")] or [1.0])
    marked = [values["weight"] for *_, values in union.edges(data=True) if values["highlight"]]
    # A few very heavy edges would leave the rest too faint to see, but those that differ need the whole scale.
    full = min(FULL_SHARE * weights.max(), max([np.quantile(weights, FULL_QUANTILE), *marked]))
    clusters = joined_clusters(union)
    return {"clusters": clusters, "positions": layout(union, clusters), "full_weight": full}


def group_titles(sizes: pd.Series) -> list[str]:
    """Each group's label after the name of their column, since codes such as 1 and 2 say nothing alone."""
    prefix = "" if sizes.index.name is None else f"{short_names([sizes.index.name])[0]}: "
    return [prefix + label for label in short_names(sizes.index)]


def draw_groups(graphs: Mapping[Any, nx.Graph], sizes: pd.Series, labels: Any, figure: Figure | None) -> Figure:
    """A panel for each graph, on one layout and one scale of widths."""
    across = min(len(graphs), PANELS_ACROSS) if len(graphs) != 4 else 2
    down = -(-len(graphs) // across)
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(layout="constrained")
    figure.set_size_inches(PANEL_INCHES * across + 1.5, PANEL_INCHES * down)
    look, first = shared_look(graphs), next(iter(graphs.values()))
    marked = [edge[:2] for edge in first.edges(data="highlight") if edge[2]]
    if len(first) > MOST_NODES_NAMED and marked:
        look["names"] = {end for edge in marked for end in edge}
    panels = [figure.add_subplot(down, across, at + 1) for at in range(len(graphs))]
    for ax, title, size in zip(panels, group_titles(sizes), sizes, strict=True):
        ax.set_axis_off()
        ax.set_title(f"{title} ({size:,} rows)", color=INK, **LITERAL)
    kinds = {kind for graph in graphs.values() for kind in kinds_to_explain(with_kinds(graph))}
    key = {} if labels is None else colour_nodes(labels_for(list(first), labels), are_clusters=False)[1]
    mark = Line2D([], [], color=HIGHLIGHT, linewidth=7), "differs" if marked else "differs (none)"
    add_key(panels[across - 1], key, [*edge_key([kind for kind in EDGE_STYLES if kind in kinds]), mark])
    # The size of a panel sets that of its nodes, so all are settled first: once, and not again for each panel.
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
    figure.set_layout_engine("none")
    for ax, graph in zip(panels, graphs.values(), strict=True):
        network(graph, labels, legend=False, ax=ax, **look)
    figure.set_layout_engine(engine)
    return figure


def rolling(weights: pd.DataFrame, edges: Iterable[Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `expx.rolling`: the pairs in `edges`, or else the six that move most, and the mean of all."""
    if weights.empty:
        raise ValueError("There are no edges to draw.")
    ends = weights["end"].drop_duplicates()
    series = {pair: own.set_index("end")["weight"] for pair, own in weights.groupby(["source", "target"], sort=False)}
    if edges is None:
        edges = sorted(series, key=lambda pair: -np.nan_to_num(series[pair].std()))[:EDGES_SHOWN]
    pairs = [tuple(pair) if tuple(pair) in series else tuple(pair)[::-1] for pair in edges]
    if unknown := [pair for pair in pairs if pair not in series]:
        raise ValueError(f"The weights have no edge {unknown[0][::-1]!r}. Name it in the `edges` of expx.rolling.")
    ax, entries = axes(ax, (9, 4.2)), []
    ax.axhline(0, color=NEUTRAL, linewidth=0.8)
    for (source, target), colour in zip(pairs, palette(len(pairs)), strict=True):
        line = ax.plot(series[source, target], color=colour, marker="." if len(ends) < 15 else "")[0]
        entries.append((line, " – ".join(short_names([source, target]))))
    if len(series) > len(pairs):
        mean = weights["weight"].abs().groupby(weights["end"], sort=False).mean()
        entries.append((ax.plot(mean, color=INK, linestyle="--")[0], f"mean size of all {len(series):,}"))
    if ends.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.set(xlabel="End of the window", ylabel="Weight")
    ax.spines[["top", "right"]].set_visible(False)
    add_legend(ax, entries, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax
