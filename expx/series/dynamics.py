"""How each column follows the rows before it, as a map between its values and its innovations.

A continuous column is x = mean(past) + scale(past) · innovation. One with a heavy tie at zero has only the scale,
which keeps the tie. A discrete one has a softmax over its levels, and its innovation is a randomised quantile
residual (Dunn and Smyth, 1996).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, softmax

from expx.series.steps import earlier_rows
from expx.series.volatility import next_variance, running_variances
from expx.statistics.dictionary.function import Statistic

UNCHANGED, SHIFTED, SCALED, DISCRETE = range(4)
UNSEEN_SHARE = 1e-9
LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


class Effect(NamedTuple):
    """What the `source`'s value, `lag` rows back, adds to the `target`'s mean in its unit, or to its levels' logits."""

    source: int
    lag: int
    target: int
    function: Statistic


class Outlook(NamedTuple):
    """The (rows, columns) mean and scale that the past implies, and each discrete column's (rows, levels) shares."""

    mean: np.ndarray
    scale: np.ndarray
    shares: dict[int, np.ndarray]


@dataclass(frozen=True)
class Dynamics:
    """Column s has the form forms[s], and is reckoned as (x − centre) / unit.

    `own` (columns, 1 + lags) is each one's intercept and autoregression, and `unforeseen` the variance that this
    explains, which returns where there is no past. `levels` holds a discrete column's values and their own logits.
    Draws are kept above `floor`, and `whole` ones are rounded.
    """

    longest_step: float
    forms: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    own: np.ndarray
    unforeseen: np.ndarray
    volatility: np.ndarray
    floor: np.ndarray
    whole: np.ndarray
    levels: dict[int, np.ndarray]
    effects: list[Effect]

    @property
    def lags(self) -> int:
        return int(self.own.shape[1] - 1)

    def regressors(self, past: np.ndarray) -> np.ndarray:
        """The standardised `past`. A missing value is the nearest one that is known, or else 0."""
        result = (past - self.centre) / self.unit
        for lag, neighbour in [
            *((k, k + 1) for k in range(self.lags - 2, -1, -1)),
            *((k, k - 1) for k in range(1, self.lags)),
        ]:
            result[lag] = np.where(np.isnan(result[lag]), result[neighbour], result[lag])
        return np.nan_to_num(result)

    def expect(self, past: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The standardised means, and the levels' shares, given the (lags, rows, columns) `past`."""
        mean = self.own[:, 0] + np.einsum("kis,sk->is", self.regressors(past), self.own[:, 1:])
        logits = {s: np.tile(table[1], (past.shape[1], 1)) for s, table in self.levels.items()}
        for source, lag, target, function in self.effects:
            total = logits[target] if target in logits else mean[:, target, None]
            total += np.nan_to_num(function(past[lag - 1, :, source]))
        return mean, {s: softmax(each, axis=1) for s, each in logits.items()}

    def residuals(self, values: np.ndarray, mean: np.ndarray, past: np.ndarray) -> np.ndarray:
        """Those that tell of a column's volatility, standardised; NaN for the others."""
        telling = np.where(self.forms == SCALED, values != 0, (self.forms == SHIFTED) & ~np.isnan(past).all(0))
        return np.where(telling, (values - self.centre) / self.unit - mean, np.nan)

    def outlook(self, past: np.ndarray, variance: np.ndarray) -> Outlook:
        mean, shares = self.expect(past)
        scale = np.sqrt(variance + self.unforeseen * np.isnan(past).all(0))
        return Outlook(self.centre + self.unit * mean, np.where(self.moves, self.unit * scale, 1.0), shares)

    @property
    def moves(self) -> np.ndarray:
        """Which columns have a running scale."""
        return np.isin(self.forms, (SHIFTED, SCALED))

    def follow(self, values: np.ndarray, runs: np.ndarray) -> tuple[Outlook, np.ndarray]:
        """Each row's outlook from the rows before it alone, and the variances that the next row would have."""
        past = earlier_rows(values, runs, self.lags)
        variances = running_variances(self.residuals(values, self.expect(past)[0], past), runs, self.volatility)
        return self.outlook(past, variances[:-1]), variances[-1]

    def innovations(self, values: np.ndarray, outlook: Outlook, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's innovation, and what must be added to its log-density to give the cell's."""
        result = (values - outlook.mean) / outlook.scale
        change = -np.log(outlook.scale) * ((self.forms != SCALED) | (values != 0))
        chances = _chances(runs, len(self.levels))
        for (s, shares), chance in zip(outlook.shares.items(), chances.T, strict=True):
            levels, rows = self.levels[s][0], np.arange(len(values))
            at = np.searchsorted(levels, values[:, s]).clip(max=len(levels) - 1)
            below = shares.cumsum(1)[rows, at] - chance * shares[rows, at]
            result[:, s] = np.where(np.isnan(values[:, s]), np.nan, ndtri(below.clip(UNSEEN_SHARE, 1 - UNSEEN_SHARE)))
            share = np.maximum(shares[rows, at] * (levels[at] == values[:, s]), UNSEEN_SHARE)
            change[:, s] = np.log(share) + result[:, s] ** 2 / 2 + LOG_ROOT_TWO_PI
        return result, np.where(np.isnan(values), np.nan, change)

    def filter(self, values: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `innovations` of rows in order."""
        return self.innovations(values, self.follow(values, runs)[0], runs)

    def values(self, innovations: np.ndarray, outlook: Outlook) -> np.ndarray:
        """The inverse of `innovations`, as the table could hold it."""
        result = np.maximum(outlook.mean + outlook.scale * innovations, self.floor)
        for s, shares in outlook.shares.items():
            result[:, s] = self.levels[s][0][(shares.cumsum(1)[:, :-1] < ndtr(innovations[:, [s]])).sum(1)]
        return np.where(self.whole, np.rint(result), result)

    def unroll(self, past: np.ndarray, variance: np.ndarray, innovations: np.ndarray) -> np.ndarray:
        """The (steps, paths, columns) values that such `innovations` make of one (lags, columns) past."""
        past, paths = np.repeat(past[:, None], innovations.shape[1], axis=1), np.empty_like(innovations)
        for step, news in enumerate(innovations):
            outlook = self.outlook(past, variance)
            paths[step] = self.values(news, outlook)
            square = self.residuals(paths[step], (outlook.mean - self.centre) / self.unit, past) ** 2
            variance = next_variance(variance, np.where(np.isnan(square), variance, square), *self.volatility.T)
            past = np.concatenate([paths[step][None], past[:-1]])
        return paths


def _chances(runs: np.ndarray, count: int) -> np.ndarray:
    """`count` uniform numbers for each row, fixed by its subject and its place there: later rows change none."""
    index = np.arange(len(runs))
    keys = (np.cumsum(runs < 0) << 40) + (index - np.maximum.accumulate(index * (runs < 0))) * count
    return np.asarray(pd.util.hash_array((keys[:, None] + np.arange(count)).ravel()) / 2.0**64).reshape(
        len(runs), count
    )
