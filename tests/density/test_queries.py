"""One contract for the queries of every family, judged on a Gaussian whose answers are known."""

import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from density.builders import OnGraph, covariance_of, hide
from scipy import stats
from sklearn.exceptions import NotFittedError

from expx.density import model_from_arrays, model_to_arrays
from expx.simulation import simulate

FAMILIES = ["pairwise", "gaussian", "nonparanormal"]
RING = nx.cycle_graph(5)
COVARIANCE = covariance_of(RING, 0.4)
FRAME = pd.DataFrame(simulate(RING, 9000, statistic="gaussian", edge_weight=0.4, random_state=0), columns=list("abcde"))
TEST = FRAME[8000:]
# The distribution of c given a = 1.5.
GIVEN_A = stats.norm(
    1.5 * COVARIANCE[0, 2] / COVARIANCE[0, 0], np.sqrt(COVARIANCE[2, 2] - COVARIANCE[0, 2] ** 2 / COVARIANCE[0, 0])
)


@pytest.fixture(scope="module", params=FAMILIES)
def model(request):
    return OnGraph(request.param, list(RING.edges)).fit(FRAME[:8000])


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    z = simulate(nx.path_graph(5), 800, statistic="gaussian", edge_weight=0.5, random_state=0)
    sizes = pd.Categorical.from_codes(np.digitize(z[:, 3], [-1, 1]), ["S", "M", "L"], ordered=True)
    town = np.array(["Ayr", "Bath", "Cork"])[np.digitize(z[:, 1], [-1, 1])]
    visits = rng.poisson(np.exp(1.5 + z[:, 4] / 3))
    return pd.DataFrame(
        {"income": np.exp(z[:, 0]), "town": town, "owner": z[:, 2] > 0, "size": sizes, "visits": visits}
    )


@pytest.fixture(scope="module", params=FAMILIES)
def mixed(request, people):
    return OnGraph(request.param, list(nx.path_graph(5).edges)).fit(people)


def test_scores_with_missing_cells_are_the_marginal(model):
    rows = hide(TEST.to_numpy()[:200], 0.3)
    truth = [
        stats.multivariate_normal(cov=COVARIANCE[np.ix_(seen, seen)]).logpdf(row[seen]) if seen.any() else 0
        for row, seen in zip(rows, ~np.isnan(rows), strict=True)
    ]
    assert np.abs(model.score_samples(rows) - truth).mean() < 0.12


def test_a_score_depends_on_neither_the_batch_nor_the_column_order(model):
    rows = TEST[:80].mask(np.random.default_rng(0).random((80, 5)) < 0.2)
    rows.iloc[3], rows.iloc[4, 0] = 1e9, -1e300
    state, scores = dict(vars(model)), model.score_samples(rows)
    assert vars(model) == state
    assert np.isfinite(scores).all()
    assert scores[3:5].max() < np.delete(scores, [3, 4]).min() - 50
    assert np.concatenate([model.score_samples(rows[i : i + 1]) for i in range(80)]) == pytest.approx(scores, rel=1e-12)
    assert model.score_samples(rows[list("edcba")]) == pytest.approx(scores, rel=1e-12)


def test_conditional_density_and_interval_given_one_column(model):
    x = np.linspace(-8, 9, 341)
    density = model.conditional_density("c", x, given={"a": 1.5})
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.002)
    assert density == pytest.approx(GIVEN_A.pdf(x), abs=0.035)
    for evidence in ({"a": 1.5}, pd.DataFrame({"a": [1.5], "c": [99.0]})):
        expected = [GIVEN_A.mean(), *GIVEN_A.ppf([0.5, 0.1, 0.9])]
        assert model.predict_interval(evidence, "c", coverage=0.8).iloc[0].tolist() == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("share", [0, 0.4])
def test_intervals_cover(model, share):
    interval = model.predict_interval(TEST.mask(np.isnan(hide(TEST.to_numpy(), share))), "b")
    assert 0.87 <= TEST["b"].between(interval["lower"], interval["upper"]).mean() <= 0.93


def test_probability_and_entropy(model):
    estimate = model.probability({"c": (1, None)}, given={"a": 1.5})
    assert estimate.value == pytest.approx(GIVEN_A.sf(1), abs=0.03)
    assert estimate.standard_error == pytest.approx(0.005, rel=0.2)
    assert model.probability(lambda rows: rows["c"] >= 1, given={"a": 1.5}) == estimate
    whole = stats.multivariate_normal(cov=COVARIANCE).entropy()
    for given, truth in ((None, whole), ({"a": 1.5}, whole - stats.norm(0, np.sqrt(COVARIANCE[0, 0])).entropy())):
        value, error = model.entropy(given)
        assert abs(value - truth) < 3 * error + 0.05 < 0.2


def test_imputation_is_the_conditional_mean(model):
    rows = hide(TEST.to_numpy()[:300], 0.3)
    truth = np.array(
        [
            row[seen] @ np.linalg.solve(COVARIANCE[np.ix_(seen, seen)], COVARIANCE[seen])
            for row, seen in zip(rows, ~np.isnan(rows), strict=True)
        ]
    )
    filled = model.impute(rows)
    assert np.array_equal(filled[~np.isnan(rows)], rows[~np.isnan(rows)])
    assert np.sqrt(np.mean((filled - truth)[np.isnan(rows)] ** 2)) < 0.1


