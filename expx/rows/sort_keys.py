"""Columns that set the order of the rows. They follow their past as a series does, but that is not memory."""

import numpy as np

ONE_WAY = 0.95  # The share of a key's steps that go the same way. A table may be several sorted ones, end to end.
FEWEST_STEPS = 20
MOST_KEYS = 6
MOST_KNOTS = 24


def find_sort_keys(values: np.ndarray, starts: np.ndarray, unordered: np.ndarray, dated: bool) -> np.ndarray:
    """The columns by which the rows are sorted, each within the runs of those before it, or which cycle exactly.

    The first runs are those that `starts` bound.
    Rows in order of date have only calendar columns as keys, and a quantity that grows steadily is a series.
    """
    steps = np.diff(values, axis=0)
    rises, falls = steps > 0, steps < 0
    changes, open_ = rises | falls, np.ones(values.shape[1], bool)
    if dated:
        open_ = 2 * (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(0) < len(values)
    keys = [s for s in np.flatnonzero(open_ & _restarts(values)).tolist() if _cycles(values[:, s])][:MOST_KEYS]
    inside = np.ones(len(steps), bool)
    inside[starts[1:-1] - 1] = False
    while len(keys) < MOST_KEYS:
        open_[keys] = False
        up, down = np.count_nonzero(rises[inside], axis=0), np.count_nonzero(falls[inside], axis=0)
        one_way = np.minimum(up, down) <= (1 - ONE_WAY) * (up + down) * (up + down >= FEWEST_STEPS)
        for s in np.flatnonzero(unordered & open_ & (2 * (up + down) < len(values))).tolist():
            runs = np.column_stack([np.r_[0, np.cumsum(~inside)], values[:, s]])[~np.isnan(values[:, s])]
            one_way[s] |= np.any(np.diff(runs, axis=0), axis=1).sum() < len(np.unique(runs, axis=0))
        # Within many short runs, a few steps go one way by chance.
        found = np.flatnonzero(open_ & one_way & (up + down >= max(1, 0.25 * np.count_nonzero(~inside))))
        if not len(found):
            break
        keys.append(int(found[np.argmin((up + down)[found])]))
        inside &= ~changes[:, keys[-1]]
    return np.array(keys, np.int64)


def _restarts(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.any((values[1:] == values[0]) & (values[:-1] != values[0]), axis=0))


def _cycles(x: np.ndarray) -> bool:
    same = x == x[0]
    starts = np.flatnonzero(same[1:] & ~same[:-1]) + 1
    period = starts[1] - starts[0] if len(starts) > 1 else len(x)
    return bool(len(x) - period >= FEWEST_STEPS and np.array_equal(x[period:], x[:-period]))


def without_keys(series: np.ndarray, keys: np.ndarray, clock_knots: int = MOST_KNOTS) -> np.ndarray:
    """What is left of each row of `series` after a regression on linear splines in the ranks of the columns `keys`.

    Evenly spaced values may be a clock, and a fine spline in time hides much of any memory: they get `clock_knots`.
    """
    if not keys.shape[1]:
        return series
    splines = []
    for key in keys.T:
        levels, rank = np.unique(key, return_inverse=True)
        steps = np.diff(levels)
        is_clock = 2 * len(levels) > len(key) and np.allclose(steps, steps[:1], rtol=0.01, atol=0)
        smooth = min(clock_knots if is_clock else MOST_KNOTS, max(3, len(key) // 10))
        knots = len(levels) if len(levels) <= min(2 * MOST_KNOTS, len(key) / 3) else smooth
        place = rank * ((knots - 1) / max(len(levels) - 1, 1))
        splines.append(np.maximum(1 - np.abs(place - np.arange(knots)[:, None]), 0))
    basis = np.concatenate(splines)
    coef = series @ basis.T @ np.linalg.pinv(basis @ basis.T, rcond=1e-9, hermitian=True)
    return np.asarray(series - coef @ basis, series.dtype)
