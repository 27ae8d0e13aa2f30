"""The fit of the chain, against known distributions."""

import copy
import gc
import pickle
import weakref

import networkx as nx
import numpy as np
import pytest
from density.builders import ONE, cell_scores, covariance_of, draw, hide, lattice, refit, score, statistic_of
from scipy import special, stats

from expx.density import model as model_module
from expx.density.fitting.likelihoods import JohnsonLikelihood, TiltLikelihood
from expx.density.fitting.ordering import eliminate
from expx.density.fitting.relevance import Terms, fit_relevant
from expx.runtime.workers import Workers
from expx.simulation import simulate, sine

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3))


def test_a_gaussian_chain_is_within_a_hundredth_of_a_nat_of_the_truth():
    chain = nx.path_graph(20)
    rows = simulate(chain, 9000, statistic="gaussian", edge_weight=0.45, random_state=0)
    model, test = refit(rows[:5000], chain), rows[5000:]
    truth = stats.multivariate_normal(cov=covariance_of(chain, 0.45)).logpdf(test)
    assert 0 < (truth - score(model, test)).mean() / 20 < 0.01
    conditionals = stats.norm(0.45 * test @ nx.to_numpy_array(chain)).logpdf(test)
    assert 0 < (conditionals - cell_scores(model, test)).mean() < 0.01


def test_a_wide_tables_cells_are_scored_and_predicted_with_their_neighbours_missing():
    ring = nx.cycle_graph(12)
    rows, covariance = (
        simulate(ring, 4100, statistic="gaussian", edge_weight=0.45, random_state=0),
        covariance_of(ring, 0.45),
    )
    model, gappy = refit(rows[100:], ring), hide(rows[:100], 0.2)
    unknown = gappy.copy()
    unknown[:, 0] = np.nan
    laws = []
    for row, seen in zip(unknown, ~np.isnan(unknown), strict=True):
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen, 0])
        laws.append((slopes @ row[seen], np.sqrt(covariance[0, 0] - slopes @ covariance[seen, 0])))
    truth = stats.norm(*np.transpose(laws))
    assert np.nanmean(np.abs(cell_scores(model, gappy)[:, 0] - truth.logpdf(gappy[:, 0]))) < 0.06
    expected = np.column_stack([truth.mean(), truth.ppf(0.05), truth.ppf(0.95)])
    assert np.abs(model.density().summarise(unknown, 0, [0.05, 0.95], ONE) - expected).mean() < 0.08


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_curved_chain_keeps_most_of_the_true_gain(missing):
    chain, curve = nx.path_graph(8), sine(np.linspace(-1, 1, 400, endpoint=False))
    rows = simulate(chain, 6000, node_weight=0, edge_weight=1.5, random_state=0)
    message, sines = np.zeros(400), sine(rows[3000:])
    for _ in range(7):
        message = special.logsumexp(1.5 * np.outer(curve, curve) + message, axis=1, b=1 / 400)
    gain = 1.5 * (sines[:, 1:] * sines[:, :-1]).sum(axis=1).mean() - special.logsumexp(message, b=1 / 400)
    found = score(refit(hide(rows[:3000], missing), chain, curve=sine), rows[3000:]).mean() + 8 * np.log(2)
    assert 0.9 * gain < found < gain


def test_a_common_scale_is_held_without_any_edge():
    law = stats.multivariate_t(shape=0.3 + 0.7 * np.eye(30), df=4, seed=0)
    rows = law.rvs(4000)
    model = refit(rows[:2000], [])
    # A Gaussian copula falls 0.12 nats a column short.
    assert (law.logpdf(rows[2000:]) - score(model, rows[2000:])).mean() / 30 < 0.04
    drawn = draw(model, 20_000, 30).mean(axis=1)
    assert np.quantile(drawn, [0.01, 0.25, 0.99]) == pytest.approx(stats.t(4).ppf([0.01, 0.25, 0.99]) * 0.57, rel=0.15)


def test_an_ising_model_is_close_to_its_exact_distribution():
    points, adjacency = lattice(*[[-1, 1]] * 9), nx.to_numpy_array(GRID)
    truth = special.log_softmax(0.2 * points.sum(axis=1) + 0.15 * (points @ adjacency * points).sum(axis=1))
    rows = simulate(GRID, 4000, statistic="ising", node_weight=0.2, edge_weight=0.3, random_state=0)
    found = score(refit(rows, GRID, base="ising"), points)
    assert special.logsumexp(found) == pytest.approx(0, abs=1e-4)
    assert np.exp(truth) @ (truth - found) / 9 < 0.003


@pytest.mark.parametrize(("node_weight", "edge_weight"), [(2.0, -0.1), (0.5, 0.03), (6.5, -0.0003)])
def test_a_poisson_model_is_close_to_its_true_conditionals(node_weight, edge_weight):
    chain, top = nx.path_graph(6), int(np.exp(node_weight) * 2 + 15)
    options = {"node_weight": node_weight, "edge_weight": edge_weight, "domain": (0, top)}
    rows = simulate(chain, 8000, statistic="poisson", random_state=0, **options)
    model, test = refit(rows[:4000], chain, base="poisson"), rows[4000:]
    truth = stats.poisson(np.exp(node_weight + edge_weight * test[:, 1])).logpmf(test[:, 0])
    assert cell_scores(model, test)[:, 0].mean() == pytest.approx(truth.mean(), abs=0.006)


