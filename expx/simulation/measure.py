"""The measure of one column: the nodes at which its log-density is held."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Grid:
    """`table` holds the column's statistics at its `nodes`, as (nodes, statistics).

    `points` is the measure of each node itself, and `widths` that strictly between it and the next, where the
    statistics and the log-density are linear.
    """

    nodes: np.ndarray
    table: np.ndarray
    points: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, nodes: np.ndarray, table: np.ndarray, continuous: bool) -> Grid:
        """A column that takes every value between its nodes, or else none."""
        return cls(nodes, table, np.full(len(nodes), float(not continuous)), np.append(np.diff(nodes), 0) * continuous)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weight of each node in the trapezoid rule."""
        return self.points + 0.5 * (self.widths + np.roll(self.widths, 1))

    def values_at(self, node: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        """The values that lie a `fraction` of the way from a node to the next, or on it where that is negative."""
        return np.asarray(self.nodes[node] + np.maximum(fraction, 0) * self.widths[node])

    def halved(self, heights: np.ndarray) -> np.ndarray:
        """`heights` at the nodes and, if the column is continuous, halfway between them."""
        if not self.widths.any():
            return heights
        return np.insert(heights, np.arange(1, len(heights)), heights[:-1] + np.diff(heights, axis=0) / 2, axis=0)
