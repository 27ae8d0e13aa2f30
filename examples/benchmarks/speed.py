"""Time every feature beside its peer, each with every core, and print ratios and peak memory.

    python examples/benchmarks/speed.py [peers features studies command growth dask slow-peers gpu]

Each suite runs in a process of its own, after a warm-up that loads the compiled code. Quick jobs are repeated, in turn
with their peers, and medians are reported.
"peak MB" is the most that the process, or a command that it ran, held during the job.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyhuge
from numba.core import event
from scipy import sparse
from scipy.signal import lfilter
from scipy.sparse.linalg import spsolve_triangular

import expx
import graphs
import red
from expx.runtime.devices import array_library
from expx.runtime.workers import Workers

Job = Callable[[], object]
Case = tuple[str, Job, Job | None]
MOST_ROUNDS = 11
REPEAT_SECONDS = 3.0
REPEAT_SECONDS_WITH_PEER = 15.0
STEPS = {
    "taking in the table and its rows": "expx.estimators.preparation.described_table",
    "dictionary": "expx.estimators.expxorcist.build_dictionary",
    "learning statistics": "expx.estimators.expxorcist.learn_statistics",
    "Gram matrix": "expx.selection.design.Design.least_squares",
    "path": "expx.selection.choice.rank_pairs",
    "fetching the statistics; factors and blankets": "expx.edge_tests.tester.Tester.of",
    "edge tests": "expx.selection.choice.discover",
    "weights and predictability": "expx.selection.choice._measured",
}


def run_once(job: Job, watched: bool = False) -> tuple[float, float]:
    """The seconds that a job takes, and the peak resident megabytes. A run that had to compile does not count."""
    process, done, peak = psutil.Process(), threading.Event(), [0]

    def watch() -> None:
        while watched and not done.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in process.children() or [process]))

    threading.Thread(target=watch).start()
    try:
        with event.install_recorder("numba:compile") as compiled:
            start = time.perf_counter()
            job()
            seconds = time.perf_counter() - start
    finally:
        done.set()
    return run_once(job, watched) if compiled.buffer else (seconds, (peak[0] or process.memory_info().rss) / 1e6)


def measure(ours: Job, peer: Job | None) -> tuple[float, ...]:
    """The medians of our time, the peer's and their ratio, and our peak. They take turns, as the machine drifts."""
    rounds: list[tuple[float, ...]] = []
    deadline = time.perf_counter() + (REPEAT_SECONDS_WITH_PEER if peer else REPEAT_SECONDS)
    while len(rounds) < MOST_ROUNDS and time.perf_counter() < deadline:
        # Watching memory takes a few per cent of a core, so only the first round is watched.
        (seconds, peak), theirs = run_once(ours, watched=not rounds), run_once(peer)[0] if peer else np.nan
        rounds.append((seconds, theirs, seconds / theirs, peak))
    return *np.median(rounds, axis=0)[:3], max(peak for *_, peak in rounds)


def stocks() -> np.ndarray:
    """1,257 daily log returns of 452 stocks."""
    return np.diff(np.log(pyhuge.huge_stockdata().data), axis=0)


def gaussian_grid(rows: int, height: int, width: int) -> np.ndarray:
    return expx.simulate(graphs.grid(height, width), rows, statistic="gaussian", random_state=0)


def gaussian_chain(rows: int, columns: int) -> np.ndarray:
    """Drawn by recursion, which stays cheap at any size."""
    steps = sparse.diags_array([1.0, -0.4], offsets=[0, -1], shape=(columns, columns), format="csr")
    return np.asarray(spsolve_triangular(steps, np.random.default_rng(0).normal(size=(columns, rows))).T)


def huge(X: np.ndarray, method: str, criterion: str | None = None) -> object:
    path = pyhuge.huge(pyhuge.huge_npn(X, verbose=False), method=method, verbose=False)
    jobs = (os.cpu_count() or 1) if criterion == "stars" else 1
    return pyhuge.huge_select(path, criterion=criterion, n_jobs=jobs, verbose=False) if criterion else path


