"""Inputs that break this kind of tool, for every estimator that they apply to."""

import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import expx
import graphs
from expx.data import DataWarning

STATISTICS = {
    expx.Expxorcist: "gaussian",
    expx.Gaussian: "gaussian",
    expx.Nonparanormal: "gaussian",
    expx.NodewiseExpxorcist: "bumps",
    expx.Poisson: "poisson",
    expx.Ising: "ising",
}
CONTINUOUS = [expx.Expxorcist, expx.Gaussian, expx.Nonparanormal, expx.NodewiseExpxorcist]
NOISE = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy": lambda rng, shape: rng.standard_t(1.5, shape),
    "tied": lambda rng, shape: rng.poisson(0.7, shape),
    "sparse": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.15),
}


def make(kind, **options):
    fixed = {"alpha": 0.15} if kind is expx.NodewiseExpxorcist else {"fdr": 0.02}
    return kind(random_state=0, **(options or fixed))


def chain_table(kind):
    X = expx.simulate(graphs.chain(6), 800, statistic=STATISTICS[kind], random_state=4)
    return pd.DataFrame(X, columns=list("abcdef"))


def edges(model):
    return {frozenset(edge) for edge in model.graph_.edges}


CHAIN = {frozenset(pair) for pair in ("ab", "bc", "cd", "de", "ef")}
every_estimator = pytest.mark.parametrize("kind", STATISTICS)


@pytest.mark.filterwarnings("ignore:Selection landed on the end")  # A continuous density of ties never stops gaining.
@pytest.mark.parametrize("kind", CONTINUOUS)
@pytest.mark.parametrize("noise", NOISE)
def test_pure_noise_almost_never_has_an_edge(kind, noise):
    rng = np.random.default_rng(0)
    count, columns = (5, 8) if kind is expx.NodewiseExpxorcist else (40, 20)
    empty = [kind(random_state=0).fit(NOISE[noise](rng, (150, columns))).edges_.empty for _ in range(count)]
    assert np.mean(empty) >= (0.8 if kind is expx.NodewiseExpxorcist else 0.92)  # The published one tests nothing.


def test_a_parabola_is_an_edge_without_a_sign():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    assert expx.Expxorcist().fit(np.c_[x, x**2 + noise]).edges_[["source", "target", "sign"]].values.tolist() == [
        [0, 1, 0]
    ]


@every_estimator
def test_constant_and_empty_columns_are_isolated_and_change_nothing(kind):
    table = chain_table(kind)
    padded = table.assign(flat=1.0, blank=np.nan)
    with pytest.warns(DataWarning, match="'flat', 'blank'"):
        model = make(kind).fit(padded)
    assert edges(model) == CHAIN and len(model.graph_) == 8
    np.testing.assert_allclose(model.edges_["weight"], make(kind).fit(table).edges_["weight"], atol=1e-3)
    assert np.isfinite(model.conditional_log_density(padded)[:, :7]).all()


def test_a_table_of_constants_has_no_edge():
    with pytest.warns(DataWarning, match="constant"):
        assert expx.Expxorcist().fit(np.ones((20, 3))).edges_.empty


@every_estimator
def test_a_column_with_one_event_makes_no_edge(kind):
    table = chain_table(kind).assign(once=np.eye(800)[17])
    resampled = {"cv": 3} if kind is expx.NodewiseExpxorcist else {"selection": "stability"}
    for model in (make(kind), make(kind, **resampled)):
        assert model.fit(table).graph_.degree["once"] == 0


@pytest.mark.parametrize("kind", CONTINUOUS)
def test_copies_and_sums_give_a_finite_fit(kind):
    table = chain_table(kind)
    table = table.assign(twice=2 * table["a"], total=table["c"] + table["e"])
    with pytest.warns(DataWarning) as caught:
        model = make(kind).fit(table)
    assert "'a', 'twice'" in str(caught[0].message)
    assert frozenset(("a", "twice")) in edges(model) and np.isfinite(model.conditional_log_density(table)).all()


@pytest.mark.parametrize("kind", [expx.Expxorcist, expx.Gaussian, expx.Nonparanormal, expx.Ising])
def test_a_copy_hides_no_edge_of_its_original(kind):
    table = chain_table(kind)
    with pytest.warns(DataWarning, match="'c', 'minus'"):
        model = make(kind).fit(table.assign(minus=-3 * table["c"]))
    assert edges(model) == CHAIN | {frozenset(("c", "minus"))}
    assert model.graph_.edges["c", "minus"]["sign"] == -1 and model.edge_scores_[2, 6] == model.edge_scores_.max()


def test_a_gpu_fit_without_cupy_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match="cuda12"):
        expx.Expxorcist(device="cuda").fit(chain_table(expx.Gaussian))


@pytest.mark.filterwarnings("ignore:The solver did not converge")  # The published objective has no minimum here.
@pytest.mark.parametrize("kind", CONTINUOUS)
def test_ten_rows_and_many_columns_at_a_small_penalty(kind):
    X = np.random.default_rng(0).normal(size=(10, 120))
    model = make(kind, alpha=0.2 if kind is expx.NodewiseExpxorcist else 0.05).fit(X)
    assert np.isfinite(model.conditional_log_density(X)).all() and np.isfinite(model.edges_["weight"]).all()


