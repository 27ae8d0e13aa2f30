"""Recognising prices by how they move."""

import numpy as np

from expx.data.columns.kinds import column_blocks

_MIN_STEPS = 40
_RECENT_ROWS = 2000


def find_prices(values: np.ndarray) -> list[int]:
    """The positive columns whose logarithms move like random walks, unless so few do that it may be chance."""
    recent = values[-_RECENT_ROWS:]
    positive = np.flatnonzero(np.fmin.reduce(recent, axis=0) > 0)
    if len(positive) == 0 or len(recent) <= _MIN_STEPS:
        return []
    walks = np.concatenate([_are_walks(block) for block in column_blocks(recent)])
    if 4 * walks.sum() < len(positive) or any(map(_is_sorted_measurement, recent.T)):
        return []
    return np.flatnonzero(walks).tolist()


def _is_sorted_measurement(column: np.ndarray) -> bool:
    """Whether the rows are in the order of this column, and its steps are too irregular for a clock's."""
    steps = np.diff(column)
    return bool(np.all(steps >= 0) or np.all(steps <= 0)) and 2 * len(np.unique(steps.astype(np.float32))) > len(steps)


def _are_walks(block: np.ndarray) -> np.ndarray:
    if (gaps := np.isnan(block)).any():  # Markets that close at different times fill alternate rows.
        block = np.take_along_axis(block, np.argsort(gaps, axis=1, kind="stable"), axis=1)
    with np.errstate(all="ignore"):
        levels = np.log(block)
        steps = np.diff(levels, axis=1)
        n_steps = np.isfinite(steps).sum(axis=1)
        levels -= np.nansum(levels, axis=1, keepdims=True) / np.isfinite(levels).sum(axis=1, keepdims=True)
        rises, falls = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
        steps[np.isnan(steps)] = 0
        travel = np.einsum("ij,ij->i", steps, steps)
        # The ratio is about 2 for independent rows, and about 6 / n for a random walk.
        persistent = travel / np.nansum(levels**2, axis=1) < np.minimum(0.4, 80 / n_steps)
        # Noise around a trend, as in a table sorted by a related column, undoes half of each step.
        # Steps are clipped so that a few jumps, as between batches, do not hide that.
        limit = np.abs(steps).sum(axis=1, keepdims=True) / (rises + falls)[:, None]
        steps = np.clip(steps, -limit, limit)
        lagged = np.einsum("ij,ij->i", steps[:, 1:], steps[:, :-1])
        cumulative = lagged / np.einsum("ij,ij->i", steps, steps) > -0.2
    # A sorted column moves one way only.
    wanders = (4 * np.minimum(rises, falls) >= rises + falls) & (rises + falls >= _MIN_STEPS)
    return persistent & cumulative & wanders & ~np.any(block <= 0, axis=1)
