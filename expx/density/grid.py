"""The measure of one column: the nodes at which its log-density is held, and what lies between and beyond them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from expx.density.knots import on_knots, refine, trapezoid
from expx.statistics.function import Statistic

Measure = Literal["line", "counts", "levels", "empty"]

# The log mass given to a value that the measure excludes, such as a new level, so that its score is low but finite.
UNSEEN_LOG_MASS = -20.0
# Cuts of a tail's probability into pieces, finer where the values grow fastest.
_TAIL_CUTS = np.array([1.0, 0.8, 0.6, 0.4, 0.25, 0.12, 0.04, 0.01, 0.001])
NO_TAILS = np.array([[0.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Grid:
    """Nodes are the statistic's knots, then its atoms. A log-density is linear between knots.

    On a "line" the measure is length, plus one for each atom; on "counts" it is one for each integer; on "levels"
    it is one for each knot. `tails` holds the scale σ and shape α of the lower and the upper tail, in which the
    density falls as (1 + distance / (ασ))^−(α+1); a scale of zero means no tail.
    """

    statistic: Statistic
    measure: Measure
    tails: np.ndarray

    @property
    def knots(self) -> np.ndarray:
        return self.statistic.knots

    @property
    def size(self) -> int:
        return len(self.statistic.values)

    @cached_property
    def nodes(self) -> np.ndarray:
        return np.concatenate([self.knots, self.statistic.atoms])

    @cached_property
    def rule(self) -> np.ndarray:
        """The `widths`, `points` and `weights` of the nodes."""
        return trapezoid(self.knots, self.size, self.measure in ("line", "counts"), self.measure != "line", self.tails)

    @property
    def widths(self) -> np.ndarray:
        """The measure strictly between each node and the next."""
        return self.rule[0]

    @property
    def points(self) -> np.ndarray:
        """The measure of each node itself, with the tail beyond it."""
        return self.rule[1]

    @property
    def weights(self) -> np.ndarray:
        """The weight of each node in the trapezoid rule."""
        return self.rule[2]

    def curve(self, heights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """At `x`, the log-density that has `heights` at the nodes."""
        if self.measure == "empty":
            return np.where(np.isnan(x), np.nan, 0.0)
        result = Statistic(self.knots, heights[:, None], self.statistic.atoms)(x)[:, 0]
        off_atoms = ~np.isin(x, self.statistic.atoms) if len(self.statistic.atoms) else True
        for (scale, shape), distance in zip(self.tails, (self.knots[0] - x, x - self.knots[-1]), strict=True):
            beyond = np.flatnonzero((distance > 0) & off_atoms)
            if len(beyond):
                result[beyond] += self._log_tail(distance[beyond], scale, shape)
        if self.measure == "counts":
            result[x != np.rint(x)] += UNSEEN_LOG_MASS
        elif self.measure == "levels":
            result[~np.isin(x, self.knots) & (x > self.knots[0]) & (x < self.knots[-1])] += UNSEEN_LOG_MASS
        return result

    def _log_tail(self, distance: np.ndarray, scale: float, shape: float) -> np.ndarray:
        if scale == 0:
            return UNSEEN_LOG_MASS - 2 * log_one_plus(distance, np.ptp(self.knots) or 1.0)
        if self.measure == "line":
            return -(shape + 1) * log_one_plus(distance, shape * scale)
        before = np.maximum(distance - 1, 0)
        share = -np.expm1(-shape * np.log1p(1 / (shape * scale + before)))
        return np.log(scale * share) - shape * log_one_plus(before, shape * scale)

    def _tail_distance(self, side: int, survival: np.ndarray) -> np.ndarray:
        scale, shape = self.tails[side]
        return shape * scale * np.expm1(-np.log(survival) / shape)

    def values_at(self, node: np.ndarray, fraction: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The values that lie a `fraction` of the way from a node to the next, or on it where that is negative."""
        if self.measure == "empty":
            return np.full(len(node), np.nan)
        step = np.maximum(fraction, 0) * self.widths[node]
        if self.measure == "counts":
            step = np.where(fraction < 0, 0, np.minimum(np.floor(step) + 1, self.widths[node]))
        values = self.nodes[node] + step
        for side, end in enumerate((0, len(self.knots) - 1)):
            scale = self.tails[side, 0]
            if scale > 0:
                at = np.flatnonzero((node == end) & (fraction < 0))
                survival = np.minimum((1 - rng.random(len(at))) * self.points[end] / scale, 1)
                distance = self._tail_distance(side, survival)
                values[at] += (2 * side - 1) * (np.ceil(distance) if self.measure == "counts" else distance)
        return values

    def refined(self, parts: int) -> "Grid":
        """The same grid with each interval between knots cut into equal `parts`."""
        if self.measure not in ("line", "counts"):
            return self
        knots = refine(self.knots, np.full(len(self.knots) - 1, parts), self.measure == "counts")
        values = on_knots(self.knots, self.statistic.values, knots)
        return replace(self, statistic=Statistic(knots, values, self.statistic.atoms))

    def carry(self, heights: np.ndarray, finer: "Grid") -> np.ndarray:
        """`heights` at the nodes of a refinement of this grid."""
        count = len(self.knots)
        return np.concatenate([np.interp(finer.knots, self.knots, heights[:count]), heights[count:]])

    def pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Cut the support into ordered pieces: their lower ends, upper ends, measures and positions among the nodes."""
        last = len(self.knots) - 1
        index = np.arange(self.size, dtype=float)
        margin = 0.5 * (self.measure == "counts")
        inner = self.nodes + margin
        table = [
            (self.nodes, self.nodes, (index > last) | (self.measure != "line"), index),
            (inner, inner + self.widths, self.widths, index + 0.5),
        ]
        for side, end in enumerate((0, last)):
            cuts = self.knots[end] + (2 * side - 1) * (self._tail_distance(side, _TAIL_CUTS) + margin)
            lower, upper = np.sort([cuts[:-1], cuts[1:]], axis=0)
            table.append((lower, upper, -np.diff(_TAIL_CUTS) * self.tails[side, 0], np.full(len(lower), end)))
        lower, upper, measure, position = (np.concatenate(column) for column in zip(*table, strict=True))
        order = np.argsort(lower + upper)
        order = order[measure[order] > 0]
        return lower[order], upper[order], measure[order], position[order]


def log_one_plus(distance: np.ndarray, scale: float) -> np.ndarray:
    """log(1 + distance / scale), where the quotient may overflow."""
    return np.log(distance + scale) - np.log(scale)
