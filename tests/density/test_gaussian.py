from functools import partial

import networkx as nx
import numpy as np
import pytest
from density.builders import ONE, cell_scores, covariance_of, draw, edges_of, gaussian_refit, hide, lattice, score
from scipy import stats

from expx.density import model_from_arrays, model_to_arrays
from expx.density.fitting import correlation
from expx.density.fitting.completion import complete
from expx.density.marginals.warp import quantile_warp
from expx.simulation import simulate

GRAPH = nx.gnm_random_graph(8, 14, seed=0)
ROWS = simulate(GRAPH, 600, statistic="gaussian", edge_weight=0.22, random_state=0) * np.arange(1, 9) + 5


def moments(model):
    ordered = model.density()
    centres = np.array([marginal.centre for marginal in ordered.density.marginals])
    return centres[ordered.place], ordered.exact_covariance(np.full(len(centres), np.nan))


def test_completion_meets_the_likelihood_equations():
    sample = np.cov(ROWS.T)
    covariance, free = complete(sample, edges_of(GRAPH)), nx.to_numpy_array(GRAPH) + np.eye(8) > 0
    assert covariance[free] == pytest.approx(sample[free])
    assert (np.linalg.inv(covariance) * np.sqrt(np.outer(*[sample.diagonal()] * 2)))[~free] == pytest.approx(
        0, abs=0.005
    )


@pytest.mark.parametrize("widest", [1000, 10], ids=["blended", "lean"])
def test_the_fit_holds_a_factor_that_the_graph_leaves_out_and_keeps_the_graphs_economy(monkeypatch, widest):
    monkeypatch.setattr(correlation, "WIDEST_BLEND", widest)
    rng, chain = np.random.default_rng(0), nx.path_graph(80)
    rows = rng.normal(size=(400, 1)) + rng.normal(size=(400, 80))
    model = gaussian_refit(rows, [])
    assert moments(model)[1].mean() == pytest.approx(np.cov(rows.T).mean(), rel=0.15)
    assert np.array_equal(score(model_from_arrays(*model_to_arrays(model)), rows), score(model, rows))
    rows = simulate(chain, 2200, statistic="gaussian", edge_weight=0.45, random_state=0)
    truth = stats.multivariate_normal(cov=covariance_of(chain, 0.45)).logpdf(rows[200:])
    # The sample covariance would fall 0.2 nats a column short.
    assert 0 < (truth - score(gaussian_refit(rows[:200], chain), rows[200:])).mean() / 80 < 0.02


def test_scores_and_predictions_match_the_normal_formulas():
    model, rows = gaussian_refit(ROWS, GRAPH), hide(ROWS[:20], 0.3)
    mean, covariance = moments(model)

    def marginal(row, seen):
        return stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])

    answers = (score(model, rows), cell_scores(model, rows), model.density().fill(rows, [False] * 8, ONE))
    for row, joint, conditionals, filled in zip(rows, *answers, strict=True):
        seen = np.flatnonzero(~np.isnan(row))
        assert joint == pytest.approx(marginal(row, seen))
        assert conditionals[seen] == pytest.approx([joint - marginal(row, seen[seen != s]) for s in seen])
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen])
        assert filled == pytest.approx(mean + (row - mean)[seen] @ slopes)


def test_samples_have_the_conditional_moments():
    model = gaussian_refit(ROWS, GRAPH)
    mean, covariance = moments(model)
    drawn, slopes = draw(model, 100_000, 8, x0=9.0), covariance[0] / covariance[0, 0]
    scale = np.arange(1, 9)
    assert (drawn.mean(axis=0) - mean - slopes * (9 - mean[0])) / scale == pytest.approx(0, abs=0.02)
    error = np.cov(drawn.T) - covariance + np.outer(slopes, covariance[0])
    assert error / np.outer(scale, scale) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_a_warp_inverts_and_its_slope_is_its_derivative(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(np.round(rng.standard_t(1 + seed, 300), seed))
    warp, at = quantile_warp(x, np.ones(300)), rng.standard_cauchy(500) * 3
    assert warp.inverse(warp.forward(at)[0]) == pytest.approx(at, rel=1e-7, abs=1e-9)
    slopes = (warp.forward(at + 1e-6)[0] - warp.forward(at - 1e-6)[0]) / 2e-6
    assert np.exp(warp.forward(at)[1]) == pytest.approx(slopes, rel=1e-3)


def test_the_nonparanormal_density_integrates_to_one_and_nears_the_truth():
    z = simulate(nx.path_graph(2), 6000, statistic="gaussian", edge_weight=0.6, random_state=0)
    model = gaussian_refit(np.sinh(z[:2000]), [(0, 1)], normal_scores=True)
    u, step = np.linspace(-9, 9, 700, retstep=True)
    points = lattice(u, u)
    assert np.exp(score(model, np.sinh(points))) @ np.cosh(points).prod(axis=1) * step**2 == pytest.approx(1, 1e-3)
    truth = stats.multivariate_normal(cov=np.linalg.inv([[1, -0.6], [-0.6, 1]])).logpdf(z) - np.log(np.cosh(z)).sum(1)
    assert score(model, np.sinh(z[2000:])).mean() == pytest.approx(truth[2000:].mean(), abs=0.03)


@pytest.mark.parametrize("normal_scores", [False, True])
def test_weights_units_and_missing_cells(normal_scores):
    fit = partial(gaussian_refit, normal_scores=normal_scores)
    weights, scales = np.random.default_rng(0).integers(0, 4, len(ROWS)), np.geomspace(1e-200, 1e200, 8)
    repeated = score(fit(ROWS.repeat(weights, axis=0), GRAPH), ROWS)
    assert score(fit(ROWS, GRAPH, weights=weights), ROWS) == pytest.approx(repeated, abs=1e-4)
    assert score(fit(ROWS * scales, GRAPH), ROWS * scales) == pytest.approx(score(fit(ROWS, GRAPH), ROWS), abs=1e-4)
    chain = nx.path_graph(8)
    rows = simulate(chain, 4000, statistic="gaussian", edge_weight=0.48, random_state=0)
    drawn = draw(fit(hide(rows, 0.35), chain), 50_000, 8)
    assert np.corrcoef(drawn.T).diagonal(1).mean() == pytest.approx(np.corrcoef(rows.T).diagonal(1).mean(), abs=0.012)


@pytest.mark.parametrize("normal_scores", [False, True])
def test_singular_tables_give_finite_models(normal_scores):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    awkward = np.column_stack([x, x, y, x + y, np.ones(200), np.full(200, np.nan)])
    wide = np.random.default_rng(0).normal(size=(10, 120))
    for rows, graph in ((awkward, nx.complete_graph(6)), (awkward, []), (wide, nx.gnm_random_graph(120, 900, seed=0))):
        model = gaussian_refit(rows, graph, normal_scores=normal_scores)
        assert np.isfinite(score(model, rows)).all()
