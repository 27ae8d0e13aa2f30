"""The picture of a model's hidden factors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from graphs.plot._canvas import LITERAL, axes
from graphs.plot._names import short_names

MOST_NAMES = 50


def factors(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw `factors_`, with the nodes grouped by their largest loading. Of many nodes, only some are named."""
    check_is_fitted(model)
    table = getattr(model, "factors_", None)
    if table is None or table.empty:
        raise ValueError("The model has no hidden factors. n_factors='auto' looks for some.")
    loadings = table.to_numpy()
    chief = abs(loadings).argmax(axis=1)
    order = np.lexsort((-loadings[np.arange(len(chief)), chief], chief))
    ax = axes(ax, (4 + 0.4 * loadings.shape[1], 1.5 + 0.16 * min(len(order), MOST_NAMES)))
    image = ax.imshow(loadings[order], "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Loading", shrink=0.8)
    step = -(-len(order) // MOST_NAMES)
    ax.set_yticks(range(0, len(order), step), short_names(table.index[order[::step]]), fontsize="small", **LITERAL)
    ax.set_xticks(range(loadings.shape[1]), [str(k + 1) for k in range(loadings.shape[1])])
    ax.set_xlabel("Factor")
    return ax
