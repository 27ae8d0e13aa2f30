"""One entry point for every way of selecting a graph."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtri, ndtri
from sklearn.utils import check_random_state

from expx.devices import to_host
from expx.selection import criteria
from expx.selection.discovery import q_values, scaled_lasso
from expx.selection.scores import among, demote, entries, monotone_sign, pairs_of, path_scores, undirected
from expx.solver.path import NodeProblems, Solution
from expx.solver.problem import Penalty, Problem
from expx.solver.squares import LeastSquares
from expx.statistics.features import Features
from expx.workers import Workers

METHODS = ("fdr", "cv", "ebic", "stability")
PATH_POINTS = 10
STABLE_FREQUENCY = 0.6
CHANCE_NEIGHBOURS = 6  # The path ends where chance alone would give a node about this many,
CHANCE_ENTRIES = 1250  # or a small table this many in all.


@dataclass(frozen=True)
class Request:
    """How to select: by `alpha`, by `n_edges` or by `method`. With either of the first two, `method` is "fdr"."""

    method: str
    fdr: float
    alpha: float | None
    n_edges: int | None
    cv: Any
    rule: str
    random_state: Any


@dataclass(frozen=True)
class Selection:
    """The selected (E, 2) edges with a row of `details` each, the scores of all pairs, and how the choice went."""

    edges: np.ndarray
    details: pd.DataFrame
    scores: sparse.csr_array
    alpha: float
    curve: pd.DataFrame


@dataclass(frozen=True)
class Design:
    """Features with their penalty. `loss` replaces least squares on the path, and `solver` the node-wise lasso."""

    features: Features
    penalty: Penalty
    workers: Workers
    device: str
    loss: Callable[[np.ndarray], Problem] | None = None
    solver: type[NodeProblems] = NodeProblems

    def least_squares(self, weights: np.ndarray) -> LeastSquares:
        return self.features.least_squares(weights, self.workers)

    def problems(self, weights: np.ndarray, squares: LeastSquares | None = None) -> NodeProblems:
        """The node problems under these row weights."""
        problem = self.loss(weights) if self.loss else squares or self.least_squares(weights)
        return self.solver(problem, self.penalty, self.workers, self.device)


def block_factors(largest: int) -> np.ndarray:
    """Penalty factors by block shape, under which chance admits a large block as seldom as a single number."""
    degrees = np.maximum(np.outer(*[np.arange(largest + 1)] * 2), 1)
    return np.asarray(np.sqrt(chdtri(degrees, 0.02) / chdtri(1, 0.02)))


def select(design: Design, weights: np.ndarray, nodes: np.ndarray, request: Request) -> Selection:
    """Score, test and select the pairs among `nodes`, a mask. Required pairs are always among the edges."""
    penalty, rows = design.penalty, weights.sum()
    squares = design.least_squares(weights)
    problems = design.problems(weights, squares)
    anchor = scaled_lasso(NodeProblems(squares, penalty, design.workers, design.device), rows)
    path = _scoring_path(problems, rows, squares.variance(anchor.loss)[penalty.sizes > 0], request.n_edges)

    chosen, curve, alpha, frequency = None, None, anchor.alpha, None
    if request.alpha is not None:
        above = [point.alpha for point in path if point.alpha > request.alpha]
        chosen = problems.solve([*above[::2], request.alpha])[-1]
    elif request.method in ("cv", "ebic"):
        if request.method == "cv":
            splits = criteria.make_splits(request.cv, len(weights), len(nodes), request.random_state)
            search = criteria.cross_validate(problems, design.problems, weights, splits)
        else:
            search = criteria.extended_bic(problems, rows)
        chosen = search.solution()
        curve = search.curve("held_out_loss" if request.method == "cv" else "ebic", request.rule)
    elif request.method == "stability":
        # A cluster is sent only what the half-samples need, and nothing that lives on a GPU.
        features = replace(design.features if design.workers.client is None else design.features.on(np), learned=None)
        alone, random = replace(design, features=features, workers=Workers(1)), check_random_state(request.random_state)
        frequency = criteria.edge_frequencies(alone.problems, weights, request.rule, random, design.workers)

    scores = path_scores([*path, anchor] if chosen is None else [*path, anchor, chosen], penalty, 0.75 * anchor.alpha)
    pairs = pairs_of(scores if frequency is None else scores + frequency)
    pairs = np.concatenate([pairs, penalty.required[~among(penalty.required, pairs)]])
    pairs = pairs[nodes[pairs].all(1)]
    varying = int(np.count_nonzero(penalty.sizes[nodes]))
    tests = max(len(pairs), varying * (varying - 1) // 2 - len(penalty.forbidden))
    required = among(pairs, penalty.required)
    twins = required & (penalty.sizes[pairs] == 0).any(1)
    q, share = q_values(
        design.features.on(np), weights, to_host(squares.gram), anchor, pairs, twins, tests, request.fdr, design.workers
    )
    # Copies are on no path, so they are given their score.
    certain = sparse.csr_array((np.ones(twins.sum()), tuple(pairs[twins].T)), shape=scores.shape)
    scores = demote(scores, pairs, q) + certain + certain.T
    details = pd.DataFrame({"sign": monotone_sign(share), "q_value": q})

    if chosen is not None:
        alpha, keep = chosen.alpha, entries(undirected(chosen.norms, request.rule), pairs) > 0
    elif request.n_edges is not None:
        keep = _strongest(np.where(required, np.inf, entries(scores, pairs)), request.n_edges)
    elif frequency is not None:
        details["frequency"] = entries(frequency, pairs)
        keep = details["frequency"].to_numpy() >= STABLE_FREQUENCY - 1e-9
        curve = _ranked_curve("frequency", -np.sort(-details["frequency"].to_numpy()), keep.sum())
    else:
        keep = q <= request.fdr
    keep = keep | required
    if curve is None:
        curve = _ranked_curve("q_value", np.sort(q), keep.sum())
    return Selection(pairs[keep], details[keep].reset_index(drop=True), scores[nodes][:, nodes], alpha, curve)


def _scoring_path(problems: NodeProblems, rows: float, variance: np.ndarray, n_edges: int | None) -> list[Solution]:
    """A geometric path from the empty graph into the noise, and on for as long as `n_edges` asks for more."""
    columns = max(len(variance), 1)
    chance = -ndtri(0.5 * min(0.5, max(CHANCE_NEIGHBOURS / columns, CHANCE_ENTRIES / columns**2)))
    deviation = np.sqrt(np.quantile(variance, 0.1)) if len(variance) else 1.0
    largest = problems.largest_alpha()
    smallest = np.clip(chance * deviation / np.sqrt(rows), largest / 200, largest / 2)
    path = problems.solve(np.geomspace(largest, smallest, PATH_POINTS + 1)[1:], rough=True)
    while n_edges and path[-1].alpha > largest / 1000:
        required = len(problems.penalty.required)
        if path_scores(path, problems.penalty).nnz // 2 >= n_edges + required:
            break
        path += problems.solve([path[-1].alpha * 0.6], start=path[-1], rough=True)
    return path


def _strongest(scores: np.ndarray, count: int) -> np.ndarray:
    if len(scores) < count:
        warnings.warn(f"n_edges={count} was asked for, but the path holds only {len(scores)}.", stacklevel=2)
    keep = np.zeros(len(scores), bool)
    keep[np.argsort(-scores, kind="stable")[:count]] = True
    return keep


def _ranked_curve(name: str, values: np.ndarray, chosen: int) -> pd.DataFrame:
    counts = np.arange(1, min(len(values), 3 * chosen + 20) + 1)
    return pd.DataFrame({"n_edges": counts, name: values[: len(counts)], "chosen": counts == chosen})
