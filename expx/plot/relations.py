"""The shape of an edge: one column against the other, in the table and in rows drawn from the model.

Both sets of rows go through the same summaries, so the model's curve can be judged against the table's.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from expx.data import check_weights
from expx.data.frames import as_frame
from expx.plot.rulers import Ruler, bins_of, ruler_of
from expx.plot.shapes import Shape, shape_of
from expx.rows import find_subjects
from expx.rows.intake import SUBJECTS
from expx.series.steps import earlier_rows

FACTORS = -1  # Stands among the positions of columns for the hidden factors.
FEWEST_ROWS = 5  # A bin of fewer is left out, so that no summary gives a row away.
BAND = (0.1, 0.9)
MOST_ROWS, MOST_CELLS = 50_000, 20_000_000
FEWEST_DRAWS, MOST_DRAWS, DRAWN_CELLS = 4000, 30_000, 6_000_000
STEPS, SMALLEST_STEP, FEWEST_IN_STEP = 24, 0.02, 20
SHAPE_POINTS, QUANTILE_BINS = 64, 64
ROWS_PER_TERM = 5
CLEARLY_MORE = 1.25
FULL_EXCESS = 3.0


@dataclass(frozen=True)
class Shares:
    """A category's levels as shares of each bin of another column, as (across, up), and NaN where unknown.

    `observed` are the table's and `expected` the model's. `excess` is the logarithm of the table's over what no
    dependence would give, scaled and cut off so that −1 is a third as many rows and 1 is three times as many.
    """

    observed: np.ndarray
    expected: np.ndarray
    excess: np.ndarray


@dataclass(frozen=True)
class View:
    """Heights are places on the vertical ruler, one for each step of the horizontal one, and NaN where unknown.

    `cells` is the table's share of rows in each bin, as (across, up). `observed` is the table's mean, `expected` the
    model's, and `lower` to `upper` the model's central 80%. A category has no heights, and has `shares` instead.
    """

    cells: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    shares: Shares | None = None


@dataclass(frozen=True)
class Relation:
    """Column `up` against column `across`, as it is (`plain`), and less what its other neighbours explain (`held`)."""

    across: int
    up: int
    plain: View
    held: View | None


@dataclass(frozen=True)
class Track:
    """One column in the table's rows and then the model's: each row's place, and its step along a curve."""

    places: np.ndarray
    steps: np.ndarray
    centres: np.ndarray


