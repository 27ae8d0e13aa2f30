"""Model files: those of earlier releases open whole, and bad ones are refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import expx
from expx.io import load_archive, save_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
SAVED = FIXTURES / "expxorcist-v1.npz"


# The edges of each file, and the mean score that its own release gave the rows in the CSV of the same name.
FORMAT_1 = {
    "expxorcist": (EXPECTED["expxorcist-v1.npz"]["edges"], -6.5425),
    "gaussian": ([list(pair) for pair in ("ab", "bd", "cd", "ac", "bc", "ad")], -5.7802),
    "poisson": ([list(pair) for pair in ("bd", "ac", "cd", "ab")], -8.3539),
    "ising": ([list(pair) for pair in ("ac", "ab", "bd", "cd", "ad")], -2.4623),
}


@pytest.mark.parametrize("name", ["nonparanormal-v1.npz", "nodewise-v1.npz"])
def test_a_released_file_gives_what_it_gave_when_it_was_saved(name):
    model, rows, expected = expx.load(FIXTURES / name), pd.read_csv(FIXTURES / "rows.csv"), EXPECTED[name]
    assert model.edges_[["source", "target"]].values.tolist() == expected["edges"]
    np.testing.assert_allclose(model.conditional_log_density(rows).sum(1), expected["conditional"], atol=1e-3)
    if "joint" in expected:
        np.testing.assert_allclose(model.score_samples(rows), expected["joint"], atol=1e-3)
        assert list(model.sample(3, random_state=0)) == model.schema_.names


@pytest.mark.parametrize("name", ["mixed-v2", "lagged-v2"])
def test_a_file_of_format_2_gives_what_it_gave_when_it_was_saved(name):
    model, rows = expx.load(FIXTURES / f"{name}.npz"), pd.read_csv(FIXTURES / f"{name}.csv")
    expected = EXPECTED[f"{name}.npz"]
    assert list(model.schema_.kinds) == expected["kinds"]
    assert model.edges_[["source", "target"]].values.tolist() == expected["edges"]
    assert model.lagged_edges_[["source", "target", "lag"]].values.tolist() == expected["lagged"]
    np.testing.assert_allclose(np.nansum(model.conditional_log_density(rows), 1), expected["conditional"], atol=1e-3)
    np.testing.assert_allclose(model.score_samples(rows), expected["joint"], atol=1e-3)
    assert list(model.sample(3, random_state=0)) == list(rows)


@pytest.mark.parametrize("family", FORMAT_1)
def test_a_file_of_format_1_keeps_its_graph_and_score_and_is_saved_anew(family, tmp_path):
    model, rows = expx.load(FIXTURES / f"{family}-v1.npz"), pd.read_csv(FIXTURES / f"{family}-v1.csv")
    edges, score = FORMAT_1[family]
    assert model.edges_[["source", "target"]].values.tolist() == edges
    assert model.score(rows) == pytest.approx(score, abs=0.03 * rows.shape[1])
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(expx.load(tmp_path / "model.npz").score_samples(rows), model.score_samples(rows))


def test_a_file_of_format_1_keeps_its_statistics():
    arrays, statistics = load_archive(SAVED, kind="expx", version=1)[1], expx.load(SAVED).statistics_.values()
    for part in ("knots", "values", "atoms"):
        found = np.concatenate([getattr(statistic, part).ravel() for statistic in statistics])
        np.testing.assert_array_equal(found, arrays[f"model.{part}"])


def test_damaged_incomplete_and_newer_files_are_refused(tmp_path):
    meta, arrays = load_archive(SAVED, kind="expx", version=1)
    (tmp_path / "cut.npz").write_bytes(SAVED.read_bytes()[:-200])
    save_archive(tmp_path / "newer.npz", kind="expx", version=3, meta=meta, arrays=arrays)
    short = arrays | {"model.reference": arrays["model.reference"][:-1]}
    save_archive(tmp_path / "short.npz", kind="expx", version=1, meta=meta, arrays=short)
    del arrays["scores.data"]
    save_archive(tmp_path / "partial.npz", kind="expx", version=1, meta=meta, arrays=arrays)
    for name, cause in (("cut", "damaged"), ("partial", "damaged"), ("short", "damaged"), ("newer", "newer version")):
        with pytest.raises(ValueError, match=cause):
            expx.load(tmp_path / f"{name}.npz")


def test_options_survive_saving(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 4)).cumsum(1).round()
    options = {"required": [[0, 3]], "covariates": [1], "kinds": {2: "continuous"}, "fdr": 0.05, "random_state": 3}
    expx.Expxorcist(**options).fit(X).save(tmp_path / "model.npz")
    loaded = expx.load(tmp_path / "model.npz")
    assert options.items() <= loaded.get_params().items() and list(loaded.graph_) == [0, 2, 3]
