"""How the Gaussian baselines turn each column into a standard normal variable, and back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from expx.data import Kind
from expx.density.chain.lanes import LOG_ROOT_TWO_PI
from expx.density.marginals.cells import Cells
from expx.density.marginals.marginal import UNSEEN_LOG_MASS
from expx.density.marginals.support import UNLIMITED, Support, find_support, with_ties
from expx.density.marginals.warp import Warp, quantile_warp

# Scores are cut off here so that their squares stay finite.
LARGEST_SCORE = 1e100


@dataclass(frozen=True, eq=False)
class NormalMarginal:
    """z = (warp(x) − centre) / scale. A constant column has scale 0, and an empty one has centre NaN as well.

    Draws and predictions are rounded to the nearest of `levels`, if there are any, or to a count if `counting`.
    """

    warp: Warp | None
    centre: float
    scale: float
    levels: np.ndarray
    counting: bool
    support: Support

    def scores(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z and log dz/dx. For a constant column, the second is whatever gives its value a mass of one."""
        if not self.scale:
            return x * 0.0, x * 0.0 + LOG_ROOT_TWO_PI + UNSEEN_LOG_MASS * (np.abs(x - self.centre) > 0)
        warped, log_slopes = (x, x * 0.0) if self.warp is None else self.warp.forward(x)
        limit = LARGEST_SCORE * self.scale
        return (warped - self.centre).clip(-limit, limit) / self.scale, log_slopes - np.log(self.scale)

    def values(self, z: np.ndarray) -> np.ndarray:
        x = self.centre + self.scale * z
        return x if self.warp is None else self.warp.inverse(x)

    def allowed(self, x: np.ndarray) -> np.ndarray:
        """The nearest values that a column of this kind can take."""
        if len(self.levels):
            return np.asarray(self.levels[((self.levels[1:] + self.levels[:-1]) / 2).searchsorted(x)])
        return np.maximum(np.rint(x), 0) if self.counting else self.support.bounded(x)


def fit_normal_marginal(x: np.ndarray, weights: np.ndarray, kind: Kind, normal_scores: bool) -> NormalMarginal:
    cells = Cells.of(x, weights)
    if len(cells.values) < 2:
        centre = float(cells.values[0]) if len(cells.values) else np.nan
        return NormalMarginal(None, centre, 0.0, np.zeros(0), False, UNLIMITED)
    warp = quantile_warp(cells.values, cells.counts) if normal_scores else None
    scores = cells.values if warp is None else warp.forward(cells.values)[0]
    centre = float(cells.counts @ scores / cells.total)
    # Dividing by the largest first keeps the squares of very large or small units in range.
    largest = np.abs(scores - centre).max()
    scale = float(largest * np.sqrt(cells.counts @ ((scores - centre) / largest) ** 2 / cells.total))
    levels = cells.values if kind in ("binary", "ordinal", "categorical") else np.zeros(0)
    marginal = NormalMarginal(warp, centre, scale, levels, kind == "count", find_support(cells))
    if warp is None or kind not in ("continuous", "zero_inflated"):
        return marginal
    support = with_ties(marginal.support, cells, lambda ranks: marginal.values(special.ndtri(ranks)))
    return replace(marginal, support=support)
