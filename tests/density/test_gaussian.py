import networkx as nx
import numpy as np
import pytest
from density.builders import draw, gaussian_refit, hide, lattice
from scipy import stats

from expx.density.warps import fit_warp
from expx.simulation import simulate

GRAPH = nx.gnm_random_graph(8, 14, seed=0)
ROWS = simulate(GRAPH, 600, statistic="gaussian", edge_weight=0.22, random_state=0) * np.arange(1, 9) + 5


def moments(model):
    scales = np.array([margin.scale for margin in model.margins])
    covariance = np.linalg.inv(model.precision.toarray()) * np.outer(scales, scales)
    return np.array([margin.centre for margin in model.margins]), covariance


def test_the_fit_meets_the_likelihood_equations():
    model = gaussian_refit(ROWS, GRAPH)
    mean, covariance = moments(model)
    free = nx.to_numpy_array(GRAPH) + np.eye(8) > 0
    assert mean == pytest.approx(ROWS.mean(axis=0))
    assert covariance[free] == pytest.approx(np.cov(ROWS.T, bias=True)[free], rel=2e-3)
    assert not model.precision.toarray()[~free].any()


def test_scores_and_predictions_match_the_normal_formulas():
    model, rows = gaussian_refit(ROWS, GRAPH), hide(ROWS[:20], 0.3)
    mean, covariance = moments(model)

    def marginal(row, seen):
        return stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])

    answers = (model.log_density(rows), model.conditional_log_density(rows), model.fill(rows, [False] * 8))
    for row, score, conditionals, filled in zip(rows, *answers, strict=True):
        seen = np.flatnonzero(~np.isnan(row))
        assert score == pytest.approx(marginal(row, seen))
        assert conditionals[seen] == pytest.approx([score - marginal(row, seen[seen != s]) for s in seen])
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
    warp, at = fit_warp(x, np.ones(300)), rng.standard_cauchy(500) * 3
    assert warp.inverse(warp.forward(at)) == pytest.approx(at, rel=1e-7, abs=1e-9)
    slopes = (warp.forward(at + 1e-6) - warp.forward(at - 1e-6)) / 2e-6
    assert np.exp(warp.log_slope(at)) == pytest.approx(slopes, rel=1e-3)


def test_the_nonparanormal_density_integrates_to_one_and_nears_the_truth():
    z = simulate(nx.path_graph(2), 6000, statistic="gaussian", edge_weight=0.6, random_state=0)
    model = gaussian_refit(np.sinh(z[:2000]), [(0, 1)], normal_scores=True)
    u, step = np.linspace(-9, 9, 700, retstep=True)
    points = lattice(u, u)
    assert np.exp(model.log_density(np.sinh(points))) @ np.cosh(points).prod(axis=1) * step**2 == pytest.approx(1, 1e-3)
    truth = stats.multivariate_normal(cov=np.linalg.inv([[1, -0.6], [-0.6, 1]])).logpdf(z) - np.log(np.cosh(z)).sum(1)
    assert model.log_density(np.sinh(z[2000:])).mean() == pytest.approx(truth[2000:].mean(), abs=0.03)


@pytest.mark.parametrize("normal_scores", [False, True])
def test_weights_units_and_missing_cells(normal_scores):
    def strengths(rows, graph=GRAPH, **options):
        return gaussian_refit(rows, graph, normal_scores=normal_scores, **options).strengths

    weights = np.random.default_rng(0).integers(0, 4, len(ROWS))
    assert strengths(ROWS, weights=weights) == pytest.approx(strengths(ROWS.repeat(weights, axis=0)))
    assert strengths(ROWS * np.geomspace(1e-200, 1e200, 8)) == pytest.approx(strengths(ROWS))
    chain = nx.path_graph(8)
    rows = simulate(chain, 4000, statistic="gaussian", edge_weight=0.48, random_state=0)
    assert strengths(hide(rows, 0.35), chain).mean() == pytest.approx(0.48, abs=0.012)


@pytest.mark.parametrize("normal_scores", [False, True])
def test_singular_tables_give_finite_models(normal_scores):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    awkward = np.column_stack([x, x, y, x + y, np.ones(200), np.full(200, np.nan)])
    wide = np.random.default_rng(0).normal(size=(10, 120))
    for rows, graph in ((awkward, nx.complete_graph(6)), (awkward, []), (wide, nx.gnm_random_graph(120, 900, seed=0))):
        model = gaussian_refit(rows, graph, normal_scores=normal_scores)
        assert np.isfinite(model.log_density(rows)).all()
        assert (model.strengths <= 1).all()
