"""Smooth, invertible maps from a column's values to its normal scores."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.runtime.kernels import kernel, subroutine

# Beyond the data, a score rises by this much for each factor of e in distance: a log-normal tail.
TAIL_RISE = 2.0
LARGEST_GROWTH = 200.0


@dataclass(frozen=True, eq=False)
class Warp:
    """A monotone rational-quadratic spline (Gregory and Delbourgo, 1982). `knots` has the rows x, z and dz/dx."""

    knots: np.ndarray

    @classmethod
    def of_histogram(cls, edges: np.ndarray, z: np.ndarray, counted: np.ndarray | slice = slice(None)) -> Warp:
        """The spline that takes the bins' `edges` to `z`. Its density there is read from the `counted` bins."""
        log_densities = np.log(np.diff(special.ndtr(z))) - np.log(np.diff(edges))
        at_edges = np.interp(edges, (edges[1:] / 2 + edges[:-1] / 2)[counted], log_densities[counted])
        slopes = np.sqrt(2 * np.pi) * np.exp(at_edges + z**2 / 2)
        # An end's slope sets the scale of its tail, which is made longer where the last bin holds little more than it.
        beyond, within = special.ndtr([z[[0, -1]] * [1, -1], z[[1, -2]] * [1, -1]])
        slopes[[0, -1]] *= within / (within + 3 * beyond)
        return cls(np.array([edges, z, slopes]))

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """z and log dz/dx at each of `x`."""
        return _forward(self.knots, np.array(x, float))

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return _inverse(self.knots, np.array(z, float).ravel()).reshape(z.shape)


def quantile_warp(x: np.ndarray, weights: np.ndarray) -> Warp:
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
    return Warp(np.array([knots, z, np.concatenate([secants[:1], inner, secants[-1:]])]))


@subroutine
def _pieces(cuts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The last piece that starts at or below each value. Bisecting them in step leaves no branch to guess."""
    pieces, left = np.zeros(len(values), np.uint32), len(cuts) - 1
    while left > 1:
        half = np.uint32(left // 2)
        for i in range(len(values)):
            pieces[i] += half * np.uint32(cuts[pieces[i] + half] <= values[i])
        left -= left // 2
    return pieces


@kernel
def _forward(knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, z, slopes = knots[0], knots[1], knots[2]
    scores, log_slopes = np.empty(len(values)), np.empty(len(values))
    pieces = _pieces(x, values)
    for i, value in enumerate(values):
        if value < x[0] or value > x[-1]:
            end, sign = (0, -1) if value < x[0] else (len(x) - 1, 1)
            scale = TAIL_RISE / slopes[end]
            # The quotient of distance and scale may overflow.
            growth = np.log(abs(value - x[end]) + scale) - np.log(scale)
            scores[i], log_slopes[i] = z[end] + sign * TAIL_RISE * growth, np.log(slopes[end]) - growth
            continue
        k = pieces[i]
        t, secant = (value - x[k]) / (x[k + 1] - x[k]), (z[k + 1] - z[k]) / (x[k + 1] - x[k])
        first, last, bend = slopes[k] / secant, slopes[k + 1] / secant, t * (1 - t)
        below = 1 + (first + last - 2) * bend
        scores[i] = z[k] + (z[k + 1] - z[k]) * (t * t + first * bend) / below
        log_slopes[i] = np.log(secant * (last * t * t + 2 * bend + first * (1 - t) * (1 - t)) / (below * below))
    return scores, log_slopes


@kernel
def _inverse(knots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    x, z, slopes = knots[0], knots[1], knots[2]
    values, pieces = np.empty(len(scores)), _pieces(z, scores)
    for i, score in enumerate(scores):
        if score < z[0] or score > z[-1]:
            end, sign = (0, -1) if score < z[0] else (len(x) - 1, 1)
            growth = min(abs(score - z[end]) / TAIL_RISE, LARGEST_GROWTH)
            values[i] = x[end] + sign * TAIL_RISE / slopes[end] * np.expm1(growth)
            continue
        k = pieces[i]
        u, secant = (score - z[k]) / (z[k + 1] - z[k]), (z[k + 1] - z[k]) / (x[k + 1] - x[k])
        b = slopes[k] / secant - u * ((slopes[k] + slopes[k + 1]) / secant - 2)
        values[i] = x[k] + (x[k + 1] - x[k]) * 2 * u / (b + np.sqrt(max(b * b + 4 * (1 - b) * u, 0.0)))
    return values
