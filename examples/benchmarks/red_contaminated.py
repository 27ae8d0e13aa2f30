"""Average precision (AP) when the training rows hold anomalies at their natural rate.

    python examples/benchmarks/red_contaminated.py FOLDER

Each detector is fitted without labels to 60% of the rows, and judged on the other 40%.
"""

import pandas as pd
from red_protocol import SEEDS, TABLES, average_precision, parser, read
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import train_test_split

from red import RED


def main() -> None:
    chosen = parser(__doc__, tables=TABLES, seconds=15).parse_args()
    results = []
    for table in chosen.tables:
        rows, is_anomaly = read(chosen.folder, table)
        for seed in SEEDS:
            train, test, _, truth = train_test_split(
                rows, is_anomaly, test_size=0.4, stratify=is_anomaly, random_state=seed
            )
            detectors = {
                "RED": RED(max_time=chosen.seconds, random_state=seed),
                "RED, trim=0.1": RED(trim=0.1, max_time=chosen.seconds, random_state=seed),
                "isolation forest": IsolationForest(random_state=seed),
            }
            for name, detector in detectors.items():
                scores = detector.fit(train).score_samples(test)
                precision = average_precision(scores[~truth], scores[truth])
                print(f"{name} {table} {seed}: AP {precision:.3f}", flush=True)
                results.append((name, table, precision))
    frame = pd.DataFrame(results, columns=["model", "table", "AP"])
    print(f"\nAP, mean of {len(SEEDS)} splits\n{frame.pivot_table('AP', 'model', 'table', sort=False).round(3)}")


if __name__ == "__main__":
    main()
