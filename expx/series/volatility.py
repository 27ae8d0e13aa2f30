"""A running scale for each series: Harvey and Chakravarty's Beta-t-GARCH, which one wild value hardly moves.

    v′ = level + persistence · (v − level) + reaction · (w · r² − v),    w = (ν + 1) / (ν + r² / v)

Its parameters are the columns (level, persistence, reaction) of one array. A residual of NaN tells nothing.
"""

from itertools import product
from typing import Any

import numpy as np

from expx.runtime.kernels import kernel, subroutine

DEGREES = 6.0
PERSISTENCES = (0.85, 0.94, 0.98, 0.995, 0.999)
REACTIONS = (0.02, 0.04, 0.07, 0.12, 0.2)
EVIDENCE = 3.0  # In nats, which a moving scale must gain over a constant one.
LEVEL_STEPS = 12
POOLING = 3.0  # The typical column counts for each one as this many more series.


@subroutine
def row_weight(square: Any, variance: Any) -> Any:
    """What Student's likelihood makes of a row with this squared residual."""
    return (DEGREES + 1.0) / (DEGREES + square / variance)


@subroutine
def next_variance(variance: Any, square: Any, level: Any, persistence: Any, reaction: Any) -> Any:
    return level + persistence * (variance - level) + reaction * (row_weight(square, variance) * square - variance)


def fit_volatility(residuals: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The (columns, 3) parameters, by Student's likelihood on a grid."""
    squares = np.ascontiguousarray(residuals.T**2)
    seen = ~np.isnan(squares)
    known, count = np.where(seen, squares, 0.0), np.maximum(seen.sum(1), 1)
    level = (np.sqrt(known).sum(1) / count) ** 2
    floor = 1e-4 * level + 1e-12
    for _ in range(LEVEL_STEPS):
        level = (row_weight(known, (level + floor)[:, None]) * known).sum(1) / count + floor
    grid = np.array([(0.0, 0.0), *product(PERSISTENCES, REACTIONS)])
    scores = _log_likelihoods(squares, runs, level, grid)
    scores += POOLING * (scores - scores[:, :1]).mean(0)
    scores[:, 0] += EVIDENCE
    return np.column_stack([level, grid[scores.argmax(1)]])


def running_variances(residuals: np.ndarray, runs: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """(rows + 1, columns): each row's squared scale from the rows before it alone, and last that of the next row."""
    return _filter_all(np.ascontiguousarray(residuals.T**2), runs, np.ascontiguousarray(parameters)).T


@subroutine
def _filter(
    squares: np.ndarray, runs: np.ndarray, level: float, persistence: float, reaction: float, out: np.ndarray
) -> None:
    variance = level
    for i in range(len(squares)):
        out[i] = variance = level if runs[i] < 0 else variance
        square = squares[i] if squares[i] == squares[i] else variance
        variance = next_variance(variance, min(square, 1e300), level, persistence, reaction)
    out[len(squares)] = variance


@kernel
def _filter_all(squares: np.ndarray, runs: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    result = np.empty((len(squares), squares.shape[1] + 1))
    for s in range(len(squares)):
        _filter(squares[s], runs, parameters[s, 0], parameters[s, 1], parameters[s, 2], result[s])
    return result


@kernel
def _log_likelihoods(squares: np.ndarray, runs: np.ndarray, levels: np.ndarray, grid: np.ndarray) -> np.ndarray:
    result, variances = np.zeros((len(squares), len(grid))), np.empty(squares.shape[1] + 1)
    for s in range(len(squares)):
        for g in range(len(grid)):
            _filter(squares[s], runs, levels[s], grid[g, 0], grid[g, 1], variances)
            for i in range(squares.shape[1]):
                if squares[s, i] == squares[s, i]:
                    tail = (1.0 + min(squares[s, i] / variances[i], 1e20) / DEGREES) ** (DEGREES + 1.0)
                    result[s, g] -= 0.5 * np.log(tail * variances[i] / levels[s])
    return result
