"""Accuracy and speed of the joint density: python examples/benchmarks/density.py DATA [PART ...]

DATA holds futures_daily/data.csv, sp500/data.csv.gz and scorecard/*.npz. The `speed` part needs pyhuge.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import graphs
from expx import Expxorcist, Gaussian, Nonparanormal, simulate
from expx.comparison import dequantise
from expx.density import integrals
from expx.workers import Workers

RETURNS = ("futures_daily/data.csv", "sp500/data.csv.gz")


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
    model = fit(simulate(nx.path_graph(20), 2000, statistic="gaussian", edge_weight=0.45, random_state=0))
    field, everything = model.model_.field(), np.ones(20, bool)
    nothing, rng = np.zeros((field.wiring.first[-1], 1)), np.random.default_rng(0)
    sampled = integrals.anneal(field, nothing, everything, np.zeros(20, int), 1000, 2, rng, Workers())
    print(f"log-partition of a chain: {model.log_partition()}; by annealing {sampled}")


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
    independent = Expxorcist(n_edges=0, random_state=0).fit(rows[:2000]).score(rows[2000:])
    # Independent columns get the better of a fit with no edges and uniform marginals.
    floor = max(independent, -20 * np.log(2))
    share = (fit(rows[:2000]).score(rows[2000:]) - floor) / (true_gain - 20 * np.log(2) - floor)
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


def held_out(data: Path) -> None:
    for name in RETURNS:
        table = dequantise(read_returns(data / name))
        cut = int(0.7 * len(table))
        for estimator in (Expxorcist, Nonparanormal, Gaussian):
            model = estimator(random_state=0).fit(table[:cut])
            conditional, joint = model.conditional_log_density(table[cut:]).mean(), model.score(table[cut:])
            print(f"{name} {estimator.__name__}: conditional {conditional:.4f}, joint {joint / table.shape[1]:.4f}")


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


def speed(data: Path) -> None:
    import pyhuge

    stocks = read_returns(data / RETURNS[1])
    grid = pd.DataFrame(simulate(graphs.grid(5, 10), 1000, statistic="gaussian", random_state=0))
    fit(grid).score(grid)  # compiles, if the cache is cold
    for table in (grid, stocks):
        _, scoring = timed(partial(fit(table).score, table))
        model = fit(table)
        drawn, first = timed(partial(model.sample, 1000))
        _, later = timed(partial(model.sample, 1000))
        # The standard error of a probability, against that of independent draws, gives the effective share.
        slow = drawn.rank().mean(axis=1).corr
        leader = max(drawn, key=lambda name: slow(drawn[name]))
        value, error = model.probability({leader: (drawn[leader].median(), None)}, n_samples=1000)
        effective = min(1000, value * (1 - value) / error**2)
        print(
            f"{table.shape[1]} columns: first score {scoring:.2f} s; 1,000 samples {first:.2f} s, then {later:.2f} s, "
            f"{effective / later:,.0f} effective a second; log-partition error {model.log_partition()[1]:.3f}"
        )
    _, peer = timed(lambda: pyhuge.huge_select(pyhuge.huge(stocks.to_numpy(), verbose=False), "stars", verbose=False))
    print(f"pyhuge, neighbourhood lasso with StARS on the stocks: {peer:.2f} s")


PARTS = {part.__name__: part for part in (normalisation, truth, samples, held_out, coverage, imputation, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        print(f"# {name}")
        PARTS[name](arguments.data)
