"""The picture of an adjacency matrix."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgba_array
from matplotlib.patches import Patch, Rectangle
from scipy import sparse

from graphs._checks import RandomState
from graphs.clustering import cluster
from graphs.inputs import GraphLike, as_adjacency, labels_for
from graphs.plot._canvas import INK, LITERAL, add_key, axes, colour_nodes, width_in_points
from graphs.plot._edges import EDGE_STYLES, kinds_to_explain
from graphs.plot._kinds import with_kinds
from graphs.plot._names import short_names

_MOST_CELLS = 460
_SMALLEST_TEXT = 5.0


def adjacency(
    graph: GraphLike,
    labels: Any = None,
    *,
    clusters: Any = None,
    legend: bool = True,
    ax: Axes | None = None,
    random_state: RandomState = 0,
) -> Axes:
    """Draw the weights as a matrix, coloured by kind and ordered by cluster, with a box around each cluster.

    Strips along two sides give each node's label, or else its cluster, in the colours of `network`.
    """
    matrix = as_adjacency(graph)
    size = len(matrix.nodes)
    if size == 0:
        raise ValueError("The graph has no nodes to draw.")
    groups = labels_for(matrix.nodes, cluster(graph, random_state=random_state) if clusters is None else clusters)
    shown = groups if labels is None else labels_for(matrix.nodes, labels)
    colours, key = colour_nodes(shown, are_clusters=labels is None)
    codes = pd.factorize(groups, use_na_sentinel=False)[0]
    order = np.lexsort((pd.factorize(shown)[0], codes, -np.bincount(codes)[codes]))
    weights = abs(matrix.weights)[order][:, order]

    ax = axes(ax, (8.5, 7))
    low, high, strip = -0.5, size - 0.5, 0.025 * size
    norm = PowerNorm(0.5, 0, np.quantile(weights.data, 0.98) if weights.nnz else 1)
    drawn, strongest = with_kinds(graph), _cells(weights)
    placing: dict[str, Any] = {"norm": norm, "extent": (low, high, high, low), "interpolation": "nearest"}
    image = ax.imshow(strongest, _shades("positive"), **placing)
    kinds = kinds_to_explain(drawn)
    for kind in (kind for kind in kinds if kind != "positive"):
        cells = _cells(_of_kind(drawn, kind)[order][:, order])
        ax.imshow(np.ma.masked_where((cells == 0) | (cells < strongest), cells), _shades(kind), **placing)
    ribbon = to_rgba_array(colours)[order]
    ax.imshow(ribbon[None], extent=(low, high, low - 0.3 * strip, low - 1.3 * strip), interpolation="nearest")
    ax.imshow(ribbon[:, None], extent=(low - 1.3 * strip, low - 0.3 * strip, high, low), interpolation="nearest")
    bounds = np.r_[0, np.flatnonzero(np.diff(codes[order])) + 1, size]
    for start, width in zip(bounds + low, np.diff(bounds), strict=False):
        if width > 1:
            ax.add_patch(Rectangle((start, start), width, width, fill=False, color=INK, linewidth=0.7, clip_on=False))
    ax.set(xlim=(low - 1.3 * strip, high), ylim=(high, low - 1.3 * strip), xticks=[], yticks=[], frame_on=False)

    text_size = min(0.75 * width_in_points(ax) / size, 9)
    if text_size >= _SMALLEST_TEXT:
        names = short_names(matrix.nodes[index] for index in order)
        ax.set_xticks(range(size), names, rotation=90, fontsize=text_size, **LITERAL)
        ax.set_yticks(range(size), names, fontsize=text_size, **LITERAL)
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
    if len(np.unique(weights.data)) > 1:
        scale = ax.inset_axes((0.3, -0.04, 0.4, 0.018))
        ax.figure.colorbar(image, cax=scale, orientation="horizontal", extend="max").set_label("weight", size="small")
        scale.locator_params(nbins=4)
        scale.tick_params(labelsize="small")
    if legend:
        add_key(ax, key, [(Patch(color=EDGE_STYLES[kind].colour), kind) for kind in kinds])
    return ax


def _shades(kind: str) -> LinearSegmentedColormap:
    return LinearSegmentedColormap.from_list(kind, ["white", EDGE_STYLES[kind].colour])


def _of_kind(graph: nx.Graph, kind: str) -> sparse.csr_array:
    chosen = nx.create_empty_copy(graph)
    chosen.add_edges_from(edge for edge in graph.edges(data=True) if edge[2]["kind"] == kind)
    return abs(nx.to_scipy_sparse_array(chosen))


def _cells(weights: sparse.csr_array) -> np.ndarray:
    """The matrix, or if it is large the strongest edge in each small square, so that none falls between pixels."""
    size, edges = weights.shape[0], weights.tocoo()
    count = min(size, _MOST_CELLS)
    cells = np.zeros((count, count))
    np.maximum.at(cells, (edges.row * count // size, edges.col * count // size), edges.data)
    return cells
