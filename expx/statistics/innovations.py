"""What is new in each row of a series: its residual from an autoregression on its own past."""

import numpy as np

from expx.rows.memory import LONGEST_LAG, UNEXPLAINED, autocovariances
from expx.rows.sort_keys import without_keys
from expx.runtime.kernels import kernel

TREND_KNOTS = 8
FITTED_ROWS = 50_000


def fit_trends(series: np.ndarray) -> np.ndarray:
    """A coarse spline in time for each series whose BIC it improves, and else zero."""
    rows = series.shape[1]
    rest = without_keys(series, np.arange(rows)[:, None], TREND_KNOTS)
    gain = rows * np.log((np.vecdot(series, series) + 1e-6) / (np.vecdot(rest, rest) + 1e-6))
    return np.asarray((series - rest) * (gain > TREND_KNOTS * np.log(rows))[:, None])


def fit_autoregressions(series: np.ndarray, keys: np.ndarray, run: int) -> np.ndarray:
    """The (len(series), lags) coefficients, by Levinson's recursion to the order that BIC prefers.

    They are fitted to what the sort `keys` leave, so that a key's effect does not pass for memory. Longer lags than a
    fifth of a typical `run` of rows would fit what centring did to it.
    """
    series, keys = series[:, -FITTED_ROWS:], keys[-FITTED_ROWS:]
    rows, lags = series.shape[1], int(np.clip(run // 5, 1, LONGEST_LAG))
    covariances = autocovariances(without_keys(series, keys, 2), lags).astype(float)
    variance = covariances[:, 0] + (UNEXPLAINED * series.var(1) if keys.shape[1] else 0.0) + 1e-6
    return _levinson(covariances, variance, rows)


@kernel
def _levinson(covariances: np.ndarray, variances: np.ndarray, rows: int) -> np.ndarray:
    count, lags = len(covariances), covariances.shape[1] - 1
    best, coef, earlier = np.zeros((count, lags), np.float32), np.zeros(lags), np.zeros(lags)
    for a in range(count):
        variance, lowest = variances[a], rows * np.log(variances[a])
        for order in range(lags):
            reflection = covariances[a, order + 1]
            for k in range(order):
                earlier[k] = coef[k]
                reflection -= coef[k] * covariances[a, order - k]
            coef[order] = reflection = reflection / variance
            for k in range(order):
                coef[k] -= reflection * earlier[order - 1 - k]
            variance *= max(1.0 - reflection * reflection, 1e-6)
            criterion = rows * np.log(variance) + (order + 1) * np.log(rows)
            if criterion < lowest:
                lowest = criterion
                for k in range(order + 1):
                    best[a, k] = coef[k]
    return best


@kernel
def predict(series: np.ndarray, observed: np.ndarray, coef: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each cell's prediction from earlier rows of its own run, which `starts` bound; 0 where it is not `observed`.

    A missing value is taken to be the last one seen, and the past of a run to be its first.
    """
    lags = coef.shape[1]
    result, known = np.zeros(series.shape, np.float32), np.empty(series.shape[1] + lags, np.float32)
    for a in range(len(series)):
        order = lags
        while order > 0 and coef[a, order - 1] == 0:
            order -= 1
        for run in range(len(starts) - 1 if order else 0):
            first, length, seen = starts[run], starts[run + 1] - starts[run], starts[run]
            while seen < first + length - 1 and not observed[a, seen]:
                seen += 1
            for i in range(-order, length):
                seen = first + i if i >= 0 and observed[a, first + i] else seen
                known[order + i] = series[a, seen]
            out = result[a, first : first + length]
            for k in range(order):
                earlier = known[order - 1 - k :]
                for i in range(length):
                    out[i] += coef[a, k] * earlier[i]
            for i in range(length):
                out[i] *= observed[a, first + i]
    return result
