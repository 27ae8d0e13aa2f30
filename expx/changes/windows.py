"""Edge weights in windows that move through time."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from expx.changes.adjustment import Adjustment
from expx.changes.contrasts import Comparer, Contrast
from expx.changes.correlations import RIDGE, whitening
from expx.changes.decisions import decide
from expx.changes.groups import FEWEST_ROWS, Groups
from expx.changes.sample import GroupedSample, Options, grouped_sample
from expx.data.columns.dates import row_moments
from expx.data.frames import as_frame
from expx.data.messages import DataWarning, warn
from expx.estimators.expxorcist import Expxorcist
from expx.estimators.options import check_selection, named_pairs
from expx.runtime.blas import single_threaded_blas
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers
from expx.solver.problem import distinct_pairs

STEPS_PER_WINDOW = 10
MOST_PERIODS = 4
ROWS_PER_PERIOD = 150
FEWEST_OBSERVED = 10


def rolling(
    table: Any,
    window: int,
    step: int | None = None,
    *,
    edges: Iterable[Any] | None = None,
    fdr: float = 0.1,
    sample_weight: Any = None,
    covariates: Any = None,
    kinds: Any = None,
    subjects: Any = "auto",
    repeats: str = "auto",
    random_state: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Each edge's weight in every `step`-th window of `window` dates, or rows: end, source, target and weight.

    A weight is a signed partial correlation between two functions that are learned once, so windows can be compared.
    `edges` lists the pairs to follow: by default those of the graph of all rows, and those that differ between up to
    four equal periods. The last window ends on the last row. The other options are those of `Expxorcist`.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 900))
    >>> rolling({"x": x, "y": noise + x * np.repeat([1, 0, -1], 300)}, 300, 300)["weight"].round(1).abs().tolist()
    [0.7, 0.0, 0.7]
    """
    check_selection("fdr", fdr, None, None, None)
    frame, workers = as_frame(table)[0], Workers(n_jobs)
    ticks, labels = _ticks(frame)
    ends = _window_ends(len(labels), window, step)
    options = Options(sample_weight, covariates, kinds, subjects, repeats, random_state)
    with single_threaded_blas():
        sample = grouped_sample(frame, Groups(np.minimum(ticks, 0), ["the table"]), options, workers)
        if edges is None:
            with warnings.catch_warnings(action="ignore", category=DataWarning):  # They have just been given.
                edges = _edges_of_all_rows(frame, ticks >= 0, options, fdr, n_jobs)
            periods = _in_periods(sample, ticks[sample.rows.index], window)
        else:
            periods = sample
        adjustment = Adjustment.of(periods, workers)
        contrasts = _contrasts(adjustment, sample, named_pairs(sample.schema, "edges", edges), fdr, workers)
        pairs, windows = list(contrasts), _Windows(ticks[sample.rows.index], ends, window)

        def follow(_: None, pair: tuple[int, int]) -> np.ndarray:
            design, weights = adjustment.design(*pair)
            axes = contrasts[pair].along(False, sample.are_ordered(*pair))[1]
            return windows.correlations(design, weights, axes)

        weights = np.array(workers.map(follow, None, pairs, "Following edges")).reshape(len(pairs), len(ends))
    names, (s, t) = pd.Index(sample.schema.names, tupleize_cols=False), np.array(pairs, int).reshape(-1, 2).T
    return pd.DataFrame(
        {
            "end": labels[ends - 1].repeat(len(pairs)),
            "source": names[np.tile(s, len(ends))],
            "target": names[np.tile(t, len(ends))],
            "weight": weights.T.ravel(),
        }
    )


