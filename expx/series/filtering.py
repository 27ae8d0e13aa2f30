"""From a table in time to its dynamics, its lagged edges and its innovations."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from expx.data import Table
from expx.rows import Rows, with_memory
from expx.selection.design import Design
from expx.series.dynamics import DISCRETE, Dynamics
from expx.series.fitting import own_dynamics, with_leads
from expx.series.leads import find_leads
from expx.series.steps import earlier_rows, longest_step, run_lengths

ROWS_PER_LAG = 5


class Filtered(NamedTuple):
    """`news` is the table that the graph is found on, and `innovations` the one that the density is fitted to.

    They differ in the columns that stand as they are in the first: a discrete one's innovation is randomised, which
    would blur its edges, and one that the order or the subject fixes has none.
    """

    dynamics: Dynamics
    edges: pd.DataFrame
    news: Table
    rows: Rows
    innovations: Table


def filter_series(
    table: Table, rows: Rows, lags: int, derived: list[int], design_of: Callable[[Table, Rows], Design], fdr: float
) -> Filtered:
    """The `table` holds just these `rows`. `design_of` gives a table's statistics."""
    values, longest = table.values, longest_step(rows.times, rows.subjects)
    runs = run_lengths(len(values), rows.times, rows.subjects, longest=longest)
    if (steps := np.count_nonzero(runs >= lags)) < ROWS_PER_LAG * (lags + 1):
        raise ValueError(
            f"lags={lags} needs at least {ROWS_PER_LAG * (lags + 1)} rows that follow {lags} other(s) of the same "
            f"subject with no gap in time, and the table has {steps}."
        )
    past, dynamics = earlier_rows(values, runs, lags), own_dynamics(table, rows.weights, runs, lags, longest)
    stands = (dynamics.forms == DISCRETE) | ~np.any(np.abs(values - past[0]) > 0, axis=0)
    stands[list(rows.keys)] = True

    def news(innovations: np.ndarray) -> Table:
        return replace(table, values=np.asfortranarray(np.where(stands, values, innovations)))

    own_news = news(dynamics.filter(values, runs)[0])
    edges, bases = find_leads(own_news, past, rows, [*derived, *rows.keys], design_of, fdr)
    dynamics = with_leads(dynamics, values, rows.weights, runs, edges[["source", "lag", "target"]].to_numpy(), bases)
    innovations = np.asfortranarray(dynamics.filter(values, runs)[0])
    columns = tuple(
        replace(column, kind="continuous", labels=None) if form == DISCRETE else column
        for column, form in zip(table.schema.columns, dynamics.forms, strict=True)
    )
    for_density = Table(innovations, replace(table.schema, columns=columns))
    graph_table = news(innovations) if stands.any() else for_density
    return Filtered(dynamics, edges, graph_table, with_memory(rows, graph_table), for_density)
