import networkx as nx
import numpy as np
import pytest
from density.builders import ONE, covariance_of, hide, refit, statistic_of
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning

from expx.density import newton, predictions
from expx.density import refit as refit_module
from expx.simulation import simulate, sine
from expx.workers import Workers

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3))


def uncalibrated(model, values):
    return predictions.conditional_log_density(model.fitted, values, ONE)


def test_gaussian_chain_is_within_two_hundredths_of_a_nat_of_the_truth():
    chain = nx.path_graph(20)
    rows = simulate(chain, 9000, statistic="gaussian", edge_weight=0.45, random_state=0)
    model = refit(rows[:5000], chain)
    truth = stats.multivariate_normal(cov=covariance_of(chain, 0.45)).logpdf(rows[5000:])
    assert 0 < (truth - model.log_density(rows[5000:])).mean() / 20 < 0.02
    assert model.strengths == pytest.approx(0.45, abs=0.04)


def test_the_interaction_and_a_multimodal_base_are_recovered():
    chain = nx.path_graph(4)
    rows = simulate(chain, 6000, statistic="sine", random_state=0)
    model, x = refit(rows, chain, curve=sine), np.linspace(-0.95, 0.95, 77)
    found = model.interaction(1, 2, x, x)
    found = found - found.mean(axis=0) - found.mean(axis=1, keepdims=True) + found.mean()
    assert found == pytest.approx(np.outer(sine(x), sine(x)), abs=0.15)
    assert model.interaction(2, 1, x, x[:5]) == pytest.approx(model.interaction(1, 2, x[:5], x).T)
    assert not model.interaction(0, 3, x, x).any()
    # Where the neighbour's sine is zero, the conditional is exp(sin 4πx) / (2 I₀(1)).
    given = np.column_stack([x, np.zeros((77, 3))])
    assert model.conditional_log_density(given)[:, 0] == pytest.approx(sine(x) - np.log(2 * special.i0(1)), abs=0.25)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_gradient_and_hessian_match_finite_differences(monkeypatch, size, missing):
    problems = []
    monkeypatch.setattr(refit_module, "minimise", lambda *given: problems.append(given[:2]) or (given[1], 0.0))
    rows = simulate(nx.cycle_graph(4), 700, statistic="gaussian", edge_weight=0.35, random_state=0)
    refit(hide(rows, missing), nx.cycle_graph(4), size=size)
    objective, x = problems[-1]
    direction = 1e-3 * np.random.default_rng(0).normal(size=len(x))
    (low, low_slope), (high, high_slope) = (objective.evaluate(x + sign * direction) for sign in (-1, 1))
    assert objective.evaluate(x)[1] @ direction == pytest.approx((high - low) / 2, abs=2e-3)
    change = (high_slope - low_slope) / 2
    solved = objective.hessian(x, np.ones(4, bool)).solve(change)
    assert solved @ change == pytest.approx(direction @ change, rel=0.03)


def test_ising_fit_is_the_pseudo_likelihood_optimum():
    rows = (simulate(GRID, 4000, statistic="ising", node_weight=0.2, edge_weight=0.3, random_state=0) + 1) / 2
    model = refit(rows, GRID, kinds=["binary"] * 9, base="ising")

    def loss(parameters):
        coupling = np.zeros((9, 9))
        coupling[tuple(model.edges.T)] = parameters[9:]
        eta = parameters[:9] + rows @ (coupling + coupling.T)
        return (np.logaddexp(0, eta) - rows * eta).mean()

    best = optimize.minimize(loss, np.zeros(21), tol=1e-8)
    assert np.ravel(model.blocks) == pytest.approx(best.x[9:], abs=0.03)
    assert -uncalibrated(model, rows).mean() == pytest.approx(best.fun, abs=1e-4)


@pytest.mark.parametrize(("node_weight", "edge_weight"), [(2.0, -0.1), (0.5, 0.03), (6.5, -0.0003)])
def test_poisson_fit_recovers_its_parameters(node_weight, edge_weight):
    chain, top = nx.path_graph(4), int(np.exp(node_weight) * 2 + 15)
    options = {"node_weight": node_weight, "edge_weight": edge_weight, "domain": (0, top)}
    rows = simulate(chain, 8000, statistic="poisson", random_state=0, **options)
    model = refit(rows, chain, kinds=["count"] * 4, base="poisson")
    assert np.mean(model.blocks) == pytest.approx(edge_weight, rel=0.25)
    truth = stats.poisson(np.exp(node_weight + edge_weight * rows[:, 1])).logpmf(rows[:, 0])
    assert model.conditional_log_density(rows)[:, 0].mean() == pytest.approx(truth.mean(), abs=0.003)


def test_fixed_bases_refuse_other_values():
    rows = np.random.default_rng(0).normal(size=(20, 2))
    for base, message in (("poisson", "needs counts"), ("ising", "two values"), ("other", "base must be")):
        with pytest.raises(ValueError, match=message):
            refit(rows, [(0, 1)], base=base)


