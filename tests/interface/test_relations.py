"""The summaries behind the picture of an edge."""

import numpy as np
import pandas as pd
import pytest

import expx
from expx.plot.relations import FEWEST_ROWS, Relations
from expx.report.methods import methods


def slope(relations, relation, heights):
    x, y = (
        relations.ruler(relation.across).value(relations.track(relation.across).centres),
        relations.ruler(relation.up),
    )
    return np.polyfit(x, y.value(heights), 1)[0]


def test_holding_the_neighbours_fixed_shows_the_sign_of_the_edge():
    cause, a, b = np.random.default_rng(0).normal(size=(3, 4000))
    table = pd.DataFrame({"cause": cause, "x": cause + 0.5 * a, "y": 3 * cause - (cause + 0.5 * a) + 0.5 * b})
    relations = Relations(expx.Gaussian().fit(table), table)
    relation = relations.of("x", "y")
    assert (relation.across, relation.up) == (1, 2)
    for heights in ("observed", "expected"):
        assert slope(relations, relation, getattr(relation.plain, heights)) == pytest.approx(1.4, abs=0.1)
        assert slope(relations, relation, getattr(relation.held, heights)) == pytest.approx(-1, abs=0.1)


def test_the_column_that_explains_the_other_runs_across(fitted, frame):
    relations = Relations(expx.load(fitted / "model.npz"), frame)
    assert relations.of("bowl", "x").across == relations.of("x", "bowl").across == 0


@pytest.mark.parametrize("n_rows", [12, 600])
def test_no_bin_holds_only_a_few_rows_however_heavy(frame, n_rows):
    table = frame[["x", "line"]].head(n_rows).assign(x=lambda rows: rows["x"].mask(rows.index == 0, 9))
    model = expx.Gaussian(n_edges=1).fit(table)
    even, weighted = (
        Relations(model, table, weights).of("x", "line").plain for weights in (None, 1 + 99 * (table["x"] == 9))
    )
    assert (even.cells[even.cells > 0] * n_rows).min(initial=n_rows) > FEWEST_ROWS - 0.5
    assert even.cells.sum() < 1
    np.testing.assert_array_equal(weighted.cells > 0, even.cells > 0)


def test_weights_count_in_the_tables_curve(frame):
    table = pd.concat([frame, frame.assign(line=-frame["line"])])[["x", "line"]]
    weights = np.repeat([1, 0], len(frame)) + 0.01
    relations = Relations(expx.Gaussian(n_edges=1).fit(table, sample_weight=weights), table, weights)
    relation = relations.of("x", "line")
    assert slope(relations, relation, relation.plain.observed) > 0.4


def test_subjects_are_held_fixed_and_named():
    rng = np.random.default_rng(0)
    level, (a, b) = rng.normal(size=100).repeat(10), rng.normal(size=(2, 1000))
    table = pd.DataFrame({"patient": np.arange(1000) // 10, "x": 2 * level + a, "y": 3 * level - a + 0.5 * b})
    table["height"] = level
    model = expx.Gaussian(subjects="patient", required=[("x", "height")]).fit(table)
    relations = Relations(model, table)
    relation = relations.of("x", "y")
    assert (
        slope(relations, relation, relation.plain.observed)
        > 0.5
        > -0.5
        > slope(relations, relation, relation.held.observed)
    )
    assert np.isnan(relation.held.expected).all()
    assert relations.of("x", "height").held is None
    assert "same patient belong to one subject" in methods(model)[-1]


def test_hidden_factors_are_held_fixed_written_and_drawn(run, tmp_path):
    rng = np.random.default_rng(0)
    own = rng.normal(size=(1500, 20))
    own[:, 1] = 0.8 * own[:, 1] - 0.6 * own[:, 0]
    table = pd.DataFrame(own + 1.5 * rng.normal(size=(1500, 1))).add_prefix("v")
    table.to_csv(tmp_path / "table.csv", index=False)
    run("fit", tmp_path / "table.csv", "-m", "gaussian", "--factors", 1, "--out", tmp_path)
    model = expx.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "factors.csv", index_col="node"), model.factors_)
    assert "given 1 hidden factor." in (tmp_path / "report.html").read_text("utf-8")
    relations = Relations(model, table)
    relation = relations.of("v0", "v1")
    assert slope(relations, relation, relation.plain.observed) > 0.3
    assert slope(relations, relation, relation.held.observed) < -0.3
    ax = expx.plot.factors(model)
    named = model.factors_.loc[[label.get_text() for label in ax.get_yticklabels()]]
    np.testing.assert_array_equal(ax.images[0].get_array(), named)
