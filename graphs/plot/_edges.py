"""How each kind of edge looks. Kinds differ in line as well as in colour, so that they survive a grey print."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.path import Path


class EdgeStyle(NamedTuple):
    """`dashes` are in line widths. `bend` is how far the middle of an edge stands aside, as a share of its length."""

    colour: str
    dashes: tuple[float, ...] = ()
    bend: float = 0.0


EDGE_STYLES = {
    "positive": EdgeStyle("#3f4b57"),
    "negative": EdgeStyle("#cf3f1a", dashes=(3.5, 2.0)),
    "curved": EdgeStyle("#8a3ffc", bend=0.13),
    "categorical": EdgeStyle("#00887a", dashes=(1.0, 1.6)),
}
HIGHLIGHT = "#ffd23f"
FULL_QUANTILE = 0.92  # Heavier edges are drawn no wider.
_MOST_INK = 250
_ARC_POINTS = 13


def kinds_to_explain(graph: nx.Graph) -> list[str]:
    """The kinds for a legend. A graph of plain weights needs none."""
    present = {values["kind"] for *_, values in graph.edges(data=True)}
    is_signed = present != {"positive"} or any(sign is not None for *_, sign in graph.edges(data="sign"))
    return [kind for kind in EDGE_STYLES if kind in present and is_signed]


def prominence(weights: np.ndarray, n_nodes: int, full: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's strength from 0 to 1, which sets its width, and its opacity.

    The more edges there are, in all and for each node, the fainter are the weak ones, or they would hide the strong.
    """
    if not len(weights):
        return np.empty(0), np.empty(0)
    strength = np.minimum(weights / (full or np.quantile(weights, FULL_QUANTILE) or 1.0), 1)
    faintest = np.clip(min(6 / np.sqrt(len(weights)), max(12, n_nodes / 2) / len(weights)), 0.07, 0.55)
    opacity = faintest + (0.9 - faintest) * strength**1.7
    return strength, opacity * min(1.0, np.sqrt(_MOST_INK / opacity.sum()))


def draw_edges(
    ax: Axes, graph: nx.Graph, positions: Mapping[Hashable, np.ndarray], scale: float, full: float | None
) -> None:
    """Draw the edges of a graph from `with_kinds`, the strongest on top. `scale` multiplies their widths."""
    edges = sorted(graph.edges(data=True), key=lambda edge: abs(edge[2]["weight"]))
    if not edges:
        return
    weights = np.array([abs(values["weight"]) for *_, values in edges])
    strength, opacity = prominence(weights, len(graph), full)
    styles = [EDGE_STYLES[values["kind"]] for *_, values in edges]
    lines = LineCollection(
        [_arc(positions[edge[0]], positions[edge[1]], style.bend) for edge, style in zip(edges, styles, strict=True)],
        colors=to_rgba_array([style.colour for style in styles], alpha=opacity),
        linewidths=(0.5 + (1.9 if np.ptp(weights) else 0.9) * strength) * scale,
        linestyles=[linestyle(style) for style in styles],
        zorder=1,
    )
    ax.add_collection(lines)
    if marked := [path for path, edge in zip(lines.get_segments(), edges, strict=True) if edge[2].get("highlight")]:
        glow = 0.45 if len(marked) > len(edges) / 4 else 1  # Many halos would outshine the edges in them.
        halos = LineCollection(marked, colors=HIGHLIGHT, alpha=glow, linewidths=8, capstyle="round", zorder=0.5)
        ax.add_collection(halos)


def edge_key(kinds: Collection[str]) -> list[tuple[Artist, str]]:
    """Legend rows that show a sample of each kind."""
    return [(_sample(EDGE_STYLES[kind]), kind) for kind in kinds]


def _sample(style: EdgeStyle) -> Line2D:
    if not style.bend:
        return Line2D([], [], color=style.colour, linestyle=linestyle(style), linewidth=1.6)
    arc = Path(_arc(np.array([-1, -0.2]), np.array([1, -0.2]), 1.5 * style.bend))
    look: dict[str, Any] = {"markersize": 17, "markerfacecolor": "none", "markeredgewidth": 1.6}
    return Line2D([], [], color=style.colour, linestyle="", marker=arc, **look)


def linestyle(style: EdgeStyle) -> Any:
    return (0, style.dashes) if style.dashes else "-"


def _arc(start: np.ndarray, end: np.ndarray, bend: float) -> np.ndarray:
    along, (right, up) = np.linspace(0, 1, _ARC_POINTS if bend else 2)[:, None], end - start
    return np.asarray(start + along * (end - start) + 4 * bend * along * (1 - along) * [-up, right])
