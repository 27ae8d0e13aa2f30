"""An unnormalised pairwise density."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expx.simulation.layout import Packed, Wiring, pack, wire
from expx.simulation.measure import Grid


@dataclass(frozen=True, eq=False)
class Field:
    """Σ_s C_s(x_s) + Σ_edges B_s(x_s)ᵀ Θ_st B_t(x_t).

    `theta` holds the blocks end to end. `log_mass` holds C_s + log(trapezoid weight) at every column's nodes, which
    is free of units. `reference` holds the same for the independent columns from which annealing starts.
    """

    grids: tuple[Grid, ...]
    edges: np.ndarray
    theta: np.ndarray
    log_mass: np.ndarray
    reference: np.ndarray

    @cached_property
    def wiring(self) -> Wiring:
        return wire([grid.table.shape[1] for grid in self.grids], self.edges)

    @cached_property
    def packed(self) -> Packed:
        return pack(self.grids, self.wiring)

    @cached_property
    def single(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The couplings, `reference` and `log_mass` in single precision."""
        coupling = self.theta[self.wiring.parameter]
        return coupling.astype(np.float32), self.reference.astype(np.float32), self.log_mass.astype(np.float32)

    @cached_property
    def stiffness(self) -> float:
        """About the largest precision that the edges add to any standardised statistic."""
        masses = zip(self.by_column(np.exp(self.reference)), self.grids, strict=True)
        scale = np.concatenate([np.sqrt(mass @ (grid.table - mass @ grid.table) ** 2) for mass, grid in masses])
        return float((scale * (abs(self.wiring.matrix(self.theta)) @ scale)).max(initial=0))

    def finer(self) -> Field:
        """The same density on grids with twice the nodes. Each column must be wholly continuous or wholly discrete."""
        grids = tuple(
            Grid.of(grid.halved(grid.nodes), grid.halved(grid.table), bool(grid.widths.any())) for grid in self.grids
        )

        def carried(log_mass: np.ndarray) -> np.ndarray:
            columns = zip(self.by_column(log_mass), self.grids, grids, strict=True)
            return np.concatenate(
                [old.halved(mass - np.log(old.weights)) + np.log(new.weights) for mass, old, new in columns]
            )

        return Field(grids, self.edges, self.theta, carried(self.log_mass), carried(self.reference))

    def by_column(self, at_nodes: np.ndarray) -> list[np.ndarray]:
        return np.split(at_nodes, self.packed.node_start[1:-1])

    def work(self, columns: np.ndarray) -> float:
        """The cost of a sweep over a mask of columns, in updates of an ordinary column."""
        return float((np.diff(self.packed.node_start)[columns] + 32).sum() / 96)
