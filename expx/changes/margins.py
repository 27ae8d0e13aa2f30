"""Statistics that mean the same in every group, whatever the units and marginal of a column are there."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from expx.data import Table
from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import build_dictionary
from expx.statistics.features import Features
from expx.statistics.learning.completion import complete
from expx.statistics.learning.levels import pool_level_scores
from expx.statistics.learning.rounds import learn_statistics

SMALLEST_REMAINDER = 0.2  # Scaled up, a smaller one would be little but the wildest rows.
SURVIVING_SHARE = 0.4
KOLMOGOROV_BAR = 1.63  # The 1% point.
MOST_SMOOTH = 6
LIMIT = 3.0  # Beyond this, one wild row would move a curved weight by a tenth.
MOST_LEARNED = 2


def normal_scores(
    table: Table, weights: np.ndarray, groups: np.ndarray, random: np.random.RandomState | None = None
) -> Table:
    """Each ordered column's normal scores within each group. Tied rows share theirs, unless `random` parts them."""
    values, ordered = (
        table.values.copy(order="F"),
        np.flatnonzero(~np.isin(table.schema.kinds, ["categorical", "constant"])),
    )
    for group in range(groups.max() + 1):
        rows = np.flatnonzero((groups == group) & (weights > 0))
        for s in ordered:
            seen = rows[~np.isnan(values[rows, s])]
            level = np.unique(values[seen, s], return_inverse=True)[1]
            if random is not None and level.max(initial=0) + 1 < len(seen):
                level[np.lexsort([random.random(len(seen)), level])] = np.arange(len(seen))
            mass = np.bincount(level, weights[seen])
            values[seen, s] = ndtri((np.cumsum(mass) - mass / 2) / mass.sum())[level]
    return replace(table, values=values)


def shared_statistics(
    table: Table, rows: Rows, groups: np.ndarray, random: np.random.RandomState, workers: Workers
) -> tuple[Features, list[np.ndarray]]:
    """The normal score, what the pooled rows teach, and a few smooth functions, orthonormal within each group.

    Learning does not see the groups, so it cannot make them look different. The smooth functions leave room for an
    edge that the pooled rows hardly show. Ties are parted at random, so that all groups have one marginal, and each
    statistic is then averaged over the rows that were tied. Also give each column's coarsening: see `_orthonormal`.
    """
    worth, unordered = rows.weights / np.sqrt(rows.inflation), np.array(table.schema.kinds) == "categorical"
    parted = normal_scores(table, rows.weights, groups, random).values
    kinds = [kind if kind in ("categorical", "constant") else "continuous" for kind in table.schema.kinds]
    scores, cost = pool_level_scores(parted, worth, table.schema)
    common = parted.copy(order="F")
    for s in np.flatnonzero(np.array(table.schema.kinds) == "continuous").tolist():
        common[:, s] = _common_marginal(table.values[:, s], parted[:, s], groups)
    dictionary = build_dictionary(common, rows.weights, kinds, workers, np, scores)
    learned = learn_statistics(dictionary, worth, cost, workers).statistics
    smooth = int(np.clip(round(np.bincount(groups, rows.weights).min() ** 0.2), 2, MOST_SMOOTH))
    tables, sizes = learned.tables[:, :MOST_LEARNED], np.minimum(learned.sizes, MOST_LEARNED)
    features = Features.of(complete(dictionary, tables, sizes, smooth), dictionary, workers)
    members, starts, found = [groups == group for group in range(groups.max() + 1)], features.starts, []
    for s, seen in enumerate(features.observed):
        own = features.values[starts[s] : starts[s + 1]]
        score = features.trend[starts[s] : starts[s + 1]] @ own if unordered[s] else parted[:, s]
        own = np.vstack([score, own.clip(-LIMIT, LIMIT) if table.schema.kinds[s] == "continuous" else own])
        cells = [np.flatnonzero(member & seen) for member in members]
        found.append(_orthonormal(own, table.values[:, s], rows.weights, cells))
    parts, coarsening = zip(*found, strict=True)
    sizes, values = np.array([len(part) for part in parts]), np.concatenate(parts)
    trend = np.concatenate([np.arange(size) == 0 for size in sizes]) * np.repeat(features.ordered, sizes)
    shares = (rows.weights / rows.weights.sum()).astype(np.float32)
    spread = np.concatenate([part @ (np.abs(part[:1]).sum(0) * shares) for part in parts])
    spread /= np.sqrt(np.bincount(owners := np.repeat(np.arange(len(sizes)), sizes), spread**2) + 0.01)[owners]
    return Features(values, sizes, features.observed, trend.astype(float), spread.astype(float)), list(coarsening)


