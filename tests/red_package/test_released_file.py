"""A model file of an earlier release opens whole."""

from pathlib import Path

import numpy as np
import pandas as pd

import red

FIXTURES = Path(__file__).parents[1] / "fixtures"
SCORES_WHEN_SAVED = [-4.8693, -3.7476, -5.0468, -9.0459, -3.703, -5.0523]


def test_format_1_gives_what_it_gave_when_it_was_saved():
    model = red.load(FIXTURES / "red-v1.npz")
    np.testing.assert_allclose(model.score_samples(pd.read_csv(FIXTURES / "rows.csv")), SCORES_WHEN_SAVED, atol=1e-3)
    assert list(model.sample(2, random_state=0)) == ["x", "y", "count"]
