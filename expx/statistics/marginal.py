"""Smooth log-densities of single columns.

Where a column's statistic has a non-zero mean parameter, it is also the shape of the column's log-density.
"""

import numpy as np

from expx.workers import Workers

NEWTON_STEPS = 12
WARM_UP_STEPS = 4
PRIOR_VARIANCE = 4.0


def fit_log_densities(histograms: np.ndarray, cosines: int, workers: Workers) -> np.ndarray:
    """The log-density, up to a constant, at each bin of each row of counts."""
    parts = np.array_split(histograms, -(-len(histograms) // 128))
    return np.concatenate(workers.local().map(_cosine_series, cosines, parts))


def _cosine_series(cosines: int, histograms: np.ndarray) -> np.ndarray:
    """Penalised likelihood on cosines, with needless terms shrunk away."""
    frequency = np.arange(1, cosines + 1)
    basis = np.cos(np.pi * np.outer(np.linspace(0, 1, histograms.shape[1]), frequency))
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    widths = np.r_[0.5, np.ones(len(basis) - 2), 0.5]
    count, moments = histograms.sum(1, keepdims=True), histograms @ basis
    first_prior = PRIOR_VARIANCE / frequency
    coef, prior = np.zeros(moments.shape), np.tile(first_prior, (len(moments), 1))
    for step in range(NEWTON_STEPS):
        probability = np.exp(coef @ basis.T) * widths
        probability /= probability.sum(1, keepdims=True)
        mean = probability @ basis
        covariance = (probability @ products).reshape(-1, cosines, cosines) - mean[:, :, None] * mean[:, None]
        posterior = np.linalg.inv(count[:, :, None] * covariance + np.eye(cosines) / prior[:, None])
        move = (posterior @ (moments - count * mean - coef / prior)[..., None])[..., 0]
        coef += move / np.maximum(1.0, np.abs(move @ basis.T).max(1, keepdims=True) / 2)
        if step >= WARM_UP_STEPS:  # MacKay's evidence update gives each term its own prior variance.
            determined = 1 - posterior.diagonal(axis1=1, axis2=2) / prior
            prior = coef**2 / np.maximum(determined, 0.05) + 0.01 * first_prior
    return np.asarray(coef @ basis.T)
