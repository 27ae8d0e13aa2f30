"""Each way of selecting, and the constraints on it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

import expx
import graphs

TRUTH = graphs.chain(10)


@pytest.fixture(scope="module")
def table():
    X = expx.simulate(TRUTH, 500, statistic="gaussian", edge_weight=0.35, random_state=0)
    return pd.DataFrame(X, columns=list("abcdefghij"))


def pairs(model):
    return {source + target for source, target in model.graph_.edges}


CHAIN = {"ab", "bc", "cd", "de", "ef", "fg", "gh", "hi", "ij"}


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({}, 11),
        ({"alpha": 0.2}, 10),
        ({"n_edges": 9}, 9),
        ({"selection": "ebic"}, 16),
        ({"selection": "stability"}, 11),
        ({"selection": "cv"}, 35),
        ({"cv": TimeSeriesSplit(3)}, 35),
    ],
)
def test_each_selection_finds_the_chain_and_reports_its_model(table, options, most):
    model = expx.Expxorcist(random_state=0, **options).fit(table)
    assert pairs(model) >= CHAIN and len(model.edges_) <= most
    assert {"abcdefghij"[s] + "abcdefghij"[t] for s, t in model.model_.edges} == pairs(model)
    assert model.edges_["weight"].is_monotonic_decreasing and model.edges_["q_value"].head(9).max() < 1e-3
    assert abs(model.edge_scores_ - model.edge_scores_.T).max() == 0 and model.selection_curve_["chosen"].sum() == 1


def test_stability_gives_frequencies(table):
    assert expx.Expxorcist(selection="stability", random_state=0).fit(table).edges_["frequency"].head(9).min() > 0.9


@pytest.mark.parametrize("count", [0, 3, 40])
def test_n_edges_is_exact_even_beyond_the_usual_path(table, count):
    assert len(expx.Expxorcist(n_edges=count).fit(table).edges_) == count


def test_searches_never_end_on_their_last_point(table):
    for selection in ("cv", "ebic"):
        assert not expx.Gaussian(selection=selection, random_state=0).fit(table).selection_curve_["chosen"].iloc[-1]


def test_required_and_forbidden(table):
    model = expx.Expxorcist(required=[("j", "a")], forbidden=[("d", "c")]).fit(table)
    assert "aj" in pairs(model) and "cd" not in pairs(model) and model.edge_scores_[2, 3] == 0


@pytest.mark.parametrize("kind", [expx.Expxorcist, expx.Gaussian])
def test_a_covariate_is_adjusted_for_and_is_no_node(table, kind):
    market = np.random.default_rng(1).normal(size=len(table))
    driven = table.add(market, axis=0).assign(market=market)
    model = kind(covariates=["market"], fdr=0.02).fit(driven)
    assert pairs(model) == CHAIN and "market" not in model.graph_
    assert model.edge_scores_.shape == (10, 10) and model.conditional_log_density(driven).shape == (500, 10)
    assert "af" in pairs(kind().fit(driven[["a", "f"]]))
    assert kind(covariates="market").fit(driven[["a", "f", "market"]]).edges_.empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.1, "n_edges": 3}, "only one"),
        ({"cv": 3, "selection": "ebic"}, "only one"),
        ({"fdr": 2}, "fdr"),
        ({"selection": "best"}, "selection"),
        ({"required": [("a", "zz")]}, "zz"),
        ({"required": ["ab"]}, "pairs"),
        ({"required": [("a", "b")], "forbidden": [("b", "a")]}, "both"),
        ({"covariates": list("abcdefghi")}, "at least 2"),
        ({"device": "tpu"}, "device"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        expx.Expxorcist(**options).fit(table)
