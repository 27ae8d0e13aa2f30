"""How soon RED reaches the final held-out likelihood of zuko's NSF, and how fast each draws samples.

    taskset -c 0 python examples/benchmarks/red_speed.py FOLDER

Both follow the paper's protocol. NSF trains until it stops by itself or reaches the limit, and its time is counted
only up to the state that it keeps. Both are judged on the same noisy validation rows, as RED is while it trains.
RED's time runs from the call to `fit`, once compiling and once not. Leave JAX_COMPILATION_CACHE_DIR unset.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from red_peers import fit_flow
from red_protocol import PAPER_NOISE, SEEDS, TABLES, paper_split, parser

from red import RED

N_DRAWS = 4096


def rows_per_second(draw: Callable[[], object]) -> float:
    times = []
    for _ in range(2):  # the first call compiles or warms up
        started = time.perf_counter()
        draw()
        times.append(time.perf_counter() - started)
    return N_DRAWS / min(times)


def seconds_to_reach(model: RED, target: float) -> float:
    reached = model.history_.query("log_likelihood >= @target")
    return float(reached["seconds"].min())


def measure(folder: Path, table: str, seconds: float) -> dict[str, float]:
    seed = SEEDS[0]
    split = paper_split(folder, table, seed)
    flow = fit_flow("NSF", split, PAPER_NOISE, seconds, seed)
    # Several draws of the noise make the target precise.
    target = flow(np.random.default_rng(seed).normal(np.tile(split.validation, (4, 1)), PAPER_NOISE)).mean()
    model = RED(noise=PAPER_NOISE, max_time=seconds / 2, random_state=seed)
    cold = seconds_to_reach(model.fit(split.train, validation=split.validation), target)
    warm = seconds_to_reach(model.fit(split.train, validation=split.validation), target)
    red_rate = rows_per_second(partial(model.sample, N_DRAWS))
    flow_rate = max(rows_per_second(partial(flow.sample, N_DRAWS, block)) for block in (256, 1024))
    return {
        "NSF held-out log-likelihood": target,
        "RED held-out log-likelihood": model.history_["log_likelihood"].max(),
        "NSF seconds in all": flow.seconds,
        "NSF seconds to its best": flow.seconds_to_best,
        "RED seconds to match it, cold": cold,
        "RED seconds to match it, compiled": warm,
        "share of NSF's time to its best, cold": cold / flow.seconds_to_best,
        "share of NSF's time to its best, compiled": warm / flow.seconds_to_best,
        "NSF samples a second": flow_rate,
        "RED samples a second": red_rate,
        "sampling speed-up": red_rate / flow_rate,
    }


def main() -> None:
    chosen = parser(__doc__, tables=TABLES[:3], seconds=40).parse_args()
    print(pd.DataFrame({table: measure(chosen.folder, table, chosen.seconds) for table in chosen.tables}).round(2))


if __name__ == "__main__":
    main()
