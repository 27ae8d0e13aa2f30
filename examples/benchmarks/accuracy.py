"""How well the default estimator recovers graphs, beside pyhuge's nonparanormal lasso.

    python examples/benchmarks/accuracy.py [DATA]

Simulated models are drawn afresh. DATA is a folder of further sets: scorecard/*.npz (X, truth), folders with data.csv
and edges.csv, and folders with data.csv[.gz] and groups.csv.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyhuge

import expx
import graphs

Tables = list[tuple[np.ndarray, np.ndarray]]
DRAWS = 10
SHAPES = [
    lambda x: np.cos(3 * np.pi * x),
    lambda x: 2 * np.abs(x) - 1,
    np.sign,
    lambda x: 1.3 * np.sin(2 * np.pi * x**2),
    lambda x: 1.7 * x,
    lambda x: 2 * np.exp(-30 * (x - 0.2) ** 2) - 0.5,
]


def simulated() -> Iterator[tuple[str, Tables]]:
    """Models that are drawn here."""
    rng, chain, grid = np.random.default_rng(2), graphs.chain(50), graphs.grid(5, 10)
    assorted = {"statistic": list(rng.choice(np.array(SHAPES), 50)), "edge_weight": rng.choice([-1, 1], 85)}
    for name, graph, rows, options in [
        ("sine chain", chain, 200, {"statistic": "sine"}),
        ("bumps chain", chain, 200, {"statistic": "bumps"}),
        ("bumps grid", grid, 1000, {"statistic": "bumps"}),
        ("flat sine chain", chain, 200, {"statistic": "sine", "node_weight": 0, "edge_weight": 1.5}),
        ("assorted grid", grid, 200, {**assorted, "node_weight": 0}),
        ("Gaussian grid", grid, 200, {"statistic": "gaussian"}),
        ("Gaussian hubs", graphs.hub(50), 300, {"statistic": "gaussian"}),
        ("Ising grid", grid, 200, {"statistic": "ising"}),
    ]:
        truth = nx.to_numpy_array(graph)
        yield name, [(expx.simulate(graph, rows, random_state=500 + seed, **options), truth) for seed in range(DRAWS)]


def from_files(data: Path) -> Iterator[tuple[str, Tables]]:
    """The sets with a known graph."""
    for path in sorted(data.glob("scorecard/*.npz")):
        with np.load(path) as file:
            yield path.stem, list(zip(file["X"].astype(float), file["truth"], strict=True))
    for path in sorted(data.glob("*/edges.csv")):
        table, truth = pd.read_csv(path.with_name("data.csv")), nx.from_pandas_edgelist(pd.read_csv(path))
        truth.add_nodes_from(table)
        yield path.parent.name, [(table.to_numpy(), nx.to_numpy_array(truth, nodelist=list(table)))]


def recovery(tables: Tables) -> dict[str, float]:
    """Mean average precision and F1, and the pooled share of false edges."""
    rows = []
    for X, truth in tables:
        model = expx.Expxorcist(random_state=0).fit(X)
        path = pyhuge.huge(pyhuge.huge_npn(X, verbose=False), nlambda=40, lambda_min_ratio=0.05, verbose=False).path
        found = graphs.compare(truth, model.graph_)
        ours, theirs = (graphs.precision_recall(truth, scores).auc for scores in (model.edge_scores_, sum(path)))
        rows.append((ours, theirs, found.f1, found.false_positives, len(model.edges_)))
    ours, theirs, f1, false, edges = np.mean(rows, axis=0)
    return {"AP": ours, "pyhuge AP": theirs, "F1": f1, "edges": edges, "false share": false / max(edges, 1e-9)}


def empty_shares() -> dict[str, float]:
    """The share of 200 × 50 tables of noise that give no edge."""
    rng, shape = np.random.default_rng(3), (200, 50)
    noises = {
        "Gaussian": lambda: rng.normal(size=shape),
        "Student t(2)": lambda: rng.standard_t(2, shape),
        "Poisson(0.7)": lambda: rng.poisson(0.7, shape),
        "80% zeros": lambda: rng.normal(size=shape) * (rng.random(shape) < 0.2),
    }
    return {
        name: float(np.mean([expx.Expxorcist(random_state=0).fit(draw()).edges_.empty for _ in range(100)]))
        for name, draw in noises.items()
    }


def groupings(data: Path) -> Iterator[dict[str, object]]:
    """Clusters against known groups, and how many of the 20 strongest edges stay within one."""
    from sklearn.metrics import adjusted_rand_score

    for path in sorted(data.glob("*/groups.csv")):
        groups = pd.read_csv(path, index_col="name")["group"]
        table = expx.data.read_table(
            next(p for p in sorted(path.parent.iterdir()) if p.name.startswith(("data", "full")))
        )
        model = expx.Expxorcist(random_state=0).fit(table)
        labels, top = graphs.cluster(model, random_state=0), model.edges_.head(20)
        known = groups.index.intersection(labels.index)
        within = int(np.sum(top["source"].map(groups) == top["target"].map(groups)))
        index = adjusted_rand_score(groups[known], labels[known])
        yield {"set": path.parent.name, "edges": len(model.edges_), "ARI": index, "top 20 within": within}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    data = parser.parse_args().data
    warnings.simplefilter("ignore", expx.data.DataWarning)
    for sets in [from_files(data), simulated()] if data else [simulated()]:
        print(pd.DataFrame({name: recovery(tables) for name, tables in sets}).T.round(3), end="\n\n", flush=True)
    if data:
        print(pd.DataFrame(groupings(data)).round(3), end="\n\n", flush=True)
    print("Tables of noise with no edge:", empty_shares())


if __name__ == "__main__":
    main()
