"""Normalisation, marginals, predictions and samples of the chain, against sums over fine lattices."""

import networkx as nx
import numpy as np
import pytest
from density.builders import ONE, cell_scores, draw, hide, lattice, refit, score
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

from expx.density.chain import metropolis
from expx.density.chain.lanes import normal_depth, normal_tail
from expx.runtime.vectors import exp32, log32
from expx.simulation import simulate, sine

KINDS = ["zero_inflated", "count", "categorical"]
LINE, STEP = np.linspace(-12, 12, 2400, retstep=True)


def test_the_single_precision_functions():
    for x in np.linspace(0.01, 9, 200, dtype=np.float32):
        assert exp32(x) == pytest.approx(np.exp(x), rel=2e-6)
        assert log32(x) == pytest.approx(np.log(x), abs=1e-6)
        assert normal_tail(x) == pytest.approx(special.ndtr(-float(x)), rel=2e-5)
        assert normal_depth(np.float32(special.ndtr(-float(x)))) == pytest.approx(x, abs=5e-5)


@pytest.fixture(scope="module", params=[nx.path_graph(3), nx.cycle_graph(3)], ids=["tree", "loop"])
def mixed(request):
    """A model of mixed columns, a lattice over all its values, and each point's probability."""
    z = simulate(request.param, 1500, statistic="gaussian", edge_weight=0.4, random_state=0)
    counts = np.random.default_rng(0).poisson(np.exp(1 + z[:, 1] / 3))
    rows = np.column_stack([z[:, 0] * (z[:, 0] > -0.3) + (z[:, 0] > 0.8), counts, np.digitize(z[:, 2], [-1, 1])])
    model = refit(rows, request.param, kinds=KINDS)
    points = lattice(np.append(LINE, 0), np.arange(60), np.arange(3))
    return model, points, np.exp(score(model, points)) * np.where(points[:, 0] == 0, 1, STEP)


def test_mixed_density_integrates_to_one(mixed):
    assert mixed[2].sum() == pytest.approx(1, abs=0.006)


def test_missing_cells_are_integrated_out(mixed):
    model, points, mass = mixed
    queries = np.array([[np.nan, 3, 1], [0, np.nan, np.nan], [np.nan, np.nan, 2], [np.nan, 4, np.nan], [np.nan] * 3])
    sums = [mass[((points == row) | np.isnan(row)).all(axis=1)].sum() for row in queries]
    assert np.exp(score(model, queries)) == pytest.approx(sums, rel=0.006)


def test_conditionals_are_ratios_of_marginals(mixed):
    model, rows = mixed[0], np.array([[0.4, 2, 1], [0, 5, 0], [np.nan, 3, 2], [2.5, np.nan, 2], [-30, 70, 0]])
    for s in range(3):
        without = rows.copy()
        without[:, s] = np.nan
        expected = np.where(np.isnan(rows[:, s]), np.nan, score(model, rows) - score(model, without))
        assert cell_scores(model, rows)[:, s] == pytest.approx(expected, abs=0.005, nan_ok=True)


@pytest.mark.parametrize("given", [{}, {"x0": 0}, {"x1": 8}, {"x2": 2}, {"x1": 0, "x2": 2}])
def test_samples_have_the_models_moments(mixed, given):
    model, points, mass = mixed
    for name, value in given.items():
        mass = mass * (points[:, int(name[1])] == value)

    def moments(x):
        return np.column_stack([x, x[:, 0] == 0, x[:, 0] > 1.3, x[:, 1] == 0, x[:, 0] * x[:, 1], x[:, 1] * x[:, 2]])

    drawn = moments(draw(model, 40_000, 3, **given))
    error = np.abs(drawn.mean(axis=0) - mass @ moments(points) / mass.sum())
    assert (error <= 4 * drawn.std(axis=0) / 200 + 1e-9).all()


@pytest.fixture(scope="module")
def curved():
    """A model that the Gaussian look-ahead knows nothing of, and its joint masses on a lattice."""
    model = refit(simulate(nx.cycle_graph(3), 3000, node_weight=0, random_state=0), nx.cycle_graph(3), curve=sine)
    axis = (np.arange(144) - 71.5) / 70  # The density drops sharply at ±1, which is midway between two points.
    masses = np.exp(score(model, lattice(axis, axis, axis))).reshape(144, 144, 144)
    return model, axis, masses * (axis[1] - axis[0]) ** 3


