"""How well intervals, predictability and `expx.differences` hold, and what comparing costs.

    python examples/benchmarks/comparisons.py [DATA]

Simulated tables are drawn afresh. DATA is a folder with bfi/full.csv and sp500/data.csv.gz.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, stats

import expx

Grouped = tuple[Any, np.ndarray]
Pairs = set[tuple[int, int]]
CURVES: list[Callable[[np.ndarray], np.ndarray]] = [
    np.positive,
    np.square,
    np.abs,
    lambda x: np.sin(2 * x),
    lambda x: np.cos(2 * x),
]
DRAWS, NULL_DRAWS, DAYS_A_MONTH = 20, 40, 21


def chain(rng: np.random.Generator, rows: int, slopes: np.ndarray, curves: np.ndarray | None = None) -> np.ndarray:
    """Column s + 1 has the correlation slopes[s] with a curve of column s."""
    x = rng.standard_normal((len(slopes) + 1, rows))
    for s, slope in enumerate(slopes):
        pull = x[s] if curves is None else stats.zscore(CURVES[curves[s]](x[s].clip(-3, 3)))
        x[s + 1] = slope * pull + np.sqrt(1 - slope**2) * x[s + 1]
    return x.T


def two_chains(rng: np.random.Generator, cuts: int, curved: bool) -> tuple[np.ndarray, np.ndarray, Pairs]:
    """600 and 1,200 rows of 30 columns in other units. The larger group lacks `cuts` edges."""
    curves, cut = rng.integers(len(CURVES), size=29) * curved, rng.permutation(29) < cuts
    parts = chain(rng, 600, np.full(29, 0.3), curves), chain(rng, 1200, 0.3 * ~cut, curves) * rng.uniform(0.5, 2, 30)
    return np.vstack(parts), np.arange(1800) >= 600, {(s, s + 1) for s in np.flatnonzero(cut).tolist()}


def pairs(edges: pd.DataFrame) -> Pairs:
    return set(zip(edges["source"], edges["target"], strict=True))


def by_two_fits(x: np.ndarray, groups: np.ndarray) -> Pairs:
    one, other = (pairs(expx.Expxorcist().fit(x[rows]).edges_) for rows in (groups, ~groups))
    return one ^ other


def by_fishers_z(x: np.ndarray, groups: np.ndarray) -> Pairs:
    """The textbook test of Gaussian partial correlations, with Benjamini and Hochberg's rule."""
    upper, z, variance = np.triu_indices(x.shape[1], 1), [], 0.0
    for part in (x[groups], x[~groups]):
        precision = np.linalg.inv(np.corrcoef(part.T))
        z.append(np.arctanh((precision / np.sqrt(np.outer(*[precision.diagonal()] * 2)))[upper]))
        variance += 1 / (len(part) - x.shape[1] - 1)
    found = stats.false_discovery_control(2 * stats.norm.sf(np.abs(z[0] - z[1]) / np.sqrt(variance))) <= 0.1
    return set(zip(upper[0][found].tolist(), upper[1][found].tolist(), strict=True))


def recovery() -> Iterator[dict[str, Any]]:
    methods: dict[str, Callable[[np.ndarray, np.ndarray], Pairs]] = {
        "differences": lambda x, groups: pairs(expx.differences(x, groups, random_state=0).edges),
        "two fits": by_two_fits,
        "Fisher's z": by_fishers_z,
    }
    for curved in (False, True):
        draws = [two_chains(np.random.default_rng(seed), 8, curved) for seed in range(DRAWS)]
        for name, method in methods.items():
            results = [(method(x, groups), truth) for x, groups, truth in draws]
            f1 = np.mean([2 * len(found & truth) / (len(found) + len(truth)) for found, truth in results])
            false = np.mean([len(found - truth) / max(len(found), 1) for found, truth in results])
            yield {"curved": curved, "method": name, "F1": f1, "false share": false}


