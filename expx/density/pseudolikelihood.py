"""The symmetric pseudo-likelihood, as a function of the edges' blocks θ and the base measures' coefficients γ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from expx.density.curvature import Node, exact_block, rough_blocks
from expx.density.layout import Wiring, block_diagonal, offsets, pack, tasks
from expx.density.loops import conditional_loss
from expx.density.newton import Hessian
from expx.workers import Workers

# Done when each node could gain at most this many nats a parameter: a third of a standard error in each.
TOLERANCE = 0.1
# Beyond this many rows, single precision would limit the fit before the tolerance did.
PRECISION_ROWS = 2e5
# The conditional precision above which a node's edges and base measure are too entangled for the rough Hessian.
SHARP = 6.0
HESSIAN_ENTRIES = 12e6
TASK_WORK = 2e7


@dataclass(frozen=True)
class Rows:
    """The statistics of each row, as (statistics, rows), padded to whole blocks of lanes with rows of weight zero."""

    features: np.ndarray
    weights: np.ndarray
    observed: np.ndarray


class PseudoLikelihood:
    """Minus the penalised sum of the observed cells' log conditionals, at x = (θ, γ)."""

    def __init__(
        self, rows: Rows, wiring: Wiring, nodes: Sequence[Node], edge_precision: np.ndarray, workers: Workers
    ) -> None:
        self.rows, self.wiring, self.nodes, self.workers = rows, wiring, nodes, workers
        self.packed = pack([node.marginal.grid for node in nodes], wiring)
        self.counts = np.concatenate([node.marginal.counts for node in nodes])
        self.offset = np.concatenate([node.family.offset for node in nodes])
        self.basis = block_diagonal([node.family.basis for node in nodes])
        self.sharp = np.array([node.family.sharpness > SHARP for node in nodes])
        self.precision = np.concatenate([edge_precision, np.ones(self.basis.shape[1])])
        self.split = len(edge_precision)
        own_start = self.split + offsets([node.family.basis.shape[1] for node in nodes])
        self.members = [
            np.concatenate([wiring.parameter[wiring.slots(s)], np.arange(own_start[s], own_start[s + 1])])
            for s in range(len(nodes))
        ]
        sizes = np.array([len(members) for members in self.members])
        self.ownership = sparse.csr_array(
            (np.ones(sizes.sum()), np.concatenate(self.members), offsets(sizes)), shape=(len(nodes), own_start[-1])
        )
        self.allowance = TOLERANCE * (sizes + 2) * max(1.0, float(rows.weights.sum()) / PRECISION_ROWS)
        self.tasks = tasks(len(rows.weights) * (np.diff(self.packed.node_start) + sizes), TASK_WORK)

    def log_mass(self, x: np.ndarray) -> np.ndarray:
        return self.offset + self.basis @ x[self.split :]

    def evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        coupling, log_mass = x[self.wiring.parameter].astype(np.float32), self.log_mass(x).astype(np.float32)
        losses, slopes, expected = np.zeros(len(self.nodes)), np.zeros(len(coupling)), np.zeros(len(log_mass))
        inputs = (self.packed, coupling, log_mass, self.rows.features, self.rows.weights, self.rows.observed)
        self.workers.map(
            lambda _, columns: conditional_loss(*inputs, columns.start, columns.stop, losses, slopes, expected),
            None,
            self.tasks,
        )
        gradient = np.concatenate([np.bincount(self.wiring.parameter, slopes), (expected - self.counts) @ self.basis])
        pull = self.precision * x
        return losses.sum() - self.counts @ log_mass + pull @ x / 2, gradient + pull

    def excess(self, gains: np.ndarray) -> np.ndarray:
        return np.abs(self.ownership @ gains) / self.allowance

    def hessian(self, x: np.ndarray, exact: np.ndarray) -> Hessian:
        coupling, log_mass = x[self.wiring.parameter], self.log_mass(x)
        # The widest nodes stay rough where their blocks would not fit in memory.
        entries = exact * np.diff(self.ownership.indptr).astype(float) ** 2
        order = np.argsort(entries)
        exact = exact.copy()
        exact[order[entries[order].cumsum() > HESSIAN_ENTRIES]] = False

        def blocks(s: int) -> list[tuple[np.ndarray, np.ndarray]]:
            node, members, inputs = self.nodes[s], self.members[s], self.wiring.inputs(s)
            if not len(inputs):
                return []
            if not exact[s]:
                return rough_blocks(node, members)
            weights = self.rows.weights * self.rows.observed[s]
            masses = log_mass[self.packed.node_start[s] : self.packed.node_start[s + 1]]
            theta = coupling[self.wiring.slots(s)].reshape(-1, len(inputs))
            return [(exact_block(node, self.rows.features, inputs, weights, theta, masses), members)]

        workers = self.workers if exact.any() else Workers(1)
        runs = workers.map(lambda _, run: [pair for s in run for pair in blocks(s)], None, self.tasks)
        matrices, members = zip(*(pair for run in runs for pair in run), strict=True)
        return Hessian(matrices, members, self.precision)
