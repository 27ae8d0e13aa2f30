"""The tests of single pairs: against plain calculations, and uniform where there is nothing to find."""

import numpy as np
import pandas as pd
import processes
import pytest
from numba.core import event
from scipy import optimize, stats

import expx
from expx.edge_tests import tester
from expx.edge_tests.discovery import benjamini_hochberg, weighted_bonferroni
from expx.edge_tests.from_rows.products import empirical_likelihood
from expx.edge_tests.warm_up import warm_up
from expx.estimators.preparation import prepare

pytestmark = pytest.mark.filterwarnings("ignore::expx.data.DataWarning")


def prepared(estimator, table, weights=None):
    design = prepare(estimator, table, weights).designs[0]
    gram = design.least_squares(design.rows.weights).gram
    return tester.Tester.of(design.features, gram, design.rows, design.penalty, design.workers)


def grouped(rng, x):
    """Each subject has its own level and its own slope on a hidden series."""
    subject = np.arange(len(x)) // 10
    slopes = rng.normal(size=(subject[-1] + 1, x.shape[1]))[subject]
    return pd.DataFrame(processes.in_runs(rng, x, 10) + slopes * rng.normal(size=(len(x), 1))).assign(patient=subject)


NULL_ROWS = {
    "independent": lambda rng, x: (x, None),
    "heavy-tailed": lambda rng, x: (x / np.sqrt(rng.chisquare(2, x.shape)), None),
    "shared scale": lambda rng, x: (processes.shared_scale(rng, x), None),
    "tied": lambda rng, x: (rng.poisson(0.4, x.shape), None),
    "weighted": lambda rng, x: (x, rng.lognormal(0, 0.8, len(x))),
    "whole weights": lambda rng, x: (x, rng.integers(500, 2000, len(x))),
    "serial": lambda rng, x: (processes.assorted_memory(rng, x), None),
    "volatile": lambda rng, x: (processes.stochastic_volatility(rng, x), None),
    "grouped": lambda rng, x: (grouped(rng, x), None),
}


@pytest.mark.parametrize("kind", [expx.Expxorcist, expx.Nonparanormal])
@pytest.mark.parametrize("rows", NULL_ROWS)
def test_null_p_values_are_uniform(kind, rows):
    rng, pairs = np.random.default_rng(0), np.column_stack(np.triu_indices(30, 1))
    tables = [NULL_ROWS[rows](rng, rng.normal(size=(800, 30))) for _ in range(5)]
    p = np.concatenate([prepared(kind(), *table).p_values(pairs) for table in tables])
    # Of 2,175 uniform values, the largest gap from the diagonal is under 0.042 in 999 draws of 1,000.
    assert stats.kstest(p[:, 0], "uniform").statistic < 0.042
    combined = weighted_bonferroni(p, np.ones(p.shape[1]))
    for level in (0.05, 0.005):
        assert np.sum(combined < level) <= stats.binom.ppf(0.999, len(p), level)


def test_a_gaussian_pair_gets_the_t_test_of_its_regression():
    X, _ = processes.chain(np.random.default_rng(1), 4000, 4, 0.5)
    X[:, 3] += 0.04 * X[:, 0]
    tests = prepared(expx.Gaussian(required=[(0, 1), (0, 2)]), X)
    assert set(tests.blankets.members[0, : tests.blankets.counts[0]]) - {3} == {1, 2}
    left, right = (
        X[:, [0, 3]]
        - np.c_[np.ones(4000), X[:, 1:3]] @ np.linalg.lstsq(np.c_[np.ones(4000), X[:, 1:3]], X[:, [0, 3]])[0]
    ).T
    r = np.corrcoef(left, right)[0, 1]
    expected = stats.t.sf(r * np.sqrt(3996 / (1 - r * r)), 3996)
    for from_rows in (False, True):
        assert tests.p_values(np.array([[0, 3]]), from_rows=from_rows)[0, 0] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_empirical_likelihood_is_the_maximum_of_its_dual(seed):
    rng = np.random.default_rng(seed)
    values, counts = rng.exponential(size=200) - 0.75, rng.integers(0, 3, 200)
    bounds = -0.999 / values.max(), -0.999 / values.min()
    best = optimize.minimize_scalar(lambda tilt: -2 * counts @ np.log1p(tilt * values), bounds=bounds)
    found = empirical_likelihood(values.astype(np.float32), counts.astype(np.float32), (0.0, 0.0))
    assert found == pytest.approx(-best.fun, abs=0.01)


