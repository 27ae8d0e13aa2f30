"""Intervals, labels, the least weight and the measures of nodes, against models whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import expx


def gaussian_chain(rng, rows, partial):
    """Rows whose neighbouring columns have these partial correlations."""
    precision = np.eye(len(partial) + 1) - np.diag(partial, 1) - np.diag(partial, -1)
    return rng.standard_normal((rows, len(precision))) @ np.linalg.inv(np.linalg.cholesky(precision)), precision


@pytest.mark.parametrize("memory", [0.0, 0.5])
def test_intervals_cover_the_partial_correlation(memory):
    rng, partial, covered = np.random.default_rng(0), np.resize([0.45, -0.3, 0.2], 15), []
    for _ in range(25):
        x = lfilter([1], [1, -memory], gaussian_chain(rng, 600, partial)[0], axis=0)
        edges = expx.Expxorcist(required=[(s, s + 1) for s in range(15)]).fit(x).edges_.query("target == source + 1")
        truth = np.abs(partial[edges["source"]])
        covered += list((edges["lower"] <= truth) & (truth <= edges["upper"]))
    assert abs(np.mean(covered) - 0.95) < 3 * np.sqrt(0.95 * 0.05 / len(covered))


def test_min_weight_drops_edges_that_are_real_but_weak():
    x, _ = gaussian_chain(np.random.default_rng(1), 20_000, [0.3, 0.04, -0.15, 0.04, 0.3])

    def sources(**options):
        return sorted(expx.Nonparanormal(fdr=0.01, **options).fit(x).edges_["source"])

    assert sources() == [0, 1, 2, 3, 4]
    assert sources(min_weight=0.05) == sources(min_weight=0.05, selection="ebic") == [0, 2, 4]
    assert sources(min_weight=0.2, required=[(1, 2)]) == [0, 1, 4]
    with pytest.raises(ValueError, match="min_weight must be at least 0 and below 1"):
        sources(min_weight=1.5)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(2)
    x, noise, region = rng.standard_normal(1500), rng.standard_normal((4, 1500)), rng.integers(3, size=1500)
    smoker = rng.random(1500) < 0.5
    table = {
        "x": x,
        "bowl": x**2 + noise[0],
        "fall": noise[1] - x,
        "region": np.array(["north", "east", "west"])[region],
        "rent": (region == 1) * 2 + noise[2],
        "smoker": np.where(smoker, "yes", "no"),
        "cough": smoker + noise[3],
        "alone": rng.standard_normal(1500),
    }
    return expx.Expxorcist(fdr=0.001).fit(table)


def test_each_edge_says_what_kind_it_is(mixed):
    assert list(mixed.edges_)[:5] == ["source", "target", "weight", "sign", "q_value"]
    edges = mixed.edges_.set_index("target")
    assert edges["kind"].to_dict() == {"bowl": "curved", "fall": "negative", "rent": "categorical", "cough": "positive"}
    assert edges["sign"].to_dict() == {"bowl": 0, "fall": -1, "rent": 0, "cough": 1}
    assert edges["contrast"].dropna().to_dict() == {"cough": "smoker: yes vs no"}
    assert edges["monotone"]["bowl"] < 0.15 < 0.95 < edges["monotone"]["fall"] and np.isnan(edges["monotone"]["rent"])


def test_nodes_sum_their_edges_and_know_their_r_squared(mixed):
    weight, nodes, matrix = mixed.edges_.set_index("target")["weight"], mixed.nodes_, mixed.weight_matrix_
    assert list(nodes.index) == list(matrix.index) == list(matrix) == list(mixed.graph_)
    assert nodes.loc["x", "strength"] == pytest.approx(weight["bowl"] + weight["fall"])
    assert nodes.loc["x", "expected_influence"] == pytest.approx(-weight["fall"]) == matrix.loc["fall", "x"]
    np.testing.assert_allclose(matrix.abs().sum(), nodes["strength"])
    np.testing.assert_allclose(nodes["predictability"][["fall", "cough", "alone"]], [0.5, 0.2, 0], atol=0.05)


def test_predictability_is_that_of_new_rows():
    rng, said, fitted, earned = np.random.default_rng(3), [], [], []
    for _ in range(4):
        x, _ = gaussian_chain(rng, 5150, np.full(59, 0.25))
        model, (old, new) = expx.Gaussian().fit(x[:150]), np.split(x - x[:150].mean(0), [150])
        for s in (s for s in model.graph_ if model.graph_.degree(s)):
            given = list(model.graph_[s])
            coef = np.linalg.lstsq(old[:, given], old[:, s])[0]
            said.append(model.nodes_["predictability"][s])
            for shares, rows in ((fitted, old), (earned, new)):
                shares.append(1 - np.mean((rows[:, s] - rows[:, given] @ coef) ** 2) / rows[:, s].var())
    assert abs(np.mean(said) - np.mean(earned)) < (np.mean(fitted) - np.mean(earned)) / 3


def test_files_keep_the_measures_and_released_ones_do_without(mixed, tmp_path):
    mixed.save(tmp_path / "model.npz")
    loaded = expx.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.edges_, mixed.edges_)
    pd.testing.assert_frame_equal(loaded.nodes_, mixed.nodes_)
    expx.load(Path(__file__).parents[1] / "fixtures" / "expxorcist-v1.npz").save(tmp_path / "old.npz")
    old = expx.load(tmp_path / "old.npz")
    assert old.nodes_["predictability"].isna().all()
    assert old.nodes_["strength"].sum() == pytest.approx(2 * old.edges_["weight"].sum())
