"""Graphs behind what real tables do to their rows, lead-lag edges and hidden factors, beside the plainest rivals.

    python examples/benchmarks/real_rows.py [rows] [leads] [factors]

Every table is drawn afresh by the processes of the test suite, with other seeds.
"""

import argparse
import contextlib
import io
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import expx
import graphs

sys.path.append(str(Path(__file__).parents[2] / "tests"))
import processes as made

SEEDS = range(100, 110)
DISTORTIONS = "unchanged autoregressive assorted_memory seasonal trending stochastic_volatility shared_scale in_runs"
DISTORTIONS += " ticked in_words sequenced log_normalised resampled"
LEADS = [np.tanh, lambda x: np.minimum(x * x, 4) / 2, lambda x: np.minimum(abs(x), 2.5), lambda x: np.sin(2 * x)]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def rows() -> pd.DataFrame:
    """Each distortion of noise, of a Gaussian lattice and of a curved tree, all 1,600 × 30."""
    results = []
    for name in DISTORTIONS.split():
        for seed in SEEDS:
            rng, distort = np.random.default_rng(seed), getattr(made, name)
            result = {
                "rows": name,
                "edges in noise": len(expx.Expxorcist().fit(distort(rng, rng.normal(size=(1600, 30)))).edges_),
            }
            for graph in (made.lattice, made.curved_tree):
                x, edges = graph(rng, 1600, 30)
                table = distort(rng, x)
                false, f1 = made.tally(expx.Expxorcist().fit(table), edges)
                rival = np.nan if name == "in_words" else made.tally(expx.Nonparanormal().fit(table), edges)[1]
                result |= {
                    f"{graph.__name__} F1": f1,
                    f"{graph.__name__} false": false,
                    f"{graph.__name__} copula": rival,
                }
            results.append(result)
    return pd.DataFrame(results).groupby("rows", sort=False).mean()


def led(rng: np.random.Generator, length: int = 500, columns: int = 20) -> tuple[np.ndarray, set[tuple[int, int]]]:
    """Each series follows its own last value, and a curve in one or two others'."""
    links = {
        (int(source), target): (LEADS[rng.integers(len(LEADS))], rng.choice([-0.5, 0.5]))
        for target in range(columns)
        for source in rng.choice(np.delete(np.arange(columns), target), rng.integers(1, 3), replace=False)
    }
    x, own = rng.normal(size=(length, columns)), rng.uniform(0.2, 0.6, columns)
    for i in range(1, length):
        x[i] += own * x[i - 1]
        for (source, target), (curve, weight) in links.items():
            x[i, target] += weight * curve(x[i - 1, source])
    return x, set(links)


def leads() -> pd.DataFrame:
    """Against tigramite's PCMCI with partial correlations, at the same false discovery rate."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    def ours(x: np.ndarray) -> set[tuple[int, int]]:
        return set(map(tuple, expx.Expxorcist(lags=1).fit(x).lagged_edges_[["source", "target"]].values.tolist()))

    def pcmci(x: np.ndarray) -> set[tuple[int, int]]:
        search = PCMCI(DataFrame(x), ParCorr(), verbosity=0)
        q = search.run_pcmci(tau_min=1, tau_max=1, fdr_method="fdr_bh")["p_matrix"][..., 1]
        return {(s, t) for s, t in np.argwhere(q <= 0.1).tolist() if s != t}

    results = []
    for x, truth in (led(np.random.default_rng(seed)) for seed in SEEDS):
        for name, method in (("Expxorcist", ours), ("PCMCI", pcmci)):
            found, seconds = timed(partial(method, x))
            f1, false = 2 * len(found & truth) / (len(found) + len(truth)), len(found - truth) / max(len(found), 1)
            results.append({"method": name, "F1": f1, "false": false, "seconds": seconds})
    return pd.DataFrame(results).groupby("method").agg({"F1": "mean", "false": "mean", "seconds": "median"})


def factors() -> pd.DataFrame:
    """Three factors on 1,000 × 50, against GGLasso's latent graphical lasso with its own grid and EBIC."""
    from gglasso.problem import glasso_problem

    def ours(x: np.ndarray) -> Any:
        return expx.Expxorcist(n_factors="auto").fit(x).edge_scores_

    def latent(x: np.ndarray) -> Any:
        problem = glasso_problem(np.corrcoef(x.T), len(x), latent=True)
        with contextlib.redirect_stdout(io.StringIO()):
            problem.model_selection()
        return np.abs(problem.solution.precision_)

    results = []
    for graph in (made.lattice, made.curved_tree):
        for rng in map(np.random.default_rng, SEEDS[:5]):
            x, edges = graph(rng, 1000, 50)
            x += rng.normal(size=(1000, 3)) @ rng.normal(0, 0.7, (3, 50))
            for name, method in (("Expxorcist", ours), ("GGLasso", latent)):
                scores, seconds = timed(partial(method, x))
                precision = graphs.precision_recall(nx.to_numpy_array(nx.Graph(list(edges)), range(50)), scores).auc
                results.append({"graph": graph.__name__, "method": name, "AP": precision, "seconds": seconds})
    return pd.DataFrame(results).groupby(["graph", "method"]).agg({"AP": "mean", "seconds": "median"})


def main() -> None:
    suites = {suite.__name__: suite for suite in (rows, leads, factors)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="|".join(suites))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().suites or suites:
        print(suites[name]().round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
