"""Held-out negative log-likelihood (NLL) and average precision (AP) of RED and its peers, under the paper's protocol.

    python examples/benchmarks/red_accuracy.py FOLDER
    python examples/benchmarks/red_accuracy.py FOLDER --models RED:auto RED:0.01 NSF:0.12 --tables pendigits

A model is NAME:NOISE. The peers need the `benchmarks` extra.
"""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from red_protocol import SEEDS, TABLES, Split, average_precision, paper_split, parser

from red import RED

MODELS = ("RED:0.01", "RED:auto", "NSF:0.01", "MAF:0.01", "NICE:0.01", "mixture:0.01", "mixture:0.12", "KDE:0.01")
# Tables 1 and 2 of Oliva et al. (2017), in the order of TABLES.
PUBLISHED = {
    "RED (paper)": [(-3.29, 0.993), (0.64, 0.992), (-10.30, 0.999), (0.20, 0.803)],
    "NICE (paper)": [(5.65, 0.933), (3.14, 0.983), (50.14, 0.996), (1.23, 0.781)],
    "NADE (paper)": [(-5.05, 0.973), (2.45, 0.991), (-7.74, 0.997), (1.33, 0.536)],
}


def fit(model: str, split: Split, seconds: float, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    name, noise = model.split(":")
    if name == "RED":
        estimator = RED(max_time=seconds, random_state=seed).set_params(
            noise=noise if noise.isalpha() else float(noise)
        )
        return estimator.fit(split.train, validation=split.validation).score_samples
    from red_peers import PEERS

    return PEERS[name](split, float(noise), seconds, seed)


def main() -> None:
    options = parser(__doc__, tables=TABLES, seconds=30)
    options.add_argument("--models", nargs="+", default=MODELS)
    options.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    chosen = options.parse_args()
    results = []
    for model in chosen.models:
        for table in chosen.tables:
            for seed in chosen.seeds:
                split = paper_split(chosen.folder, table, seed)
                started = time.monotonic()
                log_density = fit(model, split, chosen.seconds, seed)
                seconds = time.monotonic() - started
                scores = log_density(split.test)
                nll, precision = -scores.mean(), average_precision(scores, log_density(split.anomalies))
                print(f"{model} {table} {seed}: NLL {nll:.2f}, AP {precision:.4f}, {seconds:.0f} s", flush=True)
                results.append((model, table, nll, precision))
    for model, figures in PUBLISHED.items():
        results += [(model, table, *pair) for table, pair in zip(TABLES, figures, strict=True)]
    frame = pd.DataFrame(results, columns=["model", "table", "NLL", "AP"])
    for measure, digits in (("NLL", 2), ("AP", 4)):
        means = frame.pivot_table(measure, "model", "table", sort=False).reindex(columns=chosen.tables)
        print(f"\n{measure}, mean of {len(chosen.seeds)} splits\n{means.round(digits)}")


if __name__ == "__main__":
    main()
