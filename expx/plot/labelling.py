"""The title and ticks of an axis along which a column runs."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, ScalarFormatter

from expx.data import Schema
from expx.plot.shapes import Scale
from graphs.plot._canvas import LITERAL
from graphs.plot._names import node_labels, short_names

MOST_TICKS = 12


def label_axis(ax: Axes, axis: Axis, schema: Schema, s: int, scale: Scale) -> None:
    is_across = axis is ax.xaxis
    axis.set_label_text(node_labels(schema.names)[s], **LITERAL)
    if scale.logarithmic:
        (ax.set_xscale if is_across else ax.set_yscale)("log")
        axis.set_minor_formatter(NullFormatter())
        if scale.points[-1] < 100 * scale.points[0]:  # Powers of ten alone might give a single tick.
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    elif scale.labels is None:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        # Years must read as years, not as a small number beside an offset.
        axis.set_major_formatter(ScalarFormatter(useOffset=abs(scale.points[0]) >= 1e6))
    else:
        step = -(-len(scale.labels) // MOST_TICKS)
        labels = short_names(scale.labels)[::step]
        is_crowded = is_across and len(labels) * max(map(len, labels)) > 24
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axis.set_ticks(scale.places[::step], labels, **LITERAL, **slant)
