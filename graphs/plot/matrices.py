"""The picture of an adjacency matrix."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_rgba_array
from matplotlib.patches import Rectangle
from scipy import sparse

from graphs._checks import RandomState
from graphs.clustering import cluster
from graphs.inputs import GraphLike, as_adjacency, labels_for
from graphs.plot._canvas import INK, LITERAL, add_key, axes, colour_nodes, shorten, width_in_points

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
    """Draw the sizes of the weights as a matrix, ordered by cluster, with a box around each cluster.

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
    image = ax.imshow(_cells(weights), "Greys", norm, extent=(low, high, high, low), interpolation="nearest")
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
        names = [shorten(matrix.nodes[index]) for index in order]
        ax.set_xticks(range(size), names, rotation=90, fontsize=text_size, **LITERAL)
        ax.set_yticks(range(size), names, fontsize=text_size, **LITERAL)
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
    if len(np.unique(weights.data)) > 1:
        scale = ax.inset_axes((0.3, -0.04, 0.4, 0.018))
        ax.figure.colorbar(image, cax=scale, orientation="horizontal", extend="max").set_label("weight", size="small")
        scale.locator_params(nbins=4)
        scale.tick_params(labelsize="small")
    if legend and len(key) > 1:
        add_key(ax, key, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _cells(weights: sparse.csr_array) -> np.ndarray:
    """The matrix, or if it is large the strongest edge in each small square, so that none falls between pixels."""
    size, edges = weights.shape[0], weights.tocoo()
    count = min(size, _MOST_CELLS)
    cells = np.zeros((count, count))
    np.maximum.at(cells, (edges.row * count // size, edges.col * count // size), edges.data)
    return cells
