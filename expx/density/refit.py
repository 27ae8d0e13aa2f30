"""The symmetric refit that turns statistics and edges into a joint distribution."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from expx.data import Kind, require_memory
from expx.density.bases import fixed_families, learned_families
from expx.density.chains import redraw_gaps
from expx.density.field import Field
from expx.density.gaps import completion_rounds
from expx.density.layout import Rows, Wiring, pack, wire
from expx.density.loops import LANES
from expx.density.marginal import Marginal, learn_marginals, level_marginal, poisson_marginal, recounted, sorted_cells
from expx.density.newton import approach, minimise
from expx.density.pairwise import PairwiseModel
from expx.density.pseudolikelihood import PseudoLikelihood
from expx.density.ragged import Ragged, matrix, ragged, vector
from expx.density.start import (
    Regressions,
    coarseness,
    edge_strengths,
    implied_precisions,
    prior_variances,
    regress,
    symmetric_start,
)
from expx.density.table import Result, column_blocks, each_column, weighted_rows
from expx.kernels import kernel
from expx.loops import aligned_zeros, piecewise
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
        self.thinned, self.count = len(values) > MAX_ROWS, min(len(values), MAX_ROWS)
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
        rounds = completion_rounds(rows.observed[:, : self.count], self.edges[np.unique(wiring.edge)])
        for left in range(rounds, -1, -1):
            regressions = regress(wiring, rows, floors, self.workers)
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
        scale = self.dispersion(marginals, wiring)
        strengths = edge_strengths(wiring, self.edges, theta / scale[wiring.rows] / scale[wiring.columns], regressions)
        # The Poisson model's base measure is part of what it claims, so it is not calibrated.
        shares = np.zeros(0) if self.base == "poisson" else _shares(marginals, reference)
        return PairwiseModel(_on_raw_values(field) if fixed else field, strengths, shares)

    def fixed_marginal(self, s: int) -> Marginal:
        """A Poisson or Ising column, with x standardised as its statistic."""
        x = self.values[:, s]
        marginal = level_marginal(*sorted_cells(x, self.weights), Statistic(np.zeros(1), np.zeros((1, 0))))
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
        n, p, linked = self.count, self.values.shape[1], wiring.fan_in > 0
        padded = -(-n // LANES) * LANES
        require_memory(padded * (4.0 * wiring.first[-1] + p), "fitting the joint model")
        features = aligned_zeros(wiring.first[-1], padded)
        rows = Rows(features, np.zeros(padded, np.float32), np.repeat(linked[:, None], padded, axis=1))
        rows.weights[:n] = self.weights[self.used]
        nodes = ragged(
            [np.concatenate([each.knots, each.atoms]) if len(each.atoms) else each.knots for each in statistics]
        )
        knots, tables = np.array([len(each.knots) for each in statistics]), ragged([each.values for each in statistics])

        def fill(_: None, block: range) -> None:
            x = np.array(self.values.T[block.start : block.stop, self.used], float, order="C")
            missing = np.isnan(x)
            for b in np.flatnonzero(missing.any(axis=1)).tolist():
                s, seen = block[b], x[b, ~missing[b]]
                rows.observed[s, :n] &= ~missing[b]
                x[b, missing[b]] = np.random.default_rng(s).choice(seen, n - len(seen)) if len(seen) else 0
            _fill_features(nodes, knots, tables, x, block.start, linked, wiring.first, features)

        self.workers.map(fill, None, column_blocks((n, p)))
        return rows

    def problem(
        self, rows: Rows, wiring: Wiring, statistics: Sequence[Statistic], fits: Regressions, fixed: list[Marginal]
    ) -> tuple[PseudoLikelihood, list[Marginal], np.ndarray]:
        """The objective on the present completion of the rows, its marginals, and the least-squares start."""
        connected, diagonal = wiring.fan_in > 0, fits.precision.diagonals()
        if fixed:
            marginals, theta = fixed, np.zeros(len(wiring.edge))
            families, diagonal = fixed_families(fixed, connected), diagonal * self.dispersion(fixed, wiring) ** 2
        else:
            theta = symmetric_start(wiring, fits)
            precisions = implied_precisions(wiring, theta, fits, 1.0)
            marginals = learn_marginals(self.values, self.weights, self.kinds, statistics, precisions, self.workers)
            families = learned_families(marginals, precisions, connected, self.workers)
        scale = diagonal[wiring.rows] * diagonal[wiring.columns]
        variance = FIXED_BASE_VARIANCE if fixed else prior_variances(wiring, theta**2 / scale, self.weights.sum())
        if self.thinned:
            counted = self.each(lambda s: recounted(marginals[s], self.values[self.used, s], self.weights[self.used]))
            families = families._replace(counts=ragged([marginal.counts for marginal in counted]))
        packed = pack([marginal.grid for marginal in marginals], wiring)
        objective = PseudoLikelihood(rows, wiring, packed, families, fits, 1 / (variance * scale), self.workers)
        return objective, marginals, np.concatenate([theta, np.zeros(families.basis.heights.sum())])

    def dispersion(self, marginals: Sequence[Marginal], wiring: Wiring) -> np.ndarray:
        """For each statistic, the data's standard deviation over the one that the base measure allows."""
        if self.base != "poisson":
            return np.ones(wiring.first[-1])
        return np.concatenate([np.exp(each.log_mass) @ each.grid.statistic.values**2 for each in marginals]) ** -0.5


@kernel
def _fill_features(
    nodes: Ragged, knots: np.ndarray, tables: Ragged, x: np.ndarray, start: int, linked: np.ndarray,
    first: np.ndarray, features: np.ndarray,
) -> None:  # fmt: skip
    for s in range(start, start + len(x)):
        if linked[s]:
            piecewise(vector(nodes, s), knots[s], matrix(tables, s), x[s - start], features[first[s] : first[s + 1]])


def _shares(marginals: Sequence[Marginal], log_mass: np.ndarray) -> np.ndarray:
    """The data's distribution over each column's nodes, with one row's worth of the smooth one."""
    counts = ragged([marginal.counts for marginal in marginals])
    totals = np.add.reduceat(counts.data, counts.starts[:-1])
    return np.asarray((counts.data + np.exp(log_mass)) / np.repeat(totals + 1, counts.lengths))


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