def test_the_likelihoods_match_scipy_and_their_own_differences():
    rng = np.random.default_rng(0)
    z, mean, limits = rng.normal(size=40), rng.normal(size=40), np.sort(rng.normal(size=(2, 10)), axis=0)
    base = JohnsonLikelihood(z, np.arange(10), limits, mean, 0.7, 0.1)
    predictors = np.vstack([rng.normal(size=(2, 40)) / 3, np.full(40, 0.5)])
    location, scale, tail = base.parameters(predictors)
    law = stats.johnsonsu(0, 1 / tail, location, scale / tail)
    masses = np.diff(law.cdf(np.pad(limits, ((0, 0), (0, 30)))), axis=0)[0, :10]
    assert base(predictors)[0] == pytest.approx(np.append(np.log(masses), law.logpdf(z)[10:] + np.log(2 * np.pi) / 2))
    tilt = TiltLikelihood(rng.normal(size=(6, 3)), rng.dirichlet(np.ones(6), 40).T, rng.normal(size=(3, 40)))
    for likelihood in (base, tilt):
        for step, slopes in zip(1e-6 * np.eye(3)[:, :, None], likelihood(predictors)[1], strict=True):
            change = likelihood(predictors + step)[0] - likelihood(predictors - step)[0]
            assert slopes == pytest.approx(change / 2e-6, abs=1e-5)


