import networkx as nx
import numpy as np
import pandas as pd
import pytest
from density.builders import OnGraph
from matplotlib.figure import Figure
from sklearn.mixture import GaussianMixture

from expx.comparison import compare, plot_comparison
from expx.comparison.held_out import dequantise
from expx.data import DataWarning, as_table
from expx.simulation import simulate

ROWS = simulate(nx.path_graph(2), 4000, statistic="gaussian", edge_weight=0.6, random_state=0)
MODELS = {"apart": GaussianMixture(covariance_type="diag"), "$joint$": OnGraph("gaussian", [(0, 1)])}


def test_dequantising_makes_every_column_continuous_and_moves_only_ties():
    x, y = ROWS.T
    table = pd.DataFrame({"plain": x, "grid": 5 * np.rint(y), "zeros": x * (y > 0), "label": np.where(x > 0, "a", "b")})
    spread = dequantise(table)
    assert {column.kind for column in as_table(spread).schema.columns} == {"continuous"}
    assert spread.equals(dequantise(table))
    assert spread["plain"].equals(table["plain"])
    assert spread["zeros"][y > 0].equals(table["zeros"][y > 0])
    assert (5 * np.rint(spread["grid"] / 5)).tolist() == table["grid"].tolist()
    assert (spread["grid"] - table["grid"]).std() == pytest.approx(5 / np.sqrt(12), rel=0.05)


def test_the_gap_is_the_mutual_information_with_a_paired_error():
    result = compare(ROWS, MODELS)
    assert result["model"].tolist() == ["$joint$", "apart"]
    assert result.loc[0, ["gap", "gap_error"]].tolist() == [0, 0]
    # The log ratio of the joint to independent columns has mean −½ log(1 − ρ²) and standard deviation |ρ|.
    assert result["gap_error"][1] == pytest.approx(0.6 / np.sqrt(1200), rel=0.15)
    assert result["gap"][1] == pytest.approx(np.log(1 - 0.36) / 2, abs=3 * result["gap_error"][1])
    assert not hasattr(MODELS["$joint$"], "model_")


def test_an_atom_gives_no_model_an_advantage_that_depends_on_units():
    table = np.column_stack([ROWS[:, 0] * (np.abs(ROWS[:, 0]) > 0.3), np.rint(ROWS[:, 1])])
    models = {family: OnGraph(family, [(0, 1)]) for family in ("pairwise", "gaussian")}
    assert compare(table * 1024, models)["gap"].tolist() == pytest.approx(compare(table, models)["gap"], abs=1e-4)


def test_without_shuffling_the_last_rows_are_held_out():
    shifted = np.vstack([ROWS[:2800], ROWS[2800:] + 10])
    assert compare(shifted, MODELS, shuffle=False)["log_likelihood"].max() < -20


def test_incomplete_rows_are_reported():
    rows = ROWS[:100].copy()
    rows[:30, 0] = np.nan
    with pytest.warns(DataWarning, match="30 of 100 rows"):
        compare(rows, MODELS)
    with pytest.raises(ValueError, match="no missing cell"):
        compare(rows[:35], MODELS)
    with pytest.raises(ValueError, match="no estimators"):
        compare(ROWS, {})


def test_the_plot_shows_each_gap_under_its_literal_name():
    result = compare(ROWS, MODELS)
    ax = plot_comparison(result, ax=Figure().subplots())
    assert [(label.get_text(), label.get_parse_math()) for label in ax.get_yticklabels()] == [
        ("$joint$", False),
        ("apart", False),
    ]
    assert list(ax.containers[0].lines[0].get_xdata()) == result["gap"].tolist()
