"""A finished study: its tables and its figure."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import graphs
from expx.study.design import Design, Trial
from expx.study.journal import Outcomes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CASE = ["graph", "statistic", "n_samples"]
KEY = [*CASE, "method", "replicate"]
PANEL_INCHES = 3.4
TITLES = {"nodewise": "published Expxorcist", "expxorcist": "Expxorcist", "glasso": "graphical lasso"}


@dataclass(frozen=True, eq=False)
class RocStudy:
    """Two tidy tables, keyed by graph, statistic, n_samples, method and replicate.

    `results` adds auc, average_precision and seconds. `curves` adds fpr and tpr, with a row for each corner of a curve.
    """

    results: pd.DataFrame
    curves: pd.DataFrame

    def summary(self, measure: str = "auc") -> pd.DataFrame:
        """The mean of a column of `results` over replicates, with a row for each case and a column for each method."""
        return self.results.pivot_table(measure, CASE, "method", sort=False).rename_axis(columns=None)

    def plot(self, *, band: float = 0.8, figure: Figure | None = None) -> Figure:
        """A panel of mean curves for each case, in bands that hold the central share `band` of the replicates."""
        from graphs.plot._canvas import LITERAL, add_legend

        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(layout="constrained")
        counts = self.results[CASE].nunique()
        across = counts["n_samples"] if counts["n_samples"] > counts["statistic"] else counts["statistic"]
        down = counts.prod() // across
        figure.set_size_inches(PANEL_INCHES * max(across, 1.3), PANEL_INCHES * max(down, 1.3) + 0.5)
        order = CASE if across == counts["n_samples"] else ["graph", "n_samples", "statistic"]
        panels, cases = figure.subplots(down, across, squeeze=False), self.curves.set_index(order)
        for ax, case in zip(panels.flat, product(*(self.results[name].unique() for name in order)), strict=True):
            points = cases[cases.index == case].reset_index()
            methods = {
                TITLES.get(str(method), method): [_curve(one) for _, one in replicates.groupby("replicate")]
                for method, replicates in points.groupby("method", sort=False)
            }
            graphs.plot.roc(methods, band=band, legend=False, ax=ax)
            lines = ax.lines[: len(methods)]
            areas = [f"{np.mean([curve.auc for curve in curves]):.2f}" for curves in methods.values()]
            add_legend(ax, zip(lines, areas, strict=True), loc="lower right", title="AUC", title_fontsize="small")
            ax.set_title("{graph}, {statistic}, n = {n_samples:,}".format(**points.iloc[0]), fontsize=11, **LITERAL)
            ax.set_aspect("auto")  # The layout engine misplaces the titles of axes with a fixed shape.
            ax.label_outer()
        key = figure.legend(lines, ["x"] * len(lines), loc="outside upper center", ncols=across + 1, frameon=False)
        for text, name in zip(key.get_texts(), methods, strict=True):
            text.set(text=name, **LITERAL)
        return figure


def _curve(points: pd.DataFrame) -> graphs.RocCurve:
    fpr, tpr = points["fpr"].to_numpy(), points["tpr"].to_numpy()
    return graphs.RocCurve(fpr, tpr, np.full(len(fpr), np.nan), float(np.trapezoid(tpr, fpr)))


def tabulate(design: Design, done: Mapping[Trial, Outcomes]) -> RocStudy:
    """Put the outcomes in the design's order, whatever the order in which they were computed."""
    keys = product(design.graphs, design.statistics, design.n_samples, design.methods, range(design.replicates))
    records = [
        dict(zip(KEY, (graph, statistic, size, method, replicate), strict=True))
        | done[Trial(graph, statistic, size, replicate)][method]
        for graph, statistic, size, method, replicate in keys
    ]
    table, rates = pd.DataFrame(records), ["fpr", "tpr"]
    curves = table[KEY + rates].explode(rates, ignore_index=True).astype(dict.fromkeys(rates, float))
    return RocStudy(table.drop(columns=rates), curves)
