"""The picture of an edge's interaction, as a surface over its two columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp

from expx.plot.edges import edge_ends
from expx.plot.labelling import label_axis
from expx.plot.shapes import Scale, interaction_of, scale_of
from graphs.plot._canvas import INK, axes

SURFACE_POINTS, MOST_DOTS, MOST_BALANCING_STEPS = 120, 2000, 500
FEW_ROWS = 3
NEARBY = 0.2  # A row colours about this share of an axis, divided by the fourth root of their number.


def interaction(model: Any, source: Any, target: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw an edge's interaction under the rows of `X`: red where it favours a pair of values, blue where it does not.

    An interaction is defined only up to a function of each column. These are chosen so that the surface is
    log f(x, y) / f(x) f(y) for two columns with the table's marginals and this edge alone between them.
    It fades to white where there are no rows to support it.
    """
    ends, schema = list(edge_ends(model, source, target)), model.schema_
    rows = schema.encode(X)
    values = rows[:, ends]
    across, up = (scale_of(schema.columns[s], x, SURFACE_POINTS) for s, x in zip(ends, values.T, strict=True))
    masses = _masses(values[:, 0], across), _masses(values[:, 1], up)
    surface = _balanced(interaction_of(model, ends[0], ends[1], rows, across.points, up.points), *masses)
    rng = np.random.default_rng(0)
    complete = values[~np.isnan(values).any(axis=1)]
    dots = rng.permutation(complete)[:MOST_DOTS]
    # Corners with no data can hold values so large that they would wash out the rest.
    likely = np.outer(*masses) * np.exp(surface)
    reach = np.quantile(np.abs(surface), 0.95, weights=likely, method="inverted_cdf") or 1.0

    ax = axes(ax, (5.6, 4.5))
    mesh = ax.pcolormesh(across.places, up.places, surface.T, cmap="coolwarm", vmin=-reach, vmax=reach, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="Log-ratio to independence", extend="both", shrink=0.85)
    mesh.set(alpha=_support(complete, across, up).T)
    for axis, s, scale in zip((ax.xaxis, ax.yaxis), ends, (across, up), strict=True):
        label_axis(ax, axis, schema, s, scale)
    ax.set(xlim=_limits(across), ylim=_limits(up))
    x, y = _spread(dots[:, 0], across, rng), _spread(dots[:, 1], up, rng)
    ax.scatter(x, y, 7 if len(dots) > 500 else 13, INK, alpha=0.55, edgecolors="white", linewidths=0.25)
    return ax


def _nearest(x: np.ndarray, scale: Scale) -> np.ndarray:
    return np.asarray(((scale.points[1:] + scale.points[:-1]) / 2).searchsorted(x))


def _support(values: np.ndarray, *scales: Scale) -> np.ndarray:
    """For each pair of points: 0 with no row nearby, rising to 1 with a few."""
    counts = np.zeros([len(scale.points) for scale in scales])
    np.add.at(counts, tuple(_nearest(x, scale) for x, scale in zip(values.T, scales, strict=True)), 1)
    reach = NEARBY / max(len(values), 1) ** 0.25
    widths = np.array([reach * len(scale.points) if scale.labels is None else 0 for scale in scales])
    nearby = gaussian_filter(counts, widths, mode="constant") * np.maximum(np.sqrt(2 * np.pi) * widths, 1).prod()
    return np.asarray(-np.expm1(-((nearby / FEW_ROWS) ** 2)))


def _masses(x: np.ndarray, scale: Scale) -> np.ndarray:
    """The share of the values that lies nearest each point, and never quite zero."""
    counts = np.bincount(_nearest(x[~np.isnan(x)], scale), minlength=len(scale.points)) + 0.01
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


def _limits(scale: Scale) -> tuple[float, float]:
    margin = 0.0 if scale.labels is None else 0.5
    return scale.places[0] - margin, scale.places[-1] + margin


def _spread(x: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """Where to put the dots. Those of a discrete column are scattered within their level's cell."""
    return x if scale.labels is None else scale.points.searchsorted(x) + rng.uniform(-0.35, 0.35, len(x))
