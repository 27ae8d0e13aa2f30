"""How the Gaussian baselines turn each column into a standard normal variable, and back."""

from dataclasses import dataclass

import numpy as np

from expx.data import Kind
from expx.density.grid import UNSEEN_LOG_MASS
from expx.density.marginal import sorted_cells
from expx.density.warps import Warp, fit_warp

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
# Scores are cut off here so that their squares stay finite.
LARGEST_SCORE = 1e100


@dataclass(frozen=True, eq=False)
class Margin:
    """z = (warp(x) − centre) / scale. A constant column has scale 0, and an empty one has centre NaN as well.

    Draws and predictions are rounded to the nearest of `levels`, if there are any, or to a count if `counting`.
    """

    warp: Warp | None
    centre: float
    scale: float
    levels: np.ndarray
    counting: bool

    def forward(self, x: np.ndarray) -> np.ndarray:
        if not self.scale:
            return x * 0.0
        shifted = (x if self.warp is None else self.warp.forward(x)) - self.centre
        limit = LARGEST_SCORE * self.scale
        return shifted.clip(-limit, limit) / self.scale

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        """log dz/dx. For a constant column, whatever gives its value a mass of one."""
        if not self.scale:
            return x * 0.0 + LOG_ROOT_TWO_PI + UNSEEN_LOG_MASS * (np.abs(x - self.centre) > 0)
        return (x * 0.0 if self.warp is None else self.warp.log_slope(x)) - np.log(self.scale)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        x = self.centre + self.scale * z
        return x if self.warp is None else self.warp.inverse(x)

    def rounded(self, x: np.ndarray) -> np.ndarray:
        if len(self.levels):
            return self.levels[((self.levels[1:] + self.levels[:-1]) / 2).searchsorted(x)]
        return np.maximum(np.rint(x), 0) if self.counting else x


def fit_margin(x: np.ndarray, weights: np.ndarray, kind: Kind, normal_scores: bool) -> tuple[Margin, np.ndarray]:
    """A column's margin, and its standard scores."""
    seen = ~np.isnan(x)
    kept = slice(None) if seen.all() else seen
    present, weights = x[kept], weights[kept]
    if not len(present) or present.min() == present.max():
        return Margin(None, float(present[0]) if len(present) else np.nan, 0.0, np.zeros(0), False), np.zeros(len(x))
    warp = fit_warp(*sorted_cells(present, weights)) if normal_scores else None
    scores = x if warp is None else warp.forward(x)
    centre = float(weights @ scores[kept] / weights.sum())
    scores = scores - centre
    # Dividing by the largest first keeps the squares of very large or small units in range.
    largest = np.abs(scores[kept]).max()
    scale = float(largest * np.sqrt(weights @ (scores[kept] / largest) ** 2 / weights.sum()))
    levels = np.unique(present) if kind in ("binary", "ordinal", "categorical") else np.zeros(0)
    return Margin(warp, centre, scale, levels, kind == "count"), scores / scale
