"""Small models on known graphs, with statistics written by hand so that no test depends on their being learned."""

import networkx as nx
import numpy as np
from scipy import special
from sklearn.base import BaseEstimator

from expx.data import as_table, check_weights
from expx.density import DensityMixin, fit_gaussian, fit_pairwise
from expx.runtime.workers import Workers
from expx.statistics.dictionary.function import Statistic

ONE = Workers(1)


def statistic_of(x, kind="continuous", size=1, curve=None):
    """Standardised: `curve`, or the normal score and its absolute value, or indicators for a category."""
    x = x[~np.isnan(x)]
    levels, counts = np.unique(x, return_counts=True)
    if len(levels) < 2:
        return Statistic(np.zeros(1), np.zeros((1, 0)))
    atoms = levels[[counts.argmax()]] if kind == "zero_inflated" else np.empty(0)
    scores = special.ndtri((counts.cumsum() - counts / 2) / len(x))
    chosen = np.unique(scores.searchsorted(np.linspace(scores[0], scores[-1], 40)))
    knots, values = levels[chosen], np.column_stack([scores, np.abs(scores)])[chosen, :size]
    if kind == "categorical":
        knots, values = levels, np.eye(len(levels))[:, 1:]
    elif curve is not None:
        knots = np.linspace(levels[0], levels[-1], 64)
        values = curve(knots)[:, None]
    values = np.vstack([values, np.full((len(atoms), values.shape[1]), -2.0)])
    seen = Statistic(knots, values, atoms)(x)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(seen.T, bias=True)))
    return Statistic(knots, (values - seen.mean(axis=0)) @ np.linalg.inv(root).T, atoms)


def edges_of(graph):
    return np.sort(np.array(list(getattr(graph, "edges", graph)), dtype=int).reshape(-1, 2), axis=1)


def refit(values, graph, *, kinds=None, weights=None, statistics=None, workers=ONE, base="learned", **shape):
    kinds = kinds or ["continuous"] * values.shape[1]
    statistics = statistics or [statistic_of(x, kind, **shape) for x, kind in zip(values.T, kinds, strict=True)]
    weights = check_weights(weights, len(values))
    return fit_pairwise(values, weights, kinds, statistics, edges_of(graph), workers=workers, base=base)


def gaussian_refit(values, graph, *, normal_scores=False, kinds=None, weights=None):
    kinds, weights = kinds or ["continuous"] * values.shape[1], check_weights(weights, len(values))
    return fit_gaussian(values, weights, kinds, edges_of(graph), normal_scores=normal_scores, workers=ONE)


def fit_family(family, values, graph, **options):
    if family == "pairwise":
        return refit(values, graph, **options)
    return gaussian_refit(values, graph, normal_scores=family == "nonparanormal", **options)


class OnGraph(DensityMixin, BaseEstimator):
    """The density of one family on given edges."""

    def __init__(self, family="pairwise", edges=(), random_state=0, n_jobs=1):
        self.family, self.edges, self.random_state, self.n_jobs = family, edges, random_state, n_jobs

    def fit(self, X, y=None):
        table = as_table(X)
        kinds = [column.kind for column in table.schema.columns]
        self.schema_, self.model_ = table.schema, fit_family(self.family, table.values, self.edges, kinds=kinds)
        return self


def covariance_of(graph, weight):
    return np.linalg.inv(np.eye(len(graph)) - weight * nx.to_numpy_array(graph))


def draw(model, n, size, seed=0, **given):
    evidence = np.full(size, np.nan)
    for name, value in given.items():
        evidence[int(name[1:])] = value
    return model.density().draw(n, evidence, np.random.default_rng(seed), ONE)[0]


def score(model, rows):
    return model.density().log_density(np.asarray(rows, float), ONE)


def cell_scores(model, rows):
    return model.density().conditional_log_density(np.asarray(rows, float), ONE)


def hide(values, share, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)


def lattice(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)).astype(float)
