"""Which edges differ between groups of rows, and whether the graphs differ at all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from expx.changes.adjustment import Adjustment
from expx.changes.decisions import decide
from expx.changes.groups import find_groups
from expx.changes.sample import Options, grouped_sample
from expx.data import Schema
from expx.data.frames import as_frame
from expx.estimators.options import check_selection
from expx.runtime.blas import single_threaded_blas
from expx.runtime.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EDGES_SHOWN = 10


@dataclass(frozen=True)
class Setup:
    """The options of a comparison, and what it found the columns and the rows to be. It holds no row."""

    schema: Schema
    fdr: float
    repeats: str
    is_weighted: bool
    is_serial: bool


@dataclass(frozen=True, repr=False, eq=False)
class Differences:
    """How the graphs of some groups differ.

    Attributes:
        edges: the edges that differ, surest first: source, target, `weight_<group>` for each group, q_value and kind.
        p_value: for the hypothesis that no edge differs.
        all_edges: the same for every edge, with whether it `differs`.
        sizes: the number of rows in each group.
        nodes: the columns' names.
        setup: how the comparison was made.
    """

    edges: pd.DataFrame
    p_value: float
    all_edges: pd.DataFrame
    sizes: pd.Series
    nodes: list[Any]
    setup: Setup

    def __repr__(self) -> str:
        groups = ", ".join(f"{label} ({size:,} rows)" for label, size in self.sizes.items())
        count = f"{len(self.edges):,} of {len(self.all_edges):,} edges differ{'s' * (len(self.edges) == 1)}"
        shown = self.edges.head(EDGES_SHOWN).to_string(
            index=False, float_format="{:.2f}".format, formatters={"q_value": "{:.2g}".format}
        )
        heading = f"Groups: {groups}.\nThat the graphs are the same has p = {self.p_value:.2g}, and {count}."
        return f"{heading}\n{shown}" if len(self.edges) else heading

    def graph(self, group: Any) -> nx.Graph:
        """One group's weights on `all_edges`, as in a fitted `graph_`. The attribute `highlight` marks a difference."""
        if f"weight_{group}" not in self.all_edges:
            raise ValueError(f"There is no group {group!r}. The groups are {self.sizes.index.tolist()}.")
        graph, weights = nx.Graph(), self.all_edges[f"weight_{group}"]
        graph.add_nodes_from(self.nodes)
        for edge, weight in zip(self.all_edges.itertuples(), weights, strict=True):
            sign = int(np.sign(weight)) * (edge.kind == "monotone")
            kind = {1: "positive", -1: "negative", 0: edge.kind.replace("monotone", "positive")}[sign]
            graph.add_edge(edge.source, edge.target, weight=abs(weight), sign=sign, kind=kind, highlight=edge.differs)
        return graph

    def plot(self, labels: Any = None, *, figure: Figure | None = None) -> Figure:
        """Draw the groups on one layout, with the differences marked. `labels` colour the nodes."""
        from expx.changes.pictures import draw_groups

        return draw_groups({label: self.graph(label) for label in self.sizes.index}, self.sizes, labels, figure)


def differences(
    table: Any,
    by: Any,
    *,
    fdr: float = 0.1,
    sample_weight: Any = None,
    covariates: Any = None,
    kinds: Any = None,
    subjects: Any = "auto",
    repeats: str = "auto",
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Differences:
    """Test which edges differ between groups of rows, at the false discovery rate `fdr`.

    `by` is a column, a label for each row, or one or more dates, each of which starts a new group. Columns are ranked
    within each group, so their units and marginals do not count. The other options are those of `Expxorcist`.

    >>> x, noise = np.random.default_rng(0).normal(size=(2, 600))
    >>> ward = np.repeat(["east", "west"], 300)
    >>> table = {"x": x, "y": noise + x**2 * (ward == "east"), "ward": ward}
    >>> differences(table, by="ward").edges[["source", "target", "kind"]].values.tolist()
    [['x', 'y', 'curved']]
    """
    check_selection("fdr", fdr, None, None, None)
    frame, workers = as_frame(table)[0], Workers(n_jobs)
    groups = find_groups(frame, by)
    with single_threaded_blas():
        options = Options(sample_weight, covariates, kinds, subjects, repeats, random_state)
        sample = grouped_sample(frame, groups, options, workers)
        found = decide(Adjustment.of(sample, workers), workers)
    differs = found.q_values <= fdr
    shown = np.flatnonzero(differs | (found.pooled <= fdr))
    pairs, names = found.pairs[shown], pd.Index(sample.schema.names, tupleize_cols=False)
    ordered = [sample.are_ordered(s, t) for s, t in pairs]
    measured = [found.contrasts[e].along(differs[e], both) for e, both in zip(shown, ordered, strict=True)]
    weights = np.array([each[0] for each in measured]).reshape(-1, len(groups.labels))
    edges = pd.DataFrame(
        {
            "source": names[pairs[:, 0]],
            "target": names[pairs[:, 1]],
            **{f"weight_{label}": column for label, column in zip(groups.labels, weights.T, strict=True)},
            "q_value": found.q_values[shown],
            "kind": np.where(ordered, np.where([each[2] for each in measured], "monotone", "curved"), "categorical"),
            "differs": differs[shown],
        }
    )
    edges = edges.iloc[np.lexsort([-np.ptp(weights, axis=1), edges["q_value"]])].reset_index(drop=True)
    sizes = pd.Series(
        np.bincount(groups.codes[groups.codes >= 0]), pd.Index(groups.labels, name=groups.column), name="rows"
    )
    differing = edges[edges["differs"]].drop(columns="differs")
    setup = Setup(sample.schema, fdr, repeats, sample_weight is not None, bool(sample.rows.serial))
    return Differences(differing, found.p_value, edges, sizes, names[sample.nodes].tolist(), setup)
