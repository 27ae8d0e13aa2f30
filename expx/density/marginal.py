"""One column on its own: a grid that follows its values, and a smooth estimate of its distribution there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from expx.data import Kind
from expx.density.grid import NO_TAILS, Grid, on_knots, subdivide
from expx.kernels import kernel
from expx.statistics.function import Statistic

MAX_NODES = 256
# No interval holds much more than this share of the rows, or spans more than this step of asinh(robust z-score).
LARGEST_SHARE = 1 / 16
LARGEST_STEP = 0.5
# The width of an interval, in conditional standard deviations, up to which the trapezoid rule is accurate.
RESOLUTION = 0.6
TAIL_SHAPES = (2.5, 20.0)
# The weight, in rows, that is spread over the levels so that none has zero mass.
PRIOR_ROWS = 0.5
_QUANTILES = (np.arange(21) + 0.5) / 21
_PENALTIES = 4.0 ** np.arange(4, -7, -1)


@dataclass(frozen=True)
class Marginal:
    """A column's grid, the weight of rows at each node, and the log of each node's smoothed probability."""

    grid: Grid
    counts: np.ndarray
    log_mass: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """The data's distribution over the nodes, with one row's worth of the smooth one."""
        return (self.counts + np.exp(self.log_mass)) / (self.counts.sum() + 1)


def learn_marginal(
    x: np.ndarray, weights: np.ndarray, kind: Kind, statistic: Statistic, sharpness: np.ndarray
) -> Marginal:
    """Fit one column. `sharpness`, the precision that its neighbours add to its statistics, sets the spacing."""
    x, weights = sorted_cells(x, weights)
    rest, rest_weights, atoms = _without_atoms(x, weights, statistic.atoms)
    if kind not in ("continuous", "zero_inflated", "count") or not len(rest) or rest[0] == rest[-1]:
        return _levels(x, weights, statistic)

    cumulative = rest_weights.cumsum()
    total = cumulative[-1]
    # The nudge decides exact ties alike, however the weights were summed.
    quantiles = rest[cumulative.searchsorted((_QUANTILES - 1e-9) * total)]
    centre = quantiles[10]
    spread = (quantiles[17] - quantiles[3]) / 2 or (rest[-1] - rest[0]) / 4
    counting = kind == "count" and bool((rest == np.rint(rest)).all())
    ends = [min(rest[0], 0.0) if counting else rest[0], rest[-1]]
    knots = _knots(np.concatenate([statistic.knots, ends]), quantiles, centre, spread, counting)
    grid = Grid(on_knots(statistic, knots), "counts" if counting else "line", NO_TAILS)
    grid = _resolved(grid, sharpness)

    knots = grid.knots
    counts = bin_linearly(knots, rest, rest_weights)
    scale = np.arcsinh((knots - centre) / spread) + 2 * (counts.cumsum() - counts / 2) / total
    measure = grid.weights[: len(knots)]
    log_mass = _smooth_log_mass(counts, np.log(measure / spread), np.maximum(np.diff(scale), 0.01), _PENALTIES)
    log_density = log_mass - np.log(measure)

    tails = NO_TAILS.copy()
    for side, end in enumerate((0, -1)):
        reach = max(abs(knots[end] - centre), spread)
        growth = np.log(reach / max(abs(quantiles[end] - centre), 1e-3 * spread))
        shape = min(max(np.log(1 + _QUANTILES[0] * total) / max(growth, 1e-3), TAIL_SHAPES[0]), TAIL_SHAPES[1])
        # A new value falls beyond an end with probability 1 / (n + 1), and the density is continuous there.
        tails[side] = np.exp(min(-log_density[end] - np.log(total + 1), np.log(reach))), shape
    if counting:
        tails[0, 0] = 0
    grid = Grid(grid.statistic, grid.measure, tails)
    log_mass = np.log(grid.weights) + np.concatenate([log_density + np.log(total), np.log(atoms + PRIOR_ROWS)])
    return Marginal(grid, np.concatenate([counts, atoms]), normalised(log_mass))


def poisson_marginal(x: np.ndarray, weights: np.ndarray) -> Marginal:
    """A Poisson column with B(x) = x, cut off three standard deviations above the largest count."""
    x, weights = sorted_cells(x, weights)
    if x[0] < 0 or (x != np.rint(x)).any():
        raise ValueError("The Poisson model needs counts: whole numbers that are not negative.")
    top = np.ceil(x[-1] + 3 * np.sqrt(x[-1]) + 3)
    # The standard deviation is √x, so even steps in √x keep the resolution.
    roots = np.linspace(0, np.sqrt(top), min(int(4 * np.sqrt(top)), 4 * MAX_NODES))
    knots = np.arange(top + 1) if top < MAX_NODES else np.unique(np.rint(roots**2))
    grid = Grid(Statistic(knots, knots[:, None]), "counts", NO_TAILS)
    log_mass = np.log(grid.weights) + knots * np.log(np.average(x, weights=weights)) - special.gammaln(knots + 1)
    return Marginal(grid, bin_linearly(knots, x, weights), normalised(log_mass))


def sorted_cells(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observed values in order, with their weights, which must be positive."""
    if weights.min() == weights.max():
        x = np.sort(x)
    else:
        order = x.argsort()
        x, weights = x[order], weights[order]
    count = x.searchsorted(np.nan)
    return x[:count], weights[:count]


