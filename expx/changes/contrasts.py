"""One pair's partial correlations in each group, and Wald's tests of whether they are equal.

Each end has several statistics, so a group has a matrix of partial correlations. It is looked at in three ways: at the
normal scores, along the direction that is strongest in the groups together, and as a whole. If the groups are alike,
what they show together is independent of their differences, so it may choose the direction at no cost.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri, fdtrc

from expx.changes.adjustment import Adjustment
from expx.changes.correlations import Correlations, partial_correlations
from expx.rows.weights import effective_size
from expx.selection.scores import MONOTONE_SHARE

LARGEST = 0.999
FEWEST_FREE = 10
BATCHES = 256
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

    def contrast(self, s: int, t: int) -> Contrast | None:
        """None if some group has too few rows in which both columns are observed."""
        sample, (design, weights) = self.adjustment.sample, self.adjustment.design(s, t)
        split, size = sample.features.sizes[s], sample.features.sizes[s] + sample.features.sizes[t]
        fits, unclustered, (free, degrees) = [], [], np.empty((2, len(self.members)))
        for group, rows in enumerate(self.members):
            own, counts = weights[rows], sample.rows.counts[rows]
            seen = own.sum() / sample.rows.weights[rows].sum() * self.sizes[group]
            free[group] = degrees[group] = seen - len(design) + size - 1
            if free[group] < FEWEST_FREE + size:
                return None
            fit = partial_correlations(design.take(rows, axis=1), own, counts, split, size)
            by_rows = fit.influence * np.sqrt(effective_size(own, counts) / seen / counts, dtype="f")
            influence = by_rows
            if self.sums is not None:
                degrees[group] = max(int(np.count_nonzero(self.sums[group] @ own)) - 1, 1)
                influence = (self.sums[group] @ fit.influence.T).T * float(1 + 1 / degrees[group]) ** 0.5
            fits.append(fit._replace(influence=influence))
            unclustered.append(by_rows @ by_rows.T)
        return self._tested(fits, np.array(unclustered), free, degrees, sample.coarsening[s], sample.coarsening[t])

    def _tested(
        self, fits: list[Correlations], unclustered: np.ndarray, free: np.ndarray, degrees: np.ndarray,
        of_s: np.ndarray, of_t: np.ndarray,
    ) -> Contrast:  # fmt: skip
        """Each group has `free` rows and `degrees` clusters to spare, and the ends' coarsening `of_s` and `of_t`."""
        matrices = np.array([fit.matrix for fit in fits])
        count, (across, down), cells = len(fits), matrices.shape[1:], matrices[0].size
        shares = 1 / np.maximum([np.vdot(fit.influence, fit.influence) for fit in fits], cells / free / 2)
        shares /= shares.sum()
        mean = (shares @ matrices.reshape(count, cells)).reshape(across, down)
        prior = np.outer(np.arange(1, across + 1), np.arange(1, down + 1)) ** -DECAY
        left, right = _strongest((mean * prior)[None])
        views = np.concatenate([np.eye(1, cells), np.outer(left, right).reshape(1, cells), np.eye(cells)])

        estimates = (matrices.reshape(count, cells) @ views.T).clip(-LARGEST, LARGEST)
        influences = [views.astype(np.float32) @ fit.influence for fit in fits]
        variances = np.array([np.vecdot(own, own) for own in influences], float) + 1e-30
        slopes = 1 / (1 - estimates**2)  # Of Fisher's transform.
        # Chance can make a variance too small, if clusters are few or a group lacks the rare rows. So none counts for
        # less than its rows show by themselves, or than all groups do.
        by_row = np.maximum(variances, np.vecdot(views @ unclustered, views)) * slopes**2 * free[:, None]
        allowed = np.maximum(by_row, degrees @ by_row / degrees.sum()) / free[:, None]
        coarsened = (of_s @ mean + mean @ of_t.mT).reshape(count, cells) @ views.T
        # Ranks and ties move a correlation a little without any change in the edge.
        allowed += (RANK_NOISE * _exposure(mean, left, right) / free[:, None] + count * coarsened**2) * slopes**2
        mixes, emphasis = _contrasts(shares), np.append([1.0, 1.0], prior)
        values = mixes @ np.arctanh(estimates) * emphasis
        scales = (mixes[:, :, None] * np.sqrt(allowed / variances) * emphasis).astype(np.float32)
        parts = [scales[:, group, :, None] * own for group, own in enumerate(influences)]
        influence = np.concatenate(parts, axis=2) if self.sums is None else sum(parts[1:], parts[0])

        differ, pooled = np.full((2, len(VIEWS)), np.nan)
        welch = (1 - shares).sum() ** 2 / ((1 - shares) ** 2 / degrees).sum() if count > 1 else 0.0
        for view, at in enumerate(VIEWS if cells > 1 else VIEWS[:1]):
            pooled[view] = _wald(values[0, at], influence[0, at], self.counts, degrees.sum())
            differ[view] = _wald(values[1:, at], influence[1:, at], self.counts, welch) if count > 1 else 1.0
        pooled[1] = chdtrc(across + down - 1, chdtri(1, max(pooled[1], 1e-300)))  # That direction was fitted to it.
        batches = np.arange(len(self.counts)) % BATCHES
        batched = np.array([np.bincount(batches, row, BATCHES) for row in influence[1:, 1]], np.float32)
        return Contrast(differ, pooled, matrices, np.mean([fit.axes for fit in fits], axis=0), shares, batched)


def _exposure(matrix: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The squared slope of each view of a pair, as either end's statistics turn into each other."""
    squares = matrix**2
    cells = (squares.sum(0) + squares.sum(1)[:, None] - 2 * squares).ravel()
    along = np.sum((left @ matrix) ** 2) + np.sum((matrix @ right) ** 2) - 2 * (left @ matrix @ right) ** 2
    return np.concatenate([[cells[0], along], cells]).clip(0)


def _strongest(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors u and v that make the sum of (uᵀ M v)² over some matrices large; for one, the largest."""
    left = np.linalg.eigh((matrices @ matrices.mT).sum(0))[1][:, -1]
    rows = left @ matrices
    return left, np.linalg.eigh(rows.T @ rows)[1][:, -1]


def _contrasts(shares: np.ndarray) -> np.ndarray:
    """The weights of the groups in their mean, and then in Helmert's contrasts, which have about equal variances."""
    before, result = np.cumsum(shares) - shares, np.tri(len(shares), k=-1) * shares
    result[1:] = (result[1:] / before[1:, None] - np.eye(len(shares))[1:]) / np.sqrt(1 / before[1:] + 1 / shares[1:])[
        :, None
    ]
    result[0] = shares
    return np.asarray(result)


def _wald(values: np.ndarray, influence: np.ndarray, counts: np.ndarray, clusters: float) -> float:
    """The p-value of the sum of squared `values`, by Satterthwaite's F. Each column of `influence` is one cluster's.

    The covariance is not inverted, because a few dozen clusters cannot tell that of a few dozen correlations.
    """
    values, influence = values.ravel(), influence.reshape(values.size, -1)
    covariance, parts = (
        (influence @ influence.T).astype(float),
        np.einsum("ac,ac->c", influence, influence).astype(float),
    )
    trace = parts.sum() + 1e-30
    numerator = max(trace**2 / (np.vdot(covariance, covariance) + 1e-60), 1.0)
    denominator = min(
        2 * trace**2 / max(parts @ (parts / counts) - trace**2 / counts.sum(), 1e-60), clusters * numerator
    )
    return float(fdtrc(numerator, max(denominator, 1.0), values @ values / trace))
