"""Model files: those of earlier releases open whole, and bad ones are refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import expx
from expx.data import load_archive, save_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
SAVED = FIXTURES / "expxorcist-v1.npz"


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_file_gives_what_it_gave_when_it_was_saved(name):
    model, rows, expected = expx.load(FIXTURES / name), pd.read_csv(FIXTURES / "rows.csv"), EXPECTED[name]
    assert model.edges_[["source", "target"]].values.tolist() == expected["edges"]
    np.testing.assert_allclose(model.conditional_log_density(rows).sum(1), expected["conditional"], atol=1e-3)
    if "joint" in expected:
        np.testing.assert_allclose(model.score_samples(rows), expected["joint"], atol=1e-3)
        assert list(model.sample(3, random_state=0)) == model.schema_.names


def test_damaged_incomplete_and_newer_files_are_refused(tmp_path):
    meta, arrays = load_archive(SAVED, kind="expx", version=1)
    (tmp_path / "cut.npz").write_bytes(SAVED.read_bytes()[:-200])
    save_archive(tmp_path / "newer.npz", kind="expx", version=2, meta=meta, arrays=arrays)
    del arrays["scores.data"]
    save_archive(tmp_path / "partial.npz", kind="expx", version=1, meta=meta, arrays=arrays)
    for name, cause in (("cut", "damaged"), ("partial", "damaged"), ("newer", "newer version")):
        with pytest.raises(ValueError, match=cause):
            expx.load(tmp_path / f"{name}.npz")


def test_options_survive_saving(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 4)).cumsum(1).round()
    options = {"required": [[0, 3]], "covariates": [1], "kinds": {2: "continuous"}, "fdr": 0.05, "random_state": 3}
    expx.Expxorcist(**options).fit(X).save(tmp_path / "model.npz")
    loaded = expx.load(tmp_path / "model.npz")
    assert options.items() <= loaded.get_params().items() and list(loaded.graph_) == [0, 2, 3]