@every_estimator
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones((1, 3)), "1 sample"),
        (np.eye(4)[:, :1], r"1 feature\(s\)"),
        (np.empty((0, 3)), "0 sample"),
        (pd.DataFrame(np.eye(3), columns=["a", "b", "a"]), "'a'"),
        (pd.DataFrame({"a": [0, 1, np.inf], "b": [0, 1, 0]}), "'a'.*row 2|ow 2.*'a'"),
    ],
)
def test_unusable_tables_say_why(kind, table, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(table)


@every_estimator
def test_missing_cells_cost_no_row_and_their_pattern_is_no_edge(kind):
    table, rng = chain_table(kind), np.random.default_rng(0)
    table.loc[:199, ["a", "f"]] = np.nan
    for name, rows in zip("bcde", np.array_split(200 + rng.permutation(600), 4), strict=True):
        table.loc[rows, name] = np.nan  # No row is complete.
    model = make(kind).fit(table)
    assert edges(model) == CHAIN
    np.testing.assert_array_equal(np.isnan(model.conditional_log_density(table)), table.isna())


@pytest.mark.parametrize("kind", [expx.Expxorcist, expx.Nonparanormal, expx.NodewiseExpxorcist])
def test_wild_values_neither_make_nor_hide_edges(kind):
    table = chain_table(kind)
    table.loc[5, ["a", "f"]], table.loc[9, "c"] = -1e4, 1e6
    assert edges(make(kind).fit(table)) == CHAIN


def test_one_wild_row_does_not_make_all_columns_copies():
    table = chain_table(expx.Gaussian)
    table.loc[5] = 1e12
    assert edges(make(expx.Expxorcist).fit(table)) == CHAIN


@pytest.mark.parametrize("kind", CONTINUOUS)
@pytest.mark.parametrize("seed", range(2))
def test_order_units_and_workers_change_nothing(kind, seed):
    rng, table = np.random.default_rng(seed), chain_table(kind)
    table["b"] = table["b"].clip(lower=table["b"].quantile(0.6))
    table["e"] = (table["e"] + table["d"].abs()).round(1)
    changed = (table * 10.0 ** rng.integers(-6, 7, 6)).iloc[rng.permutation(800), rng.permutation(6)]
    first, second = make(kind).set_params(n_jobs=1).fit(table), make(kind).set_params(n_jobs=3).fit(changed)
    assert edges(first) == edges(second)
    order = changed.columns.get_indexer(table.columns)
    np.testing.assert_allclose(first.edge_scores_.toarray(), second.edge_scores_.toarray()[order][:, order], atol=2e-3)


@pytest.mark.filterwarnings("ignore:Rows repeat")
@every_estimator
def test_whole_weights_equal_repeated_rows(kind):
    table, weights = chain_table(kind), np.random.default_rng(0).integers(0, 3, 800)
    weighted, repeated = (
        make(kind).fit(table, sample_weight=weights),
        make(kind).fit(table.loc[table.index.repeat(weights)]),
    )
    assert edges(weighted) == edges(repeated)
    np.testing.assert_allclose(weighted.edge_scores_.toarray(), repeated.edge_scores_.toarray(), atol=1e-3)
    np.testing.assert_allclose(weighted.edges_["weight"], repeated.edges_["weight"], atol=2e-3)


@pytest.mark.parametrize("selection", ["fdr", "cv", "stability"])
def test_weights_travel_with_their_rows(selection):
    table = chain_table(expx.Gaussian)
    decoys = table.assign(f=table["a"] + 0.1 * table["f"])
    weights = np.r_[np.full(800, 1 / 800), np.zeros(800)]
    model = expx.Expxorcist(selection=selection, random_state=0).fit(pd.concat([table, decoys]), sample_weight=weights)
    assert set(map(frozenset, model.edges_[["source", "target"]].values[:5])) == CHAIN


@every_estimator
def test_frames_of_any_library_and_order_score_alike_after_saving(kind, tmp_path):
    table = chain_table(kind)
    model = make(kind).fit(pl.from_pandas(table))
    model.save(tmp_path / "model.npz")
    for copy in (expx.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is kind and copy.get_params() == clone(model).get_params()
        pd.testing.assert_frame_equal(copy.edges_, model.edges_)
        pd.testing.assert_frame_equal(copy.selection_curve_, model.selection_curve_)
        assert (copy.edge_scores_ != model.edge_scores_).nnz == 0 and edges(copy) == CHAIN
        np.testing.assert_array_equal(
            copy.conditional_log_density(table.iloc[:, ::-1]), model.conditional_log_density(table)
        )


@pytest.mark.parametrize("kind", CONTINUOUS)
def test_a_far_row_scores_low_and_finite_whatever_its_batch(kind):
    table = chain_table(kind)
    model, rows = make(kind).fit(table), table.head(5).copy()
    rows.loc[0, "c"] = 1e6
    scores = model.conditional_log_density(rows)
    assert np.isfinite(scores).all() and scores[0, 2] < -20
    np.testing.assert_allclose(model.conditional_log_density(rows.head(1))[0], scores[0], rtol=1e-6, atol=1e-6)


def test_a_table_too_large_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr("expx.rows.intake.BYTES_PER_PAIR", 1e12)
    with pytest.raises(MemoryError, match="800 rows and 6 columns"):
        expx.Expxorcist().fit(chain_table(expx.Gaussian))


def test_a_workers_own_error_reaches_the_caller(monkeypatch):
    def fail(*_):
        raise OSError("worker failed")

    monkeypatch.setattr("expx.solver.squares._improve", fail)
    with pytest.raises(OSError, match="worker failed"):
        expx.Gaussian(n_jobs=2).fit(chain_table(expx.Gaussian))


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
@pytest.mark.filterwarnings("ignore:Selection landed on the end")  # One check cross-validates 15 rows of 30 columns.
@parametrize_with_checks([make(kind) for kind in CONTINUOUS])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