def _ticks(frame: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the dates, or −1 if it has none, and those dates. Without any, the rows' labels."""
    if (moments := row_moments(frame)) is None:
        return np.arange(len(frame)), frame.index.to_flat_index()
    ticks, _ = pd.factorize(moments.times, sort=True)
    if missing := np.count_nonzero(ticks < 0):
        warn(f"There is no date for {missing:,} row(s), which are left out.")
    firsts = np.unique(ticks, return_index=True)[1][int(missing > 0) :]
    return ticks, pd.to_datetime(moments.local[firsts], unit="s")


def _window_ends(length: int, window: Any, step: Any) -> np.ndarray:
    if not (isinstance(window, Integral) and FEWEST_ROWS <= int(window) <= length):
        raise ValueError(
            f"window must be a whole number from {FEWEST_ROWS} to the table's {length:,} dates or rows, not {window!r}."
        )
    if step is not None and not (isinstance(step, Integral) and int(step) >= 1):
        raise ValueError(f"step must be a whole number, 1 or more, not {step!r}.")
    return np.arange(length, int(window) - 1, -int(step or int(window) // STEPS_PER_WINDOW))[::-1]


def _edges_of_all_rows(frame: pd.DataFrame, used: np.ndarray, options: Options, fdr: float, n_jobs: int | None) -> Any:
    settings = dict(vars(options))
    weights = used * (1 if options.sample_weight is None else np.asarray(options.sample_weight, float))
    del settings["sample_weight"]
    model = Expxorcist(fdr=fdr, n_jobs=n_jobs, **settings).fit(frame, sample_weight=weights)
    return model.edges_[["source", "target"]].to_numpy()


def _in_periods(sample: GroupedSample, ticks: np.ndarray, window: int) -> GroupedSample:
    """The same statistics, with a few equal periods as the groups, so that an edge that comes or goes is found."""
    count = int(np.clip(min((ticks.max() + 1) // window, sample.rows.size // ROWS_PER_PERIOD), 1, MOST_PERIODS))
    periods = pd.factorize(np.searchsorted(np.sort(ticks), ticks) * count // len(ticks), sort=True)[0]
    return replace(sample, groups=periods, coarsening=[own.repeat(periods.max() + 1, 0) for own in sample.coarsening])


def _contrasts(
    adjustment: Adjustment, whole: GroupedSample, pairs: np.ndarray, fdr: float, workers: Workers
) -> dict[tuple[int, int], Contrast]:
    """What sets the direction of each of `pairs`, and of any other that differs between the adjustment's groups."""
    pairs = distinct_pairs(pairs[(whole.penalty.sizes[pairs] > 0).all(1)])
    contrasts = Comparer.of(replace(adjustment, sample=whole)).contrasts(pairs, workers)
    found = {(s, t): each for (s, t), each in zip(pairs.tolist(), contrasts, strict=True) if each is not None}
    if len(adjustment.sample.sizes) > 1:
        periods = decide(adjustment, workers)
        found |= {
            tuple(periods.pairs[e].tolist()): periods.contrasts[e] for e in np.flatnonzero(periods.q_values <= fdr)
        }
    return dict(sorted(found.items()))


class _Windows:
    """The rows in short pieces, so that each window's moments are a difference of two running sums."""

    def __init__(self, ticks: np.ndarray, ends: np.ndarray, window: int) -> None:
        order = np.argsort(ticks, kind="stable")
        limits = np.searchsorted(ticks[order], [ends - window, ends])
        longest = -(-len(ticks) // len(ends))
        bounds = np.union1d(limits, np.arange(0, len(ticks), longest))
        places = bounds[:-1, None] + np.arange(np.diff(bounds).max(initial=0))
        self.rows, self.is_used = order[np.minimum(places, len(ticks) - 1)], places < bounds[1:, None]
        self.limits = np.searchsorted(bounds, limits)

    def _sums(self, pieces: np.ndarray) -> np.ndarray:
        running = np.zeros((len(pieces) + 1, *pieces.shape[1:]))
        np.cumsum(pieces, axis=0, dtype=float, out=running[1:])
        return np.asarray(running[self.limits[1]] - running[self.limits[0]])

    def correlations(self, design: np.ndarray, weights: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """The partial correlation of the last variables' two `axes` in each window; NaN where too few rows have both.

        Each window has its own regression, drawn toward that of all rows by one made-up row for each regressor.
        """
        given, shares = len(design) - axes.shape[1], weights / weights.sum()
        require_memory(32 * len(self.rows) * (given + 3) ** 2, f"Following edges through {len(self.rows):,} steps")
        design = design - (design @ shares)[:, None]
        white = whitening((design[:given] * shares) @ design[:given].T + RIDGE * np.eye(given)) @ design[:given]
        ends = axes @ design[given:]
        variables = np.vstack([np.ones(len(shares)), white, ends - ((ends * shares) @ white.T) @ white])
        pieces = (variables * np.sqrt(weights)).T.astype(np.float32)[self.rows] * self.is_used[..., None]
        moments = self._sums(pieces.mT @ pieces)
        seen = moments[:, 0, 0]
        prior = np.diag(np.append(RIDGE, np.full(given, given)))
        left = moments[:, -2:, -2:] - moments[:, -2:, :-2] @ np.linalg.solve(
            moments[:, :-2, :-2] + prior, moments[:, :-2, -2:]
        )
        variances = left[:, [0, 1], [0, 1]]
        is_known = (seen >= FEWEST_OBSERVED) & (variances > RIDGE * seen[:, None]).all(1)
        return np.where(is_known, left[:, 0, 1] / np.sqrt(np.maximum(variances.prod(1), 1e-300)), np.nan)
