"""The q-value of every pair that might be an edge."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from expx.edge_tests.bridges import find_bridges
from expx.edge_tests.discovery import (
    ALTERNATIVES,
    benjamini_hochberg,
    learn_shares,
    sharing_a_neighbour,
    weighted_bonferroni,
)
from expx.edge_tests.intervals import Weights
from expx.edge_tests.tester import Tester
from expx.solver.problem import among, distinct_pairs

REFERENCE_RATE = 0.1  # Neighbours are those at this rate, so that a lower one leaves the q-values as they are.
SECOND_LOOK = 2.0
ENDS_APART = 1.0
MOST_NEAR_PAIRS = 30  # For each column.


class Discoveries(NamedTuple):
    """`pairs` (s < t) with their p-values and q-values."""

    pairs: np.ndarray
    p_values: np.ndarray
    q_values: np.ndarray


def _from_both_ends(p_values: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The mean of the two ends' z-scores, which is valid however they correlate, if both blankets are sound.

    Dependence leaks through a neighbour that the pair shares, so `near` pairs get the lower score: then one sound
    blanket will do. Other pairs' mean is also lowered where the two disagree by more than chance would make them.
    """
    z = -ndtri(p_values.clip(1e-300, 1 - 1e-16))
    return np.asarray(
        ndtr(-np.minimum((z[:, 0] + z[:, 1]) / 2, np.minimum(z[:, 0], z[:, 1]) + ENDS_APART * ~near[:, None]))
    )


def _q_values(p_values: np.ndarray, near: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini and Hochberg's rule, for the `near` pairs and the others apart."""
    q = np.empty(len(near))
    q[near] = benjamini_hochberg(p_values[near], 0)
    q[~near] = benjamini_hochberg(p_values[~near], tests - int(near.sum()))
    return q


class _Tested:
    """The (pairs, ends, alternatives) p-values so far."""

    def __init__(self, tester: Tester, tests: int) -> None:
        self.tester, self.tests = tester, tests
        self.pairs, self.p_values = np.empty((0, 2), np.int64), np.empty((0, 2, len(ALTERNATIVES)))
        self.from_rows = np.empty((0, 2), bool)

    def add(self, pairs: np.ndarray) -> None:
        """Give new pairs the rough test."""
        pairs = pairs[~among(pairs, self.pairs)]
        rough = self.tester.p_values(np.stack([pairs, pairs[:, ::-1]], axis=1).reshape(-1, 2), from_rows=False)
        self.pairs = np.concatenate([self.pairs, pairs])
        self.p_values = np.concatenate([self.p_values, rough.reshape(-1, 2, len(ALTERNATIVES))])
        self.from_rows = np.concatenate([self.from_rows, np.zeros((len(pairs), 2), bool)])

    def decide(self, near: np.ndarray, reach: float) -> Discoveries:
        """The q-values so far. Those up to `reach` are worked out from the rows."""
        joined = _from_both_ends(self.p_values, near)
        while True:
            p_values = weighted_bonferroni(joined, learn_shares(joined, self.tests))
            q = _q_values(p_values, near, self.tests)
            doubtful = np.flatnonzero((q <= reach) & ~self.from_rows.all(1))
            if not len(doubtful):
                return Discoveries(self.pairs, p_values, q)
            # The weaker end goes first, which often spares the other.
            end = np.where(self.from_rows[doubtful], -1, np.nanmin(self.p_values[doubtful], axis=2)).argmax(1)
            directed = np.where(end[:, None], self.pairs[doubtful, ::-1], self.pairs[doubtful])
            self.p_values[doubtful, end], self.from_rows[doubtful, end] = self.tester.p_values(directed), True
            joined[doubtful] = _from_both_ends(self.p_values[doubtful], near[doubtful])


def discover(
    tester: Tester, allowed: np.ndarray, barred: np.ndarray, wanted: np.ndarray, fdr: float, min_weight: float = 0.0
) -> Discoveries:
    """Test the `wanted` pairs and the tester's own candidates, for a weight above `min_weight`.

    `allowed` (2, p) marks the columns that may be an end, and those of which one must be: just one, if the tester is
    directed. `barred` pairs are no edges.
    """

    def admissible(pairs: np.ndarray) -> np.ndarray:
        focal = allowed[1][pairs].sum(1)
        return pairs[allowed[0][pairs].all(1) & (focal == 1 if tester.directed else focal > 0) & ~among(pairs, barred)]

    ends, others = int(allowed[0].sum()), int((allowed[0] & ~allowed[1]).sum())
    tests = others * (ends - others) if tester.directed else (ends * (ends - 1) - others * (others - 1)) // 2
    tests -= int(allowed[0][barred].all(1).sum())
    tested, reach = _Tested(tester, tests), min(SECOND_LOOK * max(fdr, REFERENCE_RATE), 1.0)
    tested.add(admissible(distinct_pairs(tester.candidates, wanted)))
    first = tested.decide(np.zeros(len(tested.pairs), bool), SECOND_LOOK * REFERENCE_RATE)
    # Two causes of one effect depend on each other only weakly, but such pairs are few, and so is their multiplicity.
    near = admissible(sharing_a_neighbour(first.pairs[first.q_values <= REFERENCE_RATE], allowed.shape[1]))
    near = near[: len(near) * (len(near) <= MOST_NEAR_PAIRS * ends)]
    tested.add(near)
    found = tested.decide(among(tested.pairs, near), reach)
    if min_weight:  # Both tests must reject. No bridge is sought, for its weight cannot be shown.
        p_values, likely = found.p_values.copy(), found.q_values <= reach
        p_values[likely] = np.maximum(p_values[likely], Weights.of(tester, found.pairs[likely]).p_values(min_weight))
        return found._replace(q_values=_q_values(p_values, among(found.pairs, near), tests))
    bridges = find_bridges(tester, found.pairs[found.q_values <= fdr], admissible, tests, fdr)
    kept = ~among(found.pairs, bridges[0])
    return Discoveries(*(np.concatenate([old[kept], new]) for old, new in zip(found, bridges, strict=True)))
