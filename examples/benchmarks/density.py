"""Accuracy and speed of the joint density: python examples/benchmarks/density.py DATA [PART ...]

DATA holds scorecard/*.npz and the tables that are named below.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer

import graphs
from expx import Expxorcist, Gaussian, Nonparanormal, simulate
from expx.comparison import dequantise
from expx.data import DataWarning

RETURNS = {"futures": "futures_daily/data.csv", "stocks": "sp500/data.csv.gz"}
OTHERS = {
    "titanic": "everyday/titanic.csv",
    "penguins": "everyday/penguins.csv",
    "mpg": "everyday/mpg.csv",
    "diamonds": "everyday/diamonds.csv.gz",
    "sachs": "sachs/data.csv",
    "brca": "brca/data.csv",
}
ESTIMATORS = (Expxorcist, Nonparanormal, Gaussian)
SPLIT = 0.25  # A larger daily move is a stock split.


def fit(table: Any) -> Expxorcist:
    return Expxorcist(random_state=0).fit(table)


def read_returns(path: Path) -> pd.DataFrame:
    return pd.read_csv(path).select_dtypes("number")


def normalisation(_: Path) -> None:
    for graph, points in ((nx.path_graph(2), 600), (nx.cycle_graph(3), 140)):
        for statistic, reach in (("gaussian", 7.0), ("bumps", 1.1)):
            weight = 0.4 if statistic == "gaussian" else 1.0
            model = fit(simulate(graph, 2000, statistic=statistic, edge_weight=weight, random_state=0))
            axis, step = np.linspace(-reach, reach, points, retstep=True)
            lattice = np.stack(np.meshgrid(*[axis] * len(graph)), axis=-1).reshape(-1, len(graph))
            total = np.exp(model.score_samples(lattice)).sum() * step ** len(graph)
            print(f"{statistic}, {len(graph)} columns, {len(model.edges_)} edges: integral {total:.4f}")


def truth(_: Path) -> None:
    chain = nx.path_graph(20)
    rows = simulate(chain, 15_000, statistic="gaussian", edge_weight=0.45, random_state=0)
    covariance = np.linalg.inv(np.eye(20) - 0.45 * nx.to_numpy_array(chain))
    shortfall = stats.multivariate_normal(cov=covariance).logpdf(rows[5000:]).mean() - fit(rows[:5000]).score(
        rows[5000:]
    )
    print(f"Gaussian chain: {shortfall / 20:.4f} nats a column short of the truth")

    rows = simulate(chain, 12_000, statistic="sine", node_weight=0, edge_weight=1.5, random_state=0)
    sines, curve = np.sin(4 * np.pi * rows[2000:]), np.sin(4 * np.pi * np.linspace(-1, 1, 400, endpoint=False))
    message = np.zeros(len(curve))
    for _step in range(19):
        message = special.logsumexp(1.5 * np.outer(curve, curve) + message, axis=1, b=1 / len(curve))
    true_gain = 1.5 * (sines[:, 1:] * sines[:, :-1]).sum(axis=1).mean() - special.logsumexp(message, b=1 / len(curve))
    share = (fit(rows[:2000]).score(rows[2000:]) + 20 * np.log(2)) / true_gain
    print(f"sine chain: {share:.1%} of the true model's gain over independent columns")


def samples(_: Path) -> None:
    for statistic in ("gaussian", "sine"):
        rows = simulate(graphs.grid(4, 5), 5000, statistic=statistic, node_weight=0, random_state=0)
        model = fit(rows)
        drawn = model.sample(5000, random_state=1)
        distance = max(stats.ks_2samp(a, b).statistic for a, b in zip(rows.T, drawn.T, strict=True))
        before, after = ({frozenset(edge) for edge in m.graph_.edges} for m in (model, fit(drawn)))
        strong = {frozenset(edge) for edge in graphs.grid(4, 5).edges}
        print(
            f"{statistic} grid: largest KS distance {distance:.3f}; {len(before)} edges, {len(after)} on the samples, "
            f"{len(before & after)} shared, of which {len(before & after & strong)} of the {len(strong)} true ones"
        )


def real_tables(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Returns in their order; other tables shuffled, without their incomplete rows, and cut to 3,000."""
    for name, path in RETURNS.items():
        yield name, read_returns(data / path)
    for name, path in {**OTHERS, "cancer": None}.items():
        table = pd.read_csv(data / path) if path else load_breast_cancer(as_frame=True).data
        table = table.drop(columns=["deck", "name"], errors="ignore").dropna()
        yield name, table.sample(min(len(table), 3000), random_state=0).reset_index(drop=True)