def fit(X: np.ndarray, kind: type = expx.Expxorcist, **options: object) -> Job:
    return lambda: kind(random_state=0, **options).fit(X)


def ask(saved: Path, query: str, argument: object) -> object:
    return getattr(expx.load(saved), query)(argument)


def peers() -> Iterator[Case]:
    small, returns = expx.simulate(graphs.chain(50), 200, statistic="bumps", random_state=0), stocks()
    large, stars = gaussian_grid(2000, 40, 50), partial(huge, small, "mb", "stars")
    yield "default, stocks | glasso + EBIC", fit(returns), partial(huge, returns, "glasso", "ebic")
    yield "default, stocks | lasso + StARS", fit(returns), partial(huge, returns, "mb", "stars")
    yield "default, 2000 x 2000 | lasso + RIC", fit(large), partial(huge, large, "mb", "ric")
    yield "default, 200 x 50 | lasso + StARS", fit(small), stars
    published = partial(expx.nodewise_path, small, np.logspace(0.5, -1, 18), domain=(small.min(), small.max()))
    yield "published path, 200 x 50 | lasso + StARS", published, stars
    for name, X in (("stocks", returns), ("2000 x 2000", large)):
        alphas = huge(X, "mb").lambda_path
        yield (
            f"Nonparanormal path, {name} | lasso path",
            partial(expx.Nonparanormal().path, X, alphas),
            partial(huge, X, "mb"),
        )
    alone = fit(returns, n_jobs=1)
    yield "default, stocks | the same on one thread", fit(returns), alone
    # How much shared cores slow each other down, which no division of the work can beat.
    together = partial(Workers().map, lambda job, _: job(), alone, range(os.cpu_count() or 1))
    yield "a one-thread fit on every core | on one", together, alone


