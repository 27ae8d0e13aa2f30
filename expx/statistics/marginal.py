"""Smooth log-densities of single columns.

Where a column's statistic has a non-zero mean parameter, it is also the shape of the column's log-density.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from expx.workers import Workers

NEWTON_STEPS = 12
WARM_UP_STEPS = 4
PRIOR_VARIANCE = 4.0
LUMPY_VARIATION = 3.0  # The total variation of a density of height 1; one hump has at most 2.
FEWEST_ALIKE = 6
MAJORITY = 0.75
ALIGNMENTS = 3
FLATTERY = 0.75  # In nats for each cosine.
END_SHIFTS = np.linspace(-0.25, 0.25, 41)  # How far each end of a column's range may lie from the template's.
TEMPLATE_BINS = 600
TEMPLATE_SMOOTHING = 5.0


def fit_log_densities(histograms: np.ndarray, cosines: int, workers: Workers) -> np.ndarray:
    """The log-density, up to a constant, at each bin of each row of counts."""
    parts = np.array_split(histograms, -(-len(histograms) // 128))
    curves = np.concatenate(workers.local().map(_cosine_series, cosines, parts))
    # One smooth hump is cheap to estimate alone, and is seldom the statistic.
    lumpy = np.flatnonzero(is_lumpy(curves))
    if len(lumpy) >= FEWEST_ALIKE:
        alike, shared = _pool_alike(histograms[lumpy], curves[lumpy], cosines)
        if alike.mean() >= MAJORITY:  # Among a few columns out of many, a likeness is as often a coincidence.
            curves[lumpy[alike]] = shared[alike]
    return curves


def is_lumpy(curves: np.ndarray) -> np.ndarray:
    """Which log-densities have more than one hump."""
    return np.asarray(np.abs(np.diff(np.exp(curves - curves.max(1, keepdims=True)), axis=1)).sum(1) > LUMPY_VARIATION)


def _normalised(curves: np.ndarray) -> np.ndarray:
    return np.asarray(curves - np.log(np.exp(curves).sum(-1, keepdims=True)))


def _pool_alike(histograms: np.ndarray, curves: np.ndarray, cosines: int) -> tuple[np.ndarray, np.ndarray]:
    """Find columns that share one density up to their units, and estimate it from all their rows together.

    Return which columns share it, and that density on each column's own bins.
    """
    curves, bins = _normalised(curves), np.linspace(0, 1, histograms.shape[1])
    # A column's own fit has seen its rows, which flatters it.
    alone = (histograms * curves).sum(1) - FLATTERY * cosines
    low, high = (end.ravel() for end in np.meshgrid(END_SHIFTS, 1 + END_SHIFTS))
    warps = low[:, None] + (high - low)[:, None] * bins
    axis = np.linspace(END_SHIFTS[0], 1 + END_SHIFTS[-1], TEMPLATE_BINS)
    cells = np.rint((warps - axis[0]) / (axis[1] - axis[0])).astype(np.intp)
    # The template starts as the density that the other columns find likeliest, read either way round.
    voters = np.argsort(alone, kind="stable")[:: -(-len(alone) // 200)]
    likeness = np.maximum(histograms[voters] @ curves[voters].T, histograms[voters, ::-1] @ curves[voters].T)
    template = np.interp(axis, bins, curves[voters[np.argmax(np.median(likeness - alone[voters, None], axis=0))]])
    for step in range(ALIGNMENTS + 1):
        warped = _normalised(template.astype(np.float32)[cells])
        fits = np.hstack([histograms.astype(np.float32) @ side.T for side in (warped, warped[:, ::-1])])
        flipped, warp = np.divmod(fits.argmax(1), len(cells))
        placed = np.where(flipped[:, None], cells[warp, ::-1], cells[warp])
        gain = fits.max(1) - alone
        if step == ALIGNMENTS:
            break
        alike = gain >= min(0.0, np.quantile(gain, 0.6))
        counts = np.bincount(placed[alike].ravel(), histograms[alike].ravel(), TEMPLATE_BINS)
        level = histograms[alike].sum(1, keepdims=True) / np.exp(template[placed[alike]]).sum(1, keepdims=True)
        exposure = np.bincount(placed[alike].ravel(), np.repeat(level, len(bins)), TEMPLATE_BINS)
        counts, exposure = (gaussian_filter1d(part, TEMPLATE_SMOOTHING, mode="constant") for part in (counts, exposure))
        template = np.log((counts + 0.1) / (exposure + 0.1 * np.exp(-template.mean())))
    return gain > 0, template[placed]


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
