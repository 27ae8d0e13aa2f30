"""Recover a known graph from a simulated table in which each column has its own curve, and score each estimator."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import expx
import graphs

CURVES = [lambda x: 1.5 * x, lambda x: 3 * x**2 - 1, lambda x: np.sin(2 * np.pi * x), lambda x: 3 * np.abs(x) - 1.5]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=5, help="the side of the square grid")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("graph-recovery"))
    options = parser.parse_args()

    truth = graphs.grid(options.side, options.side)
    curves = [CURVES[node % len(CURVES)] for node in truth]
    table = expx.simulate(truth, options.rows, statistic=curves, node_weight=0, edge_weight=0.5, random_state=0)
    kinds = (expx.Expxorcist, expx.Nonparanormal, expx.GraphicalLasso)
    models = {kind.__name__: kind(random_state=0).fit(table) for kind in kinds}
    scores = pd.DataFrame([graphs.compare(truth, model) for model in models.values()], index=list(models))
    print(scores[["true_positives", "false_positives", "false_negatives", "f1"]].round(2).to_string())

    options.out.mkdir(parents=True, exist_ok=True)
    figure, axes = plt.subplots(1, 4, figsize=(14, 3.8), layout="constrained")
    positions = {node: divmod(node, options.side) for node in truth}
    for ax, (name, graph) in zip(axes, {"Truth": truth, **models}.items(), strict=True):
        ax.set_title(name)
        graphs.plot.network(graph, ["column"] * len(truth), positions=positions, ax=ax)
    figure.savefig(options.out / "graphs.png")
    expx.plot.statistics(models["Expxorcist"], table).savefig(options.out / "statistics.png")
    expx.plot.selection(models["Expxorcist"]).figure.savefig(options.out / "selection.png")
    print(f"Wrote graphs.png, statistics.png and selection.png to {options.out}")


if __name__ == "__main__":
    main()