def features() -> Iterator[Case]:
    small = expx.simulate(graphs.chain(50), 200, statistic="bumps", random_state=0)
    for name, X in (("200 x 50", small), ("stocks", stocks())):
        stars, rng = partial(huge, X, "mb", "stars"), np.random.default_rng(0)
        holed = np.where(rng.random(X.shape) < 0.1, np.nan, X)
        mixed = np.where(np.arange(X.shape[1]) % 2, X, np.digitize(X, np.quantile(X, [0.3, 0.6, 0.9])))
        model = fit(X)()
        with tempfile.TemporaryDirectory() as folder:
            model.save(saved := Path(folder, "model.npz"))  # Before any query, so that each load starts afresh.
            yield f"first 1,000 samples, {name} | lasso + StARS", partial(ask, saved, "sample", 1000), stars
            yield f"first score, {name} | lasso + StARS", partial(ask, saved, "score", X), stars
            yield f"report, {name}", partial(expx.report.write_report, model, X, Path(folder, "report.html")), None
        yield f"impute 10% of 200 rows, {name}", partial(model.impute, holed[:200]), None
        yield f"cluster, {name}", partial(graphs.cluster, model, random_state=0), None
        for selection in ("cv", "ebic", "stability"):
            yield f"fit by {selection}, {name}", fit(X, selection=selection), None
        yield f"fit mixed, {name}", fit(mixed), None
        yield f"fit with 10% missing, {name}", fit(holed), None
        yield f"fit with lags=1, {name}", fit(X, lags=1), None
        yield f"fit with hidden factors, {name}", fit(X, n_factors="auto"), None
        halves = pd.DataFrame(X).assign(half=np.arange(len(X)) * 2 // len(X))
        yield f"differences of two halves, {name}", partial(expx.differences, halves, by="half"), None
        windows = partial(expx.rolling, X, window=len(X) // 2, step=len(X) // 20)
        yield f"11 rolling windows, {name}", windows, None
        yield f"Nonparanormal fit, {name}", fit(X, expx.Nonparanormal), None
        yield f"published fit, {name}", fit(X, expx.NodewiseExpxorcist), None


def studies() -> Iterator[Case]:
    for columns, rows in ((20, 200), (100, 1000)):
        study = partial(expx.roc_study, "chain", "bumps", rows, n_nodes=columns, replicates=4)
        yield f"ROC study of 4 tables, {rows:,} x {columns}", study, None
    for rows, columns in ((2000, 8), (20_000, 30)):
        X, name = gaussian_chain(rows, columns), f"{rows:,} x {columns}"
        model = fit(X, red.RED)()
        yield f"RED fit, {name}", fit(X, red.RED), None
        yield f"RED score, {name}", partial(model.score, X), None
        yield f"RED 1,000 samples, {name}", partial(model.sample, 1000), None


def command() -> Iterator[Case]:
    def run(*words: object) -> Job:
        return partial(
            subprocess.run, [sys.executable, "-m", "expx", *map(str, words)], check=True, capture_output=True
        )

    yield "expx --help", run("--help"), None
    yield "expx demo", run("demo"), None
    with tempfile.TemporaryDirectory() as place:
        table, out = Path(place, "table.csv"), Path(place, "out")
        for name, X in (("stocks", stocks()), ("2,000 x 8", gaussian_chain(2000, 8))):
            frame = pd.DataFrame(X).add_prefix("x")
            frame.mask(np.random.default_rng(0).random(X.shape) < 0.1).to_csv(table, index=False)
            yield f"expx fit with 10% missing, {name}", run("fit", table, "--out", out), None
            frame.to_csv(table, index=False)
            yield f"expx fit by stability, {name}", run("fit", table, "--selection", "stability", "--out", out), None
            yield f"expx fit with lags, {name}", run("fit", table, "--lags", 1, "--out", out), None
            frame.assign(half=frame.index * 2 // len(X)).to_csv(halves := Path(place, "halves.csv"), index=False)
            yield f"expx diff, {name}", run("diff", halves, "--by", "half", "--out", Path(place, "diff")), None
            yield f"expx fit, {name}", run("fit", table, "--out", out), None
            yield f"expx sample, {name}", run("sample", out / "model.npz", "--out", out / "rows.csv"), None
            yield f"expx score, {name}", run("score", out / "model.npz", table, "--out", out / "scores.csv"), None
        yield "expx fit --model red, 2,000 x 8", run("fit", table, "--model", "red", "--out", Path(place, "red")), None
        yield "expx roc", run("roc", "--restart", "--out", Path(place, "roc")), None


def grouped(rows: int) -> Job:
    levels = np.random.default_rng(1).normal(size=(rows // 10, 50)).repeat(10, axis=0)
    return fit(
        pd.DataFrame(gaussian_chain(rows, 50) + levels).assign(visitor=np.arange(rows) // 10), subjects="visitor"
    )


def growth() -> Iterator[Case]:
    yield "100,000 x 50 | 10,000 x 50", fit(gaussian_chain(100_000, 50)), fit(gaussian_chain(10_000, 50))
    yield "1,000,000 x 50 | 100,000 x 50", fit(gaussian_chain(1_000_000, 50)), fit(gaussian_chain(100_000, 50))
    for rows in (100_000, 1_000_000):
        series = [fit(lfilter([1.0], [1.0, -0.5], gaussian_chain(n, 50), axis=0)) for n in (rows, rows // 10)]
        yield f"AR(0.5) rows, {rows:,} x 50 | a tenth", *series
        del series
        yield f"subjects of ten rows, {rows:,} x 50 | a tenth", *(grouped(n) for n in (rows, rows // 10))
    yield "1,000 x 10,000", fit(gaussian_chain(1000, 10_000)), None


def dask() -> Iterator[Case]:
    """With no more cores than the threads have, the difference is what a cluster costs."""
    from distributed import Client

    small, returns = expx.simulate(graphs.chain(50), 200, statistic="bumps", random_state=0), stocks()
    with Client(n_workers=os.cpu_count(), threads_per_worker=1, dashboard_address=None) as client:
        for label, job in (
            ("default fit, 200 x 50", partial(fit, small)),
            ("default fit, stocks", partial(fit, returns)),
            ("stability, stocks", partial(fit, returns, selection="stability")),
            ("published fit, stocks", partial(fit, returns, expx.NodewiseExpxorcist)),
            ("ROC study of 12 tables", partial(partial, expx.roc_study, replicates=2)),
        ):
            job(client=client)()  # The workers load the compiled code.
            yield f"{label} on Dask | on threads", job(client=client), job()


def slow_peers() -> Iterator[Case]:
    from sklearn.covariance import GraphicalLassoCV

    returns = stocks()
    scores = pyhuge.huge_npn(returns, verbose=False)
    yield "default, stocks | GraphicalLassoCV", fit(returns), partial(GraphicalLassoCV(n_jobs=-1).fit, scores)


def by_step(job: Job) -> dict[str, float]:
    """The seconds that one default fit spends in each of the `STEPS`, with the GPU's queue drained after each."""
    seconds, wait = dict.fromkeys(STEPS, 0.0), array_library("cuda").cuda.Device().synchronize

    def timed(step: str, function: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object) -> object:
            start, result = time.perf_counter(), function(*arguments)
            wait()
            seconds[step] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for step, name in STEPS.items():
            stack.enter_context(patch(name, timed(step, resolve_name(name))))
        whole = run_once(job)[0]
    return seconds | {"the rest": whole - sum(seconds.values())}


def gpu() -> Iterator[Case]:
    X = gaussian_grid(10_000, 50, 100)
    here, there = (set(fit(X, device=device)().graph_.edges) for device in ("cpu", "cuda"))
    print(f"{len(here ^ there)} of {len(here)} edges differ between the devices")
    ours, theirs = (pd.DataFrame([by_step(fit(X, device=on)) for _ in range(3)]).median() for on in ("cuda", "cpu"))
    for step in ours.index:
        print(f"  {step:52}{ours[step]:9.3f}{theirs[step]:9.3f}{ours[step] / theirs[step]:8.2f}")
    yield "10,000 x 5,000 on the GPU | on the CPU", fit(X, device="cuda"), fit(X)
    curved = expx.simulate(graphs.chain(500), 5000, statistic="bumps", random_state=0)
    path = partial(expx.nodewise_path, curved, np.geomspace(0.5, 0.1, 6))
    yield "published path, 5,000 x 500 on the GPU | on the CPU", partial(path, device="cuda"), path


SUITES = {
    suite.__name__.replace("_", "-"): suite
    for suite in (peers, features, studies, command, growth, dask, slow_peers, gpu)
}


def run_suite(name: str) -> None:
    warnings.simplefilter("ignore", expx.data.DataWarning)
    warnings.filterwarnings("ignore", "`n_jobs > 1`")  # pyhuge says so at every call.
    fit(expx.simulate(graphs.chain(100), 300, statistic="gaussian", edge_weight=0.45, random_state=0))()
    print(f"\n{name + ': ours | peer':54}{'ours s':>9}{'peer s':>9}{'ratio':>8}{'peak MB':>9}")
    for label, ours, peer in SUITES[name]():
        seconds, theirs, ratio, peak = measure(ours, peer)
        print(f"{label:54}{seconds:9.3f}{theirs:9.3f}{ratio:8.2f}{peak:9.0f}".replace("nan", "  -"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="suite", help=", ".join(SUITES))
    suites = parser.parse_args().suites or ["peers", "features", "studies", "command", "growth"]
    if unknown := set(suites) - set(SUITES):
        parser.error(f"unknown suite: {', '.join(unknown)}")
    for name in suites:
        process = multiprocessing.get_context("spawn").Process(target=run_suite, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(process.exitcode)


if __name__ == "__main__":
    main()
