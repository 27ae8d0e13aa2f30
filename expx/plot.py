"""Pictures of a fitted estimator: its statistics, one edge's interaction, and how its graph was selected."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter
from scipy.special import logsumexp
from sklearn.utils.validation import check_is_fitted

from expx.shapes import Scale, interaction_of, scale_of, shape_of
from graphs.plot import palette
from graphs.plot._canvas import INK, LITERAL, axes, shorten
from graphs.plot.colours import NEUTRAL

CURVE_POINTS, SURFACE_POINTS = 200, 120
MOST_PANELS, PANELS_ACROSS = 12, 4
MOST_DOTS, MOST_TICKS = 2000, 12
MOST_BALANCING_STEPS = 500
CRITERIA = {
    "q_value": "q-value",
    "frequency": "Share of subsamples with the edge",
    "held_out_loss": "Held-out loss, nats a column",
    "ebic": "Extended BIC",
    "objective": "Objective",
}


def statistic(model: Any, column: Any, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the curves B(x) through which one column acts on its neighbours, over its histogram if `X` is given.

    A curve's sign and size mean nothing by themselves, since the edges' weights can undo both.
    """
    check_is_fitted(model)
    s = model.schema_.index(column)
    return _draw_statistic(model, s, None if X is None else model.schema_.encode(X), ax)


