"""How many independent observations each row stands for, given its copies and its weight."""

import numpy as np
import pandas as pd

from expx.data import Table
from expx.data.columns.kinds import HEAVY_TIE_SHARE

REPEATS = ("auto", "count", "ignore")
RARE_TIE = 0.05  # The expected number of chance copies below which a row's repeats are no evidence.
FEWEST_RARE_ROWS = 20
ATOM_EXCESS = 4
QUICK_COLUMNS = 8
MOST_CELLS = 5_000_000


def count_observations(table: Table, weights: np.ndarray, repeats: str) -> tuple[np.ndarray, np.ndarray]:
    """The weights, with those of mere copies moved to the first of them, and the observations in each row.

    Whole weights are repeats. Rows too unusual to be tied by chance count once, however often they occur, and how
    often they do occur tells how many times the rest of the table was copied.
    """
    counts = weights.copy() if np.all(weights == np.rint(weights)) else (weights > 0).astype(float)
    used = np.flatnonzero(weights)
    values = table.values if len(used) == len(weights) else table.values[used]
    if repeats == "count" or (counts.max() == 1 and _all_differ(row_hashes(values[:, :QUICK_COLUMNS]))):
        return weights, counts
    hashes = row_hashes(values)
    _, first, pattern = np.unique(hashes, return_index=True, return_inverse=True)
    copies = np.bincount(pattern, counts[used])
    if copies.max() == 1:
        return weights, counts
    rare = np.ones(len(first), bool) if repeats == "ignore" else _are_rare(values[first], hashes[first])
    if repeats == "auto" and rare.any():  # A row of zeros, or one that fills much of the table, is a state of its own.
        is_atom = (copies >= HEAVY_TIE_SHARE * copies.sum()) | ~np.nan_to_num(values[first]).any(1)
        rare &= ~(is_atom & (copies > ATOM_EXCESS * np.median(copies[rare])))
    # Among a few patterns of levels, unusual ones mean only that the columns depend on each other.
    if repeats == "auto" and "continuous" not in table.schema.kinds and rare.sum() < FEWEST_RARE_ROWS:
        return weights, counts
    if rare.any():
        counts[used] *= (np.where(rare, 1.0, np.maximum(copies / copies[rare].mean(), 1.0)) / copies)[pattern]
    keeper = np.arange(len(weights))
    keeper[used] = np.where(rare[pattern], used[first][pattern], used)
    return np.bincount(keeper, weights, len(weights)), np.bincount(keeper, counts, len(weights))


def _are_rare(distinct: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Which of the `distinct` rows chance would hardly repeat.

    If a of the other n rows share one part of a row, and b the rest of it, about a·b / n would share it all.
    """
    columns, expected = distinct.shape[1], np.zeros(len(distinct))
    singles = [range(s, s + 1) for s in range(0, columns, -(-columns * len(distinct) // MOST_CELLS))]
    for part in (range(columns // 2), *singles):
        own = row_hashes(distinct, part)
        alike = _others_alike(own)
        # Where most values of a column are tied, it is rounded, and a value that is alone is so by luck.
        alike = np.maximum(alike, np.mean(alike > 0) * (len(part) == 1))
        expected = np.maximum(expected, alike * _others_alike(hashes - own) / len(distinct))
    return expected < RARE_TIE


def row_hashes(values: np.ndarray, columns: range | None = None) -> np.ndarray:
    """A number for each row that only equal rows share. It is a sum over the `columns`, by default all of them."""
    total = np.zeros(len(values), np.uint64)
    for s in range(values.shape[1]) if columns is None else columns:
        bits = np.where(np.isnan(values[:, s]), np.inf, values[:, s] + 0.0).view(np.uint64)
        total += pd.util.hash_array(bits + np.uint64(s + 1))
    return total


def _all_differ(hashes: np.ndarray) -> bool:
    return bool(np.all(np.diff(np.sort(hashes))))


def _others_alike(hashes: np.ndarray) -> np.ndarray:
    kinds = pd.factorize(hashes)[0]
    return np.asarray(np.bincount(kinds)[kinds] - 1.0)
