"""The picture of a network."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from graphs._checks import RandomState
from graphs.inputs import GraphLike, labels_for
from graphs.plot._arrows import arrow_key, draw_arrows
from graphs.plot._canvas import INK, LITERAL, add_key, axes, colour_nodes, width_in_points
from graphs.plot._edges import EDGE_STYLES, draw_edges, edge_key, kinds_to_explain
from graphs.plot._kinds import leads_of, with_kinds
from graphs.plot._names import node_labels
from graphs.plot.positions import joined_clusters, layout, spacing

_MOST_NODES_NAMED = 120
_MOST_CLUSTERS_NAMED = 20
_SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))


def network(
    graph: GraphLike,
    labels: Any = None,
    *,
    clusters: Any = None,
    positions: Mapping[Hashable, Any] | None = None,
    names: bool | Collection[Hashable] | None = None,
    full_weight: float | None = None,
    legend: bool = True,
    ax: Axes | None = None,
    random_state: RandomState = 0,
) -> Axes:
    """Draw a network with its clusters apart. Strong edges are heavy, negative ones dashed and curved ones bent.

    Nodes are coloured by `labels`, such as known sectors, or else by cluster. Labels never move a node, so the picture
    shows how well the graph agrees with them. `clusters` and `positions` replace `graphs.cluster` and `layout`.
    By default a small graph shows every name that fits and a large one names each cluster's best connected node;
    `names=True` shows all and `names=False` none, and a list shows those. Edges of `full_weight` or more are the
    heaviest, which lets pictures share a scale. Those of a networkx graph with the attribute `highlight` get a halo.
    A model's lead-lag edges are arrows.
    """
    drawn = with_kinds(graph)
    nodes = list(drawn)
    if not nodes:
        raise ValueError("The graph has no nodes to draw.")
    groups = labels_for(nodes, joined_clusters(graph, random_state) if clusters is None else clusters)
    colours, key = colour_nodes(groups if labels is None else labels_for(nodes, labels), are_clusters=labels is None)
    positions = layout(graph, groups) if positions is None else positions
    if missing := [node for node in nodes if node not in positions]:
        raise ValueError(f"positions has no entry for the node {missing[0]!r}.")
    points = np.array([positions[node] for node in nodes], dtype=float)

    is_small = len(nodes) <= _MOST_NODES_NAMED
    ax = axes(ax, (8, 6.5) if len(nodes) <= 50 else (10.5, 8.5))
    extent = np.ptp(points, axis=0).max() or 1.0
    ax.update_datalim([points.min(axis=0) - 0.05 * extent, points.max(axis=0) + 0.05 * extent])
    ax.margins(0.02)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    room = spacing(points) / extent * width_in_points(ax)
    diameter = float(np.clip(room * (0.35 if is_small else 0.55), 1.5, 13))
    draw_edges(ax, drawn, dict(zip(nodes, points, strict=True)), max(diameter / 13, 0.3), full_weight)
    draw_arrows(ax, leads := leads_of(graph), dict(zip(nodes, points, strict=True)), diameter)
    ax.scatter(points[:, 0], points[:, 1], diameter**2, colours, edgecolors="white", linewidths=diameter / 14, zorder=2)
    if legend:
        kinds = {*kinds_to_explain(drawn), *leads["kind"]}
        add_key(ax, key, edge_key([kind for kind in EDGE_STYLES if kind in kinds]) + arrow_key(leads))

    if names is not False:
        order = np.argsort([-drawn.degree(node) for node in nodes], kind="stable")
        if isinstance(names, Collection):
            order = order[[nodes[index] in names for index in order]]
        elif not (names or is_small):
            ranked = groups.iloc[order]
            order = order[~ranked.duplicated() & ranked.duplicated(keep=False)][:_MOST_CLUSTERS_NAMED]
        short = node_labels(nodes)
        named = {index: short[index] for index in order}
        drawn.add_edges_from(zip(leads["source"], leads["target"], strict=True))
        neighbours = nx.to_scipy_sparse_array(drawn, weight=None, format="lil").rows
        _write_names(ax, named, points, neighbours, diameter, keep_all=names is True, may_cover_nodes=not is_small)
    return ax


def _write_names(
    ax: Axes,
    names: Mapping[int, str],
    points: np.ndarray,
    neighbours: np.ndarray,
    diameter: float,
    *,
    keep_all: bool,
    may_cover_nodes: bool,
) -> None:
    """Put each name on a side of its node where it covers no other name, and drop it if there is none."""
    # Text is measured on the page, so the figure must first settle where the Axes go.
    ax.autoscale_view()
    figure = ax.figure.figure
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
    ax.apply_aspect()
    centres = ax.transData.transform(points)
    pixels = figure.dpi / 72
    radius = diameter / 2 * pixels
    obstacles = [] if may_cover_nodes else [Bbox([centre - 0.7 * radius, centre + 0.7 * radius]) for centre in centres]
    style = {"color": INK, "path_effects": [withStroke(linewidth=2.2, foreground="white")], **LITERAL}
    size = float(np.clip(diameter, 5.5, 9))
    if may_cover_nodes and not keep_all:
        size = 8.5
        style["bbox"] = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    for index, name in names.items():
        text = ax.annotate(name, points[index], (0, 0), textcoords="offset points", ha="center", va="center", **style)
        text.set(fontsize=size, in_layout=False, linespacing=1.0)
        half = np.asarray(text.get_window_extent().size) / 2
        offsets = [side * (half + radius / np.hypot(*side) + pixels) for side in np.array(_SIDES)]
        boxes = [Bbox([centres[index] + offset - half, centres[index] + offset + half]) for offset in offsets]
        outside = [not all(ax.bbox.contains(*corner) for corner in box.get_points()) for box in boxes]
        clashes = np.array([box.count_overlaps(obstacles) for box in boxes])
        bearings = np.angle((points[neighbours[index]] - points[index]) @ [1, 1j])
        # The cosine of the angle from each side to the closest of the node's own edges.
        crossing = np.cos(np.angle(np.array(_SIDES) @ [1, 1j])[:, None] - bearings).max(axis=1, initial=0.3)
        best = np.argmin(4 * clashes + 2 * np.array(outside) + crossing + 0.02 * np.arange(len(_SIDES)))
        if clashes[best] and not keep_all:
            text.remove()
        else:
            text.set_position(tuple(offsets[best] / pixels))
            obstacles.append(boxes[best])
