"""One round of learning for one column: pick the likeliest predictors, then choose its statistics."""

import numpy as np

from expx.runtime.kernels import subroutine
from expx.statistics.learning.evidence import dot, fit_hypothesis, remove, rough_evidence, slab_variances

# Each hypothesis: its centre (0 the normal score, 1 the log-density, 2 none), the share of the statistic's
# variance that is left free, and the power of the dictionary's prior that spreads that share (higher is smoother).
HYPOTHESES = np.array([[0, 0, 1], [1, 0, 1], [0, 0.1, 2], [1, 0.1, 1], [2, 1, 2], [2, 1, 0.7]])
FIRST_FREE = 4
MOST_PREDICTORS = 24
SURE_PREDICTOR = 12.0
NEIGHBOUR_PRIOR = 0.1


@subroutine
def _smooth_prior(prior: np.ndarray) -> tuple[np.ndarray, float]:
    """How far a smooth shape would shrink each function's score, and what its freedom costs."""
    shrink, charge = np.empty(len(prior)), 0.0
    for a in range(len(prior)):
        shrink[a] = 40.0 * prior[a] / (1.0 + 40.0 * prior[a])
        charge += np.log1p(40.0 * prior[a])
    return shrink, charge


@subroutine
def pick_predictors(
    scores: np.ndarray, log_chance: np.ndarray, known: np.ndarray, prior: np.ndarray, picked: np.ndarray
) -> None:
    """Fill `picked` with the predictors that have most evidence, the best first."""
    (shrink, charge), merits = _smooth_prior(prior), np.empty(len(picked))
    for j in range(len(scores)):
        merit, at = rough_evidence(scores[j], known, shrink, charge, 1.0) + 2.0 * log_chance[j], j
        if j >= len(picked):
            at = len(picked) - 1
            if merit <= merits[at]:
                continue
        while at > 0 and merit > merits[at - 1]:
            merits[at], picked[at] = merits[at - 1], picked[at - 1]
            at -= 1
        merits[at], picked[at] = merit, j


@subroutine
def decorrelate(scores: np.ndarray, gram: np.ndarray, chance: np.ndarray, known: np.ndarray, prior: np.ndarray) -> None:
    """Rid each predictor's scores of what the sure ones before it explain. `gram` holds the predictors' correlations.

    Without this a market factor would be counted once for every stock that carries it.
    """
    (shrink, charge), count = _smooth_prior(prior), len(scores)
    left = np.ones(count, np.bool_)
    for _ in range(count):
        best, best_merit = -1, -np.inf
        for j in range(count):
            if left[j] and gram[j, j] > 0.05:
                value = rough_evidence(scores[j], known, shrink, charge, gram[j, j])
                if value > SURE_PREDICTOR and value + 2.0 * np.log(chance[j]) > best_merit:
                    best, best_merit = j, value + 2.0 * np.log(chance[j])
        if best < 0:
            break
        left[best] = False
        for j in range(count):
            if left[j]:
                slope = gram[j, best] / gram[best, best]
                for a in range(scores.shape[1]):
                    scores[j, a] -= slope * scores[best, a]
                for k in range(count):
                    gram[j, k] -= slope * gram[best, k]
    for j in range(count):
        scale = 1.0 / np.sqrt(gram[j, j]) if gram[j, j] > 0.05 else 0.0
        for a in range(scores.shape[1]):
            scores[j, a] *= scale


