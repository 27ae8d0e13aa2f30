"""Gibbs chains on a pairwise density, in blocks of `LANES`, and annealed importance sampling with them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.runtime.workers import Workers
from expx.simulation.field import Field
from expx.simulation.gibbs import LANES, gibbs

# Mirror moves speed up a drift of the values but slow that of their spread, which is what annealing changes.
REFLECTION = 0.7
ANNEALING_REFLECTION = 0.3
# The number of cell updates for each lane in one compiled call, which keeps Ctrl-C prompt.
CALL_UPDATES = 30_000
# The smallest precision, in any direction, that the annealing schedule slows down for.
SOFTEST = 0.03


@dataclass
class Block:
    """The state of `LANES` chains: every array ends in that axis. See `gibbs` for `trace`."""

    free: np.ndarray
    counters: np.ndarray
    features: np.ndarray
    fields: np.ndarray
    node: np.ndarray
    trace: np.ndarray

    @classmethod
    def start(cls, field: Field, free: np.ndarray, counters: np.ndarray) -> Block:
        """Chains over a mask of `free` columns."""
        state, mask = np.zeros((field.wiring.first[-1], LANES), np.float32), np.repeat(free[:, None], LANES, axis=1)
        node, trace = np.zeros(mask.shape, np.int32), np.zeros((4, *mask.shape), np.float32)
        return cls(mask, counters.copy(), state, np.zeros_like(state), node, trace)

    @property
    def fraction(self) -> np.ndarray:
        return self.trace[0]

    @property
    def log_weights(self) -> np.ndarray:
        """Each column's share of the annealing weights; the shares of a connected group add up to its own weight."""
        return self.trace[3]

    def run(
        self,
        field: Field,
        betas: np.ndarray,
        *,
        reflection: float | None = None,
        order: np.ndarray | None = None,
        log_mass: np.ndarray | None = None,
    ) -> Block:
        """Sweep once for each step between `betas`. `order` and `log_mass` replace the field's own."""
        order = np.flatnonzero(self.free.any(axis=1)) if order is None else order
        if reflection is None:
            reflection = REFLECTION if betas[0] == betas[-1] else ANNEALING_REFLECTION
        coupling, reference, own = field.single
        model = (field.packed, coupling, reference, own if log_mass is None else log_mass, order, self.free)
        state = (self.counters, self.features, self.fields, self.node, self.trace)
        sweeps = max(1, CALL_UPDATES // max(len(order), 1))
        for start in range(0, len(betas) - 1, sweeps):
            gibbs(*model, betas[start : start + sweeps + 1], reflection, *state)
        return self


def new_counters(rng: np.random.Generator) -> np.ndarray:
    """A random stream for each lane."""
    return rng.integers(2**64, size=LANES, dtype=np.uint64)


def run_all(field: Field, blocks: list[Block], betas: np.ndarray, workers: Workers) -> None:
    """Run every block through `betas`, in short rounds so that no thread is long out of reach."""
    sweeps = max(1, 5 * CALL_UPDATES // len(field.grids))
    for start in range(0, len(betas) - 1, sweeps):
        workers.map(lambda part, block: block.run(field, part), betas[start : start + sweeps + 1], blocks)


def schedule(field: Field, steps: int) -> np.ndarray:
    """β for a fresh draw at 0 and then `steps` sweeps up to 1.

    A direction of precision λ changes at the rate |λ − 1| / (1 + β(λ − 1)), so the steps are geometric at both ends.
    """
    stiffest = 1 / (1 + field.stiffness)
    odds = np.geomspace(stiffest / (1 + SOFTEST), (1 + stiffest) / SOFTEST, steps + 1)
    betas = (odds * (1 + SOFTEST) - stiffest) / (1 + odds)
    return np.concatenate([[0.0, 0.0], betas[1:-1], [1.0]])


def group_log_weights(blocks: list[Block], group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (groups, chains) log weights of the free columns' groups, and the group of each free column."""
    columns = np.flatnonzero(blocks[0].free[:, 0])
    _, index = np.unique(group[columns], return_inverse=True)
    shares = np.concatenate([block.log_weights[columns] for block in blocks], axis=1)
    totals = np.zeros((index.max() + 1, shares.shape[1]))
    np.add.at(totals, index, shares.astype(float))
    return totals, index


def tempered(log_weights: np.ndarray) -> np.ndarray:
    """Each group's weights, normalised, and flattened as far as it takes to keep a third of the chains in play."""
    weights = special.softmax(log_weights, axis=1)
    for power in 0.7 ** np.arange(1, 40):
        uneven = (weights**2).sum(axis=1) * weights.shape[1] > 3
        if not uneven.any():
            break
        weights[uneven] = special.softmax(power * log_weights[uneven], axis=1)
    return weights
