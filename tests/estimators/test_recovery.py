"""The default estimator and the baselines find known graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, poisson, rankdata
from sklearn.linear_model import Lasso

import expx
import graphs


def f1(truth, model):
    return graphs.compare(nx.to_numpy_array(truth), nx.to_numpy_array(model.graph_)).f1


def average_precision(truth, model):
    return graphs.precision_recall(nx.to_numpy_array(truth), model.edge_scores_).auc


def test_curved_dependence_is_found_where_the_copula_is_blind():
    truth, shapes = graphs.grid(4, 5), [lambda x: np.cos(2 * np.pi * x), lambda x: 3 * x**2 - 1, "sine"]
    signs, statistics = np.random.default_rng(0).choice([-1, 1], 31), [shapes[s % 3] for s in truth]
    X = expx.simulate(truth, 600, statistic=statistics, node_weight=0, edge_weight=signs, random_state=0)
    model = expx.Expxorcist().fit(X)
    assert f1(truth, model) > 0.85 and average_precision(truth, expx.Nonparanormal().fit(X)) < 0.5
    learned = model.statistics_[6](X[:, 6])[:, 0]
    assert abs(np.corrcoef(learned, shapes[0](X[:, 6]))[0, 1]) > 0.9


def test_nothing_is_lost_on_gaussian_data():
    truth = graphs.grid(5, 6)
    tables = [expx.simulate(truth, 200, statistic="gaussian", random_state=seed) for seed in range(4)]
    ours, theirs = (
        [average_precision(truth, kind().fit(X)) for X in tables] for kind in (expx.Expxorcist, expx.Gaussian)
    )
    assert np.mean(ours) > np.mean(theirs) - 0.015


def test_a_column_that_acts_in_several_ways_gets_several_statistics_and_its_children_no_edges():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=3000), rng.normal(0, 0.5, (4, 3000))
    children = {"line": x + noise[0], "bowl": x**2 + noise[1], "wave": np.sin(3 * x) + noise[2]}
    model = expx.Expxorcist().fit(pd.DataFrame({"x": x, **children, "fan": noise[3] * np.exp(0.6 * x)}))
    signs = {
        target: sign for source, target, sign in model.edges_[["source", "target", "sign"]].values if source == "x"
    }
    assert len(model.edges_) == 4 and signs == {"line": 1, "bowl": 0, "wave": 0, "fan": 0}
    assert model.statistics_["x"].size >= 3


def test_mixed_chain_with_a_fifth_of_its_cells_missing():
    rng, truth = np.random.default_rng(0), graphs.chain(12)
    columns, latent = {}, rng.normal(size=1500)
    for s in truth:  # Each column is drawn from the observed value of the last, so the chain is exact.
        z = 0.7 * (latent - latent.mean()) / latent.std() + 0.7 * rng.normal(size=1500)
        forms = [
            np.exp(z),
            z > 0.3,
            np.digitize(z, [-1, 0, 1]),
            poisson.ppf(norm.cdf(z), 9),
            z.clip(0),
            np.digitize(z, [-0.5, 0.5]),
        ]
        latent = rankdata(forms[s % 6])
        cells = pd.Series(np.array(["mid", "top", "low"])[forms[5]] if s % 6 == 5 else forms[s % 6].astype(float))
        columns[s] = cells.mask(rng.random(1500) < 0.2)
    model = expx.Expxorcist(random_state=0).fit(pd.DataFrame(columns))
    kinds = [column.kind for column in model.schema_.columns[:6]]
    assert kinds == ["continuous", "binary", "ordinal", "count", "zero_inflated", "categorical"]
    found = graphs.compare(truth, model.graph_)
    assert found.recall == 1 and found.precision > 0.84


def test_a_missing_go_between_makes_no_edge():
    truth = graphs.chain(8)
    X = expx.simulate(truth, 8000, statistic="gaussian", edge_weight=0.5, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    for kind in (expx.Expxorcist, expx.Nonparanormal):
        assert graphs.compare(truth, kind(fdr=0.02).fit(X).graph_).f1 == 1


def test_false_discoveries_stay_near_the_rate():
    truth, false, found = graphs.chain(30), 0, 0
    for seed in range(12):
        X = expx.simulate(truth, 300, statistic=["gaussian", "bumps"][seed % 2], random_state=seed)
        graph = expx.Expxorcist().fit(X).graph_
        false, found = false + len(graph.edges - truth.edges), found + len(graph.edges)
    assert found > 200 and false / found < 0.12


def test_screening_finds_curved_edges_among_many_columns():
    truth = graphs.chain(300)
    X = expx.simulate(truth, 300, statistic="sine", node_weight=0, edge_weight=1.5, random_state=0)
    assert f1(truth, expx.Expxorcist().fit(X)) > 0.9


@pytest.mark.parametrize(
    ("kind", "statistic", "sign"),
    [
        (expx.Poisson, "poisson", -1),
        (expx.Ising, "ising", 1),
        (expx.Gaussian, "gaussian", 1),
        (expx.GraphicalLasso, "gaussian", 1),
        (expx.Nonparanormal, "gaussian", 1),
    ],
)
def test_baselines_recover_their_own_chains(kind, statistic, sign):
    truth = graphs.chain(15)
    model = kind(fdr=0.01).fit(expx.simulate(truth, 1500, statistic=statistic, random_state=0))
    assert f1(truth, model) == 1 and average_precision(truth, model) == 1 and set(model.edges_["sign"]) == {sign}


def test_nonparanormal_neighbourhoods_match_the_lasso_on_normal_scores():
    X = np.exp(expx.simulate(graphs.grid(3, 4), 150, statistic="gaussian", random_state=0)).round(1)
    Z = norm.ppf(rankdata(X, axis=0) / 151)
    Z = (Z - Z.mean(0)) / Z.std(0)
    for s, norms in enumerate(expx.Nonparanormal().path(X, [0.1]).group_norms[0]):
        expected = Lasso(0.1, tol=1e-10).fit(np.delete(Z, s, 1), Z[:, s]).coef_
        np.testing.assert_array_equal(np.delete(norms, s) > 0, expected != 0)


@pytest.mark.parametrize(
    ("kind", "column", "message"),
    [
        (expx.Poisson, [0.5, 1, 2] * 10, "fractional"),
        (expx.Ising, [0, 1, 2] * 10, "3 different values"),
        (expx.Gaussian, ["a", "b", "c"] * 10, "category"),
        (expx.NodewiseExpxorcist, ["a", "b", "c"] * 10, "category"),
    ],
)
def test_a_column_outside_the_family_is_named(kind, column, message):
    with pytest.raises(ValueError, match=f"'odd'.*{message}"):
        kind().fit(pd.DataFrame({"fine": [0, 1] * 15, "odd": column}))