@pytest.mark.parametrize("s", range(3))
def test_curved_predictions_match_the_lattice_whichever_column_is_given(curved, s):
    (model, axis, mass), t, at = curved, (s + 1) % 3, 80
    step = axis[1] - axis[0]
    assert mass.sum() == pytest.approx(1, abs=0.005)
    evidence = np.where(np.arange(3) == s, axis[at], np.nan)
    shares = np.moveaxis(mass, (s, t), (0, 1))[at].sum(axis=1)
    assert np.exp(score(model, [evidence])) == pytest.approx(shares.sum() / step, rel=0.03)
    shares /= shares.sum()
    density = np.exp(model.density().column_log_density(t, axis, evidence, ONE))
    assert np.abs(density * step - shares).sum() < 0.02
    mean, *ends = model.density().summarise(evidence[None], t, [0.1, 0.9], ONE)[0]
    assert mean == pytest.approx(shares @ axis, abs=0.03)
    assert np.interp(ends, axis + step / 2, shares.cumsum()) == pytest.approx([0.1, 0.9], abs=0.02)
    drawn = draw(model, 5000, 3, **{f"x{s}": axis[at]})[:, t]
    assert len(np.unique(drawn)) > 0.9 * len(drawn)
    assert stats.kstest(drawn, lambda x: np.interp(x, axis + step / 2, shares.cumsum())).statistic < 0.03


def test_many_gaps_in_a_curved_chain_are_weighed_locally():
    """The truth comes from the forward and backward passes of the true model, on a fine grid."""
    chain, grid = nx.path_graph(60), 3 * ((np.arange(200) + 0.5) / 100 - 1)
    rows = simulate(chain, 3060, statistic=np.cos, domain=(-3, 3), node_weight=0, edge_weight=2.5, random_state=0)
    model, gappy = refit(rows[60:], chain, curve=np.cos), hide(rows[:60], 0.4)
    kernel, ratios, means = np.exp(2.5 * np.outer(np.cos(grid), np.cos(grid))), [], []

    def passes(row):
        seen = np.where(np.isnan(row)[:, None], 1 / 200, np.abs(grid - row[:, None]) <= 0.015)
        forward, backward = seen.copy(), np.ones_like(seen)
        for s in range(1, 60):
            forward[s] *= forward[s - 1] @ kernel / forward[s - 1].sum()
            backward[-s - 1] = kernel @ (backward[-s] * seen[-s]) / backward[-s].sum()
        total = np.log(forward.sum(axis=1)).sum()
        return total, forward * backward / (forward * backward).sum(axis=1, keepdims=True)

    for whole, row in zip(rows[:60], gappy, strict=True):
        total, posterior = passes(row)
        ratios.append(passes(whole)[0] - total - np.isnan(row).sum() * np.log(6))
        means.append(posterior @ np.cos(grid))
    assert np.abs(score(model, rows[:60]) - score(model, gappy) - ratios).mean() < 1
    density, gaps = model.density(), np.isnan(gappy)
    wanted, found = gaps[:, density.order], np.zeros(gappy.shape)
    for s, where, x, weights in density.density._predictions(gappy[:, density.order], wanted, 2, ONE):
        found[where, density.order[s]] = (np.cos(x) * weights).sum(axis=1)
    assert np.sqrt(np.mean((found - means)[gaps] ** 2)) < 0.1


def test_draws_that_stay_copies_of_a_few_are_said_to(monkeypatch):
    monkeypatch.setattr(metropolis, "MOST_MOVES", 1)
    chain = nx.path_graph(80)
    rows = simulate(chain, 600, node_weight=0, edge_weight=3, random_state=0)
    given = {f"x{s}": rows[0, s] for s in range(0, 80, 2)}
    with pytest.warns(ConvergenceWarning, match="draws are independent"):
        draw(refit(rows, chain, curve=sine), 100, 80, **given)


def test_tails_hold_the_mass_that_the_density_says():
    rows = np.random.default_rng(0).standard_t(3, (30, 2))
    rows[:, 1] = np.rint(np.exp(2 + np.clip(rows[:, 1], -3, 4)))
    model, (top, most) = refit(rows, [], kinds=["continuous", "count"]), rows.max(axis=0)
    drawn = draw(model, 200_000, 2)
    x = top + np.geomspace(1e-6, 1e6, 3000)
    tail = np.trapezoid(np.exp(score(model, lattice(x, [np.nan]))), x)
    assert (drawn[:, 0] > top).mean() == pytest.approx(tail, rel=0.1)
    masses = np.exp(score(model, lattice([np.nan], np.arange(5000))))
    assert masses.sum() == pytest.approx(1, abs=0.005)
    assert (drawn[:, 1] > most).mean() == pytest.approx(1 - masses[: int(most) + 1].sum(), rel=0.1)
    assert (drawn[:, 1] == np.rint(drawn[:, 1])).all()