def test_relevance_keeps_the_groups_that_matter_at_their_least_squares_values():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(12, 2000)).astype(np.float32)
    y = np.array([1, -0.5, 0.3]) @ inputs[:3] + rng.normal(size=2000)
    terms = Terms(np.zeros(12, int), np.arange(12), np.arange(12) // 3, ())
    found, gain = fit_relevant(lambda mean: (-((y - mean[0]) ** 2) / 2, y - mean), terms, inputs, np.ones(2000), 0.001)
    best, (squares,) = np.linalg.lstsq(inputs[:3].T, y)[:2]
    assert found[0] == pytest.approx(np.append(best, np.zeros(9)), abs=0.02)
    assert not found[0, 3:].any()
    assert gain == pytest.approx((y @ y - squares) / 2 - 1, abs=1)


def test_elimination_needs_no_fill_in_a_tree_and_one_link_in_a_ring():
    for graph, most, links in ((nx.random_labeled_tree(30, seed=0), 1, 29), (nx.cycle_graph(4), 2, 5)):
        order, parents = eliminate(np.array(graph.edges), np.full(len(graph.edges), 0.5), np.ones(len(graph)))
        pairs = {frozenset((order[s], order[t])) for s, own in enumerate(parents) for t in own if t < s}
        assert set(map(frozenset, graph.edges)) <= pairs
        assert (max(map(len, parents)), len(pairs)) == (most, links)


def test_missing_cells_do_not_blunt_a_sharp_edge():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    rows = np.column_stack([x, x + 0.1 * noise])
    complete, gappy = (score(refit(table, [(0, 1)]), rows).mean() for table in (rows, hide(rows, 0.2)))
    assert gappy == pytest.approx(complete, abs=0.02)


def test_whole_weights_equal_repeated_rows():
    rows = simulate(GRID, 300, statistic="gaussian", random_state=0)
    weights, statistics = np.random.default_rng(0).integers(0, 4, 300), [statistic_of(x, size=2) for x in rows.T]
    weighted = refit(rows, GRID, weights=weights, statistics=statistics)
    repeated = refit(rows.repeat(weights, axis=0), GRID, statistics=statistics)
    assert cell_scores(weighted, rows) == pytest.approx(cell_scores(repeated, rows), abs=1e-2)
    tiny = refit(rows, GRID, weights=np.full(300, 1e-9), statistics=statistics)
    assert score(tiny, rows) == pytest.approx(score(refit(rows, GRID, statistics=statistics), rows), abs=1e-3)


def test_units_enter_only_through_the_jacobian_and_order_not_at_all():
    rows = simulate(GRID, 400, statistic="gaussian", random_state=0)
    scales = np.array([1e-150, 1e150, 3, 1, 1e-6, 7, 1e9, 1, 0.1])
    other, flipped = ((rows + 100) * scales)[::-1, ::-1], [(8 - s, 8 - t) for s, t in GRID.edges]
    found = score(refit(other, flipped), other)[::-1] + np.log(scales).sum()
    assert found == pytest.approx(score(refit(rows, GRID), rows), abs=1e-3)


def test_workers_change_nothing():
    rows = hide(simulate(GRID, 12_000, statistic="gaussian", random_state=0), 0.02)
    one, three = (refit(rows, GRID).density(Workers(count)) for count in (1, 3))
    assert np.array_equal(one.log_density(rows, ONE), three.log_density(rows, Workers(3)))
    drawn = [one.draw(3000, rows[0] + [np.nan, np.nan, 0] * 3, np.random.default_rng(0), Workers(n))[0] for n in (1, 3)]
    assert np.array_equal(*drawn)


@pytest.mark.parametrize("use", [lambda model: model.density(), pickle.dumps, copy.deepcopy])
def test_the_density_is_fitted_once_from_a_private_copy_that_is_then_dropped(monkeypatch, use):
    copies, fit_chain = [], model_module.fit_chain
    monkeypatch.setattr(
        model_module, "fit_chain", lambda rows, *rest: copies.append(weakref.ref(rows)) or fit_chain(rows, *rest)
    )
    rows = simulate(GRID, 5000, statistic="gaussian", random_state=0)
    kept, model = rows.copy(), refit(rows, GRID)
    rows[:] = 0
    assert not copies
    use(model)
    gc.collect()
    assert [each() for each in copies] == [None]
    assert len(pickle.dumps(model)) < kept.nbytes / 3
    assert np.array_equal(score(model, kept), score(refit(kept, GRID), kept))


def test_a_tall_table_is_fitted_on_some_of_its_rows(monkeypatch):
    monkeypatch.setattr(model_module, "MOST_ROWS", 3000)
    rows = simulate(nx.path_graph(3), 20_000, statistic="gaussian", edge_weight=0.4, random_state=0)
    drawn = draw(refit(rows[rows[:, 0].argsort()], nx.path_graph(3)), 20_000, 3)
    assert np.cov(drawn.T) == pytest.approx(np.cov(rows.T), abs=0.1)


def hard_tables():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    wild, lone, flag = np.append(rng.standard_cauchy(399), 1e30), np.eye(400)[7], (x > 0) * 1.0
    yield "copies", [x, x, -2 * x], None
    yield "sum", [x, noise, x + noise], None
    yield "nearly deterministic", [x, np.exp(x) + 1e-4 * noise, x + 0.01 * noise], None
    yield "separable", [flag, 1 - flag, x], ["binary", "binary", "continuous"]
    yield "one non-zero", [lone, lone, x], ["binary", "binary", "continuous"]
    yield "wild", [wild, -wild + noise, np.exp(8 * x)], None
    yield "constant and empty", [x, np.full(400, 3.0), np.full(400, np.nan)], ["continuous", "constant", "constant"]
    yield "never together", [np.where(flag, x, np.nan), np.where(flag, np.nan, noise), x + noise], None
    yield "same zeros", [flag * x, flag * noise, flag], ["zero_inflated", "zero_inflated", "binary"]
    yield "ties at both ends", [x.clip(-1, 1), (x + noise).clip(0, None), noise], ["zero_inflated"] * 3
    yield "sparse counts", [np.rint(np.exp(3 * x)), 1000 * np.rint(x + 5), flag], ["count", "count", "binary"]
    yield "counts at a ceiling", [np.rint(8 * x + 12).clip(0, 16), noise, flag], ["count", "continuous", "binary"]
    yield "many labels", [np.arange(400) % 150, np.arange(400) % 3, x], ["categorical", "categorical", "continuous"]
    yield "two rows", [x[:2], noise[:2], -x[:2]], None


@pytest.mark.parametrize("repeats", [1, 3], ids=["narrow", "wide"])
@pytest.mark.parametrize(("columns", "kinds"), [pytest.param(*case[1:], id=case[0]) for case in hard_tables()])
def test_hard_tables_give_finite_models(columns, kinds, repeats):
    rows = np.column_stack([np.roll(column, shift) for shift in range(repeats) for column in columns])
    size, seen = rows.shape[1], ~np.isnan(rows)
    model, gappy = refit(rows, nx.cycle_graph(size), kinds=kinds and kinds * repeats), hide(rows[:40], 0.3)
    assert np.isfinite(cell_scores(model, rows)[seen]).all()
    assert np.isfinite(score(model, np.vstack([rows, gappy]))).all()
    filled = model.density().fill(gappy, [False] * size, ONE)
    for made in (draw(model, 50, size), draw(model, 50, size, x0=np.nanmax(rows[:, 0])), filled):
        assert np.isfinite(made[:, seen.any(axis=0)]).all()


def test_ten_rows_of_many_columns():
    rows = np.random.default_rng(0).normal(size=(20, 120))
    model = refit(rows[:10], nx.gnm_random_graph(120, 700, seed=0))
    assert -2.2 < cell_scores(model, rows[10:]).mean() < -1.4


def test_independent_columns_get_their_marginals():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.standard_t(2, 6000), rng.lognormal(0, 2, 6000), rng.uniform(size=6000)])
    model, test = refit(rows[:2000], []), rows[2000:]
    truth = [stats.t(2).logpdf(test[:, 0]).mean(), stats.lognorm(2).logpdf(test[:, 1]).mean(), 0]
    assert cell_scores(model, test).mean(axis=0) == pytest.approx(truth, abs=0.015)
