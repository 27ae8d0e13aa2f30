"""What many columns share too weakly for any one of them to stand for it: a market, a depth, a row's scale."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from expx.runtime.devices import library_of, product, to_host
from expx.statistics.features import Features

MOST_COMPONENTS = 8
FEWEST_SHARERS = 6
WHOLE_ROW = 25  # A component of this many columns is taken for a hidden cause, and not for a trait of a few items.
# So is one of nearly all columns that is hardly monotone at all.
NEARLY_ALL, NO_TRAIT = 0.8, 0.1
FEWEST_SCALED = 5
FEWEST_COUNTS = 8
CLEAR_SCALE = 4.0  # In standard errors.
EXACT_WIDTH = 200
ITERATIONS = 4
MOST_VOTERS = 200


class Factors(NamedTuple):
    """Weighted sums of the statistics: `scales` that whole rows share, and then principal components.

    `cross` is their covariance with the statistics and `inner` with each other. `sharers` is about how many columns
    make up each. `rank` (p, factors) is as `moments.is_left_out` reads it.
    """

    loadings: np.ndarray
    cross: np.ndarray
    inner: np.ndarray
    sharers: np.ndarray
    rank: np.ndarray
    scales: int


def find_factors(features: Features, gram: Any, usable: np.ndarray, rows: float) -> Factors:
    """The factors of the columns marked `usable`, from the Gram matrix of the statistics on either device."""
    members = sparse.csr_array((np.ones(len(gram)), np.arange(len(gram)), features.starts), (len(usable), len(gram)))
    live = usable[features.owners]

    def not_monotone(direction: np.ndarray) -> np.ndarray:
        return np.asarray(direction - features.trend * (members @ (direction * features.trend))[features.owners]) * live

    # Nothing monotone takes part in a row's spread, so a trait is no scale. Only in counts is a row's level one.
    scales = [not_monotone(_typical(gram, members, not_monotone(features.spread), FEWEST_SCALED, rows))]
    if features.tallies is not None:
        level = features.trend * live * features.tallies[features.owners]
        scales.append(
            level * (members @ (level * _typical(gram, members, level, FEWEST_COUNTS, rows)))[features.owners]
        )
    loadings = np.array(scales, np.float32)[np.any(scales, axis=1)]
    count, components = len(loadings), _components(gram, live, rows)
    if count:
        cross = to_host(product(loadings, gram))
        components -= np.linalg.lstsq(cross @ loadings.T, cross @ components.T)[0].T @ loadings
    loadings = np.concatenate([loadings, components], dtype=np.float32)
    cross, parts = to_host(product(loadings, gram)), members @ loadings.T**2
    variance, sharers = np.vecdot(cross, loadings), parts.sum(0) ** 2 / ((parts**2).sum(0) + 1e-30)
    is_scale = np.arange(len(loadings)) < count
    kept = np.where(is_scale, variance > 0, (sharers >= FEWEST_SHARERS) & (variance > 0.3))
    monotone = ((members @ (loadings * features.trend).T) ** 2).sum(0) / (parts.sum(0) + 1e-30)
    is_hidden_cause = (sharers >= WHOLE_ROW) | ((monotone < NO_TRAIT) & (sharers >= NEARLY_ALL * usable.sum()))
    rank = np.where(is_scale, np.where(parts == parts.max(0), 0.0, -1.0), parts * is_hidden_cause)
    loadings, cross = (each[kept] / np.sqrt(variance[kept, None]) for each in (loadings, cross))
    rank = np.ascontiguousarray(rank[:, kept])
    return Factors(loadings, cross, cross @ loadings.T, sharers[kept], rank, int(kept[:count].sum()))


def _typical(gram: Any, members: sparse.csr_array, direction: np.ndarray, fewest: int, rows: float) -> np.ndarray:
    """Each statistic's median correlation with the columns' `direction`; zero unless most columns move together in it.

    The median ignores a column's few true neighbours.
    """
    voters = np.flatnonzero(members @ direction**2 > 0.15)
    if len(voters) < fewest:
        return np.zeros(len(gram))
    votes = sparse.csr_array(members.multiply(direction), dtype=np.float32)[voters[:: -(-len(voters) // MOST_VOTERS)]]
    correlations = to_host(product(votes, gram))
    pairs = (votes @ correlations.T)[np.triu_indices(votes.shape[0], 1)]
    lower, middle = np.quantile(pairs, [0.25, 0.5])
    is_shared = middle * np.sqrt(rows * votes.shape[0] / 2) > CLEAR_SCALE and lower > middle / 3 - 1 / np.sqrt(rows)
    return np.asarray(np.median(correlations, axis=0) * is_shared)


def _components(gram: Any, live: np.ndarray, rows: float) -> np.ndarray:
    """The leading principal components, of unit variance, that are larger than chance makes any."""
    width = int(live.sum())
    if width < FEWEST_SHARERS:
        return np.empty((0, len(gram)), np.float32)

    def times(basis: np.ndarray) -> np.ndarray:
        return to_host(gram @ library_of(gram).asarray(basis))

    if width <= EXACT_WIDTH:
        basis = np.eye(len(gram), dtype=np.float32)[:, live]
    else:  # Subspace iteration (Halko, Martinsson and Tropp, 2011).
        basis = np.random.default_rng(0).standard_normal((len(gram), 2 * MOST_COMPONENTS), np.float32) * live[:, None]
        for _ in range(ITERATIONS):
            basis = linalg.qr(times(basis) * live[:, None], mode="economic", check_finite=False)[0]
    variances, axes = np.linalg.eigh(basis.T @ times(basis))
    large = np.flatnonzero(variances > (1 + np.sqrt(width / rows)) ** 2)[::-1][:MOST_COMPONENTS]
    return np.asarray((basis @ axes[:, large] / np.sqrt(variances[large])).T)
