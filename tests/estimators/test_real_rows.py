"""What real tables do to their rows and columns makes no edges, and hides none."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import processes as made
import pytest
from scipy import signal
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import KFold

import expx
from expx.data import DataWarning
from expx.estimators.preparation import prepare

quiet = pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
DISTORTIONS = [
    made.autoregressive,
    made.assorted_memory,
    made.seasonal,
    made.trending,
    made.stochastic_volatility,
    made.shared_scale,
    made.in_runs,
    made.ticked,
    made.in_words,
    made.sequenced,
    made.log_normalised,
    made.resampled,
]


def outcomes(graph, distortion=made.unchanged, draws=3):
    for rng in map(np.random.default_rng, range(draws)):
        x, edges = graph(rng)
        yield expx.Expxorcist(random_state=0).fit(distortion(rng, x)), edges


def pairs(model):
    return {frozenset(edge) for edge in model.graph_.edges}


def links(*names):
    return set(map(frozenset, names))


@quiet
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_unrelated_columns_get_at_most_one_edge_a_table(distortion):
    assert sum(len(model.edges_) for model, _ in outcomes(partial(made.noise, rows=800, columns=30), distortion)) <= 3


@quiet
@pytest.mark.parametrize(
    ("graph", "distortion"),
    [
        *((partial(made.lattice, rows=1600, columns=30), distortion) for distortion in DISTORTIONS),
        (partial(made.curved_tree, rows=1000, columns=24), made.unchanged),
        (partial(made.curved_tree, rows=1000, columns=24), made.stochastic_volatility),
        (partial(made.curved_tree, rows=1000, columns=30), made.shared_scale),
        (partial(made.chain, rows=40, columns=30, correlation=0.85), made.unchanged),
        (partial(made.chain, rows=200, columns=20, correlation=0.98), made.unchanged),
        (partial(made.chain, rows=250, columns=15, correlation=0.35), made.in_words),
    ],
)
def test_the_graph_is_found_with_few_false_edges(graph, distortion):
    false, f1 = np.mean([made.tally(*outcome) for outcome in outcomes(graph, distortion)], axis=0)
    # A rate of a tenth, and two standard errors of it over the hundred or so edges.
    assert false < 0.155 and f1 > 0.87


def test_the_items_of_one_trait_keep_their_edges():
    rng = np.random.default_rng(0)
    items = made.ticked(rng, rng.normal(size=(1500, 20)) + rng.normal(size=(1500, 4)).repeat(5, axis=1))
    within = {(s, t) for t in range(20) for s in range(t - t % 5, t)}
    assert made.tally(expx.Expxorcist().fit(items), within)[1] > 0.93
    assert len(expx.Expxorcist().fit(items[:, :5]).edges_) == 10


def test_a_column_that_sets_the_others_spread_keeps_its_edges():
    x = np.random.default_rng(0).normal(size=(1000, 9))
    x[:, 1:] *= x[:, :1]
    assert made.tally(expx.Expxorcist().fit(x), {(0, t) for t in range(1, 9)})[1] > 0.9


def test_an_interaction_of_shared_neighbours_makes_no_edge_in_a_tall_table():
    a, b, e, f = np.random.default_rng(0).normal(size=(4, 10_000))
    shared = np.tanh(a) + np.tanh(b) + np.tanh(a) * np.tanh(b)
    found = pairs(expx.Expxorcist().fit({"a": a, "b": b, "c": shared + e, "d": shared + f}))
    assert found >= links("ac", "ad", "bc", "bd") and frozenset("cd") not in found


@pytest.mark.parametrize("subjects", [None, 3])
def test_a_tall_sorted_table_keeps_an_edge_that_only_its_last_rows_show(subjects):
    x, y, z = np.random.default_rng(0).normal(size=(3, 40_000))
    table = np.c_[x, y + np.maximum(x - 1, 0), z + 0.04 * x, np.arange(40_000) % 2000][
        np.argsort(x), : 4 if subjects else 3
    ]
    assert made.tally(expx.Expxorcist(subjects=subjects, fdr=0.02).fit(table), {(0, 1), (0, 2)}) == (0, 1)


def test_noisy_readings_of_one_slow_series_are_not_joined_to_each_other():
    rng = np.random.default_rng(0)
    source = made.autoregressive(rng, rng.normal(size=4000), 0.95)
    table = {"s": source, **{name: source + rng.normal(size=4000) for name in "abc"}}
    assert pairs(expx.Expxorcist().fit(table)) == links("sa", "sb", "sc")


@pytest.mark.parametrize("keys", [[3], ["group"], ["group", 5]])
@pytest.mark.parametrize("ascending", [True, False])
def test_a_sort_key_is_not_memory(keys, ascending):
    table = pd.DataFrame(made.curved_tree(np.random.default_rng(0), 900, 10)[0])
    table["group"] = np.array(["west", "north", "east"])[np.digitize(table.pop(1), [-0.5, 0.5])]
    plain, ordered = (expx.Expxorcist().fit(rows) for rows in (table, table.sort_values(keys, ascending=ascending)))
    assert pairs(plain) == pairs(ordered) and len(plain.edges_) >= 9


def test_curves_on_an_even_grid_are_not_memory():
    x, noise = np.linspace(-3, 3, 300), np.random.default_rng(0).normal(0, 0.3, (3, 300))
    table = {"x": x, "a": np.sin(3 * x) + noise[0], "b": x**2 + noise[1], "c": noise[2]}
    assert pairs(expx.Expxorcist().fit(table)) == links("xa", "xb")


@quiet
def test_dates_give_the_order_of_shuffled_series():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(made.autoregressive(rng, made.chain(rng, 600, 10)[0], 0.97))
    dated = table.assign(day=pd.date_range("2020-01-01", periods=600)).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(expx.Expxorcist().fit(dated).edges_, expx.Expxorcist().fit(table).edges_)


@pytest.fixture(scope="module")
def visits():
    """A chain a–b–c within patients. Their age, y, sets their level of c and goes with their weight; z is noise."""
    rng, patient = np.random.default_rng(0), np.arange(1500) // 10
    age, weight, shoe = rng.normal(size=(3, 150))[:, patient]
    within = made.in_runs(
        rng, made.chain(rng, 1500, 4)[0] * [1, 1, 1, 0] + [0, 0, 0, 1] * rng.normal(size=(1500, 1)), 10
    )
    table = pd.DataFrame(within, columns=list("abcd")).assign(y=age, w=age + weight, z=shoe, patient=patient)
    return table.assign(c=table["c"] + age).sample(frac=1, random_state=0)


@pytest.mark.parametrize("options", [{}, {"n_edges": 4}])
def test_edges_are_within_subjects_and_between_them_for_what_never_varies(visits, options):
    model = expx.Expxorcist(subjects="patient", **options).fit(visits)
    assert pairs(model) == links("ab", "bc", "cy", "yw")
    assert model.schema_.ignored == {"patient": "the subjects"} and np.isfinite(model.score(visits))


@pytest.mark.parametrize("options", [{"selection": "stability"}, {"cv": 3}, {"cv": KFold(3)}, {"alpha": 0.1}])
def test_every_selection_finds_the_edges_of_both_strata(visits, options):
    model = expx.Expxorcist(subjects="patient", random_state=0, **options).fit(visits)
    assert set(map(frozenset, model.edges_[["source", "target"]].values[:4])) == links("ab", "bc", "cy", "yw")


def test_an_identifier_that_repeats_is_taken_as_the_subjects_unless_told_otherwise(visits):
    with pytest.warns(DataWarning, match="'patient' is taken as the subjects.*subjects=None"):
        assert pairs(expx.Expxorcist().fit(visits)) == links("ab", "bc", "cy", "yw")
    assert "patient" in expx.Expxorcist(subjects=None).fit(visits).graph_
    assert "patient" in expx.Expxorcist(kinds={"patient": "continuous"}).fit(visits).graph_
    with pytest.raises(ValueError, match="Did you mean 'patient'"):
        expx.Expxorcist(subjects="pateint").fit(visits)


@pytest.mark.parametrize("error", [0.002, 0.03, 0.1])
def test_a_near_copy_cuts_no_path(error):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(made.chain(rng, 1000, 3, 0.5)[0], columns=list("abc"))
    with pytest.warns(DataWarning, match="'[bf]' of") if error < 0.01 else np.errstate():
        found = pairs(expx.Expxorcist().fit(table.assign(f=table["b"] + error * rng.normal(size=1000))))
    assert found & links("ab", "af") and found & links("cb", "cf") and frozenset("ac") not in found


def test_a_total_is_named_and_leaves_its_items_their_chain():
    x, edges = made.chain(np.random.default_rng(0), 600, 6, 0.5)
    items = np.digitize(x, [-1.2, -0.4, 0.4, 1.2])
    with pytest.warns(DataWarning, match=r"0 of \(1, 2, 3, 4, 5, 6\)"):
        model = expx.Expxorcist(fdr=0.02).fit(np.c_[items.sum(1), items])
    assert made.tally(model, {(s + 1, t + 1) for s, t in edges} | {(0, t) for t in range(1, 7)}) == (0, 1)


@quiet
def test_dummies_and_structural_zeros_leave_an_outcome_joined():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 4, 1000)
    dummies = pd.get_dummies(group, prefix="g").assign(y=np.array([0, 1, -1, 2])[group] + rng.normal(size=1000))
    assert expx.Expxorcist().fit(dummies).graph_.degree["y"] >= 3
    smoker = group == 0
    amounts = {name: smoker * rng.gamma(4, size=1000) for name in ("cigarettes", "years")}
    lungs = {"smoker": smoker, **amounts, "volume": (rng.normal(size=1000) - 2 * smoker).round(1)}
    assert nx.is_connected(expx.Expxorcist().fit(lungs).graph_)


def test_groups_of_near_copies_are_joined_to_each_other():
    rng = np.random.default_rng(0)
    x = made.chain(rng, 300, 2, 0.6)[0].repeat(4, axis=1) + 0.08 * rng.normal(size=(300, 8))
    assert nx.is_connected(expx.Expxorcist().fit(x).graph_)


@pytest.mark.parametrize("options", [{"cv": 3}, {"selection": "ebic"}])
def test_strong_pairs_do_not_end_a_search_before_it_starts(options):
    table = load_breast_cancer().data[:, :10]
    assert nx.is_connected(expx.Expxorcist(random_state=0, **options).fit(table).graph_)


def test_levels_in_order_give_words_a_sign():
    words = pd.DataFrame(made.in_words(None, made.chain(np.random.default_rng(0), 400, 2, -0.5)[0]))
    levels = ["nie", "selten", "manchmal", "oft", "meistens", "immer"]
    assert expx.Expxorcist().fit(words).edges_["sign"].tolist() == [0]
    assert expx.Expxorcist(kinds={0: levels, 1: levels}).fit(words).edges_["sign"].tolist() == [-1]


@pytest.mark.parametrize("memory", [0.0, 0.5])
def test_many_short_subjects_keep_their_weak_edges(memory):
    rng = np.random.default_rng(0)
    x, edges = made.lattice(rng, 3000, 20, 0.1)
    visits = signal.lfilter([1], [1, -memory], x.reshape(300, 10, 20), axis=1) + rng.normal(size=(300, 1, 20))
    table = pd.DataFrame(visits.reshape(3000, 20)).assign(patient=np.arange(3000) // 10)
    estimator = expx.Expxorcist(subjects="patient")
    assert prepare(estimator, table, None).rows.serial == bool(memory)
    assert made.tally(estimator.fit(table), edges)[1] > 0.9


@pytest.mark.parametrize(("distort", "shape"), [(made.log_normalised, (12_000, 20)), (made.shared_scale, (40_000, 12))])
def test_a_tall_table_of_few_columns_gets_few_curved_edges_from_what_its_rows_share(distort, shape):
    rng = np.random.default_rng(5)
    x, edges = made.lattice(rng, *shape, 0.1)
    found = expx.Expxorcist().fit(distort(rng, x)).edges_
    assert (found["kind"] == "curved").sum() < len(edges) / 2
