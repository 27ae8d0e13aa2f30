"""Learn every column's statistics together, in rounds: each column is regressed on the others' latest statistics."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from expx.runtime.devices import library_of, share_out, to_host
from expx.runtime.kernels import kernel
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import Dictionary
from expx.statistics.learning.column import HYPOTHESES, MOST_PREDICTORS, choose_statistics, decorrelate, pick_predictors
from expx.statistics.learning.completion import Statistics, complete
from expx.statistics.learning.predictors import (
    Predictors,
    arrange_predictors,
    correct_onsager,
    evaluate_predictors,
    hermite_projector,
    subtract_copula,
)
from expx.statistics.learning.sums import PredictorValues, Sample, correlate, overlaps
from expx.statistics.moments import affordable_breadth, screen_pairs

MOST_STATISTICS = 5
MOST_ROUNDS = 8
EXTRA_PREDICTORS = 4
SETTLED = 0.015
FURTHER_LIMIT = 3.0
PATIENT_CELLS = 1_000_000  # Rounds times cells, beyond which further statistics are not waited for.
NEARLY_NORMAL = 0.95
FURTHER_ODDS = -5.0  # At most: a needless statistic dilutes every test of its column.
CANDIDATE_BUDGET = 4e6
LEARNING_CELLS = 10_000_000  # Shapes are learned from at most this many cells, though never fewer rows than:
LEARNING_ROWS = 20_000
QUICK_SCREENING_FLOPS = 1.5e10
WIDEST_SCREEN = 14  # Predictors, which must fit in one vector of the kernels.
CELLS_PER_TASK = 1 << 24
FEWEST_SCREENING_ROWS = 400
# Pseudo-counts of columns for each hypothesis, where the density is bell-shaped, flat or lumpy, and for a category.
FIRST_COUNTS = np.array(
    [
        [5.0, 0.2, 0.3, 0.1, 0.2, 0.2],
        [2.0, 0.5, 0.2, 0.1, 0.3, 0.3],
        [1.0, 3.0, 0.1, 0.2, 0.3, 0.3],
        [2.0, 0.1, 0.2, 0.1, 0.3, 0.3],
    ]
)
# The same for a further statistic, and last for having none.
FURTHER_COUNTS = np.array([0.2, 0.1, 0.05, 0.05, 0.1, 0.1, 10.0])


@dataclass(frozen=True)
class LearnedStatistics:
    """Of the `statistics` of column s, the first learned[s] were chosen by learning.

    optimism[f][s, t] is how much learning is expected to have added to the pair's χ²: for the scores, for the first
    statistics, and for all of them.
    """

    statistics: Statistics
    learned: np.ndarray
    optimism: list[sparse.csr_array]


class _Estimates(NamedTuple):
    """Each column's statistics, then the runner-up; and the degrees of freedom that each took from each candidate."""

    directions: np.ndarray
    sizes: np.ndarray
    runner_up_evidence: np.ndarray
    evidence: np.ndarray
    candidates: np.ndarray
    spent: np.ndarray


class _Columns(NamedTuple):
    """What stays the same from round to round."""

    rows: float
    references: np.ndarray
    prior: np.ndarray
    hermite: np.ndarray


