"""The observed cells of one column, in order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Cells:
    """The distinct `values` of a column, rising, and the weight of the rows at each."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, weights: np.ndarray) -> Cells:
        seen = ~np.isnan(x)
        values, which = np.unique(x[seen], return_inverse=True)
        return cls(values, np.bincount(which, weights[seen], len(values)))

    @cached_property
    def cumulative(self) -> np.ndarray:
        return self.counts.cumsum()

    @property
    def total(self) -> float:
        return float(self.cumulative[-1])

    @property
    def whole(self) -> bool:
        return bool((self.values == np.rint(self.values)).all())

    @cached_property
    def centre(self) -> float:
        return float(self.quantile(0.5))

    @cached_property
    def spread(self) -> float:
        """A standard deviation that wild values do not move."""
        low, high = self.quantile(np.array([0.16, 0.84]))
        return float((high - low) / 2 or (self.values[-1] - self.values[0]) / 4 or 1.0)

    def quantile(self, levels: np.ndarray | float) -> np.ndarray:
        # The nudge decides exact ties alike, however the weights were summed.
        return np.asarray(self.values[self.cumulative.searchsorted((levels - 1e-9) * self.total)])
