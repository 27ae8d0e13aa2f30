"""A fitted model's lead-lag edges, drawn as arrows in the styles of the other edges."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from matplotlib.transforms import offset_copy

from graphs.plot._edges import EDGE_STYLES, linestyle, prominence

_POINTS_ASIDE = 3.0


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
