"""Learning's evidence against plain integrals, and each of its corrections on the case that it is there for."""

import numpy as np
import pytest
from scipy import special, stats

import expx
import graphs
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import build_dictionary
from expx.statistics.learning import rounds
from expx.statistics.learning.column import HYPOTHESES, _selection_penalty, choose_statistics, decorrelate
from expx.statistics.learning.evidence import fit_hypothesis, slab_variances
from expx.statistics.learning.predictors import correct_onsager, evaluate_predictors, hermite_projector, subtract_copula
from expx.statistics.learning.sums import Sample

ONE = Workers(1)


def dictionary_of(*columns):
    return build_dictionary(np.column_stack(columns), np.ones(len(columns[0])), ["continuous"] * len(columns), ONE)


def plain_evidence(scores, chance, slabs, u):
    """The log Bayes factor of a known shape: each row is noise, or has a Gaussian loading on `u` from one slab."""
    noise = stats.multivariate_normal(cov=np.eye(len(u))).logpdf(scores)
    acting = [stats.multivariate_normal(cov=np.eye(len(u)) + slab * np.outer(u, u)).logpdf(scores) for slab in slabs]
    return np.log(1 - chance + chance * np.exp(acting - noise).mean(0)).sum()


@pytest.fixture
def scores():
    """Six predictors' scores on two functions. Two of them act along (0.8, 0.6)."""
    return np.random.default_rng(0).normal(size=(6, 2)) + np.outer([7, -5, 0, 0, 0, 0], [0.8, 0.6])


def test_a_fixed_shapes_evidence_is_its_bayes_factor(scores):
    chance, slabs, u = np.linspace(0.02, 0.3, 6), slab_variances(400.0), np.array([0.6, 0.8])
    found = fit_hypothesis(scores, chance, slabs, u, np.zeros(2), u.copy(), np.empty((2, 6)))
    assert found == pytest.approx(plain_evidence(scores, chance, slabs, u))


def test_a_free_shapes_evidence_is_a_close_lower_bound_on_its_integral(scores):
    chance, slabs = np.full(6, 0.1), slab_variances(400.0)
    centre, variance = np.array([0.95, 0.0]), np.array([0.02, 0.08])
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    shapes = centre + np.sqrt(variance) * np.dstack(np.meshgrid(nodes, nodes)).reshape(-1, 2)
    joint = np.log(np.outer(weights, weights).ravel() / (2 * np.pi))
    joint += [plain_evidence(scores, chance, slabs, shape) for shape in shapes]
    u = np.array([1.0, 0.0])
    found = fit_hypothesis(scores, chance, slabs, centre, variance, u, np.empty((2, 6)))
    assert 0 < special.logsumexp(joint) - found < 0.7
    np.testing.assert_allclose(u, special.softmax(joint) @ shapes, atol=0.05)


@pytest.mark.parametrize(("spent", "expected"), [(0.0, 4.0), (4.0, 3.0), (99.0, 0.0)])
def test_onsagers_correction_takes_back_only_what_a_predictor_fitted_to_the_known_shapes(spent, expected):
    scores = np.array([4.0, 2.0, -1.0])
    correct_onsager(scores, np.eye(3)[:1], spent)
    np.testing.assert_allclose(scores, [expected, 2.0, -1.0], atol=1e-9)


def test_predictors_that_carry_one_factor_count_once():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=900)
    predictors = np.vstack([factor, factor + 0.5 * rng.normal(size=(3, 900))])
    predictors /= np.linalg.norm(predictors, axis=1, keepdims=True)
    functions = rng.normal(size=(900, 3)) + np.outer(factor, [0.7, 0, 0])
    scores = predictors @ functions
    assert scores[:, 0].min() > 15
    decorrelate(scores, predictors @ predictors.T, np.full(4, 0.1), np.eye(3)[:1], np.full(3, 1 / 3))
    rest = predictors[1:] - np.outer(predictors[1:] @ predictors[0], predictors[0])
    np.testing.assert_allclose(scores[1:], rest / np.linalg.norm(rest, axis=1, keepdims=True) @ functions)
    assert scores[0, 0] > 15 and np.abs(scores[1:]).max() < 3.5


