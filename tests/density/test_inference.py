"""Normalisation, marginals and samples of pairwise models, against sums over fine lattices."""

import networkx as nx
import numpy as np
import pytest
from density.builders import ONE, draw, lattice, refit
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

from expx.density import PairwiseModel, integrals, sampling
from expx.density.field import Field
from expx.density.grid import NO_TAILS, Grid
from expx.simulation import bumps, simulate
from expx.statistics.function import Statistic

KINDS = ["zero_inflated", "count", "categorical"]
LINE, STEP = np.linspace(-12, 12, 2400, retstep=True)


@pytest.fixture(scope="module", params=[nx.path_graph(3), nx.cycle_graph(3)], ids=["tree", "loop"])
def mixed(request):
    """A model of mixed columns, a lattice over all its values, and each point's probability."""
    z = simulate(request.param, 1500, statistic="gaussian", edge_weight=0.4, random_state=0)
    counts = np.random.default_rng(0).poisson(np.exp(1 + z[:, 1] / 3))
    rows = np.column_stack([z[:, 0] * (z[:, 0] > -0.3) + (z[:, 0] > 0.8), counts, np.digitize(z[:, 2], [-1, 1])])
    model = refit(rows, request.param, kinds=KINDS)
    points = lattice(np.append(LINE, 0), np.arange(60), np.arange(3))
    return model, points, np.exp(model.log_density(points)) * np.where(points[:, 0] == 0, 1, STEP)


def test_mixed_density_integrates_to_one(mixed):
    assert mixed[2].sum() == pytest.approx(1, abs=0.006)


def test_missing_cells_are_integrated_out(mixed):
    model, points, mass = mixed
    queries = np.array([[np.nan, 3, 1], [0, np.nan, np.nan], [np.nan, np.nan, 2], [np.nan, 4, np.nan], [np.nan] * 3])
    sums = [mass[((points == row) | np.isnan(row)).all(axis=1)].sum() for row in queries]
    assert np.exp(model.log_density(queries)) == pytest.approx(sums, rel=0.006)


def test_conditionals_are_ratios_of_marginals(mixed):
    model, rows = mixed[0], np.array([[0.4, 2, 1], [0, 5, 0], [np.nan, 3, 2], [2.5, np.nan, 2], [-30, 70, 0]])
    for s in range(3):
        without = rows.copy()
        without[:, s] = np.nan
        expected = np.where(np.isnan(rows[:, s]), np.nan, model.log_density(rows) - model.log_density(without))
        assert model.conditional_log_density(rows)[:, s] == pytest.approx(expected, abs=0.005, nan_ok=True)


@pytest.mark.parametrize("given", [{}, {"x2": 2}])
def test_samples_have_the_models_moments(mixed, given):
    model, points, mass = mixed
    mass = mass * (points[:, 2] == 2) if given else mass

    def moments(x):
        return np.column_stack([x, x[:, 0] == 0, x[:, 0] > 1.3, x[:, 1] == 0, x[:, 0] * x[:, 1], x[:, 1] * x[:, 2]])

    drawn = moments(draw(model, 40_000, 3, **given))
    error = np.abs(drawn.mean(axis=0) - mass @ moments(points) / mass.sum())
    assert (error <= 4 * drawn.std(axis=0) / 200 + 1e-9).all()


def test_tails_hold_the_mass_that_the_density_says():
    rows = np.random.default_rng(0).standard_t(3, (30, 2))
    rows[:, 1] = np.rint(np.exp(2 + np.clip(rows[:, 1], -3, 4)))
    model, (top, most) = refit(rows, [], kinds=["continuous", "count"]), rows.max(axis=0)
    drawn = draw(model, 200_000, 2)
    x = top + np.geomspace(1, 1e6, 3000)
    tail = np.trapezoid(np.exp(model.log_density(lattice(x, [np.nan]))), x)
    assert (drawn[:, 0] > top + 1).mean() == pytest.approx(tail, rel=0.1)
    masses = np.exp(model.log_density(lattice([np.nan], np.arange(100_000))))
    assert masses.sum() == pytest.approx(1, abs=0.002)
    assert (drawn[:, 1] > most).mean() == pytest.approx(masses[int(most) + 1 :].sum(), rel=0.1)
    assert (drawn[:, 1] == np.rint(drawn[:, 1])).all()


