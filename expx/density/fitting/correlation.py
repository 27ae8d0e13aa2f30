"""The Gaussian part: one covariance of all the columns' scores, and the regression of each column on earlier ones.

The covariance blends the sample's, the graph's, a few factors' and the diagonal, with weights chosen by held-out
likelihood. So it holds what all columns share, and every edge that was too weak to select.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import lapack

from expx.density.fitting.completion import complete
from expx.density.normal_scores import ScoreGaussian, single_precision

FOLDS = 5
# Added to each variance, so that copies, and tables with few rows, have a finite fit.
RIDGE = 2e-5
SCORING_STEPS = 4
# Held-out scores are cut off here, or a few wild values would choose the blend.
WILD = 4.0
# The blend is chosen on fewer folds where a fold's matrices have more entries than this.
FOLD_ENTRIES = 150**2
MOST_FACTORS = 30
# A wider table is regressed on each column's parents and on the first few columns, which stand in for the factors.
WIDEST_BLEND, HUBS = 1000, 24
MOST_ROUNDS = 10
# Rounds of redrawing missing cells go on until about this share of the first round's bias is left.
REMAINING_BIAS = 0.002
REDRAW_SWEEPS = 4


class Scores(NamedTuple):
    """(rows, columns) scores in the chain's order, with the graph in that order too."""

    z: np.ndarray
    weights: np.ndarray
    edges: np.ndarray
    parents: Sequence[Sequence[int]]


def _assign_folds(z: np.ndarray) -> np.ndarray:
    """A fold for each row that follows from its values: repeats stay together, and the order of rows is moot."""
    return (np.nansum(np.abs(z), axis=1) * 997).astype(np.int64) % FOLDS


