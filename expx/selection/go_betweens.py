"""A second test for edges that a third column might explain.

The lasso adjusts for neighbours linearly, and reads a missing one as average. What it leaves of a strong common
neighbour can pass for an edge. Here both ends are adjusted for flexible functions of their go-betweens, on the rows
where those are known, with a variance that allows for heteroscedasticity.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from expx.devices import to_host
from expx.kernels import kernel, subroutine
from expx.loops import add_rows, interpolate_rows, weighted_gram
from expx.selection.residuals import Regressions, coefficient_block, combine, eliminate
from expx.statistics.features import Features
from expx.workers import Workers

MOST_GO_BETWEENS = 3
RELEVANCE = 0.25  # A go-between counts if the covariance through it is this share of the edge's.
VISIBLE_LEAK = 0.5  # In standard errors.
DECISIVE_LEAK = 2.5
ROWS_PER_FUNCTION = 30
CELLS_PER_TASK = 150_000
INDEX_POWERS = 3


class _Functions(NamedTuple):
    tables: np.ndarray  # (p, functions, states)
    position: np.ndarray
    powers: int


def retest(
    features: Features,
    fit: Regressions,
    gram: np.ndarray,
    edges: np.ndarray,
    covariance: np.ndarray,
    workers: Workers,
) -> np.ndarray:
    """The p-value of each edge given its go-betweens among `edges`.

    This test has less power than the first, so it is discounted where little can have leaked: to 0 where nothing has.
    """
    columns = len(features.sizes)
    ends = np.concatenate([edges, edges[:, ::-1]]).T
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(columns, columns))
    pointers, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    functions = _Functions(np.empty((columns, 0, 0), np.float32), np.empty((0, 0), np.float32), 0)
    if features.learned is not None:
        rows = fit.weights.sum()
        count = int(min(rows / ROWS_PER_FUNCTION, 2.2 * rows**0.2))
        dictionary = features.learned.dictionary
        tables = np.ascontiguousarray(to_host(dictionary.tables[..., :count]).transpose(0, 2, 1))
        functions = _Functions(tables, to_host(dictionary.position), 0)
    functions = functions._replace(powers=INDEX_POWERS if features.curved else 1)

    def run(_: None, part: np.ndarray) -> np.ndarray:
        return _retest(fit, functions, gram, pointers, neighbours, edges[part], covariance[part])

    tasks = max(workers.threads, min(len(edges), len(edges) * len(fit.weights) // CELLS_PER_TASK))
    results = workers.local().map(run, None, np.array_split(np.arange(len(edges)), tasks), "Testing edges")
    lead, block, leak = np.concatenate(results).T
    return np.asarray(combine(lead, block, features.sizes[edges].prod(1)) * np.minimum(leak / DECISIVE_LEAK, 1.0) ** 2)


@subroutine
def _strength(gram: np.ndarray, starts: np.ndarray, s: int, t: int) -> float:
    total = 0.0
    for a in range(starts[s], starts[s + 1]):
        for b in range(starts[t], starts[t + 1]):
            total += gram[a, b] ** 2
    return np.sqrt(total)


@kernel
def _retest(
    fit: Regressions,
    functions: _Functions,
    gram: np.ndarray,
    pointers: np.ndarray,
    neighbours: np.ndarray,
    edges: np.ndarray,
    covariance: np.ndarray,
) -> np.ndarray:
    result = np.zeros((len(edges), 3))
    near, merit = np.empty(len(neighbours), np.int64), np.empty(len(neighbours))
    listed_for = np.zeros(len(fit.starts), np.int64)
    chosen = np.empty(MOST_GO_BETWEENS, np.int64)
    weights = np.empty_like(fit.weights)
    for e in range(len(edges)):
        s, t, count, total = edges[e, 0], edges[e, 1], 0, 0.0
        found = 0
        for end in (s, t):
            for u in neighbours[pointers[end] : pointers[end + 1]]:
                if listed_for[u] <= e:
                    through = _strength(gram, fit.starts, s, u) * _strength(gram, fit.starts, t, u)
                    near[found], merit[found], listed_for[u] = u, through * (u != s and u != t), e + 1
                    found += 1
        for i in range(len(weights)):
            weights[i] = fit.weights[i] * (fit.observed[s, i] & fit.observed[t, i])
            total += weights[i]
        while count < MOST_GO_BETWEENS:
            best = np.argmax(merit[:found])
            if merit[best] <= RELEVANCE * covariance[e]:
                break
            u, through, merit[best], left = near[best], merit[best], 0.0, 0.0
            for i in range(len(weights)):
                left += weights[i] * fit.observed[u, i]
            # Curvature leaks about the square of the covariance through u, and a gap in u its share of it.
            leak = through * ((functions.powers > 1) * through + 1.0 - left / total)
            matters = leak > max(VISIBLE_LEAK / np.sqrt(total), RELEVANCE * covariance[e])
            if (matters and left >= 0.3 * total) or (count > 0 and left > 0.99 * total):
                chosen[count], count = u, count + 1
                result[e, 2] = max(result[e, 2], leak * np.sqrt(total))
                for i in range(len(weights)):
                    weights[i] *= fit.observed[u, i]
        if count:
            result[e, 0], result[e, 1] = _adjusted_squares(fit, functions, s, t, chosen[:count], weights)
    return result


@subroutine
def _adjusted_squares(
    fit: Regressions, functions: _Functions, s: int, t: int, go_betweens: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """The χ² of the two first statistics and of the whole block, after the adjustment."""
    starts, rows, extra = fit.starts, len(weights), functions.tables.shape[1]
    nuisance = 1 + 2 * functions.powers
    for u in go_betweens:
        nuisance += starts[u + 1] - starts[u] + extra
    middle = nuisance + starts[s + 1] - starts[s]
    width = middle + starts[t + 1] - starts[t]
    design = np.empty((width, rows), np.float32)
    design[0].fill(1.0)
    at = 1
    for end, other, first in ((s, t, nuisance), (t, s, middle)):
        theta = coefficient_block(fit, end, other)
        for a in range(len(theta)):  # The residual with the other end left out of the regression.
            target, residual = design[first + a], fit.residuals[starts[end] + a]
            for i in range(rows):
                target[i] = residual[i]
            for b in range(theta.shape[1]):
                weight, source = np.float32(theta[a, b]), fit.values[starts[other] + b]
                for i in range(rows):
                    target[i] += weight * source[i]
        for i in range(rows):  # Powers of the fitted value stand in for the unknown link function.
            design[at, i] = fit.values[starts[end], i] - design[first, i]
        for power in range(1, functions.powers):
            for i in range(rows):
                design[at + power, i] = design[at + power - 1, i] * design[at, i]
        at += functions.powers
    for u in go_betweens:
        for a in range(starts[u], starts[u + 1]):
            for i in range(rows):
                design[at, i] = fit.values[a, i]
            at += 1
        if extra:
            interpolate_rows(functions.tables[u], functions.position[u], design[0], design[at : at + extra])
        at += extra
    total = 1e-12
    for i in range(rows):
        total += weights[i]
    every = np.arange(width)
    moments, transform = weighted_gram(design, every, weights), np.zeros((width, width))
    for j in range(width):
        transform[j, j] = 1.0
        for k in range(width):
            moments[j, k] /= total
        if j < nuisance:
            moments[j, j] *= 1.0001  # More than float32's rounding, so that dependent functions do no harm.
    eliminate(moments, 0, nuisance, width, transform)
    eliminate(moments, nuisance, middle, middle, transform)
    eliminate(moments, middle, width, width, transform)
    white = np.zeros((width - nuisance, rows), np.float32)
    for a in range(len(white)):
        add_rows(transform[nuisance + a], every, design, 0, white[a])
    lead, block = 0.0, 0.0
    for a in range(middle - nuisance):
        for b in range(middle - nuisance, width - nuisance):
            mean, square = 0.0, 1e-30
            for i in range(rows):
                product = white[a, i] * white[b, i]
                mean += product * weights[i]
                square += product * product * weights[i]
            block += mean**2 / square
            if a == 0 and b == middle - nuisance:
                lead = block
    kept = max(1.0 - nuisance / total, 0.0)
    return lead * kept, block * kept
