"""The published estimator's penalty, chosen by held-out conditional likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from expx.data import Table
from expx.published.basis import CosineBasis
from expx.published.path import published_problems
from expx.runtime.workers import Workers
from expx.selection.criteria import Search, cross_validate
from expx.solver.path import NodeProblems
from expx.solver.problem import Penalty

ENOUGH = 0.005  # Past the plateau of the held-out loss, edges flood in and each step costs ten times the last.
DEPENDENT_Z = 2.0


def _without_edges(problems: NodeProblems) -> NodeProblems:
    return replace(problems, penalty=Penalty(problems.penalty.sizes, np.full((2, 2), np.inf)))


def choose_penalty(
    table: Table,
    basis: CosineBasis,
    weights: np.ndarray,
    splits: list[tuple[np.ndarray, np.ndarray]],
    workers: Workers,
    device: str,
) -> tuple[Search, Search]:
    """The search along the path, and the search whose choice stands: the same one, or one with no edges at all.

    Held-out likelihood alone would fill a table of noise with edges, because a neighbour's mean lets a node escape
    the penalty on its own group. So edges are kept only if they predict better than none, or if the table fits
    clearly better than copies of it whose columns are shuffled apart.
    """
    reweigh = partial(published_problems, table, basis, workers=workers, device=device)
    problems = reweigh(weights)
    search = cross_validate(problems, reweigh, weights, splits, ENOUGH)
    bare = cross_validate(_without_edges(problems), lambda w: _without_edges(reweigh(w)), weights, splits, ENOUGH)
    if search.criterion[search.best] < bare.criterion[bare.best] and not bare.exhausted:
        return search, search

    alphas, rng = [point.alpha for point in search.path[: search.best + 1]], np.random.default_rng(0)
    kept = np.flatnonzero(weights)
    rows = kept[np.argsort(rng.random((2, len(kept), table.values.shape[1])), axis=1)]
    first, second = (
        published_problems(
            replace(table, values=np.take_along_axis(table.values, order, 0)), basis, weights[kept], workers, device
        )
        .solve(alphas, rough=True, quiet=True)[-1]
        .objective
        for order in rows
    )
    gain = np.sum((first + second) / 2 - search.path[search.best].objective)
    return search, search if gain > DEPENDENT_Z * np.sqrt(1.5) * np.linalg.norm(first - second) else bare
