"""Selection that controls the false discovery rate."""

import numpy as np

from expx.selection.go_betweens import retest
from expx.selection.residuals import pair_p_values, regress
from expx.selection.scores import entries
from expx.solver.path import NodeProblems, Solution
from expx.statistics.features import Features
from expx.workers import Workers

RETEST_REACH = 0.1  # Edges are retested up to this q-value at least, so that a lower rate leaves q-values as they are.
RETEST_STRICTNESS = 10.0
SCALING_STEPS = 6


def noise_level(columns: int, rows: float) -> float:
    """About the largest correlation that chance gives one column with any of the others."""
    return float(np.sqrt(2 * np.log(max(columns, 8)) / rows))


def scaled_lasso(problems: NodeProblems, rows: float) -> Solution:
    """The solution whose penalty for each node is the noise level times that node's residual deviation."""
    level = noise_level(int(np.count_nonzero(problems.penalty.sizes)), rows)
    approach = np.geomspace(max(level, 0.4), level, SCALING_STEPS - 2)
    return problems.solve([*approach, level, level], scaled=True)[-1]


def benjamini_hochberg(p_values: np.ndarray, tests: int) -> np.ndarray:
    """q-values, where the tests that are not listed have p = 1.

    The rank r counts as r²/(r + 2). That costs a large graph next to nothing, and holds a lone edge to a third
    of the rate, so that a table of noise nearly always gives none.
    """
    order, rank = np.argsort(p_values), np.arange(1.0, len(p_values) + 1)
    result = np.empty(len(order))
    result[order] = np.minimum.accumulate((p_values[order] * tests * (rank + 2) / rank**2)[::-1])[::-1]
    return np.minimum(result, 1.0)


def q_values(
    features: Features,
    weights: np.ndarray,
    gram: np.ndarray,
    solution: Solution,
    pairs: np.ndarray,
    twins: np.ndarray,
    tests: int,
    fdr: float,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray]:
    """The q-value of each pair, out of `tests` possible edges, and the signed share of it that is monotone.

    `twins` marks the pairs of a column and its copy, which need no test and must explain no other edge away.
    """
    fit = regress(features, weights, solution.coef, workers)
    optimism = np.zeros((2, len(pairs)))
    if features.learned is not None:
        optimism = np.array([entries(spent + spent.T, pairs) for spent in features.learned.optimism])
    p_values, covariance, share = pair_p_values(fit, pairs, optimism, workers)
    p_values[twins] = 0.0
    found = np.flatnonzero((benjamini_hochberg(p_values, tests) <= max(fdr, RETEST_REACH)) & ~twins)
    if len(found) and (features.curved or not features.complete):
        second = retest(features, fit, gram, pairs[found], covariance[found], workers)
        # Only the edges already found face this test, so it need not clear the bar set by all possible pairs.
        p_values[found] = np.maximum(second * min(1.0, RETEST_STRICTNESS * len(found) / tests), p_values[found])
    return benjamini_hochberg(p_values, tests), share
