"""A fitted model's lead-lag edges, drawn as arrows in the styles of the other edges."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.transforms import offset_copy

from graphs.inputs import GraphLike
from graphs.plot._edges import EDGE_STYLES, edge_kind, linestyle, prominence, unordered_nodes

_POINTS_ASIDE = 3.0


def leads_of(graph: GraphLike) -> pd.DataFrame:
    """The rows of `lagged_edges_` that join two nodes, each with its `kind`; none for any other graph."""
    if (leads := getattr(graph, "lagged_edges_", None)) is None:
        return pd.DataFrame(columns=["source", "target", "lag", "weight", "sign", "q_value", "kind"])
    leads, unordered = leads.loc[[source in graph.graph_ for source in leads["source"]]], unordered_nodes(graph)
    rows = leads[["source", "target", "sign"]].itertuples(index=False)
    return leads.assign(kind=[edge_kind(sign, not unordered.isdisjoint(ends)) for *ends, sign in rows])


def draw_arrows(ax: Axes, leads: pd.DataFrame, positions: Mapping[Hashable, np.ndarray], diameter: float) -> None:
    """Each arrow stands a little to one side, more for a longer lag, so that it hides no other line of its pair."""
    scale = max(diameter / 13, 0.5)
    strengths, opacities = prominence(leads["weight"].to_numpy(float), len(positions))
    for lead, strength, opacity in zip(leads.itertuples(), strengths, opacities, strict=True):
        style, start, end = EDGE_STYLES[lead.kind], positions[lead.source], positions[lead.target]
        right, up = (end - start) / (np.linalg.norm(end - start) or 1) * _POINTS_ASIDE * scale * lead.lag
        arrow = FancyArrowPatch(
            tuple(start),
            tuple(end),
            arrowstyle="-|>",
            connectionstyle=f"arc3,rad={-2 * style.bend}",
            mutation_scale=14 * scale,
            shrinkA=diameter / 2,
            shrinkB=diameter / 2,
            transform=offset_copy(ax.transData, ax.figure.figure, -up, right, units="points"),
        )
        width = (0.6 + 1.2 * strength) * scale
        arrow.set(color=style.colour, alpha=max(opacity, 0.35), linewidth=width, linestyle=linestyle(style), zorder=1.5)
        ax.add_artist(arrow)


def arrow_key(leads: pd.DataFrame) -> list[tuple[Artist, str]]:
    sample = Line2D([], [], color=EDGE_STYLES["positive"].colour, marker=">", linewidth=1.2)
    return [(sample, "leads")] if len(leads) else []
