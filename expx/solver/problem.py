"""What the path needs to know of a family of node problems."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

_PAIR_KEY = np.array([1 << 32, 1])


@dataclass
class Block:
    """The state of some consecutive nodes, which a problem improves in place."""

    nodes: range
    rows: np.ndarray  # Node b of the block owns the rows rows[b]:rows[b + 1] of `coef` and `gradient`.
    coef: np.ndarray
    gradient: np.ndarray
    working: np.ndarray
    loss: np.ndarray
    residual: np.ndarray


class Problem(Protocol):
    """For each node s, a smooth loss in coefficients that fall into one group for each column t."""

    @property
    def starts(self) -> np.ndarray:
        """Group t owns the features starts[t]:starts[t + 1]."""

    @property
    def outputs(self) -> np.ndarray:
        """Node s owns the rows outputs[s]:outputs[s + 1] of the coefficients."""

    @property
    def own_factor(self) -> float:
        """The penalty factor of a node's own group: infinite where it has none."""

    @property
    def work(self) -> int:
        """The multiplications in one gradient of every node."""

    def improve(
        self, block: Block, pending: np.ndarray, thresholds: np.ndarray, tolerance: np.ndarray, max_steps: int
    ) -> None:
        """Solve the pending nodes on their working sets, then refresh their loss, residual and whole gradient."""

    def log_loss(self, loss: np.ndarray) -> np.ndarray:
        """Each node's mean negative log-likelihood, up to a constant, given its loss."""

    def on_host(self) -> Problem:
        """The same problem with its arrays in the host's memory."""

    def on_device(self, xp: Any) -> Any:
        """The same loss for the batched solver, on the array library `xp`."""


def _no_pairs() -> np.ndarray:
    return np.empty((0, 2), np.int64)


def among(pairs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which of `pairs` are in `others`."""
    return np.isin(pairs @ _PAIR_KEY, others @ _PAIR_KEY)


def distinct_pairs(*lists: np.ndarray) -> np.ndarray:
    """The pairs in any of the lists, in order."""
    return np.column_stack(np.divmod(np.unique(np.concatenate(lists) @ _PAIR_KEY), _PAIR_KEY[0]))


@dataclass(frozen=True)
class Penalty:
    """A factor for each edge: `by_size[k_s, k_t]` for groups of those sizes, 0 if required, infinite if forbidden."""

    sizes: np.ndarray
    by_size: np.ndarray | None = None
    required: np.ndarray = field(default_factory=_no_pairs)
    forbidden: np.ndarray = field(default_factory=_no_pairs)
    predictors: np.ndarray | None = None  # If given, it marks the only columns that a regression may use.

    def without(self, columns: np.ndarray) -> Penalty:
        """Leave these columns out of every regression."""
        sizes = self.sizes.copy()
        sizes[columns] = 0
        return replace(self, sizes=sizes)

    def factors(self, nodes: range, own: float, xp: Any = np) -> Any:
        """The (len(nodes), p) factors of a block, with `own` on the diagonal, on the array library `xp`."""
        here, largest = np.arange(nodes.start, nodes.stop), int(self.sizes.max()) + 1
        by_size = np.ones((largest, largest)) if self.by_size is None else self.by_size.copy()
        by_size[0] = by_size[:, 0] = np.inf
        sizes = self.sizes.astype(np.int64)
        result = xp.asarray(by_size.take(sizes, axis=1))[xp.asarray(sizes[here])]
        for pairs, factor in ((self.required, 0.0), (self.forbidden, np.inf)):
            for s, t in (pairs.T, pairs.T[::-1]) if len(pairs) else ():
                inside = (s >= nodes.start) & (s < nodes.stop) & (sizes[s] > 0) & (sizes[t] > 0)
                result[xp.asarray(s[inside] - nodes.start), xp.asarray(t[inside])] = factor
        if self.predictors is not None:
            result[:, xp.asarray(np.flatnonzero(~self.predictors))] = np.inf
        result[xp.arange(len(here)), xp.asarray(here)] = xp.asarray(np.where(sizes[here] > 0, own, np.inf))
        return result
