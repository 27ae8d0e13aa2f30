"""Smooth log-densities of single columns.

Where a column's statistic has a non-zero mean parameter, it is also the shape of the column's log-density.
"""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from expx.runtime.devices import library_of, share_out, to_host
from expx.runtime.workers import Workers

ENTRIES_PER_TASK = 1 << 16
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


def fit_log_densities(histograms: Any, cosines: int, workers: Workers) -> np.ndarray:
    """The log-density, up to a constant, at each bin of each row of counts."""
    pool, blocks = share_out(library_of(histograms), workers, len(histograms), cosines**2, ENTRIES_PER_TASK)
    curves = np.concatenate(pool.map(_cosine_series, cosines, [histograms[b.start : b.stop] for b in blocks]))
    # One smooth hump is cheap to estimate alone, and is seldom the statistic.
    lumpy = np.flatnonzero(is_lumpy(curves))
    if len(lumpy) >= FEWEST_ALIKE:
        alike, shared = _pool_alike(to_host(histograms)[lumpy], curves[lumpy], cosines)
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


def _cosine_series(cosines: int, histograms: Any) -> np.ndarray:
    """Penalised likelihood on cosines, with needless terms shrunk away."""
    xp, bins, frequency = library_of(histograms), histograms.shape[1], np.arange(1, cosines + 1)
    # A product of two cosines is the mean of two others, so their covariance needs only the means of these.
    waves = xp.asarray(np.cos(np.pi * np.outer(np.linspace(0, 1, bins), np.arange(2 * cosines + 1))))
    sums, differences = (xp.asarray(np.abs(frequency[:, None] + sign * frequency)) for sign in (1, -1))
    basis, diagonal = xp.ascontiguousarray(waves[:, 1 : cosines + 1]), xp.arange(cosines)
    widths, first_prior = xp.asarray(np.r_[0.5, np.ones(bins - 2), 0.5]), xp.asarray(PRIOR_VARIANCE / frequency)
    count, moments = histograms.sum(1, keepdims=True), histograms @ basis
    coef, prior = xp.zeros(moments.shape), first_prior
    for step in range(NEWTON_STEPS):
        means = (xp.exp(coef @ basis.T) * widths) @ waves
        means /= means[:, :1].copy()
        mean, halves = means[:, 1 : cosines + 1], 0.5 * count * means
        precision = halves.take(sums, axis=1) + halves.take(differences, axis=1)
        precision -= (count * mean)[:, :, None] * mean[:, None]
        precision[:, diagonal, diagonal] += 1 / prior
        pull = (moments - count * mean - coef / prior)[..., None]
        posterior = xp.linalg.inv(precision) if WARM_UP_STEPS <= step < NEWTON_STEPS - 1 else None
        move = (xp.linalg.solve(precision, pull) if posterior is None else posterior @ pull)[..., 0]
        coef += move / xp.maximum(1.0, xp.abs(move @ basis.T).max(1, keepdims=True) / 2)
        if posterior is not None:  # MacKay's evidence update gives each term its own prior variance.
            determined = 1 - posterior[:, diagonal, diagonal] / prior
            prior = coef**2 / xp.maximum(determined, 0.05) + 0.01 * first_prior
    return to_host(coef @ basis.T)
