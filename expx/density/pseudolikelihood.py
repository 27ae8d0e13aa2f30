"""The symmetric pseudo-likelihood, as a function of the edges' blocks θ and the base measures' coefficients γ."""

import numpy as np
from scipy import sparse

from expx.density.bases import Families
from expx.density.curvature import exact_block, rough_blocks
from expx.density.layout import Packed, Rows, Wiring, tasks
from expx.density.loops import conditional_loss
from expx.density.newton import Hessian
from expx.density.ragged import matrix, offsets, runs, vector, zeros
from expx.density.start import Regressions
from expx.kernels import kernel
from expx.workers import Workers

# Done when each node could gain at most this many nats a parameter: a third of a standard error in each.
TOLERANCE = 0.1
# Beyond this many rows, single precision would limit the fit before the tolerance did.
PRECISION_ROWS = 2e5
# The conditional precision above which a node's edges and base measure are too entangled for the rough Hessian.
SHARP = 6.0
HESSIAN_ENTRIES = 12e6
TASK_WORK = 3e6
TABULATED_SHARE = 0.1  # What the nodes of a column with one statistic cost, beside those of one with several.
ROUGH_BLOCKS_PER_TASK = 128


class PseudoLikelihood:
    """Minus the penalised sum of the observed cells' log conditionals, at x = (θ, γ)."""

    def __init__(
        self,
        rows: Rows,
        wiring: Wiring,
        packed: Packed,
        families: Families,
        regressions: Regressions,
        edge_precision: np.ndarray,
        workers: Workers,
    ) -> None:
        self.rows, self.wiring, self.packed, self.workers = rows, wiring, packed, workers
        self.families, self.regressions, self.sharp = families, regressions, families.sharpness > SHARP
        self.split, slots, free = len(edge_precision), wiring.sizes * wiring.fan_in, families.basis.heights
        self.own_start = self.split + offsets(free)
        self.precision = np.concatenate([edge_precision, np.ones(free.sum())])
        # Each node's parameters: those of its edges, as its rows of the wiring list them, and then its own.
        owner, place = runs(slots + free)
        self.members = np.empty(len(owner), np.int64)
        self.members[place < slots[owner]] = wiring.parameter
        self.members[place >= slots[owner]] = np.arange(self.split, self.own_start[-1])
        layout = np.ones(len(owner)), self.members, offsets(slots + free)
        self.ownership = sparse.csr_array(layout, shape=(len(free), self.own_start[-1]))
        self.allowance = TOLERANCE * (slots + free + 2) * max(1.0, float(rows.weights.sum()) / PRECISION_ROWS)
        nodes = np.diff(packed.node_start) * np.where(wiring.sizes > 1, 1, TABULATED_SHARE)
        self.tasks = tasks(len(rows.weights) * (nodes + slots + free), TASK_WORK)

    def log_mass(self, x: np.ndarray) -> np.ndarray:
        result = np.empty(len(self.families.offset.data))
        _set_masses(self.families, x[self.split :], 0, len(self.sharp), result)
        return result

    def evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        coupling, nodes = x[self.wiring.parameter].astype(np.float32), self.packed.node_start[-1]
        gradient = self.precision * x
        losses, slopes, expected = np.zeros(len(self.sharp)), np.zeros(len(coupling)), np.zeros(nodes)
        prior, log_mass, single = gradient @ x / 2, np.empty(nodes), np.empty(nodes, np.float32)

        def run(_: None, columns: range) -> None:
            span, own = (columns.start, columns.stop), slice(self.own_start[columns.start], None)
            _evaluate(
                self.packed, self.families, self.rows, coupling, x[own], *span,
                log_mass, single, losses, slopes, expected, gradient[own],
            )  # fmt: skip

        self.workers.map(run, None, self.tasks)
        gradient[: self.split] += np.bincount(self.wiring.parameter, slopes, self.split)
        return losses.sum() + prior, gradient

    def excess(self, gains: np.ndarray) -> np.ndarray:
        return np.abs(self.ownership @ gains) / self.allowance

    def hessian(self, x: np.ndarray, exact: np.ndarray) -> Hessian:
        wiring, sizes, fan_in, own = self.wiring, self.wiring.sizes, self.wiring.fan_in, np.diff(self.ownership.indptr)
        # The widest nodes stay rough where their blocks would not fit in memory.
        entries = exact * own.astype(float) ** 2
        order = np.argsort(entries)
        exact = exact & (fan_in > 0)
        exact[order[entries[order].cumsum() > HESSIAN_ENTRIES]] = False
        # An exact node has one block. A rough one has a block for each statistic, and one for its base measure.
        counts = np.where(exact, 1, sizes + 1) * (fan_in > 0)
        (owner, place), first_block = runs(counts), offsets(counts)
        rough_sides = np.where(place < sizes[owner], fan_in[owner], self.families.basis.heights[owner])
        sides = np.where(exact[owner], own[owner], rough_sides)
        blocks, rough = zeros(sides, sides), np.flatnonzero(~exact & (fan_in > 0))
        self.workers.map(
            lambda _, columns: rough_blocks(self.families, self.regressions, columns, first_block, blocks),
            None,
            np.array_split(rough, 1 + len(rough) // ROUGH_BLOCKS_PER_TASK),
        )
        coupling, log_mass = x[wiring.parameter], self.log_mass(x) if exact.any() else x[:0]

        def fill(_: None, s: int) -> None:
            weights, theta = self.rows.weights * self.rows.observed[s], coupling[wiring.slots(s)].reshape(sizes[s], -1)
            masses = log_mass[self.packed.node_start[s] : self.packed.node_start[s + 1]]
            blocks(first_block[s])[:] = exact_block(
                self.families, self.regressions, s, self.rows.features, wiring.inputs(s), weights, theta, masses
            )

        self.workers.map(fill, None, np.flatnonzero(exact).tolist())
        return Hessian(blocks, self.members, self.precision, self.workers)


@kernel
def _set_masses(families: Families, gamma: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """The log masses of some columns, whose coefficients lead `gamma`."""
    at = 0
    for s in range(start, stop):
        basis, offset, masses = matrix(families.basis, s), vector(families.offset, s), out[families.offset.starts[s] :]
        for k in range(len(offset)):
            masses[k] = offset[k]
        for j in range(len(basis)):
            weight = gamma[at + j]
            for k in range(len(offset)):
                masses[k] += weight * basis[j, k]
        at += len(basis)


@kernel
def _evaluate(
    packed: Packed, families: Families, rows: Rows, coupling: np.ndarray, gamma: np.ndarray, start: int, stop: int,
    log_mass: np.ndarray, single: np.ndarray, losses: np.ndarray, slopes: np.ndarray, expected: np.ndarray,
    gradient: np.ndarray,
) -> None:  # fmt: skip
    """Add the losses of some columns, their `slopes` in the couplings, and their `gradient` in `gamma`."""
    _set_masses(families, gamma, start, stop, log_mass)
    for k in range(packed.node_start[start], packed.node_start[stop]):
        single[k] = log_mass[k]
    conditional_loss(packed, coupling, single, rows, start, stop, losses, slopes, expected)
    at = 0
    for s in range(start, stop):
        basis, counts, first = matrix(families.basis, s), vector(families.counts, s), packed.node_start[s]
        surplus = expected[first:]
        for k in range(len(counts)):
            losses[s] -= counts[k] * log_mass[first + k]
            surplus[k] -= counts[k]
        for j in range(len(basis)):
            total = 0.0
            for k in range(len(counts)):
                total += surplus[k] * basis[j, k]
            gradient[at + j] += total
        at += len(basis)
