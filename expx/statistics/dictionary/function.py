"""The sufficient statistics of one column, as functions of its value."""

from dataclasses import dataclass, field

import numpy as np

from expx.runtime.loops import piecewise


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

    def __post_init__(self) -> None:
        # One layout for every array spares the loops that read them a second compilation.
        for name, array in vars(self).items():
            vars(self)[name] = np.ascontiguousarray(array, float)

    @property
    def size(self) -> int:
        """The number of statistics; none for a constant column."""
        return int(self.values.shape[1])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate at `x`, giving (len(x), size) with NaN where `x` is missing."""
        x, result = np.array(x, float), np.empty((self.size, len(x)))
        piecewise(np.concatenate([self.knots, self.atoms]), len(self.knots), self.values, x, result)
        return result.T
