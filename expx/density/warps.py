"""Smooth, invertible maps from a column's values to its normal scores."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.density.grid import log_one_plus

# Beyond the data, a score rises by this much for each factor of e in distance: a log-normal tail.
TAIL_RISE = 2.0


@dataclass(frozen=True, eq=False)
class Warp:
    """A monotone rational-quadratic spline (Gregory and Delbourgo, 1982) through (x, z) with the given slopes."""

    x: np.ndarray
    z: np.ndarray
    slopes: np.ndarray

    def _pieces(self, cuts: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each of `at`: its piece, how far along it lies in `cuts`, and the slopes at its ends over its secant."""
        position = np.interp(at, cuts, np.arange(len(cuts), dtype=float))
        k = np.fmin(position, len(cuts) - 2).astype(np.intp)
        secants = np.diff(self.z) / np.diff(self.x)
        return k, position - k, (self.slopes[:-1] / secants)[k], (self.slopes[1:] / secants)[k]

    def forward(self, x: np.ndarray) -> np.ndarray:
        k, t, start, end = self._pieces(self.x, x)
        bend = t * (1 - t)
        z = self.z[k] + np.diff(self.z)[k] * (t * t + start * bend) / (1 + (start + end - 2) * bend)
        for sign, rows, growth in self._tails(x):
            z[rows] += sign * TAIL_RISE * growth
        return z

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        k, t, start, end = self._pieces(self.x, x)
        bend = t * (1 - t)
        shape = (end * t * t + 2 * bend + start * (1 - t) ** 2) / (1 + (start + end - 2) * bend) ** 2
        result = np.log(shape * (np.diff(self.z) / np.diff(self.x))[k])
        for _, rows, growth in self._tails(x):
            result[rows] -= growth
        return result

    def inverse(self, z: np.ndarray) -> np.ndarray:
        k, u, start, end = self._pieces(self.z, z)
        b = start - u * (start + end - 2)
        x = self.x[k] + np.diff(self.x)[k] * 2 * u / (b + np.sqrt(np.maximum(b * b + 4 * (1 - b) * u, 0)))
        for side, sign in ((0, -1), (-1, 1)):
            growth = np.clip(sign * (z - self.z[side]) / TAIL_RISE, 0, 200)
            x += sign * TAIL_RISE / self.slopes[side] * np.expm1(growth)
        return x

    def _tails(self, x: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """For each tail that holds some of `x`: its sign, those rows, and the log of their distance."""
        return [
            (sign, rows, log_one_plus(np.abs(x[rows] - self.x[side]), TAIL_RISE / self.slopes[side]))
            for side, sign, rows in ((0, -1, x < self.x[0]), (-1, 1, x > self.x[-1]))
            if rows.any()
        ]


def fit_warp(x: np.ndarray, weights: np.ndarray) -> Warp:
    """The warp through a few quantiles of sorted values that are not all equal. Ties take their middle rank."""
    cumulative = np.concatenate([[0], weights.cumsum()])
    total = cumulative[-1]
    reach = -special.ndtri(0.5 / max(total, 2))
    # An even number of pieces would put a knot on the median, whose rank is a tie that rounding would decide.
    levels = special.ndtr(np.linspace(-reach, reach, 2 * int(0.7 * total**0.3) + 2)[1:-1])
    knots = np.unique(np.concatenate([x[cumulative[1:].searchsorted(levels * total)], x[[0, -1]]]))
    ranks = (cumulative[x.searchsorted(knots)] + cumulative[x.searchsorted(knots, "right")]) / 2
    z = special.ndtri(np.clip(ranks / total, 1e-12, 1 - 1e-12))
    secants = np.diff(z) / np.diff(knots)
    inner = 2 / (1 / secants[1:] + 1 / secants[:-1])
    return Warp(knots, z, np.concatenate([secants[:1], inner, secants[-1:]]))
