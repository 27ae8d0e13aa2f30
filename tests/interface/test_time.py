"""Lags, histories and hidden factors through the command."""

import numpy as np
import pandas as pd
import processes as made

import expx


def test_a_fit_with_lags_goes_on_from_a_history_of_prices(run, fitted, table, tmp_path):
    returns = np.random.default_rng(0).normal(0, 0.01, (800, 3))
    returns[1:, 1] += 0.8 * returns[:-1, 0]
    returns[-1, 0] = 0.02
    prices = pd.DataFrame(
        np.exp(returns.cumsum(0)), pd.bdate_range("2020-01-01", periods=800, name="Date"), list("abc")
    )
    prices[::-1].to_csv(path := tmp_path / "prices.csv")
    run("fit", path, "--returns", "log", "--lags", 1, "--no-pictures", "--out", tmp_path)
    assert expx.load(tmp_path / "model.npz").lagged_edges_[["source", "target"]].values.tolist() == [["a", "b"]]
    run("sample", tmp_path, "--history", path, "--returns", "log", "--steps", 2, "--out", tmp_path / "paths.csv")
    means = pd.read_csv(tmp_path / "paths.csv").groupby("step")["b"].mean()
    np.testing.assert_allclose(means, [0.016, 0], atol=0.003)
    assert "--history" in run("sample", tmp_path, "--steps", 2, fails=True).stderr
    assert "--lags 1" in run("sample", fitted, "--history", table, fails=True).stderr


def test_the_summary_names_the_option_where_a_factor_carries_the_edges(run, tmp_path):
    rng = np.random.default_rng(0)
    chain = made.chain(rng, 600, 20)[0]
    for name, rows in (("plain", chain), ("driven", chain + 1.5 * rng.normal(size=(600, 1)))):
        pd.DataFrame(rows).add_prefix("v").to_csv(tmp_path / f"{name}.csv", index=False)

    def summary(name, *options):
        return run("fit", tmp_path / f"{name}.csv", "--no-pictures", "--out", tmp_path / "out", *options).stdout

    assert "--factors auto" in summary("driven") and "--factors" not in summary("plain")
    assert "--factors" not in summary("driven", "--factors", "auto")
    assert expx.load(tmp_path / "out" / "model.npz").factors_.shape == (20, 1)


def test_subjects_repeats_and_levels_reach_the_estimator(run, frame, tmp_path):
    size = np.array(["small", "mid, or so", "large"])[np.digitize(frame["x"], [-0.5, 0.5])]
    frame.assign(site=np.arange(600) % 5, size=size).drop(columns="x").to_csv(
        path := tmp_path / "table.csv", index=False
    )
    options = ["--no-pictures", "--out", tmp_path, "--repeats", "count", "--levels", 'size=small,"mid, or so",large']
    run("fit", path, *options, "--subjects", "site", "--kind", "noise=continuous")
    model = expx.load(tmp_path / "model.npz")
    assert model.graph_.edges["line", "size"]["sign"] == 1 and "site" not in model.graph_
    assert (model.repeats, model.kinds["noise"]) == ("count", "continuous")
    assert "contradict" in run("fit", path, *options, "--subjects", "site", "--no-subjects", fails=True).stderr
