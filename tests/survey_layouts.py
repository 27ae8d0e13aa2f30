"""The same answers, in the layouts that survey tools write."""

import json

import numpy as np
import pandas as pd

LEVELS = ["Never", "Rarely", "Sometimes", "Often", "Always"]
LABELS = dict(enumerate(LEVELS, 1))


def answers(n_rows=300):
    """Five items from 1 to 5 that form a chain."""
    traits = np.random.default_rng(0).normal(size=(n_rows, 5))
    for at in range(1, 5):
        traits[:, at] = 0.7 * traits[:, at - 1] + 0.7 * traits[:, at]
    return pd.DataFrame(np.digitize(traits, [-1.2, -0.4, 0.4, 1.2]) + 1, columns=[f"Q{at}" for at in range(1, 6)])


def in_words(codes):
    return codes.map(LABELS.get)


def below(headers, *parts):
    return pd.DataFrame([*headers, *pd.concat(parts, axis=1).to_numpy().tolist()])


def _records(n_rows):
    times = pd.date_range("2024-03-01", periods=n_rows, freq="7h").astype(str)
    return pd.DataFrame({"start": times, "ip": [f"66.97.{row % 250}.{row // 250}" for row in range(n_rows)]})


def qualtrics(items, n_headers=3):
    names = ["StartDate", "IPAddress", *items]
    questions = ["Start Date", "IP Address", *(f"How often,\nlately? - {name}" for name in items)]
    ids = [json.dumps({"ImportId": name, "timeZone": "Z"}, separators=(",", ":")) for name in names]
    return below([names, questions, ids][:n_headers], _records(len(items)), items)


def surveymonkey(items):
    upper = ["Start Date", "IP Address", "Do you run?", "Do you run?", "How often do you", "", ""]
    lower = ["", "", "Response", "Response", "swim", "walk", "ride"]
    return below([upper, lower], _records(len(items)), items)