class Relations:
    """The shapes of the columns and edges of a model that was fitted on `X`. Columns are given by position.

    With `lags`, the positions go on: column s of p, as it was k rows earlier, is s + k·p.
    """

    def __init__(self, model: Any, X: Any, sample_weight: Any = None) -> None:
        values = model.schema_.encode(X)
        self.model, self.width, self.lags = model, values.shape[1], getattr(model, "lags", None) or 0
        self.columns = model.schema_.columns * (self.lags + 1)
        weights = check_weights(sample_weight, len(values))
        self.n_rows, self.missing = len(values), np.isnan(values).mean(axis=0)
        rows, most = np.flatnonzero(weights > 0), min(MOST_ROWS, MOST_CELLS // len(self.columns))
        if len(rows) > most:
            rows = np.random.default_rng(0).choice(rows, most, replace=False)
        self.values, self.weights = np.asfortranarray(values[rows]), weights[rows] / weights[rows].mean()
        if self.lags:
            order, runs = model._order(X)
            past = earlier_rows(values[order], runs, self.lags)[:, np.argsort(order)[rows]]
            self.values = np.asfortranarray(np.hstack([self.values, *past]))
        self.subjects = _subjects(model, X, rows)
        self.covariates = [s for s, column in enumerate(model.schema_.columns) if column.name not in model.graph_]
        self.shape, self.ruler = cache(self._shape), cache(self._ruler)
        self.track, self.terms = lru_cache(1024)(self._track), lru_cache(64)(self._terms)
        self.regression = lru_cache(1024)(self._regression)

    def is_drawable(self, s: int) -> bool:
        return self.columns[s].kind != "constant" and not np.isnan(self.values[:, s]).all()

    def of(self, source: Hashable, target: Hashable, lag: int = 0) -> Relation | None:
        """The shape of the edge between two named columns, the clearer way round; none if one has no values."""
        s, t = self.model.schema_.index(source) + lag * self.width, self.model.schema_.index(target)
        if not (self.is_drawable(s) and self.is_drawable(t)):
            return None
        if not lag and self._claim_to_run_across(t, s) > CLEARLY_MORE * self._claim_to_run_across(s, t):
            s, t = t, s
        return self.between(s, t)

    def between(self, s: int, t: int) -> Relation:
        """The shape of an edge with column s across and column t up."""
        heights, held = self.track(t).places, None
        if self.columns[t].kind != "categorical" and (others := self._explained(t, apart_from=s)) is not None:
            held = self._view(s, t, heights - others, is_held=True)
        return Relation(s, t, self._view(s, t, heights, is_held=False), held)

    @cached_property
    def draws(self) -> np.ndarray:
        """Encoded rows from the model, or none if it has no joint density. With `lags` they are a series."""
        if not hasattr(self.model, "sample"):
            return self.values[:0]
        count = int(np.clip(DRAWN_CELLS // self.width, FEWEST_DRAWS, MOST_DRAWS))
        rows = self.model.schema_.encode(self.model.sample(count, random_state=0))
        return np.hstack([rows, *earlier_rows(rows, np.arange(count), self.lags)])

    def _shape(self, s: int) -> Shape:
        return (
            self.shape(s % self.width) if s >= self.width else shape_of(self.model, s, self.values[:, s], SHAPE_POINTS)
        )

    def _ruler(self, s: int) -> Ruler:
        return ruler_of(self.shape(s).scale, self.values[:, s % self.width])

    def _track(self, s: int) -> Track:
        ruler = self.ruler(s)
        places = ruler.place(np.r_[self.values[:, s], self.draws[:, s]]).astype(np.float32)
        filled = np.nan_to_num(places)
        if ruler.scale.labels is not None:
            steps, centres = bins_of(filled, ruler.n_bins), (np.arange(ruler.n_bins) + 0.5) / ruler.n_bins
        else:
            present = places if s < self.width else self.track(s % self.width).places  # A column keeps its steps.
            known = present[~np.isnan(present)]
            step_of_bin = _merged(np.bincount(bins_of(known, STEPS), minlength=STEPS))
            steps = step_of_bin[bins_of(filled, STEPS)]
            centres = _means(step_of_bin[bins_of(known, STEPS)], known, None, step_of_bin[-1] + 1, FEWEST_ROWS)
        return Track(places, np.where(np.isnan(places), -1, steps).astype(np.int16), centres)

    def _claim_to_run_across(self, s: int, t: int) -> float:
        """Levels without amounts run across. Otherwise the column that says more of the other's mean and spread."""
        if (kind := self.columns[s].kind) in ("categorical", "binary"):
            return 100.0 * self.ruler(s).n_bins if kind == "categorical" else 10.0
        steps, heights = self.track(s).steps[: len(self.values)], self.track(t).places[: len(self.values)]
        both = (steps >= 0) & ~np.isnan(heights)
        if not both.any():
            return 0.0
        steps, heights, size = steps[both], heights[both], len(self.track(s).centres)
        centre = _means(steps, heights, None, size, 1)[steps]
        spread = _means(steps, abs(heights - centre), None, size, 1)[steps]
        return float((centre.var() + spread.var()) / (heights.var() + 1e-12))

    def _terms(self, s: int) -> np.ndarray:
        """The column's place and statistics, centred, as (terms, rows). A missing cell counts as an average one."""
        shape, places = self.shape(s), self.track(s).places
        if self.columns[s].kind == "categorical":
            terms = (self.track(s).steps == np.arange(1, self.ruler(s).n_bins)[:, None]).astype(np.float32)
        else:
            points = self.ruler(s).place(shape.scale.points)
            nearest = bins_of((np.nan_to_num(places) - points[0]) / (np.ptp(points) or 1), len(points))
            terms = np.vstack([places, shape.curves.T.astype(np.float32)[:, nearest]])
        known = ~np.isnan(places)
        terms -= terms[:, : len(self.values)][:, known[: len(self.values)]].mean(axis=1, keepdims=True)
        terms[:, ~known] = 0
        return terms

    @cached_property
    def _factor_sums(self) -> np.ndarray:
        nodes = enumerate(map(self.model.schema_.index, self.model.graph_))
        return np.asarray(sum(self._loaded(s, node) for node, s in nodes))

    def _loaded(self, s: int, node: int) -> np.ndarray:
        """A column's part in the sums that stand for the hidden factors, as (factors, rows)."""
        if not self.is_drawable(s):
            return np.zeros((1, 1), np.float32)
        place = self.terms(s)[0]
        return np.outer(self.model.factors_.iloc[node], place / (place[: len(self.values)].std() or 1)).astype(
            np.float32
        )

    def _predictors(self, t: int, is_lead: bool) -> Iterator[tuple[int, np.ndarray]]:
        """What to hold fixed for column t, the most needed first. A lead is tested given the past alone."""
        schema, name = self.model.schema_, self.columns[t].name
        edges = sorted(self.model.graph_[name].items(), key=lambda edge: -edge[1]["weight"])
        present = [] if is_lead else [*self.covariates, *(schema.index(other) for other, _ in edges)]
        if not is_lead and getattr(self.model, "factors_", np.empty(0)).size:
            yield FACTORS, self._factor_sums - self._loaded(t, self.model.factors_.index.get_loc(name))
        past = [s + lag * self.width for s in (t, *present) for lag in range(1, self.lags + 1)]
        leads = self.model.lagged_edges_.itertuples() if self.lags else ()
        leading = [schema.index(lead.source) + lead.lag * self.width for lead in leads if lead.target == name]
        for s in filter(self.is_drawable, dict.fromkeys([*past[: self.lags], *present, *leading, *past])):
            yield s, self.terms(s)

    def _regression(self, t: int, is_lead: bool) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """An additive fit of column t to its predictors: their coefficients, and its values."""
        size = len(self.values)
        heights = self.track(t).places[:size]
        known, terms = ~np.isnan(heights), dict[int, np.ndarray]()
        room = known.sum() / ROWS_PER_TERM
        for s, block in self._predictors(t, is_lead):
            if len(block) <= room:
                terms[s] = block
                room -= len(block)
        if not terms:
            return {}, np.zeros(0)
        stacked = np.vstack(list(terms.values()))
        design = self._within(stacked[:, :size][:, known].astype(float), known)
        weighted = design * self.weights[known]
        gram = weighted @ design.T
        ridge = np.diag(gram.diagonal() / known.sum() + 1e-9)
        slopes = np.linalg.solve(gram + ridge, weighted @ (heights[known] - heights[known].mean())).astype(np.float32)
        ends = np.cumsum([len(block) for block in terms.values()])
        fitted = slopes @ stacked
        if self.subjects is not None:
            left = (heights - fitted[:size])[known]
            fitted[np.flatnonzero(known)] += left - left.mean() - self._within(left[None], known)[0]
            fitted[size:] = np.nan  # The model's rows belong to no subject.
        return dict(zip(terms, np.split(slopes, ends[:-1]), strict=True)), fitted

    def _within(self, terms: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The (terms, rows) less each subject's mean, if there are subjects."""
        if self.subjects is None:
            return terms
        subjects, weights = self.subjects[rows], self.weights[rows]
        return np.array([x - _means(subjects, x, weights, subjects.max() + 1, 1)[subjects] for x in terms])

    def _varies_within_subjects(self, s: int) -> bool:
        places = self.track(s).places[: len(self.values)]
        known = ~np.isnan(places)
        return bool(self._within(places[None, known], known).std() > 1e-4)

    def _explained(self, t: int, apart_from: int) -> np.ndarray | None:
        """What the other neighbours add to column t in each row, if there are any."""
        slopes, fitted = self.regression(t, apart_from >= self.width)
        if apart_from not in slopes or (len(slopes) < 2 and self.subjects is None):
            return None
        if self.subjects is not None and not all(map(self._varies_within_subjects, (t, apart_from))):
            return None
        return np.asarray(fitted - slopes[apart_from] @ self.terms(apart_from))

    def _view(self, s: int, t: int, heights: np.ndarray, *, is_held: bool) -> View:
        track, size, kind = self.track(s), len(self.values), self.columns[t].kind
        rows = np.flatnonzero((track.steps[:size] >= 0) & ~np.isnan(heights[:size]))
        n_steps, weights, shape = len(track.centres), self.weights[rows], (self.ruler(s).n_bins, self.ruler(t).n_bins)
        cell = bins_of(track.places[rows], shape[0]) * shape[1] + bins_of(heights[rows], shape[1])
        counts, masses = (np.bincount(cell, each, shape[0] * shape[1]).reshape(shape) for each in (None, weights))
        cells = np.where(counts >= FEWEST_ROWS, masses, 0) / max(weights.sum(), 1e-300)
        unknown = np.full(n_steps, np.nan)
        drawn = size + np.flatnonzero(~np.isnan(heights[size:]) & (track.steps[size:] >= 0))
        if kind == "categorical":
            cell = bins_of(track.places[drawn], shape[0]) * shape[1] + bins_of(heights[drawn], shape[1])
            shares = _shares(counts, masses, np.bincount(cell, minlength=counts.size).reshape(shape))
            return View(cells, unknown, unknown, unknown, unknown, shares)
        observed = _means(track.steps[rows], heights[rows], weights, n_steps, FEWEST_ROWS)
        steps, heights = track.steps[drawn].astype(np.intp), heights[drawn]
        expected = _means(steps, heights, None, n_steps, FEWEST_IN_STEP)
        if kind == "binary":
            return View(cells * (not is_held), observed, expected, unknown, unknown)
        on_levels = self.ruler(t).scale.labels is not None and not is_held
        band = _quantiles(steps, heights, n_steps, shape[1] if on_levels else QUANTILE_BINS)
        return View(cells, observed, expected, *np.where(np.isnan(expected), np.nan, band))


def _subjects(model: Any, X: Any, rows: np.ndarray) -> np.ndarray | None:
    """The subject of each of the rows as a number, if the fit had subjects and `X` names them."""
    names = [name for name, reason in model.schema_.ignored.items() if reason == SUBJECTS]
    if not names or names[0] not in (frame := as_frame(X)[0]):
        return None
    return np.asarray(find_subjects(frame, names[0], set())[1])[rows]


def _shares(counts: np.ndarray, masses: np.ndarray, drawn: np.ndarray) -> Shares:
    """From the number and the weight of the table's rows in each cell, and the number of the model's."""
    observed = np.where(counts >= FEWEST_ROWS, masses / masses.sum(axis=1, keepdims=True).clip(1e-300), np.nan)
    totals, overall = drawn.sum(axis=1, keepdims=True), (masses.sum(axis=0) / (masses.sum() or 1)).clip(1e-300)
    # A cell that is left out is often the rarest of all, so it is shaded for the most rows that it could hold.
    at_most = np.minimum((FEWEST_ROWS - 1) / counts.sum(axis=1, keepdims=True).clip(1), overall)
    excess = np.log(np.where(np.isnan(observed), at_most, observed) / overall) / np.log(FULL_EXCESS)
    return Shares(observed, drawn / np.where(totals >= FEWEST_IN_STEP, totals, np.nan), excess.clip(-1, 1))


def _merged(counts: np.ndarray) -> np.ndarray:
    """Number the bins so that each run of equal numbers holds enough rows for a steady mean."""
    enough = max(SMALLEST_STEP * counts.sum(), FEWEST_IN_STEP)
    steps, step, held, left = [], 0, 0, counts.sum()
    for count in counts.tolist():
        if held >= enough and left >= enough:
            step, held = step + 1, 0
        steps.append(step)
        held, left = held + count, left - count
    return np.array(steps)


def _means(steps: np.ndarray, x: np.ndarray, weights: np.ndarray | None, size: int, fewest: int) -> np.ndarray:
    counts = np.bincount(steps, minlength=size)
    masses = counts if weights is None else np.bincount(steps, weights, size)
    totals = np.bincount(steps, x if weights is None else x * weights, size)
    return np.asarray(totals / np.where(counts >= fewest, masses, np.nan))


def _quantiles(steps: np.ndarray, heights: np.ndarray, size: int, n_bins: int) -> np.ndarray:
    """The ends of `BAND` in each step, as (2, steps), with the rows of a bin spread evenly through it."""
    counts = np.bincount(steps * n_bins + bins_of(heights, n_bins), minlength=size * n_bins).reshape(size, n_bins)
    wanted = np.multiply.outer(BAND, counts.sum(axis=1))[:, :, None]
    return np.asarray(((wanted - counts.cumsum(axis=1) + counts) / np.maximum(counts, 1e-9)).clip(0, 1).mean(axis=2))