def held_out(data: Path) -> None:
    for name, table in real_tables(data):
        rows = dequantise(table.select_dtypes("number"))
        cut = int(0.7 * len(rows))
        for estimator in ESTIMATORS:
            model = estimator(random_state=0).fit(rows[:cut])
            conditional, joint = model.conditional_log_density(rows[cut:]).mean(), model.score(rows[cut:])
            print(f"{name} {estimator.__name__}: joint {joint / rows.shape[1]:.3f}, conditional {conditional:.3f}")


def likeness(data: Path) -> None:
    for name, table in real_tables(data):
        for estimator in ESTIMATORS if name in RETURNS else ESTIMATORS[:1]:
            model = estimator(random_state=0).fit(table)
            real, drawn = model.schema_.encode(table), model.schema_.encode(model.sample(4000))
            errors = (stats.spearmanr(real)[0] - stats.spearmanr(drawn)[0])[np.triu_indices(real.shape[1], 1)]
            figures = {"correlations": np.sqrt(np.mean(errors**2)), "KS": stats.ks_2samp(real, drawn).statistic.max()}
            if name in RETURNS:
                real, drawn = (rows.clip(-SPLIT, SPLIT).mean(axis=1) for rows in (real, drawn))
                figures |= {"volatility": drawn.std() / real.std()}
                figures |= {"VaR": np.quantile(drawn, 0.01) / np.quantile(real, 0.01)}
            print(f"{name} {estimator.__name__}:", *(f"{label} {value:.3f}" for label, value in figures.items()))


def coverage(_: Path) -> None:
    for statistic in ("gaussian", "sine", "bumps"):
        rows = simulate(graphs.grid(3, 4), 3000, statistic=statistic, random_state=0)
        model, test = fit(rows[:2000]), rows[2000:]
        hidden = np.where(np.random.default_rng(0).random(test.shape) < 0.3, np.nan, test)
        for label, table in (("all others", test), ("70% of the others", hidden)):
            ends = [model.predict_interval(table, s) for s in range(test.shape[1])]
            covered = np.mean([(end.lower <= x) & (x <= end.upper) for end, x in zip(ends, test.T, strict=True)])
            print(f"{statistic}, given {label}: 90% intervals cover {covered:.1%}")


def imputation(data: Path) -> None:
    for name in ("noisy-tree", "gaussian-grid"):
        errors = []
        for seed, table in enumerate(np.load(data / "scorecard" / f"{name}.npz")["X"].astype(float)):
            hide = np.random.default_rng(seed).random(table.shape) < 0.1
            gappy = np.where(hide, np.nan, table)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                peer = IterativeImputer(random_state=0).fit_transform(gappy)
            fills = (fit(gappy).impute(gappy), peer)
            errors.append([np.sqrt(np.mean(((fill - table) / table.std(axis=0))[hide] ** 2)) for fill in fills])
        print("{}: standardised RMSE {:.3f}, IterativeImputer {:.3f}".format(name, *np.mean(errors, axis=0)))


def timed(task: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return task(), time.perf_counter() - start


def time_queries(table: pd.DataFrame) -> dict[str, float]:
    """The seconds that a fit takes, and then each query in turn. The first of them fits the density."""
    model, fitting = timed(partial(fit, table))
    first, second = table.columns[:2]
    given, values = {first: table[first].quantile(0.1)}, np.linspace(*table[second].quantile([0, 1]), 81)
    gappy = table[:200].mask(np.random.default_rng(0).random(table[:200].shape) < 0.1)
    queries = {
        "first 1,000 samples": partial(model.sample, 1000),
        "next 1,000": partial(model.sample, 1000),
        "1,000 given a column": partial(model.sample, 1000, given),
        "first score": partial(model.score, table),
        "next score": partial(model.score, table),
        "conditional_log_density": partial(model.conditional_log_density, table),
        "blame": partial(model.blame, table),
        "interval given all others": partial(model.predict_interval, table, second),
        "interval given a column": partial(model.predict_interval, given, second),
        "conditional_density": partial(model.conditional_density, second, values, given),
        "score 200 rows, 10% missing": partial(model.score, gappy),
        "impute them": partial(model.impute, gappy),
    }
    return {"fit": fitting} | {name: timed(query)[1] for name, query in queries.items()}


def speed(data: Path) -> None:
    tables = {
        "grid": pd.DataFrame(simulate(graphs.grid(5, 10), 1000, statistic="gaussian", random_state=0)),
        "sachs": pd.read_csv(data / OTHERS["sachs"]),
        **{name: read_returns(data / path) for name, path in RETURNS.items()},
    }
    time_queries(tables["sachs"][:500])  # This compiles, if the cache is cold.
    print(pd.DataFrame({name: time_queries(table) for name, table in tables.items()}).round(3))


PARTS = {
    part.__name__: part for part in (normalisation, truth, samples, held_out, likeness, coverage, imputation, speed)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    for name in arguments.parts or PARTS:
        print(f"# {name}")
        PARTS[name](arguments.data)
