"""Finding the training rows that may be anomalies, before a flexible density learns them as normal."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from red.columns import fit_column
from red.scaling import Scaling

N_ROUNDS, N_LANDMARKS = 200, 8


def isolation(rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's mean distance to the nearest of a few random rows."""
    total = np.zeros(len(rows))
    for _ in range(N_ROUNDS):
        landmarks = rows[rng.choice(len(rows), N_LANDMARKS, p=weights / weights.sum())]
        total += pairwise_distances_argmin_min(rows, landmarks)[1]
    return total / N_ROUNDS


def find_isolated(values: np.ndarray, weights: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the most isolated rows, which hold at most `share` of the weight."""
    if not share:
        return np.zeros(len(values), dtype=bool)
    scaling = Scaling(tuple(fit_column(column, weights, 0.0, rng) for column in values.T))
    scores = isolation(scaling.forward(values)[0], weights, rng)
    return scores > np.quantile(scores, 1 - share, weights=weights, method="inverted_cdf")
