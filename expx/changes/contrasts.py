"""One pair's partial correlations in each group, and Wald's tests of whether they are equal.

Each end has several statistics, so a group has a matrix of partial correlations. It is looked at in three ways: at the
normal scores, along the direction that is strongest in the groups together, and as a whole. If the groups are alike,
what they show together is independent of their differences, so it may choose the direction at no cost.
"""

from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri, fdtrc

from expx.changes.adjustment import Adjustment
from expx.changes.correlations import Correlations, partial_correlations
from expx.rows.weights import effective_size
from expx.runtime.workers import Workers
from expx.selection.scores import MONOTONE_SHARE

LARGEST = 0.999
FEWEST_FREE = 10
BATCHES = 256
CELLS_PER_TASK = 1_500_000
DECAY = 0.4  # The power by which later, rougher statistics count less.
RANK_NOISE = 3.0  # n times the variance of the angle by which ranking n rows turns one statistic into another.
VIEWS = (slice(0, 1), slice(1, 2), slice(2, None))


class Contrast(NamedTuple):
    """One pair's p-values, for each way of looking, that the groups differ and that it is an edge of the pooled rows.

    `correlations` is (groups, statistics of s, statistics of t), between each end's residuals times its `axes`.
    `shares` weigh the groups, and `influence` is each batch of rows' part in the contrasts along the pooled direction.
    """

    differ: np.ndarray
    pooled: np.ndarray
    correlations: np.ndarray
    axes: np.ndarray
    shares: np.ndarray
    influence: np.ndarray

    def along(self, differing: bool, ordered: bool) -> tuple[np.ndarray, np.ndarray, bool]:
        """Each group's weight, the coefficients of the two functions that have it, and whether they are monotone.

        All groups are measured along one direction: that in which they differ most, or else are strongest.
        """
        matrices, split = self.correlations, self.correlations.shape[1]
        shown = (matrices - differing * np.tensordot(self.shares, matrices, 1)) * np.sqrt(self.shares)[:, None, None]
        left, right = _strongest(shown)
        is_monotone = ordered and bool(
            np.linalg.norm(shown[:, 0, 0]) >= MONOTONE_SHARE * np.linalg.norm(left @ shown @ right)
        )
        if is_monotone:
            left, right = np.eye(split)[0], np.eye(len(right))[0]
        weights = left @ matrices @ right
        sign = 1.0 if is_monotone else np.copysign(1.0, weights[np.abs(weights).argmax()])
        return sign * weights, np.array([sign * left @ self.axes[:split], right @ self.axes[split:]]), is_monotone