def test_a_few_large_products_of_one_sign_are_no_stronger_than_a_sign_test():
    values, counts = np.r_[np.ones(6), np.full(94, 1e-4)].astype(np.float32), np.ones(100, np.float32)
    assert empirical_likelihood(values, counts, (-1.0, 1.0)) == pytest.approx(2 * 6 * np.log(2), abs=0.1)


@pytest.mark.parametrize("kind", [expx.Expxorcist, expx.Nonparanormal, expx.Gaussian])
def test_the_weight_is_the_partial_correlation_of_gaussian_data(kind):
    X, edges = processes.lattice(np.random.default_rng(0), 5000, 12, 0.28)
    precision = np.linalg.inv(np.cov(X.T))
    partial = -precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    graph = kind().fit(X).graph_
    for s, t in edges:
        assert graph.edges[s, t]["weight"] * graph.edges[s, t]["sign"] == pytest.approx(partial[s, t], abs=0.01)


def test_q_values_are_never_below_benjamini_hochbergs_and_approach_them():
    p = np.random.default_rng(0).beta(0.2, 3, 400)
    ours, plain = benjamini_hochberg(p, 400), stats.false_discovery_control(p)
    assert (ours >= plain - 1e-15).all()
    np.testing.assert_allclose(ours[p > np.median(p)], plain[p > np.median(p)], rtol=0.011)


def test_sharing_out_the_error_rate_lowers_no_p_value_and_keeps_the_level():
    p = np.random.default_rng(0).random((40_000, 5))
    p[::2, 2:4] = np.nan
    combined = weighted_bonferroni(p, np.array([0.7, 0.1, 0.1, 0.05, 0.05]))
    assert (combined >= np.nanmin(p, axis=1)).all() and np.mean(combined < 0.02) == pytest.approx(0.02, abs=0.002)


@pytest.mark.parametrize("subject_size", [None, 7, 9000])
def test_effects_in_a_tall_table_with_gaps_and_weights_are_those_of_plain_least_squares(subject_size):
    rng, rows = np.random.default_rng(2), 45_000
    X, weights = processes.chain(rng, rows, 4, 0.5)[0], rng.uniform(0.5, 2, rows)
    X[:17_000, 0] = X[rng.random(rows) < 0.1, 1] = np.nan  # Some blocks of rows hold no weight at all.
    subject = np.arange(rows) // (subject_size or rows)
    estimator = expx.Gaussian(required=[(0, 2), (0, 3)], subjects="subject" if subject_size else None)
    table = pd.DataFrame(X).assign(subject=subject) if subject_size else X
    found = prepared(estimator, table, weights).effects(np.array([[0, 1]])).monotone[0]

    seen = ~np.isnan(X).any(1)
    frame, weights, subject = pd.DataFrame(X[seen]), pd.Series(weights[seen]), subject[seen]
    totals = weights.groupby(subject).transform("sum")
    centred = frame - frame.mul(weights, axis=0).groupby(subject).transform("sum").div(totals, axis=0)
    precision = np.linalg.inv(np.cov(centred.T, aweights=weights))
    assert found == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]), abs=1e-4)


def test_the_warm_up_script_compiles_what_a_fit_calls():
    expx.Expxorcist().fit(np.random.default_rng(0).normal(size=(100, 3)))
    with event.install_recorder("numba:compile") as compiled:
        warm_up()
    assert not compiled.buffer
