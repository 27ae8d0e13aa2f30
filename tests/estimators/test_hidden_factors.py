"""The graph given hidden common causes, or given covariates."""

import networkx as nx
import numpy as np
import pandas as pd
import processes as made
import pytest

import expx
import graphs


def driven(graph, seed=0):
    rng = np.random.default_rng(seed)
    x, edges = graph(rng, 1000, 40)
    factors, loadings = rng.normal(size=(1000, 2)), rng.normal(0, 0.7, (2, 40))
    return x + factors @ loadings, nx.to_numpy_array(nx.Graph(list(edges)), range(40)), factors


@pytest.mark.parametrize("graph", [made.lattice, made.curved_tree])
def test_the_graph_behind_two_factors_is_found_with_their_loadings(graph, tmp_path):
    table, truth, factors = driven(graph)
    model = expx.Expxorcist(n_factors="auto", random_state=0).fit(table)
    assert graphs.precision_recall(truth, model.edge_scores_).auc > 0.95 and list(model.graph_) == list(range(40))
    # Loadings are known up to a rotation, which their products with each other do not show.
    true = np.corrcoef(table.T, factors.T)[:40, 40:]
    assert np.sqrt(np.mean((model.factors_.to_numpy() @ model.factors_.to_numpy().T - true @ true.T) ** 2)) < 0.04
    model.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(expx.load(tmp_path / "model.npz").factors_, model.factors_)
    assert np.abs(np.corrcoef(model.sample(3000).T) - np.corrcoef(table.T)).mean() < 0.04


@pytest.mark.parametrize("shape", [(100, 50), (5000, 50), (1000, 12)])
def test_a_strongly_correlated_chain_has_no_factor(shape):
    table = made.chain(np.random.default_rng(0), *shape, 0.95)[0]
    model = expx.Expxorcist(n_factors="auto").fit(table)
    assert model.factors_.shape == (shape[1], 0)
    pd.testing.assert_frame_equal(model.edges_, expx.Expxorcist().fit(table).edges_)


def test_covariates_do_not_blur_curved_edges():
    table, truth, factors = driven(made.curved_tree)
    model = expx.Expxorcist(covariates=[40, 41]).fit(np.c_[table, factors])
    assert graphs.precision_recall(truth, model.edge_scores_).auc > 0.98
    assert graphs.compare(truth, nx.to_numpy_array(model.graph_)).f1 > 0.9


def test_a_category_can_be_the_only_covariate():
    rng = np.random.default_rng(0)
    group, (x, y, z) = rng.integers(0, 3, 600), rng.normal(size=(3, 600))
    table = {"x": x + 2 * group, "y": y + x**2 - group, "z": z + (group == 1), "group": np.array(list("abc"))[group]}
    assert list(expx.Expxorcist(covariates="group").fit(table).graph_.edges) == [("x", "y")]


def test_factors_go_with_lags_gaps_categories_and_paths():
    table, truth, _ = driven(made.lattice)
    rng = np.random.default_rng(1)
    table = made.autoregressive(rng, table, 0.5)
    table = pd.DataFrame(np.where(rng.random(table.shape) < 0.03, np.nan, table)).assign(
        c=rng.choice(list("xyz"), 1000)
    )
    model = expx.Expxorcist(n_factors=2, lags=1).fit(table)
    assert graphs.precision_recall(truth, model.edge_scores_[:40][:, :40]).auc > 0.9
    assert not model.factors_.loc["c"].any() and model.path(table, [0.2]).group_norms.shape == (1, 41, 41)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (expx.Expxorcist(n_factors="many"), "n_factors must be"),
        (expx.Expxorcist(n_factors=3), "need over 6"),
        (expx.GraphicalLasso(n_factors=1), "cannot adjust"),
    ],
)
def test_impossible_requests_name_their_cause(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.random.default_rng(0).normal(size=(100, 5)))
