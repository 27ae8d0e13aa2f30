"""The fit of the chain: marginals, then an order, the Gaussian part, and each column's conditionals."""

from collections.abc import Sequence

import numpy as np

from expx.data import Kind
from expx.density.chain.conditionals import LARGEST_SCORE, Conditionals
from expx.density.chain.density import ChainDensity
from expx.density.chain.moments import given_earlier, given_others
from expx.density.chain.scores import ScoreChain
from expx.density.fitting.basis import Basis, build_basis
from expx.density.fitting.conditional import Conditional, Rows, fit_conditional, plain_conditional
from expx.density.fitting.correlation import GaussianPart, Scores
from expx.density.fitting.implications import Exclusion, find_exclusions
from expx.density.fitting.ordering import MOST_PARENTS, centralities, eliminate, strongest, weighted_neighbours
from expx.density.fitting.packing import pack
from expx.density.marginals.marginal import fit_marginal
from expx.density.ordered import Ordered
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers
from expx.statistics.dictionary.function import Statistic

# Up to this many columns, a cell's conditional given all others is an integral of the chain itself.
NARROW = 5
MOST_NEIGHBOURS = 6
# The conditionals are fitted on at most this many rows.
MOST_ROWS = 10_000
# Threads that work on shorter columns would only queue for the interpreter.
THREADED_ROWS = 4000


def fit_chain(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    statistics: Sequence[Statistic],
    edges: np.ndarray,
    workers: Workers,
) -> Ordered:
    """Fit the product of conditionals that the graph of `edges` suggests."""
    n, p = values.shape
    require_memory(64.0 * n * p + 32.0 * p**2, "fitting the joint density")
    workers = workers.local() if n > THREADED_ROWS else Workers(1)
    marginals = workers.map(lambda _, s: fit_marginal(values[:, s], weights, kinds[s], statistics[s]), None, range(p))
    bases = [build_basis(marginals[s], statistics[s], kinds[s] == "categorical") for s in range(p)]
    z = np.array([marginal.scores(x)[0] for marginal, x in zip(marginals, values.T, strict=True)]).T
    z[:, [not marginal.varies for marginal in marginals]] = 0
    used = slice(None) if n <= MOST_ROWS else np.random.default_rng(0).choice(n, MOST_ROWS, replace=False)
    features = [basis.inputs(column) for basis, column in zip(bases, z[used].T, strict=True)]

    strengths = np.array([_association(features[s], features[t], weights[used]) for s, t in edges])
    order, parents = eliminate(edges, strengths, centralities(z, weights))
    bases, features = [bases[s] for s in order], [features[s] for s in order]
    z, edges = z[:, order], order.argsort()[edges]
    gaussian = GaussianPart(Scores(z.clip(-LARGEST_SCORE, LARGEST_SCORE), weights, edges, parents))
    varies = np.array([marginals[s].varies for s in order])

    # Each row's Gaussian means come from the other folds, so that the conditionals learn how far to trust them.
    moments = np.empty((2, 2, n, p), np.float32)
    for rows, fitted in gaussian.held_out():
        moments[0][:, rows] = given_earlier(fitted, gaussian.z[rows], varies)
        if p > NARROW:
            moments[1][:, rows] = given_others(fitted, gaussian.z[rows], varies)[:2]

    exclusions = find_exclusions(bases, z[used], weights[used])

    def fit_all(
        chosen: list[list[int]], bans: list[Exclusion], means: np.ndarray, volatility: np.ndarray
    ) -> Conditionals:
        def fit(_: None, s: int) -> Conditional:
            rows = Rows(z[used, s], means[used, s], volatility[used, s], weights[used])
            return _fit_on_complete_rows(s, chosen[s], bases, features, rows)

        return pack(workers.map(fit, None, range(p), "Fitting the density"), bases, bans)

    whitener = gaussian.fitted.whitener
    parents = [_topped_up(own, whitener[s, :s]) for s, own in enumerate(parents)]
    earlier = fit_all(parents, [each for each in exclusions if each.t < each.s], *moments[0])
    others = None
    if p > NARROW:
        neighbours = [strongest(links, MOST_NEIGHBOURS) for links in weighted_neighbours(p, edges, strengths)]
        others = fit_all(neighbours, exclusions, *moments[1])
    chain = ScoreChain(gaussian.fitted, varies, earlier, others)
    return Ordered(order, ChainDensity(tuple(marginals[s] for s in order), chain))


def _association(left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    """The root of the summed squared correlations of two columns' features, scaled to stay below one."""
    size = np.linalg.norm((np.nan_to_num(left) * weights) @ np.nan_to_num(right).T) / weights.sum()
    return float(np.tanh(size))


def _topped_up(parents: list[int], coefficients: np.ndarray) -> list[int]:
    """The graph's parents, and in any places left the columns that the Gaussian mean leans on most."""
    leading = np.argsort(-np.abs(coefficients))[:MOST_PARENTS]
    return [*parents, *(t for t in leading.tolist() if t not in parents and abs(coefficients[t]) > 0.1)][:MOST_PARENTS]


def _fit_on_complete_rows(
    s: int, parents: list[int], bases: Sequence[Basis], features: Sequence[np.ndarray], rows: Rows
) -> Conditional:
    """Fit on the rows that have the column and its parents. A parent that would cost half of them is left out."""
    seen = ~np.isnan(rows.z)
    if not bases[s].table.size or not seen.any():
        return plain_conditional(bases[s])
    complete = seen
    kept: list[int] = []
    for t in parents:
        if len(features[t]) and 2 * (with_parent := complete & ~np.isnan(features[t][0])).sum() > seen.sum():
            complete, kept = with_parent, [*kept, t]
    if complete.all():
        return fit_conditional(s, kept, bases, [features[t] for t in kept], rows)
    rows = Rows(*(part[complete] for part in rows))
    return fit_conditional(s, kept, bases, [features[t][:, complete] for t in kept], rows)
