"""Which series lead which: the edge tests, between each row's innovations and the rows before it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from expx.data import Schema, Table
from expx.edge_tests.intervals import Weights
from expx.edge_tests.procedure import discover
from expx.edge_tests.tester import Tester
from expx.rows import Rows
from expx.runtime.devices import to_host
from expx.selection.design import Design
from expx.selection.scores import monotone_sign
from expx.statistics.dictionary.function import Statistic
from expx.statistics.strata import within_rows

KNOTS = 48
MOST_LEVELS = 100


def find_leads(
    news: Table,
    past: np.ndarray,
    rows: Rows,
    derived: list[int],
    design_of: Callable[[Table, Rows], Design],
    fdr: float,
) -> tuple[pd.DataFrame, dict[tuple[int, int], Statistic]]:
    """The lagged edges, with their ends as positions, and the statistics of each (source, lag) as functions.

    Each is tested given the (lags, rows, columns) `past` alone: given its own row too, a series would seem to lead
    all that moves with the one that it does lead. The `derived` columns lead nothing.
    """
    lags, _, columns = past.shape
    values = np.concatenate([news.values.T, *past.transpose(0, 2, 1)]).T
    # What is new in a row cannot be foreseen, so these rows need no filter. Their clusters still guard the variance.
    plain = replace(rows, serial=False, inflation=1.0)
    design = design_of(Table(values, Schema(news.schema.columns * (lags + 1))), plain)
    is_past, features = np.arange(values.shape[1]) >= columns, design.features.on(np)
    own = np.column_stack([np.flatnonzero(is_past) % columns, np.flatnonzero(is_past)])
    penalty = replace(design.penalty, required=own, predictors=is_past)
    penalty = penalty.without(own[np.isin(own[:, 0], derived), 1])
    within = within_rows(features, plain, values, design.workers)
    gram = to_host(within.least_squares(rows.weights, design.workers).gram)
    tester = Tester.of(within, gram, replace(rows, serial=True), penalty, design.workers)
    usable = penalty.sizes > 0
    found = discover(tester, np.array([usable, usable & ~is_past]), own, own[:0], fdr)

    pairs, q = found.pairs[found.q_values <= fdr], found.q_values[found.q_values <= fdr]
    measured, (lag, source) = Weights.of(tester, pairs), np.divmod(pairs[:, 1], columns)
    weight, ordered = measured.weight, np.array(news.schema.kinds) != "categorical"
    sign = monotone_sign(measured.monotone / weight) * ordered[pairs % columns].all(1)
    edges = pd.DataFrame(
        {"source": source, "target": pairs[:, 0], "lag": lag, "weight": weight, "sign": sign, "q_value": q}
    )
    starts = features.starts
    bases = {
        (at % columns, at // columns): _tabulated(values[:, at], features.values[starts[at] : starts[at + 1]])
        for at in np.flatnonzero(is_past).tolist()
    }
    return edges.sort_values("weight", ascending=False, kind="stable", ignore_index=True), bases


def _tabulated(x: np.ndarray, statistics: np.ndarray) -> Statistic:
    """The function that has these (k, rows) values at `x`, through its levels or some of its quantiles."""
    seen = np.flatnonzero(~np.isnan(x))
    if not len(seen):
        return Statistic(np.zeros(1), np.zeros((1, len(statistics))))
    order = seen[np.argsort(x[seen])]
    if np.count_nonzero(np.diff(x[order])) >= MOST_LEVELS:
        order = order[np.rint((1 - np.cos(np.linspace(0, np.pi, KNOTS))) / 2 * (len(order) - 1)).astype(int)]
    knots, first = np.unique(x[order], return_index=True)
    return Statistic(knots, statistics[:, order[first]].T)