@subroutine
def choose_statistics(
    scores: np.ndarray,
    chance: np.ndarray,
    owner: np.ndarray,
    rows: float,
    references: np.ndarray,
    prior: np.ndarray,
    log_odds: np.ndarray,
    previous: np.ndarray,
    directions: np.ndarray,
    evidence: np.ndarray,
    spent: np.ndarray,
) -> tuple[int, float]:
    """Add statistics to `directions` while the evidence supports another, then the runner-up: the best free shape left.

    Return the number of statistics and that last shape's evidence. `previous` is a start for the free shapes.
    log_odds and evidence are (2, hypotheses): for the first statistic, and for a further one against none.
    """
    slabs, width = slab_variances(rows), len(prior)
    shapes, shares = np.zeros((len(HYPOTHESES), width)), np.zeros((len(HYPOTHESES), 2, len(scores)))
    values = np.empty(len(HYPOTHESES))
    count = 0
    while True:
        taken, slot = directions[:count], min(count, 1)
        for h in range(len(HYPOTHESES)):
            values[h] = _try_hypothesis(
                h, scores, chance, slabs, references, prior, taken, previous, shapes[h], shares[h]
            )
            if count == slot:
                evidence[slot, h] = values[h]
        winner = int(np.argmax(values + log_odds[slot]))
        # With no score to fall back on, even the first statistic would be fitted to noise unless it earned its place.
        must_earn = count > 0 or dot(references[0], references[0]) == 0
        finished = count == len(directions) - 1 or (must_earn and values[winner] + log_odds[1, winner] <= 0.0)
        if finished:
            winner = FIRST_FREE + int(np.argmax(values[FIRST_FREE:]))
        if values[winner] == -np.inf:
            return count, -np.inf
        for a in range(width):
            directions[count, a] = shapes[winner, a]
        for j in range(len(scores)):
            spent[count, owner[j]] += shares[winner, 1, j]
            if not finished and shares[winner, 0, j] > 1.0:
                spent[count, owner[j]] += 2.0 * _selection_penalty(
                    values, log_odds[slot], shares[:, 0, j], shapes, winner, slot
                )
            if dot(scores[j], scores[j]) - remove(scores[j], directions[count : count + 1]) > 16.0:
                for k in range(len(scores)):  # A known neighbour is far likelier than a stranger to act again.
                    if owner[k] == owner[j]:
                        chance[k] = max(chance[k], NEIGHBOUR_PRIOR)
        if finished:
            return count, values[winner]
        count += 1


@subroutine
def _selection_penalty(
    values: np.ndarray, log_odds: np.ndarray, support: np.ndarray, shapes: np.ndarray, winner: int, slot: int
) -> float:
    """−log of the chance that a shape like the winner's would have been chosen without one predictor's support.

    A predictor that picks the shape which suits it has had several tries, and this is Bonferroni's charge for them.
    """
    anchor = values[winner] + log_odds[winner] - support[winner]
    alike, unlike = 0.0, slot * np.exp(min(-anchor, 50.0))
    for h in range(len(values)):
        weight = np.exp(min(values[h] + log_odds[h] - support[h] - anchor, 50.0))
        if dot(shapes[h], shapes[winner]) ** 2 > 0.6:
            alike += weight
        else:
            unlike += weight
    return min(np.log1p(unlike / (alike + 1e-300)), 4.0)


@subroutine
def _try_hypothesis(
    h: int,
    scores: np.ndarray,
    chance: np.ndarray,
    slabs: np.ndarray,
    references: np.ndarray,
    prior: np.ndarray,
    taken: np.ndarray,
    previous: np.ndarray,
    u: np.ndarray,
    shares: np.ndarray,
) -> float:
    """The evidence for a statistic orthogonal to those `taken`, whose unit direction is left in `u`."""
    reference, freedom, width = int(HYPOTHESES[h, 0]), HYPOTHESES[h, 1], len(prior)
    variance, centre, total = np.zeros(width), np.zeros(width), 0.0
    for a in range(width):
        untaken = 1.0
        for k in range(len(taken)):
            untaken -= taken[k, a] ** 2
        power = HYPOTHESES[h, 2]
        spread = prior[a] if power == 1 else prior[a] ** 2 if power == 2 else prior[a] ** power
        variance[a] = spread * (untaken if untaken > 1e-6 else 0.0)
        total += variance[a]
    if total == 0.0:
        return -np.inf
    for a in range(width):
        variance[a] *= freedom / total
        u[a] = references[reference, a] if reference < 2 else previous[a]
    length = remove(u, taken)
    if reference == 2 and (length < 0.5 or h == FIRST_FREE):  # Start from the predictor that suits this prior best.
        strongest, start = -np.inf, 0
        for j in range(len(scores)):
            merit = 2.0 * np.log(chance[j])
            for a in range(width):
                merit += scores[j, a] ** 2 * variance[a] / (variance[a] + 0.025)
            if merit > strongest:
                strongest, start = merit, j
        for a in range(width):
            u[a] = scores[start, a] * variance[a] / (variance[a] + 0.025) + 1e-6 * variance[a]
        length = remove(u, taken)
    if length < (0.2 if reference < 2 else 1e-20):
        return -np.inf
    for a in range(width):
        u[a] /= np.sqrt(length)
        centre[a] = u[a] * np.sqrt(1.0 - freedom)
    value = fit_hypothesis(scores, chance, slabs, centre, variance, u, shares)
    length = remove(u, taken)
    for a in range(width):
        u[a] /= np.sqrt(length + 1e-300)
    return value if length > 1e-20 else -np.inf
