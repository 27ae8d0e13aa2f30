"""Which earlier row each row follows."""

import numpy as np

LONGEST_STEP = 5.0  # In usual steps: a long weekend is a step among days, but a night is none among hours.


def longest_step(times: np.ndarray | None, subjects: np.ndarray | None) -> float:
    """The most time that may pass within a run of rows, which are in order."""
    if times is None:
        return np.inf
    steps = np.diff(times)[slice(None) if subjects is None else np.diff(subjects) == 0]
    return LONGEST_STEP * float(np.median(steps[steps > 0])) if np.any(steps > 0) else np.inf


def run_lengths(length: int, times: np.ndarray | None, subjects: np.ndarray | None, *, longest: float) -> np.ndarray:
    """How many steps lead up to each row without a gap in time; −1 marks the first row of a subject."""
    first = np.arange(length) == 0 if subjects is None else np.diff(subjects, prepend=-1) != 0
    broken = first if times is None else first | ~(np.diff(times, prepend=np.nan) <= longest)
    index = np.arange(length)
    return np.where(first, -1, index - np.maximum.accumulate(index * broken))


def earlier_rows(values: np.ndarray, runs: np.ndarray, lags: int) -> np.ndarray:
    """(lags, rows, columns): the row that is one step back, then two, and so on; NaN where there is none."""
    past = np.full((lags, values.shape[1], len(values)), np.nan).transpose(0, 2, 1)
    for lag in range(1, lags + 1):
        past[lag - 1, lag:] = values[:-lag]
        past[lag - 1, runs < lag] = np.nan
    return past