def statistics(model: Any, X: Any = None, *, columns: Sequence[Any] | None = None) -> Figure:
    """A panel of `statistic` for each of `columns`; by default for the twelve with the strongest edges."""
    import matplotlib.pyplot as plt

    check_is_fitted(model)
    schema = model.schema_
    if columns is None:
        varying = [name for name in model.graph_ if schema.columns[schema.index(name)].kind != "constant"]
        strongest = sorted(varying, key=lambda name: -model.graph_.degree(name, weight="weight"))[:MOST_PANELS]
        columns = sorted(strongest, key=schema.index)
    positions, values = [schema.index(name) for name in columns], None if X is None else schema.encode(X)
    if not positions:
        raise ValueError("There are no columns to draw.")
    across = min(PANELS_ACROSS, len(positions))
    down = -(-len(positions) // across)
    figure = plt.figure(figsize=(2.8 * across, 2.2 * down), layout="constrained")
    for panel, s in enumerate(positions):
        ax = _draw_statistic(model, s, values, figure.add_subplot(down, across, panel + 1))
        ax.set_ylabel("" if panel % across else ax.get_ylabel())
    return figure


def _draw_statistic(model: Any, s: int, values: np.ndarray | None, ax: Axes | None) -> Axes:
    x = None if values is None else values[:, s]
    shape = shape_of(model, s, x, CURVE_POINTS)
    scale, ax = shape.scale, axes(ax, (4.5, 3.2))
    marks: dict[str, Any] = {} if scale.labels is None else {"marker": "o"}
    line = "none" if model.schema_.columns[s].kind == "categorical" else "-"
    for k, colour in enumerate(palette(shape.curves.shape[1])):
        emphasis: dict[str, Any] = {"linewidth": 1, "alpha": 0.6} if k else {"linewidth": 2.2, "zorder": 3}
        ax.plot(scale.places, shape.curves[:, k], color=colour, linestyle=line, **emphasis, **marks)
        if len(shape.atoms):
            ax.plot(shape.atoms, shape.jumps[:, k], "o", color=colour)
    if x is not None and scale.labels is None:
        counts, ends = np.histogram(x, np.r_[scale.points[:-1:5], scale.points[-1]])
        heights, floor = 0.3 * counts / max(counts.max(), 1), ax.get_xaxis_transform()
        ax.fill_between(ends, np.r_[heights, 0], step="post", transform=floor, color=NEUTRAL, alpha=0.5, linewidth=0)
    _label(ax, ax.xaxis, model.schema_.names[s], scale)
    ax.set_ylabel("B(x)")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def interaction(model: Any, source: Any, target: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw an edge's interaction under the rows of `X`: red where it favours a pair of values, blue where it does not.

    An interaction is defined only up to a function of each column. These are chosen so that the surface is
    log f(x, y) / f(x) f(y) for two columns with the table's marginals and this edge alone between them.
    """
    check_is_fitted(model)
    schema = model.schema_
    ends = [schema.index(source), schema.index(target)]
    if not model.graph_.has_edge(*(schema.names[s] for s in ends)):
        raise ValueError(f"The graph has no edge between {source!r} and {target!r}. The model's edges_ lists them.")
    rows = schema.encode(X)
    values = rows[:, ends]
    across, up = (scale_of(schema.columns[s], x, SURFACE_POINTS) for s, x in zip(ends, values.T, strict=True))
    masses = _masses(values[:, 0], across), _masses(values[:, 1], up)
    surface = _balanced(interaction_of(model, ends[0], ends[1], rows, across.points, up.points), *masses)
    rng = np.random.default_rng(0)
    dots = rng.permutation(values[~np.isnan(values).any(axis=1)])[:MOST_DOTS]
    # Corners with no data can hold values so large that they would wash out the rest.
    likely = np.outer(*masses) * np.exp(surface)
    reach = np.quantile(np.abs(surface), 0.95, weights=likely, method="inverted_cdf") or 1.0

    ax = axes(ax, (5.6, 4.5))
    mesh = ax.pcolormesh(across.places, up.places, surface.T, cmap="coolwarm", vmin=-reach, vmax=reach, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="Log-ratio to independence", extend="both", shrink=0.85)
    for axis, s, scale in zip((ax.xaxis, ax.yaxis), ends, (across, up), strict=True):
        _label(ax, axis, schema.names[s], scale)
    ax.set(xlim=_limits(across), ylim=_limits(up))
    x, y = _spread(dots[:, 0], across, rng), _spread(dots[:, 1], up, rng)
    ax.scatter(x, y, 7 if len(dots) > 500 else 13, INK, alpha=0.55, edgecolors="white", linewidths=0.25)
    return ax


def _masses(x: np.ndarray, scale: Scale) -> np.ndarray:
    """The share of the values that lies nearest each point, and never quite zero."""
    nearest = ((scale.points[1:] + scale.points[:-1]) / 2).searchsorted(x[~np.isnan(x)])
    counts = np.bincount(nearest, minlength=len(scale.points)) + 0.01
    return np.asarray(counts / counts.sum())


def _balanced(surface: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Shift rows and columns in turn until rows[i] · columns[j] · exp(surface[i, j]) has those marginals."""
    for _ in range(MOST_BALANCING_STEPS):
        surface = surface - logsumexp(surface + np.log(columns), axis=1, keepdims=True)
        shift = logsumexp(surface + np.log(rows)[:, None], axis=0)
        surface -= shift
        if np.abs(shift).max() < 1e-3:
            break
    return surface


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


def _label(ax: Axes, axis: Axis, name: Any, scale: Scale) -> None:
    is_across = axis is ax.xaxis
    axis.set_label_text(shorten(name), **LITERAL)
    if scale.logarithmic:
        (ax.set_xscale if is_across else ax.set_yscale)("log")
        axis.set_minor_formatter(NullFormatter())
    elif scale.labels is None:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        step = -(-len(scale.labels) // MOST_TICKS)
        labels = [shorten(label) for label in scale.labels[::step]]
        is_crowded = is_across and len(labels) * max(map(len, labels)) > 24
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axis.set_ticks(scale.places[::step], labels, **LITERAL, **slant)


def _limits(scale: Scale) -> tuple[float, float]:
    margin = 0.0 if scale.labels is None else 0.5
    return scale.places[0] - margin, scale.places[-1] + margin


def _spread(x: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """Where to put the dots. Those of a discrete column are scattered within their level's cell."""
    return x if scale.labels is None else scale.points.searchsorted(x) + rng.uniform(-0.35, 0.35, len(x))
