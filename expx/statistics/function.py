"""The sufficient statistics of one column, as functions of its value."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Statistic:
    """B(x): linear between `knots`, constant beyond them, and with a value of its own at each of `atoms`.

    `values` has one row for each knot, then one for each atom, and one column for each statistic.

    >>> Statistic(np.array([0.0, 2.0]), np.array([[-1.0], [1.0]]))(np.array([1.0, 5.0])).tolist()
    [[0.0], [1.0]]
    """

    knots: np.ndarray
    values: np.ndarray
    atoms: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def size(self) -> int:
        """The number of statistics; none for a constant column."""
        return int(self.values.shape[1])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate at `x`, giving (len(x), size) with NaN where `x` is missing."""
        x = np.asarray(x, dtype=float)
        result = np.empty((len(x), self.size))
        for k in range(self.size):
            result[:, k] = np.interp(x, self.knots, self.values[: len(self.knots), k])
        for atom, row in zip(self.atoms, self.values[len(self.knots) :], strict=True):
            result[x == atom] = row
        result[np.isnan(x)] = np.nan
        return result
