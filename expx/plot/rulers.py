"""A column as the axis of a picture: where its values stand, from 0 to 1, and the bins that summarise them."""

from dataclasses import dataclass

import numpy as np

from expx.plot.shapes import Scale

FEWEST_BINS, MOST_BINS = 4, 22
ROWS_PER_CELL = 6


@dataclass(frozen=True)
class Ruler:
    """`low` and `high` are the ends in the column's units, or in levels. `n_bins` equal bins lie between them."""

    scale: Scale
    low: float
    high: float
    n_bins: int
    is_whole: bool = False

    def place(self, x: np.ndarray) -> np.ndarray:
        """Where encoded values stand. Those beyond an end stand at it."""
        if self.scale.labels is not None:
            x = np.where(np.isnan(x), np.nan, np.interp(x, self.scale.points, self.scale.places))
        x = np.clip(x, self.low, self.high)
        if self.scale.logarithmic:
            return np.asarray(np.log(x / self.low) / np.log(self.high / self.low))
        return np.asarray((x - self.low) / (self.high - self.low))

    def value(self, place: np.ndarray) -> np.ndarray:
        """The inverse of `place`, in levels for a discrete column."""
        if self.scale.logarithmic:
            return np.asarray(self.low * (self.high / self.low) ** place)
        return self.low + place * (self.high - self.low)


def ruler_of(scale: Scale, x: np.ndarray) -> Ruler:
    """The axis for the encoded values `x`, with as many bins as a grid of two such columns can fill."""
    if scale.labels is not None:
        return Ruler(scale, -0.5, len(scale.labels) - 0.5, len(scale.labels))
    x, (low, high) = x[~np.isnan(x)], scale.points[[0, -1]].tolist()
    n_bins = int(np.clip(np.sqrt(len(x) / ROWS_PER_CELL), FEWEST_BINS, MOST_BINS))
    if scale.logarithmic or (x != np.rint(x)).any():
        return Ruler(scale, low, high, n_bins)
    # Bins that held now two whole numbers and now three would show stripes.
    low, count = np.floor(low), np.ceil(high) - np.floor(low) + 1
    width = np.ceil(count / n_bins)
    n_bins = int(np.ceil(count / width))
    return Ruler(scale, float(low - 0.5), float(low - 0.5 + n_bins * width), n_bins, is_whole=True)


def bins_of(places: np.ndarray, n_bins: int) -> np.ndarray:
    return np.asarray((places * n_bins).clip(0, n_bins - 1).astype(np.intp))