def learn_statistics(
    dictionary: Dictionary, weights: np.ndarray, score_cost: np.ndarray, workers: Workers
) -> LearnedStatistics:
    """Choose the statistics of every column. The `weights` sum to the number of rows that the table is worth.

    `score_cost` is the degrees of freedom that each column's score has already spent on any one pair.
    """
    (columns, width), prior, references = dictionary.prior.shape, dictionary.prior, dictionary.references
    unordered = dictionary.unordered
    xp, order = library_of(dictionary.position), np.flatnonzero(weights)
    order = order[:: -(-len(order) // max(LEARNING_ROWS, LEARNING_CELLS // columns))]
    order, few_rows = _screening_rows_first(dictionary.position, order)
    position, rows = dictionary.position.take(xp.asarray(order), axis=1), float(weights[order].sum())
    root_weights = xp.asarray(np.sqrt(weights[order]), dtype=np.float32)
    observed, projector = (position >= 0).mean(1).clip(1e-9), hermite_projector(dictionary)
    hermite = to_host(projector.transpose(0, 2, 1) @ dictionary.tables).astype(float)
    sample = Sample(position, root_weights, root_weights / rows**0.25, dictionary.tables)
    data = _Columns(rows, references, prior, hermite)
    bell = ((hermite[:, :3] @ references[:, 1, :, None]) ** 2).sum((1, 2)) > 0.5  # Near a cubic in the normal score.
    group = np.where(unordered, 3, np.where(dictionary.lumpy, 2, 1 - bell))
    widest = min(affordable_breadth(columns, min(len(order), 3 * few_rows)), WIDEST_SCREEN)
    n_candidates = min(columns - 1, int(np.clip(CANDIDATE_BUDGET / position.size, 12, 64)))
    everyone = np.arange(n_candidates) + (np.arange(n_candidates) >= np.arange(columns)[:, None])
    estimates, screened = _blank(width, everyone), None

    for round_number in range(MOST_ROUNDS):
        log_odds, posterior = _pool(estimates.evidence, group, estimates.sizes > 0)
        # Screening again pays only if the columns now lead with other functions than those first screened.
        moved = round_number == 2 and screened is not None and _drift(screened, estimates.directions[:, :1]) > 0.25
        screens = n_candidates < columns - 1 and (round_number == 0 or moved)
        breadth = min(width, widest if screens or round_number == 0 else estimates.sizes.max() + EXTRA_PREDICTORS)
        runner_up_chance = np.maximum(expit(estimates.runner_up_evidence), 0.1)
        arranged = arrange_predictors(
            estimates.directions, estimates.sizes, runner_up_chance, references, posterior, prior, unordered, breadth
        )
        predictors, values = evaluate_predictors(dictionary, *arranged, projector, sample, workers)
        candidates = estimates.candidates
        if screens:
            screened = predictors.directions[:, :1]
            candidates = screen_pairs(
                values.values.reshape(columns, breadth, -1), observed, few_rows, n_candidates, workers
            )
        earlier, estimates = estimates, _blank(width, candidates)
        pool, blocks = share_out(xp, workers, columns, n_candidates * breadth * (len(order) + 500), CELLS_PER_TASK)
        shared = sample, values, data, log_odds, predictors, earlier, estimates
        pool.map(partial(_relearn, Workers(1) if xp is np else workers.local()), shared, blocks, "Learning statistics")
        del values, shared
        # Further statistics on the edge of their evidence come and go, so only the first is held to the strict bound.
        first, span = (_drift(_statistics(earlier)[:, :k], _statistics(estimates)[:, :k]) for k in (1, None))
        if round_number and first < SETTLED and (span < 10 * SETTLED or position.size * round_number > PATIENT_CELLS):
            break

    spent = estimates.spent * (np.arange(MOST_STATISTICS + 1) < estimates.sizes[:, None])[..., None]
    layout = estimates.candidates.ravel(), n_candidates * np.arange(columns + 1)
    costs = np.zeros_like(spent[:, 0]) + score_cost[:, None], spent[:, 0], spent.sum(1) * ~unordered[:, None]
    costs[1][...] += score_cost[:, None]
    directed = [sparse.csr_array((cost.ravel(), *layout), (columns, columns)) for cost in costs]
    optimism = [sparse.csr_array(cost + cost.T) for cost in directed]
    directions = _oriented(_statistics(estimates)[:, :MOST_STATISTICS], references)
    tables = _clip_further_statistics(to_host(dictionary.tabulate(directions)).astype(float), to_host(dictionary.mass))
    return LearnedStatistics(complete(dictionary, tables, estimates.sizes), estimates.sizes, optimism)


def _oriented(directions: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Turn each statistic to rise with the reference shape nearest to it, so that edges' signs can be compared."""
    likeness = directions @ references.mT
    nearest = np.take_along_axis(likeness, np.abs(likeness).argmax(2)[..., None], 2)
    return np.where(nearest < 0, -directions, directions)


def _clip_further_statistics(tables: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Clip every statistic but the first, and make them orthonormal again.

    Their tails are the least certain part of them, and would let a few wild rows rule a test or the density.
    """
    for k in range(1, min(tables.shape[1], MOST_STATISTICS)):
        table = tables[:, k].clip(-FURTHER_LIMIT, FURTHER_LIMIT)
        table -= (table * mass).sum(1, keepdims=True)
        for earlier in tables[:, :k].transpose(1, 0, 2):
            table -= earlier * (table * earlier * mass).sum(1, keepdims=True)
        tables[:, k] = table / np.sqrt((table**2 * mass).sum(1, keepdims=True) + 1e-12)
    return tables


def _screening_rows_first(position: Any, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """`rows`, led by those on which rough functions are screened, and their number.

    The choice depends on the rows' contents, not their order.
    """
    count = max(FEWEST_SCREENING_ROWS, int(QUICK_SCREENING_FLOPS / (WIDEST_SCREEN * len(position)) ** 2))
    if count >= len(rows):
        return rows, len(rows)
    shuffled = rows[np.argsort(to_host(position.sum(0, dtype=float))[rows] % 1)]
    return np.concatenate([np.sort(shuffled[:count]), np.sort(shuffled[count:])]), count


def _blank(width: int, candidates: np.ndarray) -> _Estimates:
    columns, slots = len(candidates), MOST_STATISTICS + 1
    return _Estimates(
        np.zeros((columns, slots, width)),
        np.zeros(columns, np.int64),
        np.zeros(columns),
        np.full((columns, 2, len(HYPOTHESES)), -np.inf),
        candidates,
        np.zeros((columns, slots, candidates.shape[1])),
    )


def _statistics(estimates: _Estimates) -> np.ndarray:
    """The directions without the runners-up."""
    return np.asarray(estimates.directions * (np.arange(MOST_STATISTICS + 1) < estimates.sizes[:, None])[..., None])


def _drift(old: np.ndarray, new: np.ndarray) -> float:
    """The mean share of a column's span that differs between two sets of orthonormal directions."""
    kept = ((old @ new.transpose(0, 2, 1)) ** 2).sum((1, 2))
    return float(np.mean(1 - (kept + 1e-9) / (np.maximum((old**2).sum((1, 2)), (new**2).sum((1, 2))) + 1e-9)))


def _pool(evidence: np.ndarray, group: np.ndarray, learned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes within each group: each column's prior log-odds, and its posterior for its first statistic."""
    log_odds, posterior = np.empty(evidence.shape), (FIRST_COUNTS / FIRST_COUNTS.sum(1)[:, None])[group]
    for label, first in enumerate(FIRST_COUNTS):
        members = group == label
        active = members & learned
        further = np.column_stack([evidence[active, 1], np.zeros(active.sum())])
        for slot, (counts, seen) in enumerate(((first, evidence[active, 0]), (FURTHER_COUNTS, further))):
            share, likelihood = counts / counts.sum(), softmax(seen, axis=1)
            membership = likelihood
            for _ in range(15 if active.any() else 0):
                membership = likelihood * share
                membership /= membership.sum(1, keepdims=True)
                share = (counts + membership.sum(0)) / (counts.sum() + len(membership))
            log_odds[members, slot] = np.log(share[: len(HYPOTHESES)] / share[-1])
            if slot == 0:
                posterior[active] = membership
    log_odds[:, 1] = np.minimum(log_odds[:, 1], FURTHER_ODDS)
    return log_odds, posterior


def _relearn(
    helpers: Workers,
    shared: tuple[Sample, PredictorValues, _Columns, np.ndarray, Predictors, _Estimates, _Estimates],
    block: range,
) -> None:
    """One round for a block of columns. Only the sums over rows run on a device, and `helpers` share the rest."""
    sample, values, data, log_odds, predictors, earlier, later = shared
    candidates = later.candidates[block.start : block.stop]
    scores, norms = correlate(sample, values, block, candidates)
    cuts = helpers.blocks(len(block)) if helpers.threads > 1 else [range(len(block))]
    parts = [slice(part.start, part.stop) for part in cuts]

    def pick(_: None, part: slice) -> tuple[np.ndarray, np.ndarray]:
        return _pick(block[part.start], scores[part], norms[part], candidates[part], data, predictors, earlier)

    def choose(_: None, part: slice) -> None:
        sums = scores[part], norms[part], picked[part], gram[part]
        _choose(block[part.start], *sums, data, log_odds, predictors, earlier, later)

    picked, chosen = map(np.concatenate, zip(*helpers.map(pick, None, parts), strict=True))
    gram = overlaps(sample, values, block, chosen)
    helpers.map(choose, None, parts)


@kernel
def _pick(
    first: int, scores: np.ndarray, norms: np.ndarray, candidates: np.ndarray,
    data: _Columns, predictors: Predictors, earlier: _Estimates,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Correct the scores; return each column's best predictors, numbered among its candidates' and among all."""
    (count, n_candidates), breadth = candidates.shape, predictors.chance.shape[1]
    picked = np.empty((count, min(MOST_PREDICTORS, n_candidates * breadth)), np.int64)
    chosen, log_chance = np.empty(picked.shape, np.int64), np.empty(n_candidates * breadth)
    for b in range(count):
        s = first + b
        known = predictors.directions[s, : earlier.sizes[s] + 3]
        for c in range(n_candidates):
            t, theirs = candidates[b, c], scores[b, c * breadth : (c + 1) * breadth]
            if min(abs(predictors.hermite[s, 0, 0]), abs(predictors.hermite[t, 0, 0])) > NEARLY_NORMAL:
                subtract_copula(theirs, norms[b, c * breadth] * data.rows**0.25, data.hermite[s], predictors.hermite[t])
            for back in range(n_candidates):
                if earlier.candidates[t, back] == s:
                    for k in range(min(earlier.sizes[t] + 1, breadth)):
                        correct_onsager(theirs[k], known, earlier.spent[t, k, back])
            for k in range(breadth):
                log_chance[c * breadth + k] = predictors.log_chance[t, k]
        pick_predictors(scores[b], log_chance, known, data.prior[s], picked[b])
        for j in range(picked.shape[1]):
            chosen[b, j] = candidates[b, picked[b, j] // breadth] * breadth + picked[b, j] % breadth
    return picked, chosen


@kernel
def _choose(
    first: int, all_scores: np.ndarray, norms: np.ndarray, picked: np.ndarray, gram: np.ndarray,
    data: _Columns, log_odds: np.ndarray, predictors: Predictors, earlier: _Estimates, later: _Estimates,
) -> None:  # fmt: skip
    count, breadth = picked.shape[1], predictors.chance.shape[1]
    scores, chance, owner = np.empty((count, all_scores.shape[2])), np.empty(count), np.empty(count, np.int64)
    for b in range(len(picked)):
        s = first + b
        if data.prior[s, 0] == 0.0:
            continue
        for j in range(count):
            owner[j] = picked[b, j] // breadth
            chance[j] = predictors.chance[later.candidates[s, owner[j]], picked[b, j] % breadth]
            for a in range(scores.shape[1]):
                scores[j, a] = all_scores[b, picked[b, j], a]
            for k in range(count):
                gram[b, j, k] /= norms[b, picked[b, j]] * norms[b, picked[b, k]]
        decorrelate(scores, gram[b], chance, predictors.directions[s, : earlier.sizes[s] + 3], data.prior[s])
        later.sizes[s], later.runner_up_evidence[s] = choose_statistics(
            scores,
            chance,
            owner,
            data.rows,
            data.references[s],
            data.prior[s],
            log_odds[s],
            earlier.directions[s, 0],
            later.directions[s],
            later.evidence[s],
            later.spent[s],
        )
