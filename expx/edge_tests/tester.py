"""Tests of any pairs of one table's columns."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from expx.edge_tests.blankets import Blankets, find_blankets
from expx.edge_tests.factors import find_factors
from expx.edge_tests.from_rows.regression import Sample
from expx.edge_tests.from_rows.series import FUNCTIONS, hyperbolic_cross
from expx.edge_tests.moments import LEADING, MONOTONE, WHOLE, Moments
from expx.edge_tests.pairs import Results, test_pairs
from expx.rows import Rows
from expx.runtime.ahead import compiling_ahead
from expx.runtime.devices import to_host
from expx.runtime.workers import Workers
from expx.solver.problem import Penalty
from expx.statistics.features import Features

ROWS_PER_TASK = 100_000
IS_SCORE = 0.998
FIRST_ROWS = 8192
MOST_ROWS = 100_000
SETTLED = 1e-12  # Small enough to be selected alone among all the pairs of 10,000 columns.
POOLED_COLUMNS = 24
POOLED_CLUSTERS = 400

_terms = cache(hyperbolic_cross)


def compiling_tests_ahead(n_jobs: int | None) -> AbstractContextManager[None]:
    """The tests are half of what a first fit compiles, and come last."""
    return compiling_ahead("expx.edge_tests.warm_up", Workers(n_jobs).threads)


@dataclass(frozen=True)
class Tester:
    """A first look found something in the `candidates`. If `directed`, blankets hold only the penalty's predictors."""

    features: Features
    moments: Moments
    sample: Sample
    blankets: Blankets
    candidates: np.ndarray
    workers: Workers
    directed: bool = False

    @staticmethod
    def of(features: Features, gram: Any, rows: Rows, penalty: Penalty, workers: Workers) -> Tester:
        """Find the factors and each column's blanket. `gram` is that of the `features` under the rows' weights."""
        features, weights = features.on(np), rows.weights.astype(np.float32)
        factors = find_factors(
            features,
            gram,
            (penalty.sizes > 0) & (True if penalty.predictors is None else penalty.predictors),
            rows.size,
        )
        sizes = np.einsum("si,i->s", features.observed, weights) * (rows.size / rows.weights.sum())
        moments = Moments(to_host(gram), features.starts, features.trend.astype(float), sizes, factors)
        blankets, candidates = find_blankets(moments, penalty, workers)
        whole, none = np.array([0, len(weights)]), np.empty((0, 0), np.float32)
        tables, position, functions = np.empty((0, 0, 0), np.float32), none, np.zeros(len(sizes), np.int64)
        if (dictionary := features.dictionary) is not None:
            tables = np.ascontiguousarray(to_host(dictionary.tables[..., :FUNCTIONS]).transpose(0, 2, 1))
            position, functions = to_host(dictionary.position), (dictionary.prior[:, :FUNCTIONS] > 0).sum(1)
        sample = Sample(
            features.values,
            factors.loadings @ features.values,
            none if features.past is None else features.past,
            np.zeros(len(gram), bool) if features.past is None else np.asarray(features.past.any(1)),
            features.observed,
            ~features.observed.all(1),
            weights,
            rows.counts.astype(np.float32),
            rows.starts,
            whole if rows.clusters is None else rows.clusters,
            _typical_inflation(features, rows),
            tables,
            position,
            functions,
            _terms(),
        )
        return Tester(features, moments, sample, blankets, candidates, workers.local(), penalty.predictors is not None)

    def p_values(self, pairs: np.ndarray, *, from_rows: bool = True) -> np.ndarray:
        """The (pairs, alternatives) p-values of (s, t) given the blanket of s: see `discovery.ALTERNATIVES`.

        NaN marks a family that does not apply, or is the monotone one over again. Learned statistics pay for the
        degrees of freedom that were fitted to the pair.
        """
        if not from_rows or len(self.sample.weights) < 3 * FIRST_ROWS:
            return self._p_values(pairs, from_rows)
        # In a tall table a few rows settle most edges, and a p-value from fewer rows errs on the safe side.
        few, many = self._thinned
        result = few._p_values(pairs, from_rows)
        unsettled = ~(result < SETTLED).any(1)
        result[unsettled] = many._p_values(pairs[unsettled], from_rows)
        return result

    @cached_property
    def _thinned(self) -> list[Tester]:
        steps = (len(self.sample.weights) // rows | 1 for rows in (FIRST_ROWS, MOST_ROWS))  # Odd, to cut across cycles.
        return [replace(self, sample=self.sample.thinned(step)) if step > 1 else self for step in steps]

    def _p_values(self, pairs: np.ndarray, from_rows: bool) -> np.ndarray:
        results, features = self._run(pairs, from_rows, both_blankets=False), self.features
        squares = np.abs(results.ratios) * results.borne_out
        if features.learned is not None and len(pairs):
            for family, spent in enumerate(features.learned.optimism):
                # Learning counted in Gaussian units, but it also fitted the few rows that the rest do not bear out.
                squares[:, family] -= spent[tuple(pairs.T)] * np.sqrt(results.borne_out[:, family])
        squares = np.maximum(squares, 0)
        z = np.copysign(np.sqrt(squares), results.ratios)
        z[~features.ordered[pairs].all(1), MONOTONE] = np.nan
        z[(np.abs(features.trend[features.starts[pairs]]) > IS_SCORE).all(1), LEADING] = np.nan
        if features.learned is not None:
            z[(features.learned.learned[pairs] == 0).any(1), LEADING] = np.nan
        whole = chdtrc(np.maximum(results.degrees, 1), squares[:, WHOLE])
        whole[(features.sizes[pairs].prod(1) == 1) & ~np.isnan(z[:, MONOTONE])] = np.nan
        return np.column_stack(
            [ndtr(-z[:, MONOTONE]), ndtr(z[:, MONOTONE]), ndtr(-z[:, LEADING]), ndtr(z[:, LEADING]), whole]
        )

    def effects(self, pairs: np.ndarray) -> Results:
        """Each pair's partial correlations given both ends' blankets."""
        return self._run(pairs, from_rows=True, both_blankets=True)

    def _run(self, pairs: np.ndarray, from_rows: bool, both_blankets: bool) -> Results:
        pairs, results = np.ascontiguousarray(pairs, np.int64), Results.blank(len(pairs))
        data = self.moments, self.sample, self.blankets, pairs

        def run(_: None, block: range) -> None:
            test_pairs(*data, block.start, block.stop, from_rows, both_blankets, results)

        size = max(1, ROWS_PER_TASK // (from_rows * len(self.sample.weights) + 200))
        self.workers.map(run, None, self.workers.blocks(len(pairs), size), "Testing edges")
        return results


def _typical_inflation(features: Features, rows: Rows) -> float:
    """The mean ratio of a correlation's variance by clusters to that by rows. One pair's own ratio is noisy.

    It is the larger of that of the first statistics and that of the normal scores.
    """
    live = np.flatnonzero(features.sizes)
    if rows.clusters is None or len(live) < 2:
        return 1.0
    bounds, starts = rows.clusters[: POOLED_CLUSTERS + 1], features.starts
    blocks = [slice(starts[s], starts[s + 1]) for s in live[:: -(-len(live) // POOLED_COLUMNS)]]
    firsts = np.array([features.values[own.start, : bounds[-1]] for own in blocks])
    scores = np.array([features.trend[own] @ features.values[own, : bounds[-1]] for own in blocks])
    ratio = max(_variance_ratio(values, rows, bounds) for values in (firsts, scores))
    return max(ratio * rows.size / rows.weights.sum(), 1.0)


def _variance_ratio(values: np.ndarray, rows: Rows, bounds: np.ndarray) -> float:
    values = values * rows.weights[: bounds[-1]] ** 0.5
    ratios = []
    for at in range(1, len(values)):
        products = values[:at] * values[at]
        products -= np.outer(products.sum(1), rows.weights[: bounds[-1]] / rows.weights[: bounds[-1]].sum())
        alone = products**2 @ (1 / rows.counts[: bounds[-1]])
        ratios += ((np.add.reduceat(products, bounds[:-1], axis=1) ** 2).sum(1)[alone > 0] / alone[alone > 0]).tolist()
    return float(np.mean(ratios or 1.0))
