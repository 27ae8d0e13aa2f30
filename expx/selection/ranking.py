"""A score for many more pairs than are selected, from the lasso's path."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from expx.runtime.devices import library_of, product
from expx.selection.design import Design
from expx.selection.scores import path_scores
from expx.solver.path import NodeProblems, Solution
from expx.solver.squares import LeastSquares

PATH_POINTS = 10
CHANCE_NEIGHBOURS = 6  # The path ends where chance alone would give a node about this many,
CHANCE_ENTRIES = 1250  # or a small table this many in all.
SCALING_STEPS = 6
FEW_CURVED = 0.02


def noise_level(columns: int, rows: float) -> float:
    """About the largest correlation that chance gives one column with any of the others."""
    return float(np.sqrt(2 * np.log(max(columns, 8)) / rows))


def scaled_lasso(problems: NodeProblems, rows: float) -> Solution:
    """The solution whose penalty for each node is the noise level times that node's residual deviation."""
    level = noise_level(int(np.count_nonzero(problems.penalty.sizes)), rows)
    approach = np.geomspace(max(level, 0.4), level, SCALING_STEPS - 2)
    return problems.solve([*approach, level, level], scaled=True)[-1]


def rank_pairs(design: Design, squares: LeastSquares, n_edges: int | None) -> list[sparse.csr_array]:
    """The scores of the design's own path; or, for learned statistics, of theirs and then of the normal scores'."""
    rows, features = design.rows, design.features
    if features.learned is None:
        return [_rank(design.problems(rows.weights, squares), squares, rows.size, n_edges)]
    is_learned, every = features.are_learned, np.arange(len(features.trend))
    learned = np.bincount(features.owners[is_learned], minlength=len(features.sizes))
    ordered = features.ordered
    xp, gram, scores = library_of(squares.gram), squares.gram, []
    trends = sparse.csr_array((features.trend, every, features.starts), (len(ordered), len(every)), np.float32)[ordered]
    kept = xp.asarray(np.flatnonzero(is_learned))
    views = [(learned, gram if is_learned.all() else gram.take(kept, axis=0).take(kept, axis=1))]
    if np.mean(features.sizes > 1) > FEW_CURVED:  # Otherwise the two paths are all but the same.
        views.append((ordered.astype(np.int64), product(trends, product(trends, gram).T)))
    for sizes, part in views:
        view = LeastSquares(xp.ascontiguousarray(part), np.r_[0, np.cumsum(sizes)])
        penalty = replace(design.penalty, sizes=sizes * (design.penalty.sizes > 0))
        scores.append(_rank(NodeProblems(view, penalty, design.workers, design.device), view, rows.size, n_edges))
    return scores


def _rank(problems: NodeProblems, squares: LeastSquares, rows: float, n_edges: int | None) -> sparse.csr_array:
    """Follow a geometric path from the empty graph into the noise, and on for as long as `n_edges` asks for more."""
    penalty = problems.penalty
    anchor = scaled_lasso(NodeProblems(squares, penalty, problems.workers, problems.device), rows)
    variance = squares.variance(anchor.loss)[penalty.sizes > 0]
    columns = max(len(variance), 1)
    chance = -ndtri(0.5 * min(0.5, max(CHANCE_NEIGHBOURS / columns, CHANCE_ENTRIES / columns**2)))
    deviation = np.sqrt(np.quantile(variance, 0.1)) if len(variance) else 1.0
    largest = problems.largest_alpha()
    smallest = np.clip(chance * deviation / np.sqrt(rows), largest / 200, largest / 2)
    path = problems.solve(np.geomspace(largest, smallest, PATH_POINTS + 1)[1:], rough=True)
    while n_edges and path[-1].alpha > largest / 1000:
        if path_scores(path, penalty).nnz // 2 >= n_edges + len(penalty.required):
            break
        path += problems.solve([path[-1].alpha * 0.6], start=path[-1], rough=True)
    return path_scores([*path, anchor], penalty, 0.75 * anchor.alpha)