def test_no_row_rules_a_predictor():
    dictionary, ones = dictionary_of(np.random.default_rng(0).standard_t(2, 1000)), np.ones(1000, np.float32)
    sample = Sample(dictionary.position, ones, ones, dictionary.tables)
    directions = np.eye(dictionary.prior.shape[1])[None, :14]
    _, predictors = evaluate_predictors(
        dictionary, directions, np.ones((1, 14)), hermite_projector(dictionary), sample, ONE
    )
    assert np.abs(dictionary.tabulate(directions)).max() > 5
    assert 2 < np.abs(predictors.values).max() < 4


def test_a_predictor_pays_for_a_shape_that_only_it_chose():
    values, odds, shapes = np.array([0.0, 0.0, 9.0]), np.zeros(3), np.eye(3)
    assert _selection_penalty(values, odds, values, shapes, 2, 0) == pytest.approx(np.log(3))
    assert _selection_penalty(values, odds, np.zeros(3), shapes, 2, 0) < 0.001


def test_what_a_gaussian_copula_implies_is_no_evidence_of_a_curve():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    own, other = (np.polynomial.hermite_e.hermevander(z, 2)[:, 1:] / [1, 2**0.5] for z in (x, 0.6 * x + 0.8 * noise))
    scores = other.T @ own / len(x) ** 0.5
    assert scores[1, 1] > 100
    subtract_copula(scores, len(x) ** 0.5, np.eye(2), np.eye(2))
    assert abs(scores[1, 1]) < 5 and scores[0, 0] > 180


@pytest.mark.parametrize(("owner", "expected"), [(0, 2), (1, 1)])
def test_a_second_statistic_needs_less_evidence_from_a_known_neighbour(owner, expected):
    scores, owners, axes = np.array([[12.0, 0, 0], [0, 5.0, 0]]), np.array([0, owner]), np.eye(3)
    odds = np.full((2, len(HYPOTHESES)), -5.0)
    results = np.zeros((3, 3)), np.empty(odds.shape), np.zeros((3, 2))
    count, _ = choose_statistics(
        scores, np.full(2, 1e-4), owners, 400.0, axes[:2], np.full(3, 1 / 3), odds, axes[0], *results
    )
    assert count == expected


def test_pairs_are_screened_again_only_once_the_statistics_have_changed(monkeypatch):
    screenings, screen_pairs = [], rounds.screen_pairs
    monkeypatch.setattr(rounds, "screen_pairs", lambda *given: screenings.append(1) or screen_pairs(*given))
    flat_sine = {"statistic": "sine", "node_weight": 0, "edge_weight": 1.5}
    for options, expected in (({"statistic": "gaussian"}, 1), (flat_sine, 2)):
        X = np.asarray(expx.simulate(graphs.chain(80), 300, random_state=0, **options))
        screenings.clear()
        rounds.learn_statistics(dictionary_of(*X.T), np.ones(300), np.zeros(80), ONE)
        assert len(screenings) == expected


def test_further_statistics_lose_their_tails_and_stay_orthonormal():
    z = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    tables = np.linalg.qr(np.vander(z, 4, increasing=True))[0].T[None, 1:] * 2000**0.5
    clipped = rounds._clip_further_statistics(tables.copy(), np.full((1, 2000), 1 / 2000))[0]
    np.testing.assert_array_equal(clipped[0], tables[0, 0])
    np.testing.assert_allclose(clipped @ clipped.T / 2000, np.eye(3), atol=1e-9)
    assert np.abs(clipped[1:]).max() < 0.6 * np.abs(tables[0, 1:]).max()
