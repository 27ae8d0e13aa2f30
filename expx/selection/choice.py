"""One function for each way of selecting a graph, and what they share: scores, tests and weights."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from expx.edge_tests.intervals import Weights
from expx.edge_tests.predictability import predictability
from expx.edge_tests.procedure import discover
from expx.edge_tests.tester import Tester
from expx.runtime.workers import Workers
from expx.selection import criteria
from expx.selection.design import Design
from expx.selection.ranking import noise_level, rank_pairs
from expx.selection.scores import blend, entries, monotone_sign, pairs_of, undirected
from expx.solver.problem import among, distinct_pairs

METHODS = ("fdr", "cv", "ebic", "stability")
STABLE_FREQUENCY = 0.6
APPROACH_RATIO = 0.5


@dataclass(frozen=True)
class Request:
    """How to select: by `alpha`, by `n_edges` or by `method`. With either of the first two, `method` is "fdr".

    Whichever it is, a `min_weight` above 0 admits only the pairs that the tests show to be stronger.
    """

    method: str
    fdr: float
    alpha: float | None
    n_edges: int | None
    cv: Any
    rule: str
    random_state: Any
    min_weight: float = 0.0


@dataclass(frozen=True)
class Selection:
    """The selected edges, with their ends as positions; all pairs' scores; how the choice went; each node's R²."""

    edges: pd.DataFrame
    scores: sparse.csr_array
    alpha: float
    curve: pd.DataFrame
    predictability: np.ndarray


class _Choice(NamedTuple):
    """What a lasso-based way of selecting gives: symmetric `support`, of which at least `bar` makes an edge."""

    support: sparse.csr_array
    bar: float
    alpha: float | None = None
    curve: pd.DataFrame | None = None


def select(designs: list[Design], nodes: np.ndarray, request: Request) -> Selection:
    """Score, test and select the pairs among `nodes`, a mask. Required pairs are always among the edges."""
    # A splitter of rows cannot split subjects.
    requests = request, replace(request, cv=request.cv if isinstance(request.cv, int | np.integer) else None)
    strata = [_survey(design, nodes, own) for design, own in zip(designs, requests, strict=False)]
    pairs = pd.concat([table.assign(stratum=k) for k, (table, _, _) in enumerate(strata)], ignore_index=True)
    choice = strata[0][2]
    if request.n_edges is not None:
        pairs["keep"] = pairs["given"] | _strongest(pairs["score"].mask(pairs["given"], np.inf), request.n_edges)
    if request.min_weight:
        pairs["keep"] &= pairs["given"] | (pairs["q_value"] <= request.fdr)
    parts, explained = [], np.zeros(len(nodes))
    for k, (design, (_, tester, _)) in enumerate(zip(designs, strata, strict=True)):
        part, shares = _measured(pairs[pairs["keep"] & (pairs["stratum"] == k)], tester, request.fdr)
        parts.append(part)
        explained = shares if design.focal is None else np.where(design.focal, shares, explained)
    edges = pd.concat(parts, ignore_index=True)
    if choice is not None and choice.curve is not None:
        curve = choice.curve
    elif request.method == "stability":
        curve = _ranked_curve("frequency", -np.sort(-pairs["frequency"].to_numpy()), len(edges))
    else:
        curve = _ranked_curve("q_value", np.sort(pairs["q_value"].to_numpy()), len(edges))
    upper = sparse.csr_array((pairs["score"], (pairs["source"], pairs["target"])), shape=(len(nodes),) * 2)
    scores = sparse.csr_array(upper + upper.T)[nodes][:, nodes]
    alpha = noise_level(int(np.count_nonzero(designs[0].penalty.sizes)), designs[0].rows.size)
    alpha = alpha if choice is None or choice.alpha is None else choice.alpha
    return Selection(edges, scores, alpha, curve, explained[nodes])


def _survey(design: Design, nodes: np.ndarray, request: Request) -> tuple[pd.DataFrame, Tester, _Choice | None]:
    """Every pair of one stratum that has a score or a test, and whether to `keep` it or it was `given`."""
    penalty, squares = design.penalty, design.least_squares(design.rows.weights)
    rankings = rank_pairs(design, squares, request.n_edges)
    choose = _CHOOSERS.get(request.method if request.alpha is None else "alpha")
    choice = None if choose is None else choose(design.for_lasso(squares), request)
    supports = rankings if choice is None else [*rankings, choice.support]

    allowed = np.array([nodes & (penalty.sizes > 0), nodes if design.focal is None else design.focal])
    required = penalty.required[allowed[0][penalty.required].all(1) & allowed[1][penalty.required].any(1)]
    tester = Tester.of(design.features, squares.gram, design.rows, penalty, design.workers)
    wanted = distinct_pairs(required, *map(pairs_of, supports))
    found = discover(tester, allowed, penalty.forbidden, wanted, request.fdr, request.min_weight)
    certain = design.certain[nodes[design.certain].all(1) & ~among(design.certain, penalty.forbidden)]
    pairs, q = np.concatenate([found.pairs, certain]), np.concatenate([found.q_values, np.zeros(len(certain))])

    table = pd.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], "q_value": q})
    scores = blend([entries(each, found.pairs) for each in rankings], found.p_values, found.q_values, design.rows.size)
    table["score"] = np.append(scores, np.full(len(certain), scores.max(initial=1.0)))  # They are on no path.
    table["given"] = among(pairs, np.concatenate([required, certain]))
    table["keep"] = table["given"] | (
        q <= request.fdr if choice is None else entries(choice.support, pairs) >= choice.bar
    )
    if choice is not None and request.method == "stability":
        table["frequency"] = entries(choice.support, pairs)
    return table, tester, choice


def _at_penalty(design: Design, request: Request) -> _Choice:
    alphas, problems = [float(request.alpha or 0)], design.problems(design.rows.weights)
    largest = problems.largest_alpha()
    while alphas[0] < APPROACH_RATIO * largest:
        alphas.insert(0, alphas[0] / APPROACH_RATIO)
    return _Choice(undirected(problems.solve(alphas)[-1].norms, request.rule), 1e-300, alphas[-1])


def _by_cross_validation(design: Design, request: Request) -> _Choice:
    problems = design.problems(design.rows.weights)
    splits = criteria.make_splits(request.cv, design.rows, len(design.penalty.sizes), request.random_state)
    level = noise_level(len(design.penalty.sizes), design.rows.size)
    search = criteria.cross_validate(problems, design.problems, design.rows.weights, splits, patient_until=level)
    return _from_search(search, "held_out_loss", request.rule)


def _by_extended_bic(design: Design, request: Request) -> _Choice:
    problems = design.problems(design.rows.weights)
    return _from_search(criteria.extended_bic(problems, design.rows.size), "ebic", request.rule)


def _from_search(search: criteria.Search, name: str, rule: str) -> _Choice:
    point = search.solution()
    return _Choice(undirected(point.norms, rule), 1e-300, point.alpha, search.curve(name, rule))


def _by_stability(design: Design, request: Request) -> _Choice:
    if design.device != "cpu" and design.workers.client is None:
        # Half-samples take turns on the calling thread: each is sized to the free memory, and other threads would not
        # see the caller's choice of GPU.
        workers = Workers(1)
    else:  # A cluster is sent only what the half-samples need, and needs no GPU.
        features, workers = replace(design.features.on(np), dictionary=None, past=None), design.workers
        design = replace(design, features=features, workers=Workers(1), device="cpu")
    random = check_random_state(request.random_state)
    frequency = criteria.edge_frequencies(design.problems, design.rows, request.rule, random, workers)
    return _Choice(frequency, STABLE_FREQUENCY - 1e-9)


_CHOOSERS: dict[str, Callable[[Design, Request], _Choice]] = {
    "alpha": _at_penalty,
    "cv": _by_cross_validation,
    "ebic": _by_extended_bic,
    "stability": _by_stability,
}


def _strongest(scores: pd.Series, count: int) -> pd.Series:
    if len(scores) < count:
        warnings.warn(f"n_edges={count} was asked for, but the path holds only {len(scores)}.", stacklevel=2)
    return scores.rank(method="first", ascending=False) <= count


def _measured(edges: pd.DataFrame, tester: Tester, fdr: float) -> tuple[pd.DataFrame, np.ndarray]:
    """The numbers of `edges_`, and each column's predictability."""
    pairs = edges[["source", "target"]].to_numpy()
    weights = Weights.of(tester, pairs)
    share, (lower, upper) = (weights.monotone / weights.weight).clip(-1, 1), weights.interval()
    edges = edges.assign(
        weight=weights.weight, sign=monotone_sign(share), lower=lower, upper=upper, monotone=abs(share)
    )
    columns = ["source", "target", "weight", "sign", "q_value", "frequency", "lower", "upper", "monotone"]
    return edges.filter(columns), predictability(tester, pairs, weights, fdr)


def _ranked_curve(name: str, values: np.ndarray, chosen: int) -> pd.DataFrame:
    counts = np.arange(1, min(len(values), 3 * chosen + 20) + 1)
    return pd.DataFrame({"n_edges": counts, name: values[: len(counts)], "chosen": counts == chosen})