def equal_graphs(real: dict[str, pd.DataFrame]) -> Iterator[dict[str, Any]]:
    later, slopes = np.arange(1200) >= 400, np.full(14, 0.5)
    cuts = [-1.2, -0.6, 0, 0.6, 1.2]
    draws: dict[str, Callable[[np.random.Generator], Grouped]] = {
        "chains": lambda rng: two_chains(rng, 0, False)[:2],
        "curved chains": lambda rng: two_chains(rng, 0, True)[:2],
        "AR(0.9) rows": lambda rng: (signal.lfilter([1], [1, -0.9], chain(rng, 1200, slopes), axis=0), later),
        "six answers, shifted": lambda rng: (np.digitize(chain(rng, 1200, slopes) + 0.7 * later[:, None], cuts), later),
        "100 columns, 60 rows each": lambda rng: (chain(rng, 120, np.full(99, 0.5)), np.arange(120) < 60),
        "random walks": lambda rng: (chain(rng, 1200, slopes).cumsum(0), later),
    }
    if real:
        bfi, stocks = real["bfi"], real["stocks"]
        months = np.arange(len(stocks)) // DAYS_A_MONTH
        draws["bfi, split at random"] = lambda rng: (bfi, rng.random(len(bfi)) < 1 / 3)
        draws["60 stocks, months at random"] = lambda rng: (
            stocks.sample(60, axis=1, random_state=rng),
            rng.permutation(months[-1] + 1)[months] % 2,
        )
    for name, draw in draws.items():
        results = [expx.differences(*draw(np.random.default_rng(seed)), random_state=0) for seed in range(NULL_DRAWS)]
        rejected, edges = np.mean([(result.p_value < 0.05, len(result.edges)) for result in results], axis=0)
        yield {"table": name, "rejected at 5%": rejected, "edges": edges}


def coverage() -> Iterator[dict[str, Any]]:
    slopes = np.resize([0.5, -0.35, 0.25], 19)
    root = (np.eye(20) - np.diag(slopes, -1)) / np.sqrt(1 - np.r_[0, slopes] ** 2)[:, None]
    precision = root.T @ root
    truth = np.abs(precision) / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    for rows, memory in ((200, 0.0), (1000, 0.0), (200, 0.5), (1000, 0.5)):
        covered = []
        for seed in range(2 * DRAWS):
            x = signal.lfilter([1], [1, -memory], chain(np.random.default_rng(seed), rows, slopes), axis=0)
            edges = expx.Expxorcist().fit(x).edges_.query("target == source + 1")
            true = truth[edges["source"], edges["target"]]
            covered += list((edges["lower"] <= true) & (true <= edges["upper"]))
        yield {"rows": rows, "AR": memory, "intervals": len(covered), "covered": np.mean(covered)}


def predictability() -> Iterator[dict[str, Any]]:
    """The mean R² of each node's regression on its chosen neighbours."""
    for rows, columns in ((100, 100), (500, 30)):
        shares = []
        for seed in range(DRAWS // 2):
            x = chain(np.random.default_rng(seed), rows + 5000, np.full(columns - 1, 0.35))
            model, (old, new) = expx.Expxorcist().fit(x[:rows]), np.split(x - x[:rows].mean(0), [rows])
            for s, said in model.nodes_["predictability"].items():
                if given := list(model.graph_[s]):
                    coef = np.linalg.lstsq(old[:, given], old[:, s])[0]
                    errors = [
                        np.mean((part[:, s] - part[:, given] @ coef) ** 2) / part[:, s].var() for part in (old, new)
                    ]
                    shares.append([said, 1 - errors[0], 1 - errors[1]])
        yield {"rows": rows, "columns": columns} | dict(zip(("said", "fitted", "new"), np.mean(shares, 0), strict=True))


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """The lesser processor time of two runs."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def costs(real: dict[str, pd.DataFrame]) -> Iterator[dict[str, Any]]:
    tables: dict[str, Grouped] = {"curved chains": two_chains(np.random.default_rng(0), 8, True)[:2]}
    if real:
        tables["bfi"] = real["bfi"].drop(columns="gender"), real["bfi"]["gender"].to_numpy()
        tables["stocks"] = real["stocks"], np.arange(len(real["stocks"])) < len(real["stocks"]) / 2
    for name, (table, groups) in tables.items():
        fit, step = seconds(expx.Expxorcist(n_jobs=1).fit, table), (len(table) - 250) // 49
        yield {
            "table": name,
            "fit, seconds": fit,
            "differences, fits": seconds(expx.differences, table, groups, n_jobs=1) / fit,
            "50 windows, fits": seconds(expx.rolling, table, 250, step, n_jobs=1) / fit,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    real = {}
    if data := parser.parse_args().data:
        real["bfi"] = pd.read_csv(data / "bfi" / "full.csv", index_col=0)
        real["stocks"] = pd.read_csv(data / "sp500" / "data.csv.gz")
    warnings.simplefilter("ignore", expx.data.DataWarning)
    for rows in (recovery(), equal_graphs(real), coverage(), predictability(), costs(real)):
        print(pd.DataFrame(rows).round(3).to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
