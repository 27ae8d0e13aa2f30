"""What the Gaussian part tells a conditional: the mean of its score, and how volatile the row is."""

import numpy as np

from expx.density.chain.conditionals import CALM_COLUMNS
from expx.density.normal_scores import ScoreGaussian


def given_earlier(gaussian: ScoreGaussian, z: np.ndarray, varies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For complete rows: each score's mean given those before it, and their mean squared residual, shrunk to one."""
    residuals = z @ gaussian.whitener.T
    squares = residuals**2
    volatility = (CALM_COLUMNS + squares.cumsum(axis=1) - squares) / (CALM_COLUMNS + varies.cumsum() - varies)
    return z - residuals / gaussian.whitener.diagonal(), volatility


def given_others(gaussian: ScoreGaussian, z: np.ndarray, varies: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same given the row's other observed scores, and the variance that its missing ones add."""
    z, seen = z.copy(), ~np.isnan(z) & varies
    others = seen.sum(axis=1, keepdims=True) - seen
    precisions, pulls = gaussian.leave_one_out(z)
    squares = np.maximum((z * pulls).sum(axis=1, keepdims=True) - pulls**2 / precisions, 0)
    doubt = 1 / precisions - 1 / gaussian.precision.diagonal()
    return z - pulls / precisions, (CALM_COLUMNS + squares) / (CALM_COLUMNS + others), doubt
