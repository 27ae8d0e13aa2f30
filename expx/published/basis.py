"""The cosine basis and the fixed base measure of every column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from expx.data import require_memory
from expx.solver.likelihood import Likelihood

QUADRATURE_NODES = 101
FENCE = 1.0  # A robust range reaches at most this many 5%-to-95% spans beyond those quantiles.
BASE_MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "uniform": np.zeros_like,
    "gaussian": lambda x: -0.5 * x**2,
    "laplace": lambda x: -np.abs(x),
}


@dataclass(frozen=True)
class CosineBasis:
    """φ_k(x) = amplitude · cos(kπ(x − low)/(high − low)), k = 1..size, with C(x) = base((x − centre)/scale).

    `outside` is the probability that each column falls beyond its range, and `means` fills missing cells.
    """

    size: int
    base_measure: str
    amplitude: float
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    outside: np.ndarray
    means: np.ndarray

    def cosines(self, column: int, x: np.ndarray) -> np.ndarray:
        """The (size, len(x)) basis of one column, constant beyond its range."""
        angle = np.pi * np.clip((x - self.low[column]) / (self.high[column] - self.low[column]), 0.0, 1.0)
        result = np.empty((self.size + 1, len(x)))
        result[0], result[1] = 1.0, np.cos(angle)
        for k in range(2, self.size + 1):
            result[k] = 2.0 * result[1] * result[k - 1] - result[k - 2]
        return self.amplitude * result[1:]

    def filled_cosines(self, column: int, x: np.ndarray) -> np.ndarray:
        """As `cosines`, with their means where `x` is missing."""
        return np.where(np.isnan(x), self.means[column][:, None], self.cosines(column, x))

    def log_base(self, column: int, x: np.ndarray) -> np.ndarray:
        """C(x) for one column."""
        return np.asarray(BASE_MEASURES[self.base_measure]((x - self.centre[column]) / self.scale[column]))

    def features(self, values: np.ndarray) -> np.ndarray:
        """The (p · size, n) cosines of a table."""
        rows, columns = values.shape
        require_memory(4 * values.size * (self.size + 2), f"A table of {rows:,} × {columns:,} on {self.size} cosines")
        result = np.empty((columns, self.size, rows), np.float32)
        for s, x in enumerate(values.T):
            result[s] = self.filled_cosines(s, x)
        return result.reshape(-1, rows)

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """The basis (p, size, J) and the log-weights (p, J) of the trapezoid rule."""
        nodes = np.linspace(self.low, self.high, QUADRATURE_NODES, axis=1)
        rule = np.r_[0.5, np.ones(QUADRATURE_NODES - 2), 0.5] / (QUADRATURE_NODES - 1)
        log_measure = np.array([self.log_base(s, x) for s, x in enumerate(nodes)])
        basis = np.repeat(self.cosines(0, nodes[0])[None], len(nodes), axis=0)
        return basis, log_measure + np.log(np.outer(self.high - self.low, rule))

    def problem(self, values: np.ndarray, weights: np.ndarray) -> Likelihood:
        """The published node problems on the rows that have weight."""
        return Likelihood.on_rows(self.features, values, weights, *self.quadrature(), learns_statistic=True)


def cosine_basis(values: np.ndarray, weights: np.ndarray, size: int, base_measure: str, domain: Any) -> CosineBasis:
    """The basis on one `domain` for the table, or on a robust range for each column and free of its units."""
    if not isinstance(size, int | np.integer) or not 1 <= size <= QUADRATURE_NODES // 2:
        raise ValueError(f"n_basis must be a whole number from 1 to {QUADRATURE_NODES // 2}, not {size!r}.")
    if base_measure not in BASE_MEASURES:
        raise ValueError(f"base_measure must be one of {', '.join(BASE_MEASURES)}, not {base_measure!r}.")
    columns = values.shape[1]
    if domain is None:
        amplitude, ranges = 1.0, np.array([_robust_range(x, weights) for x in values.T]).T
    else:
        if np.shape(domain) != (2,) or not -np.inf < domain[0] < domain[1] < np.inf:
            raise ValueError(f"domain must be a finite (low, high) with low < high, not {domain!r}.")
        if np.any((values < domain[0]) | (values > domain[1])):
            raise ValueError(f"The table spans [{np.nanmin(values)}, {np.nanmax(values)}], beyond domain={domain}.")
        amplitude = np.sqrt(2.0 / (domain[1] - domain[0]))
        ranges = np.repeat([[domain[0]], [domain[1]], [0.0], [1.0], [0.0]], columns, axis=1)
    low, high, centre, scale, outside = ranges
    means = np.zeros((columns, size))
    basis = CosineBasis(int(size), base_measure, float(amplitude), low, high, centre, scale, outside, means)
    for s, x in enumerate(values.T):
        seen = ~np.isnan(x)
        means[s] = basis.cosines(s, x[seen]) @ weights[seen] / max(weights[seen].sum(), 1e-300)
    return basis


def _robust_range(x: np.ndarray, weights: np.ndarray) -> tuple[float, float, float, float, float]:
    """The low and high ends, centre, scale and outside share of one column."""
    seen = ~np.isnan(x) & (weights > 0)
    x, weights = x[seen], weights[seen]
    if len(x) == 0 or x.min() == x.max():
        only = x[0] if len(x) else 0.0
        return only - max(1.0, abs(only)), only + max(1.0, abs(only)), only, 1.0, 0.01
    lower, upper = np.quantile(x, [0.05, 0.95], weights=weights, method="inverted_cdf")
    reach = FENCE * (upper - lower) if upper > lower else np.inf
    inside = x[(x >= lower - reach) & (x <= upper + reach)]
    low, high = inside.min(), inside.max()
    clipped = np.clip(x, low, high)
    centre = np.average(clipped, weights=weights)
    scale = (high - low) * np.sqrt(np.average(((clipped - centre) / (high - low)) ** 2, weights=weights))
    share = np.average(clipped != x, weights=weights)
    return low, high, centre, scale, share + (1 - share) / (max(weights.sum(), len(x)) + 2)
