"""Rules that hold in every row, such as "a non-smoker has no cigarettes", and which a smooth fit would only near."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from expx.density.fitting.basis import Basis

MOST_STATES = 16
MOST_COLUMNS = 1000
# A rule counts when independent columns would have broken it this often, and once more for each e-fold of pairs.
EXCEPTIONS = 2.0


class Exclusion(NamedTuple):
    """Column `s` is never in `state` while column `t` is in `other`."""

    s: int
    state: int
    t: int
    other: int


def node_states(basis: Basis) -> np.ndarray:
    """The state of each node: each atom is one, and all other values together are one more."""
    atom = ~np.isnan(basis.atom_scores)
    number = atom.cumsum() - 1
    return np.asarray(np.where(atom | np.roll(atom, 1), number, atom.sum()))


def find_exclusions(bases: Sequence[Basis], z: np.ndarray, weights: np.ndarray) -> list[Exclusion]:
    """The pairs of states ruled out because one column's state fixes the other's. Each is listed both ways round."""
    states = {s: each for s, basis in enumerate(bases) if 0 < (each := node_states(basis)).max() < MOST_STATES}
    columns = np.array(list(states)[:MOST_COLUMNS], int)
    if len(columns) < 2:
        return []
    sizes = np.array([states[s].max() + 1 for s in columns])
    first, owner = sizes.cumsum() - sizes, np.repeat(np.arange(len(columns)), sizes)
    marks = np.zeros((len(owner), len(z)), np.float32)
    for start, s in zip(first, columns, strict=True):
        seen = np.flatnonzero(~np.isnan(z[:, s]))
        marks[start + states[s][bases[s].locate(z[seen, s])[0]], seen] = np.sqrt(weights[seen])
    together = marks @ marks.T
    by_column = sparse.csr_array((np.ones(len(owner)), (np.arange(len(owner)), owner)))
    # Entry (a, b) of each is about the rows in state a that have b's column.
    rows, options = ((table @ by_column)[:, owner] for table in (together, together > 0))
    expected = rows * rows.T / np.maximum((by_column.T @ rows)[owner], 1e-9)
    missed = (np.where(together > 0, 0, expected) @ by_column)[:, owner]
    ruled_out = (options == 1) & (together == 0) & (missed > EXCEPTIONS + 2 * np.log(len(owner)))
    a, b = np.nonzero((ruled_out | ruled_out.T) & (owner[:, None] != owner))
    parts = columns[owner[a]], a - first[owner[a]], columns[owner[b]], b - first[owner[b]]
    return [Exclusion(*each) for each in np.transpose(parts).tolist()]
