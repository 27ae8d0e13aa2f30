"""Which pairs to compare, and what to hold fixed for each: whatever either end needs in any group."""

from dataclasses import dataclass, replace

import numpy as np

from expx.changes.sample import GroupedSample
from expx.edge_tests.pairs import FEWEST_ROWS, VISIBLE_LEAK
from expx.edge_tests.tester import Tester
from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.solver.problem import among, distinct_pairs

NOTABLE = 3.3  # In standard errors.
ROWS_PER_REGRESSOR = 8  # For each end of a pair, in the smallest group.
MOST_CURVED = 12


@dataclass(frozen=True)
class Adjustment:
    """The `pairs` that are neighbours in some group or, if `pooled`, in all rows together.

    Column s is adjusted for the statistics given[s], and for the `factors`, which have these `loadings`.
    `closeness` is the largest correlation in any group between two columns' statistics.
    """

    sample: GroupedSample
    pairs: np.ndarray
    pooled: np.ndarray
    given: list[np.ndarray]
    factors: np.ndarray
    loadings: np.ndarray
    closeness: np.ndarray
    starts: np.ndarray
    owners: np.ndarray

    @staticmethod
    def of(sample: GroupedSample, workers: Workers) -> Adjustment:
        features, rows, columns = sample.features, sample.rows, len(sample.nodes)
        starts, owners, live = features.starts, features.owners, np.flatnonzero(features.sizes)
        parts = [sample.groups == group for group in range(len(sample.sizes)) if len(sample.sizes) > 1]
        relevance, closeness = np.zeros((columns, len(owners)), np.float32), np.zeros((columns, columns), np.float32)
        neighbours = []
        for part in (*parts, np.ones(len(sample.groups), bool)):
            own = replace(features, values=features.values[:, part], observed=features.observed[:, part], past=None)
            alone = Rows.independent(rows.weights[part], rows.counts[part])
            gram = own.least_squares(alone.weights, workers).gram
            # Taking out the past and the subjects' levels may leave more variance in one group than in another.
            deviation = np.sqrt(np.maximum(gram.diagonal(), 1e-6))
            gram /= np.outer(deviation, deviation)
            tester = Tester.of(own, gram, alone, sample.penalty, workers)
            members, counts = tester.blankets.members, tester.blankets.counts
            ends, at = np.nonzero((np.arange(members.shape[1]) < counts[:, None]) & (members < columns))
            neighbours.append(np.column_stack([ends, members[ends, at]]))
            largest = np.maximum.reduceat(np.abs(gram), starts[live])
            relevance[live] = np.maximum(relevance[live], largest * np.sqrt(alone.size))
            closeness[np.ix_(live, live)] = np.maximum(
                closeness[np.ix_(live, live)], np.maximum.reduceat(largest, starts[live], 1)
            )

        is_member = np.zeros((columns, columns), bool)
        is_member[tuple(np.concatenate(neighbours).T)] = True
        is_first = np.diff(owners, prepend=-1) > 0
        is_curved = ~is_first & (np.array(sample.schema.kinds) != "categorical")[owners]
        given, most = [], int(sample.sizes.min() / ROWS_PER_REGRESSOR)
        for s in range(columns):
            useful = np.flatnonzero(is_member[s, owners] & (is_first | (relevance[s] > NOTABLE)))
            useful = useful[np.argsort(-relevance[s, useful] - NOTABLE * is_first[useful])]
            given.append(useful[~is_curved[useful] | (np.cumsum(is_curved[useful]) <= MOST_CURVED)][:most])
        pairs = distinct_pairs(np.sort(np.concatenate(neighbours), axis=1))
        pairs = pairs[sample.nodes[pairs].all(1)]
        loadings = tester.moments.factors.loadings[:most]
        pooled = among(pairs, np.sort(neighbours[-1], axis=1))
        return Adjustment(sample, pairs, pooled, given, loadings @ features.values, loadings, closeness, starts, owners)

    def design(self, s: int, t: int) -> tuple[np.ndarray, np.ndarray]:
        """The regressors, followed by the statistics of s and of t; and the weights of the rows to use.

        A missing cell counts as average, which lets dependence leak through it. Where that would show, its row goes.
        """
        features, weights = self.sample.features, self.sample.rows.weights
        own = np.r_[self.starts[s] : self.starts[s + 1], self.starts[t] : self.starts[t + 1]]
        given = np.union1d(self.given[s], self.given[t])
        given = given[(self.owners[given] != s) & (self.owners[given] != t)]
        design = features.values[np.concatenate([given, own])]
        if len(self.factors):
            design = np.concatenate([self.factors - self.loadings[:, own] @ design[len(given) :], design])
        if features.complete:
            return design, weights
        seen, members = features.observed[s] & features.observed[t], np.unique(self.owners[given])
        groups, through = self.sample.groups, self.closeness[s, members] * self.closeness[t, members]
        total = np.bincount(groups, weights * seen)
        for u, leak in sorted(zip(members, through, strict=True), key=lambda member: -member[1]):
            if leak * np.sqrt(total.max()) < VISIBLE_LEAK:
                break
            before, after = (np.bincount(groups, weights * rows) for rows in (seen, seen & features.observed[u]))
            if np.any(leak * (before - after) > VISIBLE_LEAK * np.sqrt(before)) and np.all(after > FEWEST_ROWS * total):
                seen = seen & features.observed[u]
        return design, weights * seen
