"""The fit of the Gaussian and nonparanormal densities."""

from collections.abc import Sequence

import numpy as np

from expx.data import Kind
from expx.density.fitting.correlation import GaussianPart, Scores
from expx.density.fitting.ordering import centralities, eliminate
from expx.density.gaussian import GaussianDensity
from expx.density.marginals.normal import fit_normal_marginal
from expx.density.ordered import Ordered
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers


def fit_normal(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    edges: np.ndarray,
    normal_scores: bool,
    workers: Workers,
) -> Ordered:
    """Fit a normal distribution to the columns, or to their `normal_scores`."""
    n, p = values.shape
    require_memory(32.0 * n * p + 24.0 * p**2, "fitting the Gaussian density")
    marginals = [fit_normal_marginal(x, weights, kind, normal_scores) for x, kind in zip(values.T, kinds, strict=True)]
    z = np.array([marginal.scores(x)[0] for marginal, x in zip(marginals, values.T, strict=True)])
    z[[not marginal.scale for marginal in marginals]] = 0
    strengths = np.array([abs(np.nansum(z[s] * z[t] * weights)) / weights.sum() for s, t in edges])
    order, parents = eliminate(edges, strengths, centralities(z.T, weights))
    part = GaussianPart(Scores(z[order].T, weights, order.argsort()[edges], parents))
    return Ordered(order, GaussianDensity(tuple(marginals[s] for s in order), part.fitted))
