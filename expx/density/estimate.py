"""A number that may come from simulation."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """A value and its Monte Carlo standard error, which is zero where the value is exact."""

    value: float
    standard_error: float

    def __float__(self) -> float:
        return self.value


def mean_of(draws: np.ndarray, chains: int) -> Estimate:
    """The mean of `draws`, of which draw i came from chain i mod `chains`; the error allows for that."""
    mean = float(np.mean(draws))
    sums = np.bincount(np.arange(len(draws)) % chains, draws - mean)
    return Estimate(mean, float(np.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)) / len(draws)))
