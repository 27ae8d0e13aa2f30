"""The published estimator and its path."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import expx
import graphs

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "published"


@pytest.fixture(scope="module")
def X():
    return expx.simulate(graphs.chain(8), 400, statistic="bumps", random_state=0)


@pytest.mark.skipif(not PUBLISHED.exists(), reason="needs the authors' results")
def test_objectives_match_the_authors_program():
    for row in pd.read_csv(PUBLISHED / "objectives.csv", keep_default_na=False).itertuples():
        X = np.load(PUBLISHED / row.file)["X"][0]
        path = expx.nodewise_path(X, [row.alpha], base_measure=row.base_measure, domain=(X.min(), X.max()))
        gap = path.objective[0, row.node] - row.objective
        assert -0.01 < gap <= 1e-4
        if abs(gap) < 2e-6:  # The file has six decimals.
            assert set(np.flatnonzero(path.group_norms[0, row.node])) - {row.node} == set(
                map(int, row.neighbours.split())
            )


def test_path_keeps_the_order_given(X):
    down, mixed = expx.nodewise_path(X, [0.3, 0.2, 0.1]), expx.nodewise_path(X, [0.2, 0.1, 0.3])
    assert mixed.alphas.tolist() == [0.2, 0.1, 0.3] and mixed.converged.all()
    np.testing.assert_array_equal(mixed.group_norms, down.group_norms[[1, 2, 0]])


def test_automatic_path_starts_empty(X):
    norms = expx.nodewise_path(X).group_norms
    assert not norms[0].any() and graphs.roc(graphs.chain(8), norms[-1] + norms[-1].T).auc > 0.95


@pytest.mark.parametrize("base", ["uniform", "gaussian", "laplace"])
@pytest.mark.parametrize("domain", [(-1, 1), None])
def test_conditionals_integrate_to_one(X, base, domain):
    model = expx.NodewiseExpxorcist(alpha=0.1, base_measure=base, domain=domain).fit(X)
    tail = np.geomspace(1, 1e4, 2000)
    grid = np.r_[-tail[::-1] - 1e-9, np.linspace(-1, 1, 4001), tail + 1e-9]
    rows = np.tile(X[3], (len(grid), 1))
    rows[:, 2] = grid
    assert np.trapezoid(np.exp(model.conditional_log_density(rows)[:, 2]), grid) == pytest.approx(1, abs=2e-3)


def test_rules_and_threads(X):
    either, alone = (expx.NodewiseExpxorcist(alpha=0.08, n_jobs=jobs).fit(X) for jobs in (4, 1))
    both = expx.NodewiseExpxorcist(alpha=0.08, rule="and").fit(X)
    pd.testing.assert_frame_equal(either.edges_, alone.edges_)
    assert set(graphs.chain(8).edges) <= set(both.graph_.edges) < set(either.graph_.edges)


def test_chosen_alpha_is_inside_the_path_and_beats_its_neighbours_on_new_rows(X):
    model = expx.NodewiseExpxorcist(random_state=0).fit(X)
    assert not model.selection_curve_["chosen"].iloc[[0, -1]].any()
    fresh = expx.simulate(graphs.chain(8), 4000, statistic="bumps", random_state=1)
    for factor in (0.1, 4):
        other = expx.NodewiseExpxorcist(alpha=model.alpha_ * factor).fit(X)
        assert model.conditional_log_density(fresh).mean() > other.conditional_log_density(fresh).mean()


def test_units_change_only_the_jacobian(X):
    first, second = (expx.NodewiseExpxorcist(alpha=0.1).fit(table) for table in (X, 1000 * X + 5))
    np.testing.assert_allclose(
        first.conditional_log_density(X), second.conditional_log_density(1000 * X + 5) + np.log(1000), atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": (0, 1)}, "beyond domain"),
        ({"domain": (1, -1)}, "low < high"),
        ({"n_basis": 0}, "n_basis"),
        ({"base_measure": "cauchy"}, "base_measure"),
        ({"alpha": -1}, "alpha"),
        ({"rule": "xor"}, "rule"),
    ],
)
def test_bad_options_are_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        expx.NodewiseExpxorcist(**options).fit(X)