def test_covariance(model):
    assert model.covariance().to_numpy() == pytest.approx(COVARIANCE, abs=0.1)
    given = model.covariance({"a": 1.5})
    assert list(given) == list(given.index) == list("abcde")
    assert given.to_numpy() == pytest.approx(
        COVARIANCE - np.outer(COVARIANCE[0], COVARIANCE[0]) / COVARIANCE[0, 0], abs=0.1
    )


def test_covariance_leaves_out_labels(mixed, people):
    found = mixed.covariance()
    assert list(found) == ["income", "owner", "visits"]
    assert found.loc["owner", "visits"] == pytest.approx(people["owner"].cov(people["visits"]), abs=0.15)


def test_a_new_label_costs_its_row_twenty_nats_and_stops_nothing(mixed, people):
    rows = people[:3].assign(town=["Oslo", None, "Ayr"])
    scores, unknown = mixed.score_samples(rows), mixed.score_samples(rows.assign(town=[None, None, "Ayr"]))
    assert scores == pytest.approx(unknown - [20, 0, 0])
    assert mixed.conditional_log_density(rows)[0, 1] == -20
    assert mixed.blame(rows).iloc[0].idxmax() == "town"


def test_blame_finds_the_cell_that_was_changed(model):
    rows = TEST[:50].assign(d=lambda frame: frame["d"] - 6 * np.sign(frame["d"]))
    assert (model.blame(rows).idxmax(axis=1) == "d").mean() > 0.9
    assert model.blame(TEST).mean().abs().max() < 0.15


def test_samples_keep_names_types_evidence_and_seed(mixed, people):
    drawn = mixed.sample(500, given={"town": "Cork"}, random_state=1)
    assert drawn.dtypes.to_dict() == people.dtypes.to_dict()
    assert (drawn["town"] == "Cork").all()
    assert drawn["owner"].mean() > people["owner"].mean() + 0.15
    assert drawn["visits"].min() >= 0
    assert drawn.equals(mixed.sample(500, given={"town": "Cork"}, random_state=1))
    assert not drawn.equals(mixed.sample(500, given={"town": "Cork"}, random_state=2))
    assert mixed.sample(2, given=people.iloc[0]).iloc[1].equals(people.iloc[0].rename(1))


def test_queries_take_and_give_labels(mixed, people):
    event = {"town": ["Bath", "Cork"], "size": ("M", None), "owner": True}
    share = (people["town"].ne("Ayr") & people["size"].ge("M") & people["owner"]).mean()
    assert mixed.probability(event).value == pytest.approx(share, abs=0.05)
    assert mixed.predict_interval({"owner": True, "visits": 14}, "size")["median"].tolist() == ["L"]
    gappy = people.assign(town=people["town"].mask(people.index % 2 == 0))
    filled = mixed.impute(gappy)
    assert filled.drop(columns="town").equals(people.drop(columns="town"))
    # The commonest town would be right for 0.42. A Gaussian rounds a straight line, and so favours the middle one.
    assert (filled["town"] == people["town"])[::2].mean() > (0.5 if mixed.family == "gaussian" else 0.6)


def test_the_masses_of_a_category_add_up_and_new_values_are_finite(people):
    model = OnGraph("pairwise", list(nx.path_graph(5).edges)).fit(people)
    masses = model.conditional_density("town", ["Ayr", "Bath", "Cork"], given={"size": "L"})
    assert masses.sum() == pytest.approx(1, abs=1e-5)
    assert masses[2] > masses[0]
    scores = model.score_samples(people[:1].loc[[0] * 4].assign(visits=[4, 500, 2.5, -1]))
    assert np.isfinite(scores).all()
    assert scores[1:].max() < scores[0] - 10


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_stored_or_pickled_model_answers_alike(family, used, people):
    fitted = OnGraph(family, list(nx.cycle_graph(5).edges)).fit(people)
    if used:
        fitted.score(people)
    meta, arrays = model_to_arrays(fitted.model_)
    pickled, stored = pickle.loads(pickle.dumps(fitted)), pickle.loads(pickle.dumps(fitted))
    stored.model_ = model_from_arrays(json.loads(json.dumps(meta)), arrays)
    for other in (pickled, stored):
        assert np.array_equal(other.score_samples(people), fitted.score_samples(people))
        assert other.sample(5).equals(fitted.sample(5))
    for name in ("edges", "order", "whitener", *(("earlier_inputs", "earlier_nodes") * (family == "pairwise"))):
        with pytest.raises(ValueError, match="damaged"):
            model_from_arrays(meta, arrays | {name: np.concatenate([arrays[name], arrays[name]]) + 7})


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda m: m.sample(0), "positive integer"),
        (lambda m: m.sample(1, given={"incme": 1}), "Did you mean 'income'"),
        (lambda m: m.sample(1, given={"town": "Oslo"}), "must be one of"),
        (lambda m: m.sample(1, given={"income": np.inf}), "finite"),
        (lambda m: m.conditional_density("income", [1], given={"income": 1}), "both"),
        (lambda m: m.predict_interval({}, "income", coverage=90), "between 0 and 1"),
        (lambda m: m.predict_interval({}, "town"), "no order"),
        (lambda m: m.predict_interval(pd.DataFrame({"vists": [1]}), "income"), "Did you mean 'visits'"),
        (lambda m: m.probability({"income": 1.0}), "have no probability"),
        (lambda m: m.probability({"town": ("Ayr", "Bath")}), "List values"),
        (lambda m: m.probability(lambda rows: rows["income"]), "one boolean"),
    ],
)
def test_bad_queries_name_their_cause(mixed, query, message):
    with pytest.raises(ValueError, match=message):
        query(mixed)
    with pytest.raises(NotFittedError):
        query(OnGraph())
