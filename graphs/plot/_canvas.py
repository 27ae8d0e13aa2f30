"""What the pictures share: their Axes, their legends, and text that is never read as mathematics."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from graphs.plot._names import short_names
from graphs.plot.colours import NEUTRAL, label_colours

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
INK = "#22262a"

_MOST_LEGEND_ROWS = 20


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The given Axes, or those of a new figure of `size` inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Importing pyplot picks a back end, so callers with their own Axes are spared.

    return plt.subplots(figsize=size, layout="compressed")[1]


def add_legend(ax: Axes, entries: Iterable[tuple[Artist, str]], **options: Any) -> None:
    """A legend whose labels appear as written, dollar signs and leading underscores included."""
    rows = list(entries)
    legend = ax.legend([handle for handle, _ in rows], ["x"] * len(rows), fontsize="small", edgecolor="none", **options)
    for text, (_, label) in zip(legend.get_texts(), rows, strict=True):
        text.set(text=label, **LITERAL)


def colour_nodes(labels: pd.Series, *, are_clusters: bool) -> tuple[list[str], dict[str, str]]:
    """Each node's colour, and the colour of each legend row. Clusters of one node, and missing labels, are grey."""
    if are_clusters:
        labels = labels.where(labels.duplicated(keep=False))
    colours = label_colours(labels)
    numbered = are_clusters and not any(isinstance(label, str) for label in colours)
    key = {f"cluster {label}" if numbered else str(label): colour for label, colour in colours.items()}
    if labels.isna().any():
        key["alone" if are_clusters else "no label"] = NEUTRAL
    return [colours.get(label, NEUTRAL) for label in labels], key


def add_key(ax: Axes, key: Mapping[str, str], edges: Iterable[tuple[Artist, str]] = ()) -> None:
    """A legend beside the Axes, of node colours if there are several, and then of `edges`."""
    rows = list(zip(short_names(key), key.values(), strict=True)) if len(key) > 1 else []
    if len(rows) > _MOST_LEGEND_ROWS + 1:
        rows[_MOST_LEGEND_ROWS:] = [(f"and {len(rows) - _MOST_LEGEND_ROWS} more", "none")]
    entries = [*((Line2D([], [], marker="o", linestyle="", color=colour), name) for name, colour in rows), *edges]
    if entries:
        add_legend(ax, entries, handletextpad=0.5, loc="center left", bbox_to_anchor=(1, 0.5))


def width_in_points(ax: Axes) -> float:
    """The shorter side of the Axes, which sets the size of marks and text."""
    return min(ax.bbox.width, ax.bbox.height) * 72 / ax.figure.dpi
