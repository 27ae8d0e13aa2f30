"""The default fit of real tables beside pyhuge's normal scores, lasso and StARS, in Python and as whole processes.

    python examples/benchmarks/speed_real.py DATA [profiled held-out gaps process]

DATA is the folder of public tables that docs/measurements.md describes. The held-out tables are never profiled.
pyhuge takes only complete numbers, so it is handed codes for labels and medians for gaps, outside its timing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from speed import Case, fit, huge, measure

import expx

GAPPY = "futures_daily/returns_all.csv.gz"
PROFILED = [
    "sachs/data.csv",
    "everyday/diamonds.csv.gz",
    "sp500/data.csv.gz",
    "bfi/full.csv",
    GAPPY,
    "anomaly/shuttle.npz",
]
HELD_OUT = ["brca/data.csv", "autism/data.csv", "stocks_1min/data.csv.gz", "everyday/titanic.csv"]
HELD_OUT += ["anomaly/satimage-2.npz", "anomaly/cover.npz"]
SCRIPT = """
import sys, pandas, pyhuge
scores = pyhuge.huge_npn(pandas.read_csv(sys.argv[1]).to_numpy(), verbose=False)
pyhuge.huge_select(pyhuge.huge(scores, method="mb", verbose=False), criterion="stars", verbose=False)
"""


def load(path: Path) -> pd.DataFrame:
    return pd.DataFrame(np.load(path)["X"]) if path.suffix == ".npz" else expx.data.read_table(path)


def complete_numbers(frame: pd.DataFrame) -> np.ndarray:
    values = expx.data.as_table(frame).values
    values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    return values[:, np.ptp(values, axis=0) > 0]


def tables(names: list[str], data: Path) -> Iterator[Case]:
    for name in names:
        frame = load(data / name)
        X = complete_numbers(frame)
        yield f"{name}, {len(X):,} x {X.shape[1]}", fit(frame), partial(huge, X, "mb", "stars")


def gaps(data: Path) -> Iterator[Case]:
    frame = load(data / GAPPY)
    yield "futures with gaps | Nonparanormal", fit(frame), fit(frame, expx.Nonparanormal)


def process(data: Path) -> Iterator[Case]:
    def run(*words: object, cold: bool = False) -> None:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if cold else {})
            subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, env=environment)

    sachs = data / PROFILED[0]
    script = partial(run, "-c", SCRIPT, sachs)
    with tempfile.TemporaryDirectory() as out:
        command = partial(run, "-m", "expx", "fit", sachs, "--out", out)
        command()
        yield "expx fit on Sachs | a script", command, script
    yield "expx demo with nothing compiled | a script", partial(run, "-m", "expx", "demo", cold=True), script


def main() -> None:
    suites = {
        "profiled": partial(tables, PROFILED),
        "held-out": partial(tables, HELD_OUT),
        "gaps": gaps,
        "process": process,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("suites", nargs="*", choices=list(suites))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.suites or suites:
        print(f"\n{name + ': ours | peer':54}{'ours s':>9}{'peer s':>9}{'ratio':>8}")
        ratios = []
        for label, ours, peer in suites[name](arguments.data):
            seconds, theirs, ratio, _ = measure(ours, peer)
            ratios.append(ratio)
            print(f"{label:54}{seconds:9.3f}{theirs:9.3f}{ratio:8.2f}", flush=True)
        if name in ("profiled", "held-out"):
            print(f"{'geometric mean':72}{np.exp(np.log(ratios).mean()):8.2f}")


if __name__ == "__main__":
    main()
