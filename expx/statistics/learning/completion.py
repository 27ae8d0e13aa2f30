"""What every column's statistics span, whatever was learned: its normal score, and all the contrasts of a category."""

from typing import NamedTuple

import numpy as np

from expx.runtime.devices import library_of, to_host
from expx.statistics.dictionary.basis import Dictionary

SMALLEST_REMAINDER = 0.002


class Statistics(NamedTuple):
    """Column s has the orthonormal statistics tables[s, :sizes[s]], given at the states of its grid.

    `trend` and `spread` are each one's correlation with its column's normal score and with that score's size.
    """

    tables: np.ndarray
    sizes: np.ndarray
    trend: np.ndarray
    spread: np.ndarray


def complete(dictionary: Dictionary, tables: np.ndarray, sizes: np.ndarray, smoothest: int = 0) -> Statistics:
    """Append what the statistics tables[s, :sizes[s]] lack, and then the `smoothest` few of the dictionary."""
    mass, score = to_host(dictionary.mass), to_host(dictionary.tabulate(dictionary.references[:, :1]))
    every, categories = np.arange(len(sizes)), np.flatnonzero(dictionary.unordered)
    tables, sizes = _extend(tables, sizes, score, mass, every)
    for columns, count in ((every, smoothest), (categories, dictionary.tables.shape[2])):
        if len(columns) and count:
            functions = to_host(dictionary.tables[library_of(dictionary.tables).asarray(columns), :, :count])
            tables, sizes = _extend(tables, sizes, functions.transpose(0, 2, 1), mass, columns)
    size = np.abs(score[:, 0]) - (np.abs(score[:, 0]) * mass).sum(1, keepdims=True)
    size /= np.sqrt((size**2 * mass).sum(1, keepdims=True) + 1e-6)
    used = np.arange(tables.shape[1]) < sizes[:, None]
    trend, spread = (np.einsum("skj,sj->sk", tables, mass * shape)[used] for shape in (score[:, 0], size))
    return Statistics(tables.astype(np.float32), sizes, trend, spread)


def _extend(
    tables: np.ndarray, sizes: np.ndarray, functions: np.ndarray, mass: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Append to some `columns`' statistics whatever of their (columns, k, states) `functions` they do not yet span."""
    room = np.zeros((len(tables), max(sizes.max(), 1) + functions.shape[1], tables.shape[2]))
    room[:, : sizes.max()], sizes, mass = tables[:, : sizes.max()], sizes.copy(), mass[columns]
    for function in functions.transpose(1, 0, 2):
        own = room[columns]
        rest = function - ((own @ (function * mass)[..., None]) * own).sum(1)
        variance = (rest**2 * mass).sum(1)
        new = variance > SMALLEST_REMAINDER
        room[columns[new], sizes[columns[new]]] = rest[new] / np.sqrt(variance[new, None])
        sizes[columns[new]] += 1
    return room[:, : max(sizes.max(), 1)], sizes
