"""`expx sample`, `expx score` and `expx compare`."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import expx
import red


def printed(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_samples_are_seeded_and_follow_what_is_given(run, fitted, frame, tmp_path):
    drawing = ["sample", fitted, "-n", 400, "--given", "x=1"]
    rows = printed(run(*drawing))
    assert list(rows) == list(frame)
    assert len(rows) == 400
    assert (rows["x"] == 1).all()
    assert rows[["line", "next", "bowl"]].mean().to_numpy() == pytest.approx([1, -1, 1], abs=0.3)
    run(*drawing, "--out", tmp_path / "rows.csv")
    assert pd.read_csv(tmp_path / "rows.csv").equals(rows)
    assert not printed(run(*drawing, "--seed", 1)).equals(rows)


def test_scores_match_python_whatever_the_column_order(run, fitted, frame):
    model, text = expx.load(fitted / "model.npz"), frame.iloc[:50, ::-1].to_csv(index=False)
    result = run("score", fitted / "model.npz", "-", stdin=text)
    np.testing.assert_allclose(printed(result)["log_density"], model.score_samples(frame[:50]), rtol=1e-6)
    assert f"{model.score(frame[:50]):.4f}" in result.stderr
    cells = printed(run("score", fitted, "-", "--conditional", stdin=text))
    np.testing.assert_allclose(cells[list(frame)], model.conditional_log_density(frame[:50]), rtol=1e-6)


def test_dates_travel_with_scores_and_equals_signs_survive(run, awkward, tmp_path):
    awkward.to_csv(tmp_path / "table.csv", index=False)
    run("fit", tmp_path / "table.csv", "--no-pictures", "--out", tmp_path)
    scores = printed(run("score", tmp_path, "-", stdin=awkward[1:6].to_csv(index=False)))
    assert list(scores) == ["day", "log_density"]
    assert list(pd.to_datetime(scores["day"])) == list(awkward["day"][1:6])
    rows = printed(run("sample", tmp_path, "-n", 3, "--given", "=SUM(A1)=0.5", "--given", "高さ=>=high"))
    assert rows[["'=SUM(A1)", "高さ"]].to_numpy().tolist() == [[0.5, ">=high"]] * 3


def test_scoring_prices_warns_unless_they_are_converted(run, fitted, frame):
    text = np.exp(frame.cumsum() / 100).to_csv(index=False)
    assert "--returns" in run("score", fitted, "-", stdin=text).stderr
    assert len(run("score", fitted, "-", "--returns", "log", stdin=text).messages) == 1


def test_red_replaces_a_graph_and_answers_the_same_commands(run, table, frame, fitted, tmp_path):
    folder = shutil.copytree(fitted, tmp_path / "out")
    run("fit", table, "--model", "red", "--max-steps", 30, "--noise", 0.01, "--out", folder)
    assert [path.name for path in folder.iterdir()] == ["model.npz"]
    model, rows = red.load(folder / "model.npz"), pd.concat([frame[:9], frame[:1] + 50])
    assert model.noise == 0.01
    scores = printed(run("score", folder, "-", stdin=rows.to_csv(index=False)))
    np.testing.assert_allclose(scores["log_density"], model.score_samples(rows), rtol=1e-5)
    assert list(scores["anomaly"]) == list(model.predict(rows) == -1)
    assert scores["anomaly"].iloc[-1]
    pd.testing.assert_frame_equal(printed(run("sample", folder, "-n", 5)), model.sample(5, random_state=0))
    assert "--given does not apply" in run("sample", folder, "--given", "x=1", fails=True).stderr
    assert "--conditional does not apply" in run("score", folder, table, "--conditional", fails=True).stderr


def test_the_published_estimator_scores_only_cells(run, table, frame, tmp_path):
    run("fit", table, "--model", "nodewise", "--alpha", 0.2, "--no-pictures", "--out", tmp_path)
    assert "no joint density" in run("sample", tmp_path, fails=True).stderr
    assert "--conditional" in run("score", tmp_path, table, fails=True).stderr
    assert printed(run("score", tmp_path, table, "--conditional")).shape == frame.shape


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sample table.csv", "not a model"),
        ("sample absent", "No such file"),
        ("sample . --given x", "COLUMN=VALUE"),
        ("sample . --given x=", "COLUMN=VALUE"),
        ("sample . --given x=high", "finite number"),
        ("sample . --given y=1", "no column named 'y'"),
        ("sample . --out model.npz", "input"),
        ("sample . --out .", "a folder has that name"),
        ("score . table.csv --out table.csv", "input"),
        ("score . table.csv --ignore x --out scores.csv", "lacks columns"),
        ("compare table.csv --models ising", "'ising' is not one of"),
        ("compare table.csv --test-size 1", "--test-size"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, fitted, table, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = {shutil.copy(path, path.name): path.read_bytes() for path in (table, fitted / "model.npz")}
    result = run(*arguments.split(), fails=True)
    [line] = result.messages
    assert cause in line
    assert not result.stdout
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_compare_sees_the_bowl_that_gaussian_models_miss(run, table, tmp_path):
    result = run("compare", table, "--models", "gaussian,nonparanormal,expxorcist", "--out", tmp_path)
    scores = pd.read_csv(tmp_path / "comparison.csv", index_col="model")
    assert scores.index[0] == "expxorcist"
    assert (scores["gap"] < -2 * scores["gap_error"]).iloc[1:].all()
    assert f"{scores.loc['gaussian', 'log_likelihood']:.3f}" in result.stdout
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")
