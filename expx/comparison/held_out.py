"""Held-out joint log-likelihood of several density models, on one split and against one measure."""

import time
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from expx.data import DataWarning, as_table
from expx.density import generator

FEWEST_ROWS = 10


def dequantise(table: Any, *, random_state: Any = 0) -> pd.DataFrame:
    """The table's variables as continuous numbers, with every tie spread out by uniform noise.

    One model gives a tied value a mass and another a density, and the two cannot be compared. On this table every
    model has a density. A value on a grid, or the code of a category, is spread over one step. A tie in an otherwise
    continuous column is spread widely enough not to be a spike. Constant columns are left out.

    >>> bool(dequantise({"a": [0, 1, 1, 0], "b": [0.3, 0.1, 0.7, 0.2]})["a"].is_unique)
    True
    """
    taken, rng = as_table(table), generator(random_state)
    columns = zip(taken.schema.columns, taken.values.T, strict=True)
    return pd.DataFrame({column.name: _spread(x, rng) for column, x in columns if column.kind != "constant"})


def _spread(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    seen = ~np.isnan(x)
    levels, level, counts = np.unique(x[seen], return_inverse=True, return_counts=True)
    gaps = np.diff(levels)
    if np.median(counts) > 1 or (counts.max() > 1 and (levels == np.rint(levels)).all()):
        widths = np.minimum(np.append(gaps, np.inf), np.insert(gaps, 0, np.inf)).clip(max=np.median(gaps))
    else:
        widths = (counts > 1) * counts / seen.sum() * np.ptp(np.quantile(levels, [0.25, 0.75]))
    result = x.copy()
    result[seen] += widths[level] * rng.uniform(-0.5, 0.5, len(level))
    return result


def compare(
    table: Any,
    estimators: Mapping[str, Any],
    *,
    test_size: float = 0.3,
    shuffle: bool = True,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Fit a copy of each estimator to part of the dequantised table, and score the rest; best model first.

    `log_likelihood` is the mean over held-out rows, in nats, with its `standard_error`. `gap` is its difference from
    the best model's, and `gap_error` the standard error of that, paired by row. `fit_seconds` includes scoring
    the first row, which completes the fit. Without `shuffle` the last rows are held out, as a time series needs.
    """
    if not estimators:
        raise ValueError("There are no estimators to compare.")
    rng = generator(random_state)
    rows = _complete_rows(dequantise(table, random_state=rng))
    train, test = train_test_split(rows, test_size=test_size, shuffle=shuffle, random_state=rng.integers(2**31))
    if len(test) < 2:
        raise ValueError(f"test_size={test_size!r} holds out one row, and a standard error needs at least two.")
    scores, seconds = {}, {}
    for name, estimator in estimators.items():
        start = time.perf_counter()
        model = clone(estimator).fit(train)
        model.score_samples(test[:1])
        seconds[name] = time.perf_counter() - start
        scores[name] = model.score_samples(test)
    by_row = pd.DataFrame(scores)
    best = by_row.mean(skipna=False).idxmax()
    gaps = by_row.sub(by_row[best], axis=0)
    result = pd.DataFrame(
        {
            "log_likelihood": by_row.mean(skipna=False),
            "standard_error": by_row.sem(),
            "gap": gaps.mean(skipna=False),
            "gap_error": gaps.sem(),
            "fit_seconds": seconds,
        }
    )
    return result.sort_values("log_likelihood", ascending=False).rename_axis("model").reset_index()


def _complete_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Not every model takes missing cells, and all must see the same rows."""
    rows = frame.dropna()
    if len(rows) < FEWEST_ROWS:
        raise ValueError(
            f"A comparison needs at least {FEWEST_ROWS} rows with no missing cell, and the table has {len(rows)}."
        )
    if len(rows) < len(frame):
        message = f"{len(frame) - len(rows):,} of {len(frame):,} rows have missing cells and are not compared."
        warnings.warn(message, DataWarning, stacklevel=3)
    return rows
