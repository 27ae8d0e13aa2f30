"""The picture of how a graph was selected."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from graphs.plot import palette
from graphs.plot._canvas import axes

CRITERIA = {
    "q_value": "q-value",
    "frequency": "Share of subsamples with the edge",
    "held_out_loss": "Held-out loss, nats a column",
    "ebic": "Extended BIC",
    "objective": "Objective",
}


def selection(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw `selection_curve_`, the criterion against the number of edges, and mark the graph that was chosen."""
    check_is_fitted(model)
    curve, ax = model.selection_curve_, axes(ax, (5.2, 3.6))
    criterion = next(name for name in curve if name not in ("alpha", "n_edges", "chosen"))
    line, mark = palette(4)[::3]
    ax.plot(curve["n_edges"], curve[criterion], color=line, marker="." if len(curve) <= 60 else "")
    count = len(model.edges_)
    ax.axvline(count, color=mark, linestyle="--", linewidth=1, label=f"chosen: {count:,} edge{'s' * (count != 1)}")
    chosen = curve[curve["chosen"]]
    ax.plot(chosen["n_edges"], chosen[criterion], "o", color=mark)
    ax.set(xlabel="Edges", ylabel=CRITERIA.get(criterion, criterion))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", borderaxespad=0)
    return ax
