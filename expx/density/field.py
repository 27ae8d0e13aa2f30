"""The unnormalised pairwise density, and its conditionals."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from expx.density.grid import Grid
from expx.density.layout import Packed, Wiring, adjacency, pack, wire
from expx.density.loops import log_partitions
from expx.density.ragged import offsets

_LAYOUT = ("wiring", "packed", "neighbours", "node_start", "reference_log_partitions")


@dataclass(frozen=True, eq=False)
class Field:
    """Σ_s C_s(x_s) + Σ_edges B_s(x_s)ᵀ Θ_st B_t(x_t).

    `theta` holds the blocks end to end. `log_mass` holds C_s + log(trapezoid weight) at every column's nodes, which
    is free of units. `reference` holds the same for independent columns with roughly the model's marginals.
    """

    grids: tuple[Grid, ...]
    edges: np.ndarray
    theta: np.ndarray
    log_mass: np.ndarray
    reference: np.ndarray

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data without the caches."""
        return Field, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def wiring(self) -> Wiring:
        return wire([grid.statistic.size for grid in self.grids], self.edges)

    @cached_property
    def packed(self) -> Packed:
        return pack(self.grids, self.wiring)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The symmetric matrix that couples all the statistics."""
        return self.wiring.matrix(self.theta)

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        return adjacency(self.edges, len(self.grids))

    @cached_property
    def single(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The couplings, `reference` and `log_mass` in single precision."""
        coupling = self.theta[self.wiring.parameter]
        return coupling.astype(np.float32), self.reference.astype(np.float32), self.log_mass.astype(np.float32)

    @cached_property
    def stiffness(self) -> float:
        """About the largest precision that the edges add to any standardised statistic."""
        deviations = [np.zeros(0)]
        for s, grid in enumerate(self.grids):
            mass, table = np.exp(self.reference[self.nodes(s)]), grid.statistic.values
            deviations.append(np.sqrt(mass @ (table - mass @ table) ** 2))
        scale = np.concatenate(deviations)
        return float((scale * (abs(self.matrix) @ scale)).max(initial=0))

    @cached_property
    def node_start(self) -> np.ndarray:
        return offsets([grid.size for grid in self.grids])

    @cached_property
    def reference_log_partitions(self) -> np.ndarray:
        """The exact log mass of each column's reference, which the trapezoid rule puts at about zero."""
        masses = [self.single[1][self.nodes(s)] for s in range(len(self.grids))]
        zeros = [np.zeros((grid.statistic.size, 1), np.float32) for grid in self.grids]
        return np.array([log_partitions(self.packed, s, masses[s], zeros[s])[0] for s in range(len(masses))])

    @cached_property
    def finer(self) -> "Field":
        """The same density on grids with twice the nodes."""
        grids = tuple(grid.refined(2) for grid in self.grids)

        def carried(log_mass: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [
                    old.carry(log_mass[self.nodes(s)] - np.log(old.weights), new) + np.log(new.weights)
                    for s, (old, new) in enumerate(zip(self.grids, grids, strict=True))
                ]
            )

        return Field(grids, self.edges, self.theta, carried(self.log_mass), carried(self.reference))

    def nodes(self, s: int) -> slice:
        return slice(self.node_start[s], self.node_start[s + 1])

    def work(self, columns: np.ndarray) -> float:
        """The cost of a sweep over a mask of columns, in updates of an ordinary column."""
        return float((np.diff(self.node_start)[columns] + 32).sum() / 96)

    def heights(self, s: int) -> np.ndarray:
        """C_s at the nodes of column s."""
        return self.log_mass[self.nodes(s)] - np.log(self.grids[s].weights)

    def block(self, edge: int) -> np.ndarray:
        start, stop = self.wiring.block_start[edge : edge + 2]
        return self.theta[start:stop].reshape([self.grids[s].statistic.size for s in self.edges[edge]])

    def between(self, s: int, t: int) -> np.ndarray:
        """Θ_st, or zeros where there is no edge."""
        own, other, inputs = self.wiring.own(s), self.wiring.own(t), self.wiring.inputs(s)
        block = np.zeros((own.stop - own.start, other.stop - other.start))
        wanted = (inputs >= other.start) & (inputs < other.stop)
        if wanted.any():
            block[:] = self.theta[self.wiring.parameter[self.wiring.slots(s)]].reshape(len(block), -1)[:, wanted]
        return block

    def varied(self, theta: np.ndarray, log_mass: np.ndarray) -> "Field":
        """The same grids and edges with other parameters, sharing the layout."""
        other = replace(self, theta=theta, log_mass=log_mass)
        vars(other).update({name: value for name, value in vars(self).items() if name in _LAYOUT})
        return other

    def features(self, values: np.ndarray) -> np.ndarray:
        """The statistics of each row, as (statistics, rows), with zeros for missing cells."""
        features = np.zeros((self.wiring.first[-1], len(values)))
        for s in np.flatnonzero(~np.isnan(values).all(axis=0)).tolist():
            features[self.wiring.own(s)] = self.grids[s].statistic(values[:, s]).T
        features[np.isnan(features)] = 0
        return features

    def log_base(self, values: np.ndarray) -> np.ndarray:
        """C_s at each cell, as (rows, columns), with NaN for missing cells."""
        result = np.full(values.shape, np.nan)
        for s in np.flatnonzero(~np.isnan(values).all(axis=0)).tolist():
            result[:, s] = self.grids[s].curve(self.heights(s), values[:, s])
        return result

    def log_partitions(self, s: int, eta: np.ndarray) -> np.ndarray:
        """log ∫ exp(C_s + η·B_s) for each of η's (statistics, rows)."""
        return log_partitions(self.packed, s, self.single[2][self.nodes(s)], np.array(eta, np.float32, order="C"))
