"""The picture of a comparison."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_comparison(result: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each model's gap to the best, from `compare`, with a bar of two paired standard errors each way."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 1.3 + 0.45 * len(result)), layout="constrained")[1]
    places = np.arange(len(result))
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.errorbar(result["gap"], places, xerr=2 * result["gap_error"], fmt="o", capsize=3)
    for place, gap, value in zip(places, result["gap"], result["log_likelihood"], strict=True):
        ax.annotate(f"{value:,.2f}", (gap, place), (0, 7), textcoords="offset points", ha="center", fontsize="small")
    ax.set_yticks(places, result["model"].astype(str), parse_math=False)
    ax.set(ylim=(len(result) - 0.5, -0.7), xlabel="Held-out log-likelihood, less the best model's (nats a row)")
    ax.margins(x=0.08)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
