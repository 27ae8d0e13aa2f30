"""`expx diff`, and the pictures of groups and of windows."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import expx
from graphs.plot._edges import HIGHLIGHT


@pytest.fixture(scope="module")
def wards():
    x, y, z = np.random.default_rng(0).standard_normal((3, 600))
    columns = {"=x": x, "$y^^$": y + x * (np.arange(600) < 300), "z": z + x, "ward": np.repeat(["$a^^$", "b"], 300)}
    return pd.DataFrame(columns, pd.date_range("2020-01-01", periods=600, name="day"))


def test_the_command_writes_what_python_finds(run, wards, tmp_path):
    wards.to_csv(tmp_path / "wards.csv")
    output = run("diff", tmp_path / "wards.csv", "--by", "ward", "--out", tmp_path / "out").stdout
    assert "1 of 2 edges differs" in output
    assert all((tmp_path / "out" / name).exists() for name in ("differences.png", "report.html"))
    written, expected = pd.read_csv(tmp_path / "out" / "differences.csv"), expx.differences(wards, "ward").edges
    pd.testing.assert_frame_equal(written, expected.assign(source="'=x"), check_dtype=False, rtol=1e-3)

    dates = ["--by", "2020-06-01", "--by", "2020-10-27", "--ignore", "ward", "--no-pictures"]
    assert "from 2020-10-27 (300 rows)" in run("diff", tmp_path / "wards.csv", *dates, "--out", tmp_path / "out").stdout
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"differences.csv", "all_edges.csv"}
    late = run("diff", tmp_path / "wards.csv", "--by", "2031-01-01", "--out", tmp_path / "late", fails=True)
    assert "the rows run from 2020-01-01 to 2021-08-22" in late.stderr


def test_groups_share_a_layout_and_a_scale_and_the_difference_is_marked(wards):
    figure = expx.differences(wards, "ward").plot()
    figure.draw_without_rendering()
    (edges_a, mark, nodes_a), (edges_b, _, nodes_b) = (ax.collections for ax in figure.axes)
    np.testing.assert_array_equal(nodes_a.get_offsets(), nodes_b.get_offsets())
    assert to_hex(mark.get_color()[0]) == HIGHLIGHT
    np.testing.assert_allclose(mark.get_segments(), [nodes_a.get_offsets()[:2]])
    assert min(edges_b.get_linewidth()) < min(edges_a.get_linewidth()) / 2


def test_the_picture_of_windows_draws_their_weights(wards):
    weights = expx.rolling(wards.drop(columns="ward"), 150)
    ax = expx.plot.rolling(weights, [("$y^^$", "=x")])
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), weights.query("target == '$y^^$'")["weight"])
    assert expx.plot.rolling(weights).get_legend().get_texts()[0].get_text() == "=x – $y^^$"
    with pytest.raises(ValueError, match="no edge"):
        expx.plot.rolling(weights, [("z", "w")])
