"""A number that may come from simulation."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """A value and its Monte Carlo standard error, which is zero where the value is exact."""

    value: float
    standard_error: float

    def __float__(self) -> float:
        return self.value


def mean_of(draws: np.ndarray, share: float) -> Estimate:
    """The mean of `draws`, of which this `share` are as good as independent."""
    return Estimate(float(np.mean(draws)), float(np.std(draws) / np.sqrt(max(share * len(draws) - 1, 1))))
