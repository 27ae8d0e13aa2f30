"""Taking covariates out of the other columns, so that they do not blur the statistics that are learned."""

from dataclasses import replace

import numpy as np

from expx.data import Table
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import build_dictionary, evaluate
from expx.statistics.fixed import normal_scores

CURVES = 6
WILD = 6.0  # In deviations, judged from the middle four fifths.


def tamed(values: np.ndarray) -> np.ndarray:
    """Each column in a robust unit, with wild values clipped."""
    low, middle, high = np.nanquantile(values, [0.1, 0.5, 0.9], axis=0)
    spread = np.where(high > low, (high - low) / 2.56, np.nanmax(np.abs(values - middle), axis=0) / WILD)
    return np.asarray(((values - middle) / np.where(spread > 0, spread, 1.0)).clip(-WILD, WILD))


def without_covariates(table: Table, weights: np.ndarray, covariates: np.ndarray, workers: Workers) -> Table:
    """Replace each other continuous column by its residual, as it is or as normal scores, whichever BIC prefers.

    A covariate acts linearly, or through a few smooth curves. The tests adjust for it again, so discrete columns,
    which a subtraction would only blur, lose nothing.
    """
    kinds = np.array(table.schema.kinds)
    given, targets = (
        np.flatnonzero(covariates & table.schema.varies),
        np.flatnonzero(~covariates & (kinds == "continuous")),
    )
    if not len(given) or not len(targets):
        return table
    values = table.values.copy(order="F")
    dictionary = build_dictionary(values[:, given], weights, kinds[given].tolist(), workers)
    tables, available = dictionary.tables.transpose(0, 2, 1), (dictionary.prior > 0).sum(1)
    straight = np.nan_to_num(tamed(values[:, given])).T[~dictionary.unordered]
    designs = []
    for curves in (0, CURVES):
        functions = evaluate(
            tables, np.where(dictionary.unordered, available, available.clip(max=curves)), dictionary.position, workers
        )
        designs.append(np.vstack([np.ones(len(values)), straight, functions]).T)
    scales = tamed(values[:, targets]), normal_scores(values.T[targets], weights).T
    patterns: dict[bytes, list[int]] = {}
    for at, s in enumerate(targets):
        patterns.setdefault(np.packbits(np.isnan(values[:, s])).tobytes(), []).append(at)
    for group in map(np.array, patterns.values()):
        seen = np.flatnonzero(~np.isnan(values[:, targets[group[0]]]))
        fits = [
            _residuals(design[seen], scale[np.ix_(seen, group)], weights[seen])
            for scale in scales
            for design in designs
        ]
        criteria, residuals = map(np.array, zip(*fits, strict=True))
        best = np.flatnonzero(criteria.min(0) < 0)  # A column that the covariates tell nothing of stays as it is.
        values[np.ix_(seen, targets[group][best])] = residuals[criteria.argmin(0)[best], :, best].T
    return replace(table, values=values)


def _residuals(design: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's BIC, against a constant alone, and its residuals."""
    root, rows = np.sqrt(weights)[:, None], max(weights.sum(), 2.0)
    coef, _, rank, _ = np.linalg.lstsq(design * root, targets * root, rcond=1e-4)
    residuals, centred = targets - design @ coef, targets - weights @ targets / weights.sum()
    left = (weights @ residuals**2 + 1e-12) / (weights @ centred**2 + 1e-12)
    return np.where(2 * rank < rows, rows * np.log(left) + (rank - 1) * np.log(rows), np.inf), residuals
