"""A few hidden common causes: how many there are, their loadings, and their values in each row."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from expx.data import Table
from expx.edge_tests.tester import Tester
from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.solver.problem import Penalty
from expx.statistics.features import Features
from expx.statistics.fixed import fixed_features
from expx.statistics.strata import within_rows

NEEDED_BY = 0.25
STEPS = 30
GRAPH_ROUNDS = 3
SMALLEST_UNIQUENESS = 0.01


class HiddenCauses(NamedTuple):
    """`loadings` (columns, factors) are correlations, 0 for a category. `values` is (rows, factors)."""

    loadings: np.ndarray
    values: np.ndarray


def find_hidden_causes(
    table: Table, rows: Rows, usable: np.ndarray, count: int | None, workers: Workers
) -> HiddenCauses:
    """Factor analysis of the `usable` ordered columns' normal scores. A `count` of None is chosen from the data."""
    usable = usable & table.schema.varies & (np.array(table.schema.kinds) != "categorical")
    if count and 2 * count >= usable.sum():
        raise ValueError(f"{count} factor(s) need over {2 * count} ordered nodes, and the table has {usable.sum()}.")
    scores = fixed_features(table.values, rows.weights, usable, workers, ranks=True)
    if count is None:
        count = _count(within_rows(scores, rows, table.values, workers), rows, workers) if usable.any() else 0
    loadings = np.zeros((len(usable), count))
    if not count:
        return HiddenCauses(loadings, np.empty((len(rows.weights), 0)))
    gram = scores.least_squares(rows.weights, workers).gram.astype(float)
    found, uniqueness = _factor_analysis(gram, count)
    weighted = found / uniqueness[:, None]
    for _ in range(GRAPH_ROUNDS):
        found, weighted = _given_a_graph(gram, found, weighted, scores, rows, workers)
    loadings[usable] = found * np.where(found.sum(0) < 0, -1, 1)
    signs = np.where(found.sum(0) < 0, -1, 1)
    return HiddenCauses(loadings, _draw(scores.values, scores.observed[usable], found, weighted) * signs)


def _blankets(scores: Features, gram: np.ndarray, rows: Rows, workers: Workers) -> list[np.ndarray]:
    members, counts, *_ = Tester.of(scores, gram.astype(np.float32), rows, Penalty(scores.sizes), workers).blankets
    return [own[:count] for own, count in zip(members, counts, strict=True)]


def _given_a_graph(
    gram: np.ndarray, loadings: np.ndarray, weighted: np.ndarray, scores: Features, rows: Rows, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Steps of EM in which what the factors leave has a sparse precision P. `weighted` is P times the `loadings`."""
    identity = np.eye(loadings.shape[1])

    def moments() -> tuple[np.ndarray, np.ndarray]:
        """The factors' expected products with the columns, and with each other."""
        doubt = np.linalg.inv(identity + loadings.T @ weighted)
        cross = gram @ (weighted @ doubt)
        return cross, doubt + (weighted @ doubt).T @ cross

    cross, inner = moments()
    left = gram - cross @ np.linalg.solve(inner, cross.T)
    deviation = np.sqrt(np.maximum(left.diagonal(), SMALLEST_UNIQUENESS))
    left /= np.outer(deviation, deviation)
    np.fill_diagonal(left, 1.0)
    precision, blankets = np.eye(len(gram)), _blankets(scores, left, rows, workers)
    for s, column in enumerate(scores.owners):
        near = scores.starts[blankets[column][blankets[column] < len(blankets)]]
        precision[s, near] = -np.linalg.solve(left[np.ix_(near, near)] + 1e-3 * np.eye(len(near)), left[near, s])
        precision[s] /= max(precision[s] @ left[s], SMALLEST_UNIQUENESS)
    precision = (precision + precision.T) / (2 * np.outer(deviation, deviation))
    for _ in range(3):
        weighted = precision @ loadings
        cross, inner = moments()
        loadings = cross @ np.linalg.inv(np.linalg.cholesky(inner)).T  # Liu, Rubin and Wu's expanded step.
    return loadings, precision @ loadings


def _count(scores: Features, rows: Rows, workers: Workers) -> int:
    """How many components many columns need beside their own neighbours. Along a chain, neighbours are enough."""
    gram = scores.least_squares(rows.weights, workers).gram
    needed = np.bincount(np.concatenate(_blankets(scores, gram, rows, workers)))[len(scores.sizes) :]
    return min(int(np.count_nonzero(needed >= NEEDED_BY * len(gram))), (len(gram) - 1) // 2)


def _factor_analysis(correlation: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Lawley's fixed point for the maximum likelihood loadings and uniquenesses, with the largest factor first."""
    size, uniqueness = len(correlation), np.full(len(correlation), 0.5)
    axes = linalg.eigh(correlation, subset_by_index=(max(size - 2 * count - 4, 0), size - 1))[1]
    for _ in range(STEPS):
        root = np.sqrt(uniqueness)[:, None]
        axes = np.linalg.qr(correlation @ (axes / root) / root)[0]
        variances, rotation = np.linalg.eigh((axes / root).T @ correlation @ (axes / root))
        loadings = (
            root * (axes @ rotation[:, : -count - 1 : -1]) * np.sqrt(np.maximum(variances[: -count - 1 : -1] - 1, 0))
        )
        uniqueness = np.maximum(1 - (loadings**2).sum(1), SMALLEST_UNIQUENESS)
    return loadings, uniqueness


def _draw(scores: np.ndarray, observed: np.ndarray, loadings: np.ndarray, weighted: np.ndarray) -> np.ndarray:
    """Each row's factors, drawn from their posterior.

    Their mean alone holds a little of every column's own part, and taking it out would join all columns weakly.
    """
    count = loadings.shape[1]
    precision = (observed.T @ (weighted[:, :, None] * loadings[:, None]).reshape(-1, count**2)).reshape(
        -1, count, count
    )
    covariance = np.linalg.inv((precision + precision.mT) / 2 + np.eye(count))
    mean = (covariance @ (scores.T @ weighted)[..., None])[..., 0]
    noise = np.empty(mean.shape)
    noise[np.argsort(mean[:, 0])] = np.random.default_rng(0).standard_normal(mean.shape)  # Whatever the rows' order.
    return np.asarray(mean + (np.linalg.cholesky(covariance) @ noise[..., None])[..., 0])