def _common_marginal(x: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A continuous column with one marginal in all groups. Learning needs its humps, which the `scores` lack.

    It is standardised in each group. If Kolmogorov's test still tells them apart, each row gets the groups' mean
    quantile at its rank: that is the last resort, because the noise of ranks blurs what happens between humps.
    """
    order = np.argsort(scores)[: np.count_nonzero(~np.isnan(x))]
    result, members = np.full(len(x), np.nan), [order[groups[order] == group] for group in np.unique(groups[order])]
    for rows in members:
        result[rows] = (centred := x[rows] - x[rows].mean()) / (np.abs(centred).mean() or 1.0)
    pooled = np.sort(result[order])
    for rows in members if len(members) > 1 else ():
        gaps = pooled.searchsorted(result[rows]) / len(order) - result[rows].searchsorted(result[rows]) / len(rows)
        if np.abs(gaps).max() > KOLMOGOROV_BAR * np.sqrt(1 / len(rows) - 1 / len(order)):
            quantiles = [np.interp(ndtr(scores[order]), ndtr(scores[own]), result[own]) for own in members]
            result[order] = np.average(quantiles, axis=0, weights=list(map(len, members)))
            break
    return result


def _orthonormal(
    functions: np.ndarray, x: np.ndarray, weights: np.ndarray, cells: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Average the `functions` over the ties of x in each cell of rows, and make them orthonormal there.

    One of which ties leave little would be another function in each cell, so it goes. Ties also blur the others, and so
    weaken and mix their correlations: the second result is how each cell's mixing matrix differs from the mean one.
    """
    if min(map(len, cells)) < 2:
        return np.empty((0, len(x)), np.float32), np.empty((len(cells), 0, 0))
    centred, (before, after) = [], np.empty((2, len(cells), len(functions), len(functions)))
    for k, cell in enumerate(cells):
        own, shares = functions[:, cell].astype(float), weights[cell] / weights[cell].sum()
        own -= (own @ shares)[:, None]
        before[k] = after[k] = (own * shares) @ own.T
        levels, level = np.unique(x[cell], return_inverse=True)
        if len(levels) < len(cell):
            own = (np.array([np.bincount(level, shares * row) for row in own]) / np.bincount(level, shares))[:, level]
            after[k] = (own * shares) @ own.T
        centred.append(own)
    left = np.array([before, after])
    kept: list[int] = []
    for k in range(len(functions)):
        whole, averaged = left[:, :, k, k]
        if np.all((whole > SMALLEST_REMAINDER) & (averaged > (SURVIVING_SHARE * whole if kept else 1e-4))):
            left -= left[..., k, None] * left[..., None, k, :] / left[..., k, k, None, None]
            kept.append(k)
    result = np.zeros((len(kept), len(x)), np.float32)
    sharp, blurred = (np.linalg.cholesky(each[:, kept][:, :, kept]) for each in (before, after))
    for cell, own, root in zip(cells, centred, blurred, strict=True):
        result[:, cell] = np.linalg.inv(root) @ own[kept]
    mixing = np.linalg.solve(sharp, blurred).mT
    return result, (mixing - mixing.mean(0)) @ np.linalg.inv(mixing.mean(0))
