"""Statistics for the rows as they are: within subjects and between them, and rid of their own past."""

from dataclasses import replace

import numpy as np

from expx.rows import Rows
from expx.runtime.devices import library_of
from expx.runtime.workers import Workers
from expx.statistics.features import Features
from expx.statistics.innovations import fit_autoregressions, fit_trends, predict
from expx.statistics.learning.completion import complete
from expx.statistics.scaling import standardise

SMOOTH_FUNCTIONS = 2
NO_VARIANCE = 1e-8
CELLS_PER_TASK = 200_000


def within_rows(features: Features, rows: Rows, values: np.ndarray, workers: Workers) -> Features:
    """Take out each subject's own level, and then what earlier rows predict, so that rows are nearly independent.

    `values` is the table. A column that is constant within subjects is left with statistics of zero.
    """
    if rows.subjects is None and not rows.serial:
        return features
    xp, features = library_of(features.values), features.on(np)
    result, past = features.values.copy(), np.zeros_like(features.values) if rows.serial else None
    owners, keys = features.owners, values[:, list(rows.keys)]
    run = int(np.average(lengths := np.diff(rows.starts), weights=lengths))

    def adjust(_: None, block: range) -> None:
        here = slice(block.start, block.stop)
        series, observed = result[here], features.observed[owners[here]]
        if rows.subjects is not None:
            series -= observed * rows.subject_means(series, observed).take(rows.subjects, axis=1)
        if past is not None:
            if not rows.keys:
                past[here] = fit_trends(series) * observed
            rest = series - past[here]
            coef = fit_autoregressions(rest, keys, run) * ~np.isin(owners[here], rows.keys)[:, None]
            past[here] += predict(rest, observed, coef, rows.starts)
            series -= past[here]
            standardise(past[here], observed, rows.weights, NO_VARIANCE)

    workers.local().map(adjust, None, workers.blocks(len(result), max(1, CELLS_PER_TASK // len(rows.weights))))
    return _standardised(replace(features, values=result, past=past), rows.weights).on(xp)


def between_subjects(features: Features, rows: Rows, workers: Workers) -> Features:
    """Each subject's mean of each statistic.

    Learning took a subject's rows for many, so learned statistics give way to the smoothest few functions.
    """
    if features.learned is not None and features.dictionary is not None:
        tables, sizes, *_ = features.learned.statistics
        plain = complete(features.dictionary, tables[:, :0], np.zeros_like(sizes), SMOOTH_FUNCTIONS)
        features = Features.of(plain, features.dictionary, workers)
    host = features.on(np)
    means = rows.subject_means(host.values, host.observed[features.owners])
    observed = np.logical_or.reduceat(host.observed, rows.starts[:-1], axis=1)
    result = replace(features, values=means, observed=observed, dictionary=None)
    return _standardised(result, rows.of_subjects().weights).on(library_of(features.values))


def _standardised(features: Features, weights: np.ndarray) -> Features:
    """Give the values unit variance again, in place; `trend` and `spread` still point to the same functions."""
    _, deviation = standardise(features.values, features.observed[features.owners], weights, NO_VARIANCE)

    def rescaled(direction: np.ndarray) -> np.ndarray:
        before, after = (np.bincount(features.owners, part**2) for part in (direction, direction * deviation))
        return np.asarray(direction * deviation * np.sqrt(before / (after + NO_VARIANCE))[features.owners])

    return replace(features, trend=rescaled(features.trend), spread=rescaled(features.spread))
