"""The cosine basis and the fixed base measure of every column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from expx.runtime.devices import library_of, share_out
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers
from expx.solver.likelihood import Likelihood

QUADRATURE_NODES = 101
CELLS_PER_TASK = 1 << 18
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

    def cosines(self, columns: slice, x: Any) -> Any:
        """The (columns, size, n) basis at `x` (columns, n), on its device and constant beyond the ranges.

        Where `x` is missing it holds its means.
        """
        xp, here = library_of(x), np.s_[columns, None]
        low, width = xp.asarray(self.low[here]), xp.asarray((self.high - self.low)[here])
        twice = 2.0 * xp.cos(np.pi * ((x - low) / width).clip(0.0, 1.0))
        result, before = xp.empty((len(x), self.size, x.shape[1])), self.amplitude
        result[:, 0] = 0.5 * self.amplitude * twice
        for k in range(1, self.size):
            result[:, k], before = twice * result[:, k - 1] - before, result[:, k - 1]
        return xp.where(xp.isnan(x)[:, None], xp.asarray(self.means[columns, :, None]), result)

    def of_column(self, column: int, x: np.ndarray) -> np.ndarray:
        """The (size, len(x)) basis of one column."""
        return np.asarray(self.cosines(slice(column, column + 1), x[None])[0])

    def log_base(self, column: int, x: np.ndarray) -> np.ndarray:
        """C(x) for one column."""
        return np.asarray(BASE_MEASURES[self.base_measure]((x - self.centre[column]) / self.scale[column]))

    def features(self, values: np.ndarray, workers: Workers, xp: Any) -> Any:
        """The (p · size, n) cosines of a table, on the array library `xp`."""
        rows, columns = values.shape
        require_memory(4 * values.size * (self.size + 2), f"A table of {rows:,} × {columns:,} on {self.size} cosines")
        result = xp.empty((columns, self.size, rows), np.float32)

        def fill(_: None, block: range) -> None:
            here = slice(block.start, block.stop)
            result[here] = self.cosines(here, xp.asarray(values.T[here]))

        pool, blocks = share_out(xp, workers, columns, self.size * rows, CELLS_PER_TASK)
        pool.map(fill, None, blocks)
        return result.reshape(-1, rows)

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """The basis (p, size, J) and the log-weights (p, J) of the trapezoid rule."""
        nodes = np.linspace(self.low, self.high, QUADRATURE_NODES, axis=1)
        rule = np.r_[0.5, np.ones(QUADRATURE_NODES - 2), 0.5] / (QUADRATURE_NODES - 1)
        log_measure = np.array([self.log_base(s, x) for s, x in enumerate(nodes)])
        basis = np.repeat(self.of_column(0, nodes[0])[None], len(nodes), axis=0)
        return basis, log_measure + np.log(np.outer(self.high - self.low, rule))

    def problem(self, values: np.ndarray, weights: np.ndarray, workers: Workers, xp: Any = np) -> Likelihood:
        """The published node problems on the rows that have weight."""
        features = partial(self.features, workers=workers, xp=xp)
        return Likelihood.on_rows(features, values, weights, *self.quadrature(), learns_statistic=True)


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
        means[s] = basis.of_column(s, x[seen]) @ weights[seen] / max(weights[seen].sum(), 1e-300)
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
