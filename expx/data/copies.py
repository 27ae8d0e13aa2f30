"""Columns that are copies of each other, up to a change of units, found without comparing every pair."""

import numpy as np
import pandas as pd

from expx.data.columns.kinds import Map, column_blocks

# Wide enough for a multiple that was rounded to single precision.
_TOLERANCE = 1e-6
# Any two columns of two rows are copies, and short discrete ones often are by chance.
_MIN_ROWS = 5


def find_copies(values: np.ndarray, each: Map = map) -> list[list[int]]:
    """Groups of columns with y = a·x + b and the same missing cells. Constant columns are left out.

    Copies have the same standardised values up to sign, and so the same projection on a random direction. Only
    columns whose projections are neighbours in sorted order are compared in full.
    """
    direction = np.random.default_rng(0).standard_normal(len(values))
    fingerprints = np.concatenate(list(each(lambda block: _fingerprints(block, direction), column_blocks(values))))
    order = np.argsort(fingerprints)
    close = np.diff(fingerprints[order]) <= 5 * _TOLERANCE
    bounds = np.flatnonzero(np.diff(close, prepend=False, append=False)).reshape(-1, 2)
    return sorted(group for start, stop in bounds for group in _confirm(values, sorted(order[start : stop + 1])))


def _standardise(block: np.ndarray) -> np.ndarray:
    """Each row centred and of unit length, with 0 for missing cells; NaN if it is constant or too short."""
    missing = np.isnan(block)
    n_present = block.shape[1] - missing.sum(axis=1, keepdims=True)
    lowest = np.fmin.reduce(block, axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        scaled = block - lowest
        scaled /= np.fmax.reduce(block, axis=1, keepdims=True) - lowest  # so that squares cannot overflow
        scaled[missing] = 0
        scaled -= scaled.sum(axis=1, keepdims=True) / n_present
        scaled[missing] = 0
        length = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))[:, None]
        scaled /= np.where(n_present >= _MIN_ROWS, length, np.nan)
    return scaled


def _fingerprints(block: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return np.abs(np.einsum("ij,j->i", _standardise(block), direction))


def _confirm(values: np.ndarray, candidates: list[int]) -> list[list[int]]:
    groups: list[list[int]] = []
    for candidate in candidates:
        for group in groups:
            if _are_copies(values[:, [group[0], candidate]].T):
                group.append(int(candidate))
                break
        else:
            groups.append([int(candidate)])
    return [group for group in groups if len(group) > 1]


def _are_copies(pair: np.ndarray) -> bool:
    first, second = _standardise(pair)
    gap = np.linalg.norm(first - np.sign(first @ second) * second)
    if not (gap <= _TOLERANCE and np.array_equal(*np.isnan(pair))):
        return False
    # One wild row makes any two columns that share it look alike, so their ranks must agree too.
    first, second = _standardise(pd.DataFrame(pair.T).rank().to_numpy().T)
    return bool(abs(first @ second) > 0.99)