def test_annealing_matches_the_exact_log_partition_of_a_tree():
    tree = nx.random_labeled_tree(15, seed=0)
    model = refit(simulate(tree, 1000, statistic="bumps", node_weight=0, random_state=0), tree, curve=bumps)
    field, exact = model.field(), model.log_partition()
    assert exact.standard_error == 0
    settings = (np.zeros((15, 1)), np.ones(15, bool), np.zeros(15, int), 100, 2)
    runs = np.array([integrals.anneal(field, *settings, np.random.default_rng(seed), ONE) for seed in range(20)])
    scores = (runs[:, 0] - exact.value) / runs[:, 1]
    assert abs(scores.mean()) < 3 / np.sqrt(20)
    assert 0.6 < scores.std() < 1.5


def test_missing_cells_on_a_loop_are_integrated_out():
    graph = nx.complete_graph(4)
    model = refit(
        simulate(graph, 1000, statistic="ising", edge_weight=0.3, random_state=0), graph, kinds=["binary"] * 4
    )
    expected = special.logsumexp(model.log_density(lattice([1], [-1, 1], [-1, 1], [-1, 1])))
    assert model.log_density(np.array([[1, np.nan, np.nan, np.nan]])) == pytest.approx(expected, abs=0.05)


def spins(graph, coupling, field):
    grid = Grid(Statistic(np.array([-1.0, 1]), np.array([[-1.0], [1]])), "levels", NO_TAILS)
    size, edges = len(graph), np.array(graph.edges)
    log_mass, even = np.tile([-field, field], size), np.full(2 * size, np.log(0.5))
    return PairwiseModel(Field((grid,) * size, edges, np.full(len(edges), coupling), log_mass, even), None, np.zeros(0))


def test_modes_that_chains_cannot_leave_get_their_shares():
    drawn = draw(spins(nx.complete_graph(8), 2.0, 0.06), 4000, 8)
    assert (drawn == drawn[:, :1]).all()
    assert (drawn[:, 0] == 1).mean() == pytest.approx(special.expit(2 * 8 * 0.06), abs=0.04)


def test_a_sampler_that_cannot_mix_says_so(monkeypatch):
    monkeypatch.setattr(sampling, "schedule", lambda *_: np.array([0.0, 0.0, 1.0, 1.0]))
    with pytest.warns(ConvergenceWarning, match="did not mix"):
        draw(spins(nx.complete_graph(12), 2.0, 0.0), 500, 12)


def test_strongly_coupled_chains_are_thinned_to_independence():
    ring = nx.cycle_graph(6)
    rows = simulate(ring, 3000, statistic="gaussian", edge_weight=0.495, random_state=0)
    drawn, chains = refit(rows, ring).draw(12_000, np.full(6, np.nan), np.random.default_rng(0))
    total = drawn.sum(axis=1)
    assert abs(np.corrcoef(total[:-chains], total[chains:])[0, 1]) < 0.1
    assert total.std() == pytest.approx(rows.sum(axis=1).std(), rel=0.1)


def test_calibration_gives_modes_the_datas_shares():
    rng = np.random.default_rng(1)
    rows = ((rng.random((3000, 1)) < 0.3) ^ (rng.random((3000, 8)) < 0.002)) * 1.0
    drawn = draw(refit(rows, nx.complete_graph(8), kinds=["binary"] * 8), 3000, 8)
    assert drawn.mean() == pytest.approx(rows.mean(), abs=0.07)


@pytest.mark.parametrize("columns", [12, 80])
def test_heavy_tailed_factor_data_does_not_collapse_onto_its_extremes(columns):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(1500, 1)) + rng.normal(size=(1500, columns))) / np.sqrt(rng.chisquare(3, (1500, 1)))
    model = refit(rows, nx.random_regular_graph(8, columns, seed=0), size=2)
    drawn = draw(model, 500, columns)
    assert np.mean([stats.ks_2samp(a, b).statistic for a, b in zip(rows.T, drawn.T, strict=True)]) < 0.12
    assert model.log_density(rows).mean() > refit(rows, []).log_density(rows).mean() + 0.25 * columns
    raw = PairwiseModel(model.fitted, model.strengths, np.zeros(0))
    assert model.conditional_log_density(rows).mean() > raw.conditional_log_density(rows).mean() - 0.02


def test_a_sound_fit_is_not_recalibrated():
    ring = nx.cycle_graph(10)
    model = refit(simulate(ring, 3000, statistic="gaussian", edge_weight=0.3, random_state=0), ring)
    assert not model.cache
    assert model.field() is model.fitted