@dataclass(frozen=True)
class Comparer:
    """Each group's `members` among the rows, its effective size, and what `sums` its rows by cluster, if any.

    `counts` holds the independent observations in each cluster, or else in each row, group after group.
    """

    adjustment: Adjustment
    members: list[np.ndarray]
    sizes: np.ndarray
    sums: list[sparse.csr_array] | None
    counts: np.ndarray

    @staticmethod
    def of(adjustment: Adjustment) -> Comparer:
        sample = adjustment.sample
        members = [np.flatnonzero(sample.groups == group) for group in range(len(sample.sizes))]
        if sample.clusters is None:
            return Comparer(adjustment, members, sample.sizes, None, sample.rows.counts[np.concatenate(members)])
        ones = sparse.eye_array(sample.clusters.max() + 1, dtype=np.float32, format="csc")
        sums = [sparse.csr_array(ones[:, sample.clusters[rows]]) for rows in members]
        return Comparer(adjustment, members, sample.sizes, sums, np.ones(ones.shape[0]))

    def contrasts(self, pairs: np.ndarray, workers: Workers) -> list[Contrast | None]:
        """None where some group has too few rows in which both columns are observed.

        Pairs of one shape and of about one width go through NumPy together, which spares the interpreter.
        """
        sample = self.adjustment.sample
        sizes = sample.features.sizes[pairs]
        widths = sizes.sum(1) + np.array([len(given) for given in self.adjustment.given])[pairs].sum(1)
        batches = []
        for shape in np.unique(sizes, axis=0):
            alike = np.flatnonzero((sizes == shape).all(1))
            cells = (widths[alike].sum() + len(alike) * shape.prod()) * len(sample.groups)
            batches += np.array_split(alike[np.argsort(widths[alike])], min(len(alike), 1 + cells // CELLS_PER_TASK))
        found: dict[int, Contrast] = {}
        for part in workers.map(self._batch, pairs, batches, "Comparing edges"):
            found |= part
        return [found.get(e) for e in range(len(pairs))]

    def _batch(self, pairs: np.ndarray, batch: np.ndarray) -> dict[int, Contrast]:
        sample, (designs, masks) = (
            self.adjustment.sample,
            zip(*starmap(self.adjustment.design, pairs[batch]), strict=True),
        )
        (split, other), weights, widths = sample.features.sizes[pairs[batch[0]]], np.array(masks), [*map(len, designs)]
        size, totals = split + other, [sample.rows.weights[rows].sum() for rows in self.members]
        seen = np.column_stack([weights[:, rows].sum(1) for rows in self.members]) / totals * self.sizes
        free = seen - np.array(widths)[:, None] + size - 1
        if not len(kept := np.flatnonzero((free >= FEWEST_FREE + size).all(1))):
            return {}
        weights, seen, free, degrees, fits, unclustered = weights[kept], seen[kept], free[kept], free[kept], [], []
        for group, rows in enumerate(self.members):
            design = np.zeros((len(kept), max(widths), len(rows)), np.float32)
            for out, e in zip(design, kept, strict=True):
                designs[e].take(rows, axis=1, out=out[-widths[e] :], mode="clip")
            own, counts = weights[:, rows], sample.rows.counts[rows]
            fit = partial_correlations(design, own, counts, split, size)
            worth = np.array([effective_size(each, counts) for each in own]) / seen[:, group]
            influence = by_rows = fit.influence * np.sqrt(worth[:, None, None] / counts, dtype="f")
            if self.sums is not None:
                degrees[:, group] = np.maximum(np.count_nonzero(self.sums[group] @ own.T, axis=0) - 1, 1)
                summed = (self.sums[group] @ fit.influence.reshape(-1, len(rows)).T).T
                influence = summed.reshape(len(kept), split * other, -1)
                influence = influence * np.sqrt(1 + 1 / degrees[:, group, None, None], dtype="f")
            fits.append(fit._replace(influence=influence))
            unclustered.append(by_rows @ by_rows.mT)
        coarsening = (np.array([sample.coarsening[end] for end in ends]) for ends in pairs[batch[kept]].T)
        tested = self._tested(fits, np.stack(unclustered, axis=1), free, degrees, *coarsening)
        return dict(zip(batch[kept].tolist(), tested, strict=True))

    def _tested(
        self, fits: list[Correlations], unclustered: np.ndarray, free: np.ndarray, degrees: np.ndarray,
        of_s: np.ndarray, of_t: np.ndarray,
    ) -> list[Contrast]:  # fmt: skip
        """Each group has `free` rows and `degrees` clusters to spare, and the ends' coarsening `of_s` and `of_t`.

        The first two axes of an array are pairs and groups.
        """
        matrices = np.stack([fit.matrix for fit in fits], axis=1)
        (pairs, count, across, down), cells = matrices.shape, matrices[0, 0].size
        noise = np.column_stack([np.vecdot(fit.influence, fit.influence).sum(1) for fit in fits])
        shares = 1 / np.maximum(noise, cells / free / 2)
        shares /= shares.sum(1, keepdims=True)
        mean = np.einsum("pg,pgab->pab", shares, matrices)
        prior = np.outer(np.arange(1, across + 1), np.arange(1, down + 1)) ** -DECAY
        left, right = _strongest((mean * prior)[:, None])
        views = np.tile(np.eye(cells)[[0, 0, *range(cells)]], (pairs, 1, 1))
        views[:, 1] = (left[:, :, None] * right[:, None]).reshape(pairs, cells)

        estimates = (matrices.reshape(pairs, count, cells) @ views.mT).clip(-LARGEST, LARGEST)
        influences = [views.astype(np.float32) @ fit.influence for fit in fits]
        variances = np.stack([np.vecdot(own, own) for own in influences], axis=1, dtype=float) + 1e-30
        slopes, free = 1 / (1 - estimates**2), free[..., None]  # Of Fisher's transform.
        # Chance can make a variance too small, if clusters are few or a group lacks the rare rows. So none counts for
        # less than its rows show by themselves, or than all groups do.
        by_row = np.maximum(variances, np.vecdot(views[:, None] @ unclustered, views[:, None])) * slopes**2 * free
        allowed = np.maximum(by_row, degrees[:, None] @ by_row / degrees.sum(1)[:, None, None]) / free
        coarsened = (of_s @ mean[:, None] + mean[:, None] @ of_t.mT).reshape(pairs, count, cells) @ views.mT
        # Ranks and ties move a correlation a little without any change in the edge.
        allowed += (RANK_NOISE * _exposure(mean, left, right)[:, None] / free + count * coarsened**2) * slopes**2
        mixes, emphasis = _contrasts(shares), np.append([1.0, 1.0], prior)
        values = mixes @ np.arctanh(estimates) * emphasis
        scales = (mixes[..., None] * np.sqrt(allowed / variances)[:, None] * emphasis).astype(np.float32)
        parts = [scales[:, :, group, :, None] * own[:, None] for group, own in enumerate(influences)]
        influence = np.concatenate(parts, axis=3) if self.sums is None else sum(parts[1:], parts[0])

        differ, pooled = np.full((2, pairs, len(VIEWS)), np.nan)
        welch = (count - 1) ** 2 / (((1 - shares) ** 2 / degrees).sum(1) + 1e-300)
        for view, at in enumerate(VIEWS if cells > 1 else VIEWS[:1]):
            pooled[:, view] = _wald(values[:, 0, at], influence[:, 0, at], self.counts, degrees.sum(1))
            differ[:, view] = _wald(values[:, 1:, at], influence[:, 1:, at], self.counts, welch) if count > 1 else 1.0
        # That direction was fitted to it.
        pooled[:, 1] = chdtrc(across + down - 1, chdtri(1, np.maximum(pooled[:, 1], 1e-300)))
        padded = np.pad(influence[:, 1:, 1], [(0, 0), (0, 0), (0, -len(self.counts) % BATCHES)])
        batched = padded.reshape(pairs, count - 1, padded.shape[2] // BATCHES, BATCHES).sum(2)
        axes = np.mean([fit.axes for fit in fits], axis=0)
        return [Contrast(*each) for each in zip(differ, pooled, matrices, axes, shares, batched, strict=True)]


def _exposure(matrices: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The squared slope of each view of each pair, as either end's statistics turn into each other."""
    squares, row, column = matrices**2, np.vecmat(left, matrices), np.matvec(matrices, right)
    cells = (squares.sum(1)[:, None] + squares.sum(2)[..., None] - 2 * squares).reshape(len(matrices), -1)
    along = np.vecdot(row, row) + np.vecdot(column, column) - 2 * np.vecdot(row, right) ** 2
    return np.column_stack([cells[:, 0], along, cells]).clip(0)


def _strongest(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors u and v that make the sum of (uᵀ M v)² over the last three axes large; for one M, the largest."""
    left = np.linalg.eigh((matrices @ matrices.mT).sum(-3))[1][..., -1]
    rows = np.vecmat(left[..., None, :], matrices)
    return left, np.linalg.eigh(rows.mT @ rows)[1][..., -1]


def _contrasts(shares: np.ndarray) -> np.ndarray:
    """The weights of the groups in their mean, and then in Helmert's contrasts, which have about equal variances."""
    count, before = shares.shape[1], (np.cumsum(shares, axis=1) - shares)[:, 1:, None]
    helmert = np.tri(count, k=-1)[1:] * shares[:, None] / before - np.eye(count)[1:]
    return np.concatenate([shares[:, None], helmert / np.sqrt(1 / before + 1 / shares[:, 1:, None])], axis=1)


def _wald(values: np.ndarray, influence: np.ndarray, counts: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each pair's p-value of the sum of squared `values`, by Satterthwaite's F. `influence` ends in clusters.

    The covariance is not inverted, because a few dozen clusters cannot tell that of a few dozen correlations.
    """
    values = values.reshape(len(values), -1)
    influence = influence.reshape(*values.shape, -1)
    covariance = (influence @ influence.mT).astype(float)
    parts = np.einsum("pac,pac->pc", influence, influence).astype(float)
    trace = parts.sum(1) + 1e-30
    numerator = np.maximum(trace**2 / ((covariance**2).sum((1, 2)) + 1e-60), 1.0)
    scatter = np.maximum(np.vecdot(parts, parts / counts) - trace**2 / counts.sum(), 1e-60)
    denominator = np.minimum(2 * trace**2 / scatter, clusters * numerator)
    return np.asarray(fdtrc(numerator, np.maximum(denominator, 1.0), np.vecdot(values, values) / trace))
