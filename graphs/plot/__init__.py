"""Pictures of graphs and curves. Each takes matplotlib Axes as `ax`, or makes them, and returns them."""

from graphs.plot.colours import label_colours, palette
from graphs.plot.curves import precision_recall, roc
from graphs.plot.matrices import adjacency
from graphs.plot.networks import network
from graphs.plot.positions import layout

__all__ = ["adjacency", "label_colours", "layout", "network", "palette", "precision_recall", "roc"]