def bin_linearly(knots: np.ndarray, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Share each weight between the two knots around its value."""
    position = np.interp(x, knots, np.arange(len(knots), dtype=float))
    below = position.astype(np.intp)
    upper = np.bincount(below, weights * (position - below), len(knots))
    counts = np.bincount(below, weights, len(knots)) - upper
    counts[1:] += upper[:-1]
    return counts


def recounted(marginal: Marginal, x: np.ndarray, weights: np.ndarray) -> Marginal:
    """The same marginal with the counts of only these rows."""
    grid, (x, weights) = marginal.grid, sorted_cells(x, weights)
    x, weights, atoms = _without_atoms(x, weights, grid.statistic.atoms)
    return replace(marginal, counts=np.concatenate([bin_linearly(grid.knots, x, weights), atoms]))


def _without_atoms(x: np.ndarray, weights: np.ndarray, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values that are not atoms, their weights, and the weight at each atom."""
    between = ~np.isin(x, atoms) if len(atoms) else slice(None)
    return x[between], weights[between], np.array([weights[x == atom].sum() for atom in atoms])


def normalised(log_mass: np.ndarray) -> np.ndarray:
    shifted = log_mass - log_mass.max()
    return shifted - np.log(np.exp(shifted).sum())


def _levels(x: np.ndarray, weights: np.ndarray, statistic: Statistic) -> Marginal:
    if not len(x):
        return Marginal(
            Grid(Statistic(np.zeros(1), np.zeros((1, statistic.size))), "empty", NO_TAILS), *np.zeros((2, 1))
        )
    levels = np.unique(x)
    counts = np.bincount(levels.searchsorted(x), weights)
    grid = Grid(Statistic(levels, statistic(levels)), "levels", NO_TAILS)
    return Marginal(grid, counts, normalised(np.log(counts + PRIOR_ROWS / len(levels))))


def _knots(given: np.ndarray, quantiles: np.ndarray, centre: float, spread: float, counting: bool) -> np.ndarray:
    """The statistic's knots, with more where they leave an interval crowded or long."""
    knots = np.unique(given)
    if counting and knots[-1] - knots[0] < MAX_NODES / 4:
        return np.arange(np.floor(knots[0]), np.ceil(knots[-1]) + 1)
    interval = knots.searchsorted(quantiles)
    crowded = (np.bincount(interval)[interval] > LARGEST_SHARE * len(quantiles)) & (knots[interval] != quantiles)
    knots = np.unique(np.concatenate([knots, quantiles[crowded]]))
    scale = np.arcsinh((knots - centre) / spread)
    step = max(LARGEST_STEP, (scale[-1] - scale[0]) / (MAX_NODES / 4))
    parts = np.floor((scale[1:] - scale[:-1]) / step) + 1
    finer = centre + spread * np.sinh(subdivide(scale, parts))
    finer[0], finer[parts.cumsum().astype(np.intp)] = knots[0], knots[1:]
    return np.unique(np.rint(finer) if counting else finer)


def _resolved(grid: Grid, sharpness: np.ndarray) -> Grid:
    values = grid.statistic.values[: len(grid.knots)]
    steps = values[1:] - values[:-1]
    lengths = np.sqrt(np.maximum(((steps @ sharpness) * steps).sum(axis=1), 0))
    parts = np.floor(lengths / max(RESOLUTION, lengths.sum() / MAX_NODES)) + 1
    return grid.refined(parts) if parts.max() > 1 else grid


@kernel
def _smooth_log_mass(
    counts: np.ndarray, log_measure: np.ndarray, gaps: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Maximise Σ counts · c − Σ measure · exp(c) − λ/2 ∫ c″² over the log-density c; return normalised log masses.

    λ falls through `penalties` while the Laplace approximation of the evidence rises. Each Newton step solves
    a five-band system, whose factors are `pivot`, `first` and `second`.
    """
    size = len(counts)
    work = np.zeros((10, size + 2))
    c, best, step, pivot, first, second = work[0], work[1], work[2], work[3], work[4], work[5]
    rough0, rough1, rough2, expected = work[6], work[7], work[8], work[9]
    total = 0.0
    for k in range(size):
        total += counts[k]
        c[k] = np.log(counts[k] + 0.5) - log_measure[k]
    for k in range(size - 2):
        norm = np.sqrt(2 / (gaps[k] + gaps[k + 1]))
        low, high = norm / gaps[k], norm / gaps[k + 1]
        rough0[k] += low * low
        rough0[k + 1] += (low + high) * (low + high)
        rough0[k + 2] += high * high
        rough1[k] -= low * (low + high)
        rough1[k + 1] -= high * (low + high)
        rough2[k] += low * high
    best_evidence = -np.inf
    for penalty in penalties:
        evidence = 0.0
        for _ in range(50):
            evidence = 0.5 * (size - 2) * np.log(penalty)
            # Indices -1 and -2 wrap round to the zeros that pad each row of `work`.
            for k in range(size):
                expected[k] = np.exp(c[k] + log_measure[k])
                bend = rough0[k] * c[k] + rough1[k] * c[k + 1] + rough1[k - 1] * c[k - 1]
                bend = penalty * (bend + rough2[k] * c[k + 2] + rough2[k - 2] * c[k - 2])
                pivot[k] = expected[k] + 1e-6 + penalty * rough0[k]
                pivot[k] -= first[k - 1] * first[k - 1] * pivot[k - 1] + second[k - 2] * second[k - 2] * pivot[k - 2]
                first[k] = (penalty * rough1[k] - first[k - 1] * second[k - 1] * pivot[k - 1]) / pivot[k]
                second[k] = penalty * rough2[k] / pivot[k]
                step[k] = counts[k] - expected[k] - bend - first[k - 1] * step[k - 1] - second[k - 2] * step[k - 2]
                evidence += counts[k] * c[k] - expected[k] - 0.5 * (bend * c[k] + np.log(pivot[k]))
            decrement, rise = 0.0, 2.0
            for k in range(size - 1, -1, -1):
                decrement += step[k] * step[k] / pivot[k]
                step[k] = step[k] / pivot[k] - first[k] * step[k + 1] - second[k] * step[k + 2]
                # A node whose mass is negligible may rise further in one step.
                rise = max(rise, min(step[k], step[k] + c[k] + log_measure[k]))
            for k in range(size):
                c[k] += step[k] * 2 / rise
            if decrement < 0.02:
                break
        if evidence > best_evidence:
            best_evidence = evidence
            for k in range(size):
                best[k] = c[k] + log_measure[k] - np.log(total)
        elif evidence < best_evidence - 12:
            break
    return best[:size]
