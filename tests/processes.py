"""Graphs with known edges, and what real tables do to their rows. Every function takes a generator first."""

import numpy as np
from scipy.signal import lfilter

CURVES = [lambda x: x, np.square, np.abs, lambda x: np.cos(2 * x)]


def noise(rng, rows, columns):
    return rng.normal(size=(rows, columns)), set()


def chain(rng, rows, columns, correlation=0.4):
    x = rng.normal(size=(rows, columns))
    x[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], x, axis=1), {(s, s + 1) for s in range(columns - 1)}


def lattice(rng, rows, columns, partial=0.22):
    """A ring whose columns are also joined five apart, with partial correlations of either sign."""
    edges = {tuple(sorted((s, (s + step) % columns))) for s in range(columns) for step in (1, 5)[: 1 + s % 2]}
    precision = np.eye(columns)
    for s, t in sorted(edges):
        precision[s, t] = precision[t, s] = partial * rng.choice([-1, 1])
    return rng.multivariate_normal(np.zeros(columns), np.linalg.inv(precision), rows, method="cholesky"), edges


def curved_tree(rng, rows, columns):
    x, edges = rng.normal(size=(rows, columns)), set()
    for child in range(1, columns):
        parent = int(rng.integers(max(0, child - 3), child))
        effect = CURVES[child % len(CURVES)](x[:, parent].clip(-3, 3))
        x[:, child] = (x[:, child] + 0.8 * (effect - effect.mean()) / effect.std()) / 1.28
        edges.add((parent, child))
    return x, edges


def unchanged(rng, x):
    return x


def autoregressive(rng, x, memory=0.9):
    return lfilter([1], [1, -memory], x, axis=0)


def assorted_memory(rng, x):
    return np.column_stack([autoregressive(rng, column, rng.choice([-0.6, 0, 0.7, 0.98, 1])) for column in x.T])


def seasonal(rng, x):
    return lfilter([1], [1, *[0] * 6, -0.85], x, axis=0)


def trending(rng, x):
    return x + np.linspace(0, 1, len(x))[:, None] * rng.normal(0, 4, x.shape[1])


def stochastic_volatility(rng, x):
    return x * np.exp(0.15 * autoregressive(rng, rng.normal(size=x.shape), 0.97))


def shared_scale(rng, x):
    return x * np.exp(0.3 * rng.normal(size=(len(x), 1)))


def in_runs(rng, x, length=8):
    return x + rng.normal(size=(len(x) // length, x.shape[1])).repeat(length, axis=0)


def ticked(rng, x):
    return np.digitize(shared_scale(rng, x) + rng.uniform(-0.5, 0.5, x.shape[1]), [-1.3, -0.5, 0.5, 1.3])


def in_words(rng, x):
    return np.array(["nie", "selten", "manchmal", "oft", "meistens", "immer"])[
        np.digitize(x, [-1.2, -0.6, 0, 0.6, 1.2])
    ]


def sequenced(rng, x, abundance=2.5):
    return rng.poisson(np.exp(x + abundance + 0.6 * rng.normal(size=(len(x), 1))))


def log_normalised(rng, x):
    depth = np.exp(0.5 * rng.normal(size=(len(x), 1)))
    return np.log1p(rng.poisson(depth * np.exp(x)) / depth)


def resampled(rng, x):
    return x[rng.integers(len(x), size=2 * len(x))]


def tally(model, edges):
    """The share of the model's edges that are false, and its F1."""
    found = {tuple(sorted(edge)) for edge in model.graph_.edges}
    return len(found - edges) / max(len(found), 1), 2 * len(found & edges) / max(len(found) + len(edges), 1)
