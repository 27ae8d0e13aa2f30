"""The Gaussian part: one covariance of all the columns' scores, and the regression of each column on earlier ones.

The covariance blends the sample's, the graph's, a few factors' and the diagonal, with weights chosen by held-out
likelihood. So it holds what all columns share, and every edge that was too weak to select.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import lapack
from sklearn.utils.extmath import randomized_svd

from expx.density.fitting.completion import complete
from expx.density.normal_scores import ScoreGaussian
from expx.rows.repeats import RARE_TIE, row_hashes

FOLDS = 5
# With this many distinct rows for each column, a fit flatters its own by a fiftieth.
AMPLE_ROWS = 50
MANY_REPEATS = 0.1
# Added to each variance, so that copies, and tables with few rows, have a finite fit.
RIDGE = 2e-5
SCORING_STEPS = 4
# Held-out scores are cut off here, or a few wild values would choose the blend.
WILD = 4.0
# The blend is chosen on fewer folds where a fold's matrices have more entries than this.
FOLD_ENTRIES = 150**2
MOST_FACTORS = 30
# Taking out less than all of the factors' part keeps the rest positive definite.
COMMON_SHARE = 0.98
# A wider table gets a lean fit in place of the blend, whose cost grows as the cube of the width.
WIDEST_BLEND = 1000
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


def _folds_help(z: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a fit flatters its own rows, and a row's fold does not give its values away.

    Equal rows share a fold. Where rows are equal by chance, the fit without that fold would tell a conditional which
    patterns are in it, and so the very value that is to be predicted.
    """
    distinct = len(np.unique(row_hashes(z)))
    if AMPLE_ROWS * z.shape[1] <= distinct < (1 - MANY_REPEATS) * weights.sum():
        return False
    shares = (np.bincount(np.unique(column, return_inverse=True)[1], weights) / weights.sum() for column in z.T)
    # Each column only lowers the expected number of ties, so a continuous table is settled by its first few.
    return any(ties < RARE_TIE for ties in accumulate((share @ share for share in shares), mul, initial=distinct))


class GaussianPart:
    """The `fitted` distribution of the scores. Missing cells of `z` are redrawn between rounds (stochastic EM)."""

    def __init__(self, scores: Scores) -> None:
        missing, rng = np.isnan(scores.z), np.random.default_rng(0)
        self.scores, self.folds, self.z = scores, _assign_folds(scores.z), np.array(scores.z, order="F")
        self.z[missing] = rng.standard_normal(missing.sum())
        self.fitted = self._fit()
        for _ in range(_rounds(missing)):
            _redraw(self.z, missing, self.fitted.precision, rng)
            self.fitted = self._fit()

    def held_out(self) -> Iterator[tuple[np.ndarray, ScoreGaussian]]:
        """The rows of each fold, and the fit to the other rows. A wide table's fit is too lean to need folds."""
        if self.z.shape[1] > WIDEST_BLEND or not _folds_help(self.z, self.scores.weights):
            yield np.ones(len(self.z), bool), self.fitted
            return
        for fold in np.unique(self.folds):
            yield self.folds == fold, ScoreGaussian(_whitener(np.tensordot(self.blend, self._fold(fold)[0], 1)))
            del self.cache[fold]

    def _fit(self) -> ScoreGaussian:
        z, (_, weights, edges, parents), factors = self.z, self.scores, None
        if z.shape[1] > WIDEST_BLEND:
            direct, factors = _lean_fit(z, weights, parents)
        else:
            self.cache: dict[int, tuple[np.ndarray, np.ndarray, float]] = {}
            self.products, self.total = _products(z.clip(-WILD, WILD), weights), float(weights.sum())
            used = np.unique(self.folds)[: max(1, FOLDS * FOLD_ENTRIES // z.shape[1] ** 2)]
            self.blend = _choose_blend([self._fold(fold) for fold in used])
            direct = _whitener(np.tensordot(self.blend, _estimates(_products(z, weights), self.total, edges), 1))
        constant = np.flatnonzero(~z.any(axis=0))
        direct[constant, constant] = 1
        # Single precision halves a model's file.
        return ScoreGaussian(direct.astype(np.float32, copy=False), factors)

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
    """The covariances to blend, which have the same diagonal. One is the graph's of what the factors leave."""
    total = max(total, 1e-9)
    sample = products / total
    sample.flat[:: len(sample) + 1] += RIDGE + (1 + total) ** -2
    variances = sample.diagonal()
    common = _common_part(sample, total)
    factors = common + np.diag(variances - common.diagonal())
    graph = complete(sample, edges)
    both = COMMON_SHARE * common + complete(sample - COMMON_SHARE * common, edges) if common.any() else graph
    return np.array([sample, graph, factors, both, np.diag(variances)])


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
    kept, noise = _count_factors(sizes, len(sample), total)
    # Nyström's form never explains more than there is, however rough the directions are.
    loadings = (
        scale[:, None] * (correlation @ directions[:, :kept]) * np.sqrt((sizes[:kept] - noise).clip(0)) / sizes[:kept]
    )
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


def _lean_fit(
    z: np.ndarray, weights: np.ndarray, parents: Sequence[Sequence[int]]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Regress each column on its parents (Vecchia's approximation) and on the factors, as earlier columns show them."""
    (n, p), total = z.shape, weights.sum()
    scaled = z * np.sqrt(weights / total)[:, None]
    ridge = RIDGE + (1 + total) ** -2

    def whiten_last(inputs: np.ndarray) -> np.ndarray:
        return np.asarray(_whitener(inputs.T @ inputs + ridge * np.eye(inputs.shape[1]))[-1])

    # The graph gives large eigenvalues too, so the factors are counted in what it leaves.
    residuals = np.array([scaled[:, [*own, s]] @ whiten_last(scaled[:, [*own, s]]) for s, own in enumerate(parents)])
    sizes = randomized_svd(residuals, min(MOST_FACTORS, n // 3 + 1, p // 3), random_state=0)[1]
    count = _count_factors(sizes**2, p, total)[0]
    directions = randomized_svd(scaled, max(count, 1), random_state=0)[2][:count].T
    direct, slopes, shown = np.zeros((p, p), np.float32), np.zeros_like(directions), np.zeros((n, count))
    for s, own in enumerate(parents):
        row = whiten_last(np.column_stack([shown, scaled[:, [*own, s]]]))
        slopes[s], direct[s, [*own, s]] = row[:count], row[count:]
        shown += np.outer(scaled[:, s], directions[s])
    return direct, np.array([slopes, directions], np.float32) if count else None


def _count_factors(sizes: np.ndarray, columns: int, rows: float) -> tuple[int, float]:
    """How many of a correlation matrix's leading eigenvalues stand out of the noise, and the variance of that."""
    noise = (columns - sizes.cumsum()) / (columns - 1 - np.arange(len(sizes)))
    # Marchenko and Pastur's edge is the largest eigenvalue that noise gives.
    kept = int(np.cumprod(sizes > noise * (1 + np.sqrt(columns / rows)) ** 2).sum())
    return kept, float(noise[kept - 1])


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
