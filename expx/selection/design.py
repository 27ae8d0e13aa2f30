"""What a selection works on: statistics, their penalty and their rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import chdtri, ndtri

from expx.rows import Rows
from expx.runtime.devices import library_of, to_host
from expx.runtime.workers import Workers
from expx.solver.path import NodeProblems
from expx.solver.problem import Penalty, Problem
from expx.solver.squares import LeastSquares
from expx.statistics.features import Features
from expx.statistics.strata import between_subjects, within_rows

CHANCE_OF_KEEPING = 0.02
ROWS_PER_BLOCK = 512


@dataclass(frozen=True)
class Design:
    """`loss` replaces least squares on the path, and `solver` the node-wise lasso.

    The `certain` pairs join derived columns to their sources. If there are `focal` columns, every edge has one.
    """

    features: Features
    penalty: Penalty
    rows: Rows
    workers: Workers
    device: str
    loss: Callable[[np.ndarray], Problem] | None = None
    solver: type[NodeProblems] = NodeProblems
    certain: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    focal: np.ndarray | None = None

    def least_squares(self, weights: np.ndarray) -> LeastSquares:
        return self.features.least_squares(weights, self.workers)

    def problems(self, weights: np.ndarray, squares: LeastSquares | None = None) -> NodeProblems:
        """The node problems under these row weights."""
        problem = self.loss(weights) if self.loss else squares or self.least_squares(weights)
        return self.solver(problem, self.penalty, self.workers, self.device)

    def for_lasso(self, squares: LeastSquares) -> Design:
        """Keep what completes a column's learned statistics only where it correlates with another column's.

        A test can weigh each family apart, but a group penalty charges a block for every statistic in it.
        """
        features = self.features
        if features.learned is None:
            return self
        xp, spare = library_of(squares.gram), np.flatnonzero(~features.are_learned)
        bar = -ndtri(CHANCE_OF_KEEPING / 2 / max(len(features.owners), 1)) / np.sqrt(self.rows.size)
        owners, needed = xp.asarray(features.owners), np.zeros(len(features.sizes), bool)
        for block in np.array_split(spare, 1 + len(spare) // ROWS_PER_BLOCK):
            at = xp.asarray(block)
            loud = (xp.abs(squares.gram[at]) > bar) & (owners[at][:, None] != owners)
            needed[features.owners[block[to_host(loud.any(1))]]] = True
        kept = np.flatnonzero(features.are_learned | needed[features.owners])
        sizes = np.bincount(features.owners[kept], minlength=len(needed))
        values = features.values.take(xp.asarray(kept), axis=0)
        lean = Features(values, sizes, features.observed, features.trend[kept], features.spread[kept])
        return replace(self, features=lean, penalty=replace(self.penalty, sizes=sizes * (self.penalty.sizes > 0)))

    def without_derived(self, derived: Mapping[int, list[int]]) -> Design:
        """Leave out of every regression the columns that others determine, and join each to its sources."""
        pairs = np.array([sorted((s, t)) for s, sources in derived.items() for t in sources], np.int64).reshape(-1, 2)
        return replace(self, penalty=self.penalty.without(np.array(list(derived), np.int64)), certain=pairs)

    def strata(self, values: np.ndarray) -> list[Design]:
        """The design within subjects and, if some columns of the table `values` never vary there, that between them."""
        within = replace(self, features=within_rows(self.features, self.rows, values, self.workers))
        if self.rows.subjects is None:
            return [within]
        energy = to_host((within.features.values**2).sum(1))
        fixed = (np.bincount(self.features.owners, energy, len(self.penalty.sizes)) == 0) & (self.penalty.sizes > 0)
        within = replace(within, penalty=self.penalty.without(fixed))
        if not fixed.any():
            return [within]
        features = between_subjects(self.features, self.rows, self.workers)
        sized = block_penalty(features.sizes * (self.penalty.sizes > 0))
        penalty = replace(self.penalty, sizes=sized.sizes, by_size=sized.by_size)
        return [within, Design(features, penalty, self.rows.of_subjects(), self.workers, self.device, focal=fixed)]


def block_penalty(sizes: np.ndarray) -> Penalty:
    """Factors by block shape, under which chance admits a large block as seldom as a single number."""
    degrees = np.maximum(np.outer(*[np.arange(sizes.max() + 1)] * 2), 1)
    return Penalty(sizes, np.sqrt(chdtri(degrees, 0.02) / chdtri(1, 0.02)))