class GaussianPart:
    """Fits the whitener to completed scores. Missing cells are redrawn between rounds of fitting (stochastic EM)."""

    def __init__(self, scores: Scores) -> None:
        missing, rng = np.isnan(scores.z), np.random.default_rng(0)
        self.scores, self.folds, self.z = scores, _assign_folds(scores.z), np.array(scores.z, order="F")
        self.z[missing] = rng.standard_normal(missing.sum())
        self.whitener = self._fit()
        for _ in range(_rounds(missing)):
            _redraw(self.z, missing, ScoreGaussian(self.whitener).precision, rng)
            self.whitener = self._fit()
        constant = np.flatnonzero(~self.z.any(axis=0))
        self.whitener[constant, constant] = 1
        self.whitener = single_precision(self.whitener)

    def held_out(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of each fold, and the whitener that the other rows give. A sparse fit is too lean to need folds."""
        if self.z.shape[1] > WIDEST_BLEND:
            yield np.ones(len(self.z), bool), self.whitener
            return
        for fold in np.unique(self.folds):
            yield self.folds == fold, _whitener(np.tensordot(self.blend, self._fold(fold)[0], 1))
            del self.cache[fold]

    def _fit(self) -> np.ndarray:
        z, (_, weights, _, parents) = self.z, self.scores
        if z.shape[1] > WIDEST_BLEND:
            return _sparse_whitener(z, weights, parents)
        self.cache: dict[int, tuple[np.ndarray, np.ndarray, float]] = {}
        self.products, self.total = _products(z.clip(-WILD, WILD), weights), float(weights.sum())
        used = np.unique(self.folds)[: max(1, FOLDS * FOLD_ENTRIES // z.shape[1] ** 2)]
        self.blend = _choose_blend([self._fold(fold) for fold in used])
        return _whitener(np.tensordot(self.blend, _estimates(_products(z, weights), self.total, self.scores.edges), 1))

    def _fold(self, fold: int) -> tuple[np.ndarray, np.ndarray, float]:
        """The estimates without a fold's rows, then the covariance and weight of those."""
        if fold not in self.cache:
            rows = self.folds == fold
            products, total = (
                _products(self.z[rows].clip(-WILD, WILD), self.scores.weights[rows]),
                self.scores.weights[rows].sum(),
            )
            estimates = _estimates(self.products - products, self.total - total, self.scores.edges)
            self.cache[fold] = estimates, products / total, total
        return self.cache[fold]


def _products(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows = z * np.sqrt(weights)[:, None]
    return np.asarray(rows.T @ rows)


def _estimates(products: np.ndarray, total: float, edges: np.ndarray) -> np.ndarray:
    """The four covariances to blend, which have the same diagonal."""
    total = max(total, 1e-9)
    sample = products / total
    sample.flat[:: len(sample) + 1] += RIDGE + (1 + total) ** -2
    variances = sample.diagonal()
    common = _common_part(sample, total)
    factors = common + np.diag(variances - common.diagonal())
    return np.array([sample, complete(sample, edges), factors, np.diag(variances)])


def _common_part(sample: np.ndarray, total: float) -> np.ndarray:
    """What the principal components that stand out of the noise explain (probabilistic PCA)."""
    scale, count = np.sqrt(sample.diagonal()), min(MOST_FACTORS, len(sample) // 3)
    if not count:
        return np.zeros_like(sample)
    correlation = sample / np.outer(scale, scale)
    directions = correlation[:, np.argsort(-(correlation**2).sum(axis=0))[: 2 * count]]
    for _ in range(3):
        directions = np.linalg.qr(correlation @ directions)[0]
    sizes, turns = np.linalg.eigh(directions.T @ correlation @ directions)
    sizes, directions = sizes[::-1][:count], (directions @ turns)[:, ::-1][:, :count]
    noise = (len(sample) - sizes.cumsum()) / (len(sample) - 1 - np.arange(count))
    # Marchenko and Pastur's edge is the largest eigenvalue that noise gives.
    kept = int(np.cumprod(sizes > noise * (1 + np.sqrt(len(sample) / total)) ** 2).sum())
    loadings = scale[:, None] * directions[:, :kept] * np.sqrt((sizes[:kept] - noise[kept - 1]).clip(0))
    return np.asarray(loadings @ loadings.T)


def _choose_blend(folds: Sequence[tuple[np.ndarray, np.ndarray, float]]) -> np.ndarray:
    """The weights of most held-out likelihood, by Fisher scoring (Anderson, 1973) on the simplex."""
    count = len(folds[0][0])
    blend, best, lowest = np.full(count, 1 / count), np.full(count, 1 / count), np.inf
    steps = SCORING_STEPS * (3 if len(folds) > 1 else 1)
    for _ in range(steps):
        information, pull, loss = np.zeros((count, count)), np.zeros(count), 0.0
        for estimates, held_out, total in folds:
            whitener = _whitener(np.tensordot(blend, estimates, 1))
            precision = whitener.T @ whitener
            ratios, observed = precision @ estimates, precision @ held_out
            flipped = ratios.transpose(0, 2, 1).reshape(count, -1)
            information += total * ratios.reshape(count, -1) @ flipped.T
            pull += total * flipped @ observed.ravel()
            loss += total * (observed.trace() - 2 * np.log(whitener.diagonal()).sum())
        if loss >= lowest:
            blend = (blend + best) / 2
            continue
        best, lowest = blend, loss
        # A stiff spring holds the sum at one, and a weak one splits the weight of estimates that are the same.
        spring, scale = 1e3 * sum(fold[2] * len(fold[1]) for fold in folds), np.sqrt(information.diagonal())
        root = linalg.cholesky((information + spring) / np.outer(scale, scale) + 1e-7 * np.eye(count))
        target = optimize.nnls(root, linalg.solve_triangular(root, (pull + spring) / scale, trans="T"))[0] / scale
        blend = 0.95 * target / target.sum() + 0.05 * blend
    return best


def _whitener(covariance: np.ndarray) -> np.ndarray:
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0])


def _sparse_whitener(z: np.ndarray, weights: np.ndarray, parents: Sequence[Sequence[int]]) -> np.ndarray:
    """Vecchia's approximation. A column reads the hubs only where that gains more than they cost (Akaike)."""
    total, whitener = weights.sum(), np.zeros((z.shape[1], z.shape[1]))
    for s, own in enumerate(parents):
        columns = [*own, *(t for t in range(min(HUBS, s, int(total) // 4)) if t not in own), s]
        covariance = _products(z[:, columns], weights) / total + (RIDGE + (1 + total) ** -2) * np.eye(len(columns))
        few = [*range(len(own)), -1]
        with_hubs, without = _whitener(covariance)[-1], _whitener(covariance[np.ix_(few, few)])[-1]
        if total * np.log(with_hubs[-1] / without[-1]) > 1.2 * (len(columns) - len(few)):
            whitener[s, columns] = with_hubs
        else:
            whitener[s, [*own, s]] = without
    return whitener


def _rounds(missing: np.ndarray) -> int:
    """Each round keeps about the share of the bias that the two emptiest columns miss between them."""
    shares = missing.mean(axis=0)
    worst = 1 - np.prod(1 - np.sort(shares[shares < 1])[-2:])
    return int(np.clip(np.ceil(np.log(REMAINING_BIAS) / np.log(min(worst, 0.99))), 1, MOST_ROUNDS)) if worst else 0


def _redraw(z: np.ndarray, missing: np.ndarray, precision: np.ndarray, rng: np.random.Generator) -> None:
    """Gibbs sweeps over the missing cells."""
    rows = np.flatnonzero(missing.any(axis=1))
    partial = np.ascontiguousarray(z[rows], precision.dtype)
    gaps = [(s, np.flatnonzero(missing[rows, s])) for s in np.flatnonzero(missing.any(axis=0))]
    for _ in range(REDRAW_SWEEPS):
        for s, gone in gaps:
            noise = rng.standard_normal(len(gone)) * np.sqrt(precision[s, s])
            partial[gone, s] += (noise - partial[gone] @ precision[s]) / precision[s, s]
    z[rows] = partial
