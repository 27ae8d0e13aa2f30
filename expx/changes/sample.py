"""A table made ready for comparing its groups of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from expx.changes.groups import GROUPS, Groups, require_rows
from expx.changes.margins import normal_scores, shared_statistics
from expx.data import Schema, Table
from expx.data.columns.dates import is_monotone, row_times
from expx.data.messages import listing, warn
from expx.data.redundancy import find_derived
from expx.data.tallies import find_tallies
from expx.estimators.options import check_choice, constraints, named_columns
from expx.rows import REPEATS, Rows, describe_rows, find_subjects
from expx.rows.intake import SUBJECTS, weighted_table
from expx.rows.subjects import FEWEST_SUBJECTS
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers
from expx.selection.design import block_penalty
from expx.solver.problem import Penalty
from expx.statistics.features import Features
from expx.statistics.strata import within_rows

BYTES_PER_CELL = 120
APART = 1e-9  # Added for each group, so that equal rows of two groups are not taken for copies.


@dataclass(frozen=True)
class Options:
    """What `differences` and `rolling` share with the estimators."""

    sample_weight: Any
    covariates: Any
    kinds: Any
    subjects: Any
    repeats: str
    random_state: Any


@dataclass(frozen=True)
class GroupedSample:
    """Statistics rid of subjects' levels and of their past, with each of the `rows`' group and cluster.

    Only rows of different clusters are independent; None means that all are. `nodes` masks the columns to compare.
    `coarsening` is how ties alone would set each group's correlations with a column apart from the mean ones.
    """

    schema: Schema
    nodes: np.ndarray
    features: Features
    penalty: Penalty
    rows: Rows
    groups: np.ndarray
    clusters: np.ndarray | None
    coarsening: list[np.ndarray]

    @property
    def sizes(self) -> np.ndarray:
        """The effective number of rows in each group."""
        return _sizes(self.rows, self.groups)

    def are_ordered(self, s: int, t: int) -> bool:
        return "categorical" not in (self.schema.columns[s].kind, self.schema.columns[t].kind)


def grouped_sample(frame: pd.DataFrame, groups: Groups, options: Options, workers: Workers) -> GroupedSample:
    check_choice("repeats", options.repeats, REPEATS)
    require_memory(BYTES_PER_CELL * frame.size, f"Comparing {len(frame):,} rows of {frame.shape[1]:,} columns")
    named = named_columns(options.kinds, options.covariates, [groups.column])
    name, subjects = find_subjects(frame, options.subjects, named)
    aside = {column: why for column, why in ((name, SUBJECTS), (groups.column, GROUPS)) if column is not None}
    table, weights = weighted_table(frame, options.sample_weight, workers, kinds=options.kinds, set_aside=aside)
    nodes, required, _ = constraints(table.schema, None, None, options.covariates)
    weights, codes, times = weights * (groups.codes >= 0), groups.codes.clip(0), row_times(frame)
    require_rows(groups, np.bincount(codes, weights, len(groups.labels)))

    scores = _for_describing(table, weights, codes)
    rows = describe_rows(scores, weights, times, _series(codes, times, subjects), options.repeats)
    require_rows(groups, _sizes(rows, codes[rows.index], len(groups.labels)))
    used, codes = replace(table, values=rows.take(table.values)), codes[rows.index]
    features, coarsening = shared_statistics(used, rows, codes, check_random_state(options.random_state), workers)
    features = within_rows(
        replace(features, tallies=find_tallies(used.values)), rows, rows.take(scores.values), workers
    )

    flat = np.bincount(features.owners, np.vecdot(features.values, features.values), len(nodes)) == 0
    if names := [table.schema.names[s] for s in np.flatnonzero(flat & table.schema.varies)]:
        where = "some group" if name is None else "some group, or within subjects"
        warn(f"These columns do not vary within {where}, so their edges are not compared: {listing(names)}.")
    flat[list(find_derived(used, ~nodes))] = True
    if np.count_nonzero(nodes & ~flat) < 2:
        raise ValueError("There is no edge to compare: fewer than two columns vary, and are no copies, in every group.")
    penalty = replace(block_penalty(features.sizes), required=required).without(flat)
    ticks = rows.index if times is None else times[rows.index]
    clusters = _clusters(rows, codes, ticks, None if subjects is None else subjects[rows.index])
    return GroupedSample(table.schema, nodes, features, penalty, rows, codes, clusters, coarsening)


def _for_describing(table: Table, weights: np.ndarray, groups: np.ndarray) -> Table:
    """The table without the groups' marginals, which would pass for memory. A column that it is sorted by stays so."""
    values = normal_scores(table, weights, groups).values
    values += APART * groups[:, None] * (np.array(table.schema.kinds) != "categorical")
    for s, x in enumerate(table.values.T):
        if is_monotone(x):
            values[:, s] = x
    return replace(table, values=values)


def _sizes(rows: Rows, groups: np.ndarray, count: int = 0) -> np.ndarray:
    total, squares = (np.bincount(groups, part, count) for part in (rows.weights, rows.weights**2 / rows.counts))
    levels = 0 if rows.subjects is None else np.bincount(groups[rows.starts[:-1]], minlength=count)
    return np.asarray(total**2 / (squares + 1e-300) - levels)


def _series(groups: np.ndarray, times: np.ndarray | None, subjects: np.ndarray | None) -> np.ndarray | None:
    """Which rows share a level and a past: one subject's in one group, or a group's if the groups run side by side.

    Subjects who are seen about once in each group, as before and after, have no level to take out.
    """
    if subjects is not None:
        cells = subjects * (groups.max() + 1) + groups
        if 2 * np.count_nonzero(np.bincount(cells) == 1) < len(cells):
            return np.asarray(cells)
    if times is not None and pd.Series(groups).groupby(times).nunique().mean() > 1.5:
        return groups
    return None


def _clusters(rows: Rows, groups: np.ndarray, ticks: np.ndarray, subjects: np.ndarray | None) -> np.ndarray | None:
    """Many subjects; or the spells of one group, if groups take many turns; or else stretches of time."""
    if subjects is not None and len(np.unique(subjects)) > FEWEST_SUBJECTS:
        return np.unique(subjects, return_inverse=True)[1]
    ticks = np.unique(ticks, return_inverse=True)[1]
    stretches = int(3 * (ticks.max() + 1) ** 0.5)
    spells = np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
    if rows.subjects is None and rows.counts.max() == 1 and FEWEST_SUBJECTS <= spells[-1] < stretches:
        return spells
    return np.unique(ticks * stretches // (ticks.max() + 1), return_inverse=True)[1] if rows.serial else None