def test_missing_cells_leave_the_edges_unbiased():
    chain = nx.path_graph(8)
    rows = simulate(chain, 4000, statistic="gaussian", edge_weight=0.48, random_state=0)
    complete, gappy = refit(rows, chain), refit(hide(rows, 0.35), chain)
    assert np.mean(gappy.blocks) == pytest.approx(np.mean(complete.blocks), rel=0.04)


def test_missing_cells_do_not_blunt_a_sharp_edge():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    rows = np.column_stack([x, x + 0.1 * noise])
    complete, gappy = (refit(table, [(0, 1)], curve=np.asarray) for table in (rows, hide(rows, 0.1)))
    assert gappy.blocks[0] == pytest.approx(complete.blocks[0], rel=0.08)


def test_whole_weights_equal_repeated_rows():
    rows = simulate(GRID, 300, statistic="gaussian", random_state=0)
    weights, statistics = np.random.default_rng(0).integers(0, 4, 300), [statistic_of(x, size=2) for x in rows.T]
    weighted = refit(rows, GRID, weights=weights, statistics=statistics)
    repeated = refit(rows.repeat(weights, axis=0), GRID, statistics=statistics)
    assert weighted.strengths == pytest.approx(repeated.strengths, abs=1e-4)
    assert uncalibrated(weighted, rows) == pytest.approx(uncalibrated(repeated, rows), abs=1e-3)
    tiny = refit(rows, GRID, weights=np.full(300, 1e-9), statistics=statistics)
    assert tiny.strengths == pytest.approx(refit(rows, GRID, statistics=statistics).strengths, abs=1e-4)


def test_units_enter_only_through_the_jacobian():
    rows = simulate(GRID, 400, statistic="gaussian", random_state=0)
    scales = np.array([1e-150, 1e150, 3, 1, 1e-6, 7, 1e9, 1, 0.1])
    other = (rows + 100) * scales
    plain, scaled = refit(rows, GRID), refit(other, GRID)
    assert scaled.strengths == pytest.approx(plain.strengths, abs=1e-5)
    assert scaled.log_density(other) + np.log(scales).sum() == pytest.approx(plain.log_density(rows), abs=1e-3)


def test_workers_change_nothing():
    rows = hide(simulate(GRID, 50_000, statistic="gaussian", random_state=0), 0.002)
    one, three = (refit(rows, GRID, workers=Workers(count)) for count in (1, 3))
    assert np.array_equal(one.fitted.theta, three.fitted.theta)
    assert np.array_equal(one.log_density(rows[:500]), three.log_density(rows[:500], Workers(3)))


def test_a_tall_table_fits_its_edges_on_some_rows_and_its_margins_on_all(monkeypatch):
    monkeypatch.setattr(refit_module, "MAX_ROWS", 3000)
    rows = simulate(nx.path_graph(3), 20_000, statistic="gaussian", edge_weight=0.4, random_state=0)
    model = refit(rows, nx.path_graph(3))
    assert model.strengths == pytest.approx(0.4, abs=0.04)
    assert [statistic.knots[-1] for statistic in model.statistics] == list(rows.max(axis=0))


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
    yield "sparse counts", [np.rint(np.exp(3 * x)), 1000 * np.rint(x + 5), flag], ["count", "count", "binary"]
    yield "two rows", [x[:2], noise[:2], -x[:2]], None


@pytest.mark.filterwarnings("ignore:The sampler's chains did not mix")
@pytest.mark.parametrize(("columns", "kinds"), [pytest.param(*case[1:], id=case[0]) for case in hard_tables()])
def test_hard_tables_give_finite_models(columns, kinds):
    rows = np.column_stack(columns)
    model, seen = refit(rows, nx.cycle_graph(3), kinds=kinds), ~np.isnan(rows)
    assert ((model.strengths > 0) & (model.strengths <= 1)).all()
    assert np.isfinite(model.conditional_log_density(rows)[seen]).all()
    assert np.isfinite(model.log_density(rows)).all()
    drawn, _ = model.draw(50, np.full(3, np.nan), np.random.default_rng(0))
    assert np.isfinite(drawn[:, seen.any(axis=0)]).all()


def test_ten_rows_of_many_columns():
    rows = np.random.default_rng(0).normal(size=(20, 120))
    model = refit(rows[:10], nx.gnm_random_graph(120, 700, seed=0))
    assert -4 < model.conditional_log_density(rows[10:]).mean() < -1.4


def test_with_no_edges_the_columns_are_independent():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.standard_t(2, 6000), rng.lognormal(0, 2, 6000), rng.uniform(size=6000)])
    model, test = refit(rows[:2000], []), rows[2000:]
    truth = [stats.t(2).logpdf(test[:, 0]).mean(), stats.lognorm(2).logpdf(test[:, 1]).mean(), 0]
    assert model.conditional_log_density(test).mean(axis=0) == pytest.approx(truth, abs=0.015)
    assert model.log_density(test) == pytest.approx(model.conditional_log_density(test).sum(axis=1), abs=1e-5)


def test_a_fit_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr(newton, "MAX_BACKTRACKS", 0)
    rows = simulate(nx.path_graph(3), 5000, statistic="ising", edge_weight=1.0, random_state=0)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        refit(rows, nx.path_graph(3), kinds=["binary"] * 3, base="ising")
