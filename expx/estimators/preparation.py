"""From a user's table and options to the designs that a graph is selected on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from expx.data import Column, Table
from expx.data.redundancy import find_derived
from expx.estimators.family import Family
from expx.estimators.options import check_choice, check_factors, check_lags, constraints, named_columns
from expx.rows import REPEATS, Rows
from expx.rows.intake import described_table, require_room
from expx.runtime.devices import array_library
from expx.runtime.workers import Workers
from expx.selection.design import Design
from expx.selection.hidden_causes import find_hidden_causes
from expx.series.filtering import Filtered, filter_series
from expx.solver.problem import distinct_pairs
from expx.statistics.adjustment import without_covariates


@dataclass(frozen=True)
class Prepared:
    """The `table` and `weights` of the density, and a design for each stratum of the `rows`.

    `used` is the table at just those rows, and `adjusted` the one that the designs were made from. Its last columns are
    any hidden factors, and `nodes` is a mask of its columns.
    `adjustments` pairs each covariate with the other columns of the table.
    """

    table: Table
    weights: np.ndarray
    rows: Rows
    used: Table
    nodes: np.ndarray
    designs: list[Design]
    adjustments: np.ndarray
    loadings: np.ndarray
    filtered: Filtered | None
    adjusted: Table


def prepare(estimator: Family, X: Any, sample_weight: Any) -> Prepared:
    """Describe the rows; then take out the past, the covariates and hidden factors, as the options ask."""
    check_choice("repeats", estimator.repeats, REPEATS)
    lags, n_factors = check_lags(estimator.lags), check_factors(estimator.n_factors)
    xp, workers = array_library(estimator.device), Workers(estimator.n_jobs, estimator.client)
    require_room(X, lags)
    options = estimator.required, estimator.forbidden, estimator.covariates
    described = estimator.kinds, estimator.subjects, estimator.repeats, named_columns(estimator.kinds, *options)
    table, weights, rows = described_table(X, sample_weight, workers, *described)
    nodes, required, forbidden = constraints(table.schema, *options)
    adjustments, design_of = required[~nodes[required].all(1)], partial(estimator._design, workers=workers)
    used = replace(table, values=rows.take(table.values))
    protected = ~nodes
    for pairs in (required, forbidden):
        protected[pairs[nodes[pairs].all(1)]] = True
    derived = find_derived(used, protected) if estimator._adjusts else {}

    filtered = filter_series(used, rows, lags, list(derived), design_of, estimator.fdr) if lags else None
    adjusted, graph_rows = (used, rows) if filtered is None else (filtered.news, filtered.rows)
    if estimator._learns:
        adjusted = without_covariates(adjusted, rows.weights, ~nodes, workers)
    loadings = np.zeros((len(nodes), 0))
    if n_factors != 0:
        if not estimator._adjusts or not estimator._continuous:
            raise ValueError(f"{type(estimator).__name__} cannot adjust for hidden factors. Use Expxorcist.")
        usable = nodes & ~np.isin(np.arange(len(nodes)), list(derived))
        loadings, factors = find_hidden_causes(adjusted, graph_rows, usable, n_factors, workers)
        adjusted, nodes, required = _with_factors(adjusted, nodes, required, factors)
        if estimator._learns:
            adjusted = without_covariates(adjusted, rows.weights, np.arange(len(nodes)) >= len(loadings), workers)

    design = design_of(adjusted, graph_rows)
    penalty = replace(design.penalty, required=required, forbidden=forbidden)
    design = replace(design, features=design.features.on(xp), penalty=penalty).without_derived(derived)
    designs = design.strata(adjusted.values)
    return Prepared(table, weights, rows, used, nodes, designs, adjustments, loadings, filtered, adjusted)


def _with_factors(
    table: Table, nodes: np.ndarray, required: np.ndarray, factors: np.ndarray
) -> tuple[Table, np.ndarray, np.ndarray]:
    """The table, its nodes and its required pairs, with the factors as further covariates."""
    count, varying = factors.shape[1], np.flatnonzero(table.schema.varies)
    if not count:
        return table, nodes, required
    schema = replace(table.schema, columns=(*table.schema.columns, *[Column("factor", "continuous")] * count))
    pairs = np.column_stack([np.tile(varying, count), len(nodes) + np.arange(count).repeat(len(varying))])
    wider = Table(np.concatenate([table.values.T, factors.T]).T, schema)
    return wider, np.append(nodes, np.zeros(count, bool)), distinct_pairs(required, pairs)
