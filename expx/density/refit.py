"""The symmetric refit that turns statistics and edges into a joint distribution."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from expx.data import Kind, require_memory
from expx.density.bases import fixed_family, learned_family
from expx.density.chains import redraw_gaps
from expx.density.curvature import Node
from expx.density.field import Field
from expx.density.gaps import completion_rounds
from expx.density.layout import Wiring, wire
from expx.density.loops import LANES
from expx.density.marginal import Marginal, learn_marginal, poisson_marginal, recounted
from expx.density.newton import approach, minimise
from expx.density.pairwise import PairwiseModel
from expx.density.pseudolikelihood import PseudoLikelihood, Rows
from expx.density.start import (
    Regression,
    coarseness,
    edge_strengths,
    implied_precisions,
    prior_variances,
    regress,
    symmetric_start,
)
from expx.density.table import Result, each_column, weighted_rows
from expx.statistics.function import Statistic
from expx.workers import Workers, single_threaded_blas

Base = Literal["learned", "poisson", "ising"]

# The prior variance of an edge's parameter under a fixed base, on the scale of a partial correlation.
FIXED_BASE_VARIANCE = 0.5
# The excess over the tolerance at which an error in the parameters passes two standard errors.
FAILURE = 100.0
# The marginals use every row, and the edges a random choice of this many: their standard error is then about 0.002.
MAX_ROWS = 200_000


def fit_pairwise(
    values: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    statistics: Sequence[Statistic],
    edges: np.ndarray,
    *,
    workers: Workers,
    base: Base = "learned",
) -> PairwiseModel:
    """Fit Σ C_s(x_s) + Σ B_s(x_s)ᵀ Θ_st B_t(x_t) on `edges` by pseudo-likelihood.

    The `statistics` should be roughly standardised. With a fixed `base` they are not used: B(x) = x, and the
    model's blocks are the θ_st of the raw values. Missing cells are redrawn from the model between rounds of
    fitting (stochastic EM), and only observed cells' conditionals count.
    """
    if base not in ("learned", "poisson", "ising"):
        raise ValueError(f"base must be 'learned', 'poisson' or 'ising', not {base!r}.")
    values, weights = weighted_rows(values, weights)
    edges = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
    with single_threaded_blas():
        return _Refit(values, weights, kinds, edges, base, workers.local()).run(statistics)


class _Refit:
    def __init__(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        kinds: Sequence[Kind],
        edges: np.ndarray,
        base: Base,
        workers: Workers,
    ) -> None:
        self.values, self.weights, self.kinds, self.edges = values, weights, kinds, edges
        self.base, self.workers = base, workers
        self.rng = np.random.default_rng(0)
        self.thinned = len(values) > MAX_ROWS
        self.used = np.sort(self.rng.choice(len(values), MAX_ROWS, replace=False)) if self.thinned else slice(None)

    def each(self, task: Callable[[int], Result]) -> list[Result]:
        return each_column(task, self.values.shape, self.workers)

    def run(self, statistics: Sequence[Statistic]) -> PairwiseModel:
        fixed = [] if self.base == "learned" else self.each(self.fixed_marginal)
        if fixed:
            statistics = [marginal.grid.statistic for marginal in fixed]
        wiring = wire([statistic.size for statistic in statistics], self.edges)
        rows = self.rows(statistics, wiring)
        discrete = [kind not in ("continuous", "zero_inflated") for kind in self.kinds]
        floors = [coarseness(*pair) for pair in zip(statistics, discrete, strict=True)]
        rounds = completion_rounds(rows.observed[:, rows.weights > 0], self.edges[np.unique(wiring.edge)])

        def column_regression(s: int) -> Regression:
            return regress(wiring, s, rows.features, rows.weights * rows.observed[s], floors[s])

        for left in range(rounds, -1, -1):
            regressions = self.each(column_regression)
            objective, marginals, x = self.problem(rows, wiring, statistics, regressions, fixed)
            excess = 0.0
            if left > 2:  # An early round only has to improve the redrawn cells.
                x = approach(objective, x)
            elif objective.split:
                x, excess = minimise(objective, x, 10.0 if left else 1.0)
            theta, grids = x[: objective.split], tuple(marginal.grid for marginal in marginals)
            reference = np.concatenate([marginal.log_mass for marginal in marginals])
            field = Field(grids, self.edges, theta, objective.log_mass(x), reference)
            if left:
                redraw_gaps(field, rows.features, rows.observed, self.rng, self.workers)
        if excess > FAILURE:
            message = "The joint model's fit did not converge, so its densities and edge weights may be inaccurate."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        scale = np.concatenate([_dispersion(marginal, self.base) for marginal in marginals])
        strengths = edge_strengths(wiring, self.edges, theta / scale[wiring.rows] / scale[wiring.columns], regressions)
        # The Poisson model's base measure is part of what it claims, so it is not calibrated.
        shares = np.zeros(0) if self.base == "poisson" else np.concatenate([marginal.shares for marginal in marginals])
        return PairwiseModel(_on_raw_values(field) if fixed else field, strengths, shares)

    def fixed_marginal(self, s: int) -> Marginal:
        """A Poisson or Ising column, with x standardised as its statistic."""
        x = self.values[:, s]
        marginal = learn_marginal(x, self.weights, "binary", Statistic(np.zeros(1), np.zeros((1, 0))), np.zeros((0, 0)))
        if marginal.grid.size == 1:
            return marginal
        if self.base == "ising" and marginal.grid.size > 2:
            raise ValueError(f"The Ising model needs columns of two values, but column {s} has {marginal.grid.size}.")
        if self.base == "poisson":
            marginal = poisson_marginal(x, self.weights)
        knots = marginal.grid.knots
        centred = knots - np.average(knots, weights=marginal.counts)
        statistic = Statistic(knots, centred[:, None] / np.sqrt(np.average(centred**2, weights=marginal.counts)))
        return replace(marginal, grid=replace(marginal.grid, statistic=statistic))

    def rows(self, statistics: Sequence[Statistic], wiring: Wiring) -> Rows:
        n, p = min(len(self.values), MAX_ROWS), self.values.shape[1]
        padded = -(-n // LANES) * LANES
        require_memory(padded * (4.0 * wiring.first[-1] + p), "fitting the joint model")
        rows = Rows(
            np.zeros((wiring.first[-1], padded), np.float32), np.zeros(padded, np.float32), np.ones((p, padded), bool)
        )
        rows.weights[:n] = self.weights[self.used]

        def fill(s: int) -> None:
            if not len(wiring.inputs(s)):
                rows.observed[s] = False
                return
            x = np.array(self.values[self.used, s])
            missing = np.isnan(x)
            if missing.any():
                rows.observed[s, :n] = ~missing
                x[missing] = np.random.default_rng(s).choice(x[~missing], missing.sum()) if not missing.all() else 0
            rows.features[wiring.own(s), :n] = statistics[s](x).T

        self.each(fill)
        return rows

    def problem(
        self,
        rows: Rows,
        wiring: Wiring,
        statistics: Sequence[Statistic],
        regressions: list[Regression],
        fixed: list[Marginal],
    ) -> tuple[PseudoLikelihood, list[Marginal], np.ndarray]:
        """The objective on the present completion of the rows, its marginals, and the least-squares start."""
        connected = [len(fit.gram) > 0 for fit in regressions]
        diagonal = np.concatenate([fit.precision.diagonal() for fit in regressions])
        if fixed:
            marginals, theta = fixed, np.zeros(len(wiring.edge))
            families = [fixed_family(*pair) for pair in zip(marginals, connected, strict=True)]
            diagonal = diagonal * np.concatenate([_dispersion(marginal, self.base) for marginal in fixed]) ** 2
        else:
            theta = symmetric_start(wiring, regressions)
            precisions = implied_precisions(wiring, theta, regressions, 1.0)
            marginals = self.each(
                lambda s: learn_marginal(
                    self.values[:, s],
                    self.weights,
                    self.kinds[s],
                    statistics[s],
                    precisions[s] - np.eye(len(precisions[s])),
                )
            )
            families = [learned_family(*column) for column in zip(marginals, precisions, connected, strict=True)]
        scale = diagonal[wiring.rows] * diagonal[wiring.columns]
        variance = FIXED_BASE_VARIANCE if fixed else prior_variances(wiring, theta**2 / scale, self.weights.sum())
        precision = 1 / (variance * scale)
        counted = marginals
        if self.thinned:
            counted = self.each(lambda s: recounted(marginals[s], self.values[self.used, s], self.weights[self.used]))
        nodes = [Node(*column) for column in zip(counted, families, regressions, strict=True)]
        objective = PseudoLikelihood(rows, wiring, nodes, precision, self.workers)
        return objective, marginals, np.concatenate([theta, np.zeros(objective.basis.shape[1])])


def _dispersion(marginal: Marginal, base: Base) -> np.ndarray:
    """For each statistic, the data's standard deviation over the one that the base measure allows."""
    statistic = marginal.grid.statistic
    if base != "poisson" or not statistic.size:
        return np.ones(statistic.size)
    return 1 / np.sqrt(np.exp(marginal.log_mass) @ statistic.values**2)


def _on_raw_values(field: Field) -> Field:
    """The same distribution with B(x) = x in place of the standardised (x − mean) / deviation."""
    wiring, grids = field.wiring, field.grids
    ends = np.array([(*g.knots[[0, -1]], *g.statistic.values[[0, -1], 0]) for g in grids if g.statistic.size]).reshape(
        -1, 4
    )
    slope = (ends[:, 3] - ends[:, 2]) / (ends[:, 1] - ends[:, 0])
    pull = field.matrix @ (ends[:, 2] - slope * ends[:, 0])
    tilt = np.concatenate([grid.statistic.values @ pull[wiring.own(s)] for s, grid in enumerate(grids)])
    raw = tuple(replace(g, statistic=Statistic(g.knots, g.knots[:, None][:, : g.statistic.size])) for g in grids)
    theta = field.theta * slope[wiring.rows] * slope[wiring.columns]
    return Field(raw, field.edges, theta, field.log_mass + tilt, field.reference)
