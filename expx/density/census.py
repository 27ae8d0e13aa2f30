"""Comparing the marginals of a pairwise density, as chains see them, with the data's."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.density.chains import Block, group_log_weights, new_counters, run_all, schedule, tempered
from expx.density.field import Field
from expx.density.gaps import find_gaps
from expx.density.grid import Grid
from expx.density.integrals import SEED
from expx.density.layout import block_diagonal
from expx.density.loops import LANES
from expx.density.ragged import Ragged, matrix, ragged
from expx.density.sampling import ancestral_draws, positions
from expx.kernels import kernel
from expx.workers import Workers

CHAIN_CELLS = 30_000
MOST_BLOCKS = 16
# Annealing takes the fewest steps, or as many as this many updates of each chain allow, up to the most.
FEWEST_STEPS, MOST_STEPS = 24, 300
ANNEALING_UPDATES = 3000
SETTLING_SWEEPS = 16
SNAPSHOTS = 4
SNAPSHOT_SWEEPS = 4
# Many columns fall into a spurious mode only rarely, so their chains are shown the way by a spell at this β.
MANY_COLUMNS = 64
OVERSHOOT = 1.15
# The χ² distance between a column's marginal and the data's that passes, beyond what chance gives.
TOLERANCE = 0.02
_SCORES = np.array([-3.0, -2.2, -1.2, 0.0, 1.2, 2.2, 3.0])


# Chains on the loopy columns, and each chain's weight for each column.
Chains = tuple[list[Block], np.ndarray]


@dataclass(frozen=True)
class Count:
    """The contrasts' means, which are zero in the data, and a root of their covariance over the chains.

    `distances` holds each column's χ² distance from the data, and `errors` the log of how far that is undue.
    """

    means: np.ndarray
    spread: np.ndarray
    distances: np.ndarray
    errors: np.ndarray


class Census:
    """Chains on a field's columns that have edges, and the contrasts by which their marginals are judged."""

    def __init__(self, field: Field, shares: np.ndarray, workers: Workers) -> None:
        self.linked = np.diff(field.neighbours.indptr) > 0
        contrasts = [_contrasts(grid, shares[field.nodes(s)], self.linked[s]) for s, grid in enumerate(field.grids)]
        self.basis, self.sizes = block_diagonal(contrasts), np.array([part.shape[1] for part in contrasts])
        self.contrasts = ragged(contrasts)
        self.gaps = find_gaps(field.neighbours, self.linked[None])
        self.chains = LANES * int(np.clip(CHAIN_CELLS / (LANES * field.work(self.linked)), 1, MOST_BLOCKS))
        self.rng, self.workers = np.random.default_rng(SEED), workers
        self.nothing = np.zeros((field.wiring.first[-1], 1))

    @property
    def crowded(self) -> bool:
        """Whether many columns share one loopy group."""
        return bool(np.bincount(self.gaps.group[self.gaps.loopy]).max(initial=0) > MANY_COLUMNS)

    def groups_of(self, columns: np.ndarray) -> np.ndarray:
        """The mask of all the columns that are connected to any of these."""
        return np.isin(self.gaps.group[0], self.gaps.group[0, columns])

    def anneal(self, field: Field) -> Chains:
        loopy, weights = self.gaps.loopy[0], np.full((len(self.linked), self.chains), 1 / self.chains)
        blocks = [
            Block.start(self.nothing, loopy[:, None], new_counters(self.rng)) for _ in range(self.chains // LANES)
        ]
        if loopy.any():
            steps = int(np.clip(ANNEALING_UPDATES / field.work(loopy), FEWEST_STEPS, MOST_STEPS))
            run_all(field, blocks, schedule(field, steps), self.workers)
            log_weights, index = group_log_weights(blocks, self.gaps.group[0])
            weights[loopy] = tempered(log_weights)[index]
            if self.crowded:
                run_all(field, blocks, np.full(7, OVERSHOOT), self.workers)
            run_all(field, blocks, np.ones(SETTLING_SWEEPS), self.workers)
        return blocks, weights

    def count(self, field: Field, chains: Chains, snapshots: int = SNAPSHOTS) -> Count:
        """Run the chains on a little, and measure."""
        column = np.repeat(np.arange(len(self.sizes)), self.sizes)
        draws, weights = self._visit(field, chains[0], snapshots), chains[1][column]
        means = (draws * weights).sum(axis=1)
        spread = (draws - means[:, None]) * np.sqrt(weights)
        distance, chance = (
            np.bincount(column, part, len(self.sizes)) for part in (means**2, (spread**2 * weights).sum(axis=1))
        )
        limit = TOLERANCE + 4 * np.minimum(chance, 3 * self.sizes / self.chains)
        return Count(means, spread, distance, np.log1p(np.maximum(distance - limit, 0)))

    def _visit(self, field: Field, blocks: list[Block], snapshots: int) -> np.ndarray:
        """The mean of each contrast over some snapshots of each chain. Trees are drawn exactly."""
        tree, sums = self.gaps.tree[0], np.zeros((self.sizes.sum(), self.chains))
        exact = ancestral_draws(field, self.chains, self.gaps, self.nothing, self.rng, self.workers)
        for _ in range(snapshots):
            run_all(field, blocks, np.ones(SNAPSHOT_SWEEPS + 1), self.workers)
            node, fraction = positions(blocks)
            if tree.any():
                node[tree], fraction[tree] = (part[tree] for part in next(exact))
            _add_contrasts(self.contrasts, node, fraction, sums)
        return sums / snapshots


@kernel
def _add_contrasts(contrasts: Ragged, node: np.ndarray, fraction: np.ndarray, sums: np.ndarray) -> None:
    first = 0
    for s in range(len(node)):
        table = matrix(contrasts, s)
        for i in range(node.shape[1]):
            below, part = node[s, i], max(fraction[s, i], 0.0)
            for k in range(table.shape[1]):
                sums[first + k, i] += (1 - part) * table[below, k] + part * table[below + (part > 0), k]
        first += table.shape[1]


def _contrasts(grid: Grid, shares: np.ndarray, linked: bool) -> np.ndarray:
    """Functions of a column, at its nodes, that have mean zero and unit covariance in the data."""
    if not linked:
        return np.zeros((grid.size, 0))
    functions = np.eye(grid.size)
    if grid.measure != "levels":
        count = len(grid.knots)
        ranks = (shares[:count].cumsum() - shares[:count] / 2) / shares[:count].sum()
        position = np.interp(special.ndtri(ranks), _SCORES, np.arange(len(_SCORES)))
        hats = np.zeros((grid.size, len(_SCORES)))
        hats[:count] = np.maximum(1 - np.abs(position[:, None] - np.arange(len(_SCORES))), 0)
        functions = np.hstack([hats, functions[:, count:], grid.statistic.values])
    functions = functions - shares @ functions
    variances, axes = np.linalg.eigh((functions.T * shares) @ functions)
    kept = variances > 1e-3
    return functions @ axes[:, kept] / np.sqrt(variances[kept])
