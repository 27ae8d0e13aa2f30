"""Find anomalies that no single column shows.

    python examples/red_anomalies.py [FOLDER]

A simulated pump's pressure and power follow from its speed. In a faulty pump every reading is within its usual range,
but the pressure does not fit the speed. The script draws the rows and the precision-recall curves in anomalies.png.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest

import red


def pumps(n_sound: int, n_faulty: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Readings, and a mask of the faulty pumps."""
    is_faulty = np.arange(n_sound + n_faulty) >= n_sound
    speed = rng.uniform(600, 3000, len(is_faulty))
    felt_speed = np.where(is_faulty, (speed - 600 + rng.uniform(300, 2100, len(speed))) % 2400 + 600, speed)
    pressure = rng.normal(1 + (felt_speed / 1000) ** 2, 0.03 * felt_speed / 1000 + 0.03)
    power = rng.normal(0.4 * speed / 1000 * pressure, 0.1)
    return pd.DataFrame({"speed": speed, "pressure": pressure, "power": power}), is_faulty


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    train, _ = pumps(4000, 0, rng)
    test, is_faulty = pumps(1960, 40, rng)

    model = red.RED(random_state=0).fit(train)
    flagged = model.predict(test) == -1
    print(
        f"RED flags {flagged[is_faulty].sum()} of 40 faulty pumps and {flagged[~is_faulty].sum()} of 1,960 sound ones."
    )

    figure = Figure(figsize=(12, 4.5), layout="constrained")
    rows, curves = figure.subplots(1, 2)
    draws = pd.DataFrame(model.sample(2000, random_state=0))
    rows.scatter("speed", "pressure", data=draws, s=4, color="0.7", label="drawn from RED")
    rows.scatter("speed", "pressure", data=test[is_faulty], s=14, color="tab:red", label="faulty")
    rows.scatter("speed", "pressure", data=test[flagged], s=70, facecolors="none", edgecolors="k", label="flagged")
    rows.set(xlabel="Speed (rpm)", ylabel="Pressure (bar)")
    rows.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)

    dirty, _ = pumps(3920, 80, rng)
    scores = {
        "RED": model.score_samples(test),
        "RED, 2% faults in training": red.RED(random_state=0).fit(dirty).score_samples(test),
        "Gaussian": -EmpiricalCovariance().fit(train).mahalanobis(test),
        "Isolation forest": IsolationForest(random_state=0).fit(train).score_samples(test),
    }
    for name, score in scores.items():
        print(f"{name}: average precision {red.precision_recall(is_faulty, score).average_precision:.2f}")
        red.plot_precision_recall(is_faulty, score, label=name, ax=curves)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "anomalies.png", dpi=120)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
