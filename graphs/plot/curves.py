"""ROC and precision-recall curves for several methods, with bands over replicates."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from graphs.metrics import PrecisionRecallCurve, RocCurve
from graphs.plot._canvas import add_legend, axes
from graphs.plot.colours import NEUTRAL, palette

_GRID = np.linspace(0, 1, 1001)
_DASHES = ("-", "--", "-.", (0, (1, 1)))
_METHOD = "graphs.method"


def roc(
    curves: RocCurve | Iterable[RocCurve] | Mapping[Any, RocCurve | Iterable[RocCurve]],
    *,
    label: str | None = None,
    band: float = 0.8,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a curve, a list of replicates, or a mapping from method names to either.

    Replicates appear as their mean, in a band that holds the central share `band` of them; 0 draws no band. The legend
    gives each method's mean AUC. Further calls on the same Axes add methods, each named by its `label`.
    """
    ax = _draw(curves, RocCurve, "AUC", label, band, ax)
    if not any(line.get_gid() == "graphs.chance" for line in ax.lines):
        ax.plot([0, 1], [0, 1], color=NEUTRAL, linewidth=0.8, linestyle=":", zorder=0, gid="graphs.chance")
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    if legend:
        _name_methods(ax, loc="lower right")
    return ax


def precision_recall(
    curves: PrecisionRecallCurve | Iterable[PrecisionRecallCurve] | Mapping[Any, Any],
    *,
    label: str | None = None,
    band: float = 0.8,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw precision-recall curves as `roc` draws ROC curves. The legend gives the mean average precision."""
    ax = _draw(curves, PrecisionRecallCurve, "AP", label, band, ax)
    ax.set(xlabel="Recall", ylabel="Precision")
    if legend:
        # These curves can cross any corner, so the legend stands beside them.
        _name_methods(ax, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _draw(curves: Any, kind: type, area_name: str, label: str | None, band: float, ax: Axes | None) -> Axes:
    if not 0 <= band <= 1:
        raise ValueError(f"band must be a share from 0 to 1, not {band}.")
    given = curves if isinstance(curves, Mapping) else {label: curves}
    methods = {name: _replicates(name, replicates, kind) for name, replicates in given.items()}
    if not methods:
        raise ValueError("There are no curves to draw.")
    ax = axes(ax, (5, 5) if kind is RocCurve else (7, 4.6))
    for index, (name, replicates) in enumerate(methods.items(), start=len(_methods(ax))):
        colour = palette(index + 1)[-1]
        heights = np.array([curve.at(_GRID) for curve in replicates])
        if len(replicates) > 1 and band > 0:
            lower, upper = np.quantile(heights, [(1 - band) / 2, (1 + band) / 2], axis=0)
            ax.fill_between(_GRID, lower, upper, color=colour, alpha=0.16, linewidth=0)
        x, y = _GRID, heights.mean(axis=0)
        if kind is RocCurve:
            x, y = np.r_[0, x], np.r_[0, y]
        area = f"{area_name} {np.mean([curve.auc for curve in replicates]):.2f}"
        text = area if name is None else f"{name} ({area})"
        # Dashes keep methods apart in print, and where their curves coincide.
        ax.plot(x, y, color=colour, linestyle=_DASHES[index % len(_DASHES)], linewidth=1.8, label=text, gid=_METHOD)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _replicates(name: Hashable, curves: Any, kind: type) -> list[Any]:
    replicates = list(curves) if isinstance(curves, Iterable) else [curves]
    if not replicates:
        raise ValueError("There are no curves to draw" + ("." if name is None else f" for {name!r}."))
    for curve in replicates:
        if not isinstance(curve, kind):
            raise TypeError(f"This plot draws graphs.{kind.__name__} objects, not {type(curve).__name__}.")
    return replicates


def _name_methods(ax: Axes, **options: Any) -> None:
    add_legend(ax, ((line, str(line.get_label())) for line in _methods(ax)), **options)


def _methods(ax: Axes) -> list[Line2D]:
    return [line for line in ax.lines if line.get_gid() == _METHOD]
