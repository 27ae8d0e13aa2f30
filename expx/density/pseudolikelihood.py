"""The symmetric pseudo-likelihood, as a function of the edges' blocks θ and the base measures' coefficients γ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from expx.density.layout import Wiring, offsets, pack, tasks
from expx.density.loops import conditional_loss
from expx.density.marginal import Marginal
from expx.density.newton import Hessian
from expx.workers import Workers

# Done when each node could gain at most this many nats a parameter: a fifth of a standard error in each.
TOLERANCE = 0.04
# Beyond this many rows, single precision would limit the fit before the tolerance did.
PRECISION_ROWS = 2e5
HESSIAN_ROWS = 4096
HESSIAN_ENTRIES = 12e6
TASK_WORK = 2e7


@dataclass(frozen=True)
class BaseFamily:
    """A column's log masses are `offset + basis @ γ`, and γ has independent normal priors of `precision`.

    `sharpness` is the largest conditional precision that the column's statistics are expected to have.
    """

    offset: np.ndarray
    basis: np.ndarray
    precision: np.ndarray
    sharpness: float


@dataclass(frozen=True)
class Rows:
    """The statistics of each row, as (statistics, rows), padded to whole blocks of lanes with rows of weight zero."""

    features: np.ndarray
    weights: np.ndarray
    observed: np.ndarray


class PseudoLikelihood:
    """Minus the penalised sum of the observed cells' log conditionals, at x = (θ, γ)."""

    def __init__(
        self,
        rows: Rows,
        wiring: Wiring,
        marginals: Sequence[Marginal],
        families: Sequence[BaseFamily],
        edge_precision: np.ndarray,
        workers: Workers,
    ) -> None:
        self.rows, self.wiring, self.families, self.workers = rows, wiring, families, workers
        self.tables = [marginal.grid.statistic.values for marginal in marginals]
        self.packed = pack([marginal.grid for marginal in marginals], wiring)
        self.counts = np.concatenate([marginal.counts for marginal in marginals])
        self.offset = np.concatenate([family.offset for family in families])
        self.basis = _block_diagonal([family.basis for family in families])
        self.precision = np.concatenate([edge_precision, *(family.precision for family in families)])
        self.split = len(edge_precision)
        own_start = self.split + offsets([len(family.precision) for family in families])
        self.members = [
            np.concatenate([wiring.parameter[wiring.slots(s)], np.arange(own_start[s], own_start[s + 1])])
            for s in range(len(families))
        ]
        sizes = np.array([len(members) for members in self.members])
        self.ownership = sparse.csr_array((np.ones(sizes.sum()), np.concatenate(self.members), offsets(sizes)))
        self.allowance = TOLERANCE * (sizes + 2) * max(1.0, float(rows.weights.sum()) / PRECISION_ROWS)
        ordered = np.sort(sizes)
        self.widest = ordered[np.cumsum(ordered.astype(float) ** 2) <= HESSIAN_ENTRIES].max(initial=0)
        self.tasks = tasks(len(rows.weights) * (np.diff(self.packed.node_start) + sizes), TASK_WORK)

    def log_mass(self, x: np.ndarray) -> np.ndarray:
        return self.offset + self.basis @ x[self.split :]

    def evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        coupling, log_mass = x[self.wiring.parameter].astype(np.float32), self.log_mass(x).astype(np.float32)
        losses, slopes, expected = np.zeros(len(self.families)), np.zeros(len(coupling)), np.zeros(len(log_mass))
        inputs = (self.packed, coupling, log_mass, self.rows.features, self.rows.weights, self.rows.observed)
        self.workers.map(
            lambda _, columns: conditional_loss(*inputs, columns.start, columns.stop, losses, slopes, expected),
            None,
            self.tasks,
        )
        gradient = np.concatenate([np.bincount(self.wiring.parameter, slopes), (expected - self.counts) @ self.basis])
        pull = self.precision * x
        return losses.sum() - self.counts @ log_mass + pull @ x / 2, gradient + pull

    def excess(self, gains: np.ndarray) -> float:
        return float(np.max(np.abs(self.ownership @ gains[: self.ownership.shape[1]]) / self.allowance))

    def hessian(self, x: np.ndarray) -> Hessian:
        coupling, log_mass = x[self.wiring.parameter], self.log_mass(x)
        runs = self.workers.map(lambda _, run: [self._curvature(s, coupling, log_mass) for s in run], None, self.tasks)
        blocks, spares = zip(*(pair for run in runs for pair in run), strict=True)
        members = [own[len(own) - len(block) :] for own, block in zip(self.members, blocks, strict=True)]
        spare = np.bincount(self.wiring.parameter, np.concatenate(spares), len(x))
        return Hessian(blocks, members, self.precision + spare)

    def _curvature(self, s: int, coupling: np.ndarray, log_mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Column s's Hessian, and a diagonal for what that leaves out of its edges. A wide one leaves them all out."""
        family, table, inputs = self.families[s], self.tables[s], self.wiring.inputs(s)
        size, width = table.shape[1], len(inputs)
        weights = self.rows.weights * self.rows.observed[s]
        total = weights.sum()
        if not width or not total:
            return np.zeros((0, 0)), np.zeros(size * width)
        stride = -(-len(weights) // max(HESSIAN_ROWS, 10 * len(self.members[s])))
        stride = max(1, int(stride * np.count_nonzero(weights) / len(weights)))
        # Rounding must stay well below the conditional variance.
        dtype = np.float32 if family.sharpness < 10 else np.float64
        chosen = slice(None) if stride == 1 else np.flatnonzero(weights)[::stride]
        z = self.rows.features[inputs] if stride == 1 else self.rows.features[np.ix_(inputs, chosen)]
        z, weights = z.astype(dtype, copy=False), weights[chosen].astype(dtype)
        weights *= total / weights.sum()
        eta = coupling[self.wiring.slots(s)].reshape(size, width).astype(dtype) @ z
        eta, group = _pooled(eta, family.sharpness)
        pooled_weights = weights if group is None else np.bincount(group, weights).astype(dtype)

        terms = np.concatenate([table, family.basis], axis=1).T.astype(dtype)
        mass = terms[:size].T @ eta if size > 1 else terms[0][:, None] * eta
        mass += log_mass[self.packed.node_start[s] : self.packed.node_start[s + 1], None].astype(dtype)
        mass -= mass.max(axis=0)
        np.exp(np.maximum(mass, -40, out=mass), out=mass)
        mass /= mass.sum(axis=0)
        means = terms @ mass
        basis, centres = terms[size:], means[size:]
        own = (basis * (mass @ pooled_weights)) @ basis.T
        own.flat[:: len(own) + 1] *= 1 + 1000 * np.finfo(dtype).eps
        own -= (centres * pooled_weights) @ centres.T
        variances = np.maximum(terms[:size] ** 2 @ mass - means[:size] ** 2, 0) @ pooled_weights
        if len(self.members[s]) > self.widest:
            return own, np.repeat(variances, width)

        block = np.empty((len(self.members[s]),) * 2)
        split = size * width
        block[split:, split:] = own
        weighted = z * weights
        for a in range(size):
            covariances = (terms[a:] * terms[a]) @ mass
            covariances -= means[a:] * means[a]
            if group is not None:
                covariances = covariances.take(group, axis=1)
            products = (covariances[: size - a, None] * z).reshape(-1, len(weights))
            here = slice(a * width, (a + 1) * width)
            block[here, a * width : split] = weighted @ products.T
            block[here, split:] = weighted @ covariances[size - a :].T
            block[here.stop :, here] = block[here, here.stop :].T
        # Thinning may have missed the few rows in which a neighbour's statistic is large.
        missed = np.maximum(0.5 - np.einsum("ji,ji->j", weighted, z) / total, 0) if stride > 1 else np.zeros(width)
        return block, np.outer(variances, missed + 1e-5).ravel()


def _pooled(eta: np.ndarray, sharpness: float) -> tuple[np.ndarray, np.ndarray | None]:
    """Where η is one number a row, round it to a grid that is fine for the conditional: the grid and each row's place."""
    if len(eta) == 1:
        low, step = eta.min(), np.sqrt(sharpness).astype(eta.dtype) / 8
        group = ((eta[0] - low) / step + 0.5).astype(np.intp)
        if (count := group.max() + 1) < eta.size / 2:
            return low + step * np.arange(count, dtype=eta.dtype)[None], group
    return eta, None


def _block_diagonal(blocks: Sequence[np.ndarray]) -> sparse.csr_array:
    """As `scipy.sparse.block_diag`, which takes a hundred times longer for thousands of small dense blocks."""
    heights, lengths = np.array([block.shape for block in blocks]).T
    first, counts = offsets(lengths), np.repeat(lengths, heights)
    indptr = offsets(counts)
    indices = np.arange(indptr[-1]) - np.repeat(indptr[:-1] - np.repeat(first[:-1], heights), counts)
    data = np.concatenate([block.ravel() for block in blocks])
    return sparse.csr_array((data, indices, indptr), shape=(heights.sum(), first[-1]))
