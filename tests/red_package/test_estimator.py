"""RED as its users meet it. Every fit has two or four columns, because each new width is compiled afresh."""

import pickle

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone, is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import red
from expx.data import DataWarning
from expx.io import archive_kind, load_archive, save_archive
from red import RED

LEFT = stats.multivariate_normal([-20, 1], [[25, 2], [2, 0.25]])
RIGHT = stats.multivariate_normal([20, 0], [[100, -4], [-4, 0.5]])


def mixture_rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n_rows, 1)) < 0.3, LEFT.rvs(n_rows, rng), RIGHT.rvs(n_rows, rng))


def survey(n_rows=1000):
    rng = np.random.default_rng(0)
    visits = rng.poisson(4, n_rows)
    spent = rng.exponential(1 + visits) * (rng.random(n_rows) < 0.6)
    smoker = np.where(rng.normal(visits) > 5, "yes", "no")
    return pd.DataFrame({"visits": visits, "spent": spent, "smoker": smoker, "height": rng.normal(170, 9, n_rows)})


def quick(**options):
    return RED(**{"max_steps": 100, "random_state": 0} | options)


@pytest.fixture(scope="module")
def model():
    return RED(random_state=0).fit(mixture_rows(5000, 0))


@pytest.fixture(scope="module")
def survey_model():
    return quick(max_steps=300).fit(survey())


def test_scores_are_near_the_true_density_and_integrate_to_one(model):
    rows = mixture_rows(5000, 1)
    assert 0 < np.log(0.3 * LEFT.pdf(rows) + 0.7 * RIGHT.pdf(rows)).mean() - model.score(rows) < 0.03
    points = np.mgrid[-60:90:0.5, -5:5:0.04].reshape(2, -1).T
    assert np.exp(model.score_samples(points)).sum() * 0.5 * 0.04 == pytest.approx(1, abs=2e-3)


def test_samples_match_the_mixture(model):
    draws, truth = model.sample(20_000, random_state=0), mixture_rows(20_000, 2)
    # 0.028 is the 0.1% point of the distance between the 5,000 training rows and the truth.
    for direction in ([1, 0], [0, 1], [1, 10], [1, -10]):
        assert stats.ks_2samp(draws @ direction, truth @ direction).statistic < 0.028
    assert np.corrcoef(draws[draws[:, 0] < -10].T)[0, 1] == pytest.approx(
        np.corrcoef(truth[truth[:, 0] < -10].T)[0, 1], abs=0.05
    )
    np.testing.assert_array_equal(model.sample(9, random_state=0), draws[:9])
    assert not np.array_equal(model.sample(9, random_state=1), draws[:9])
    assert model.sample(0).shape == (0, 2)


def test_training_stops_by_itself_and_keeps_its_best_state():
    rows, held_out = mixture_rows(60, 0), mixture_rows(300, 1)
    model = RED(random_state=0).fit(rows, validation=held_out)
    scores = model.history_["log_likelihood"]
    assert model.converged_
    assert scores.iloc[-1] < scores.max()
    assert model.score(held_out) == pytest.approx(scores.max(), abs=1e-5)


def test_limits_end_training():
    rows = mixture_rows(2000, 0)
    stepped, timed = quick(max_steps=30).fit(rows), RED(max_time=1e-9).fit(rows)
    assert (stepped.history_["step"].max(), timed.history_["step"].max()) == (30, 0)
    assert not stepped.converged_
    assert not timed.converged_
    assert np.isfinite(timed.score(rows))


def test_a_rate_that_diverges_leaves_the_best_finite_state():
    rows = mixture_rows(500, 0)
    model = quick(learning_rate=1e6).fit(rows)
    assert model.history_["log_likelihood"].idxmax() == 0
    assert np.isfinite(model.score_samples(rows)).all()


def test_progress_is_shown_on_request(capsys):
    quick().fit(mixture_rows(200, 0))
    assert capsys.readouterr() == ("", "")
    quick(verbose=True).fit(mixture_rows(200, 0))
    assert "held-out log-likelihood" in capsys.readouterr().err


def test_fits_are_reproducible_and_clones_and_pickles_agree(survey_model):
    table = survey()
    scores = survey_model.score_samples(table)
    np.testing.assert_array_equal(clone(survey_model).fit(table).score_samples(table), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(survey_model)).score_samples(table), scores)
    assert not np.array_equal(clone(survey_model).set_params(random_state=1).fit(table).score_samples(table), scores)


def test_other_units_change_the_density_by_their_jacobian():
    rows, units = mixture_rows(500, 0), np.array([1e-30, 1e12])
    plain, converted = quick(max_steps=20).fit(rows), quick(max_steps=20).fit(rows * units)
    expected = plain.score_samples(rows) - np.log(units).sum()
    np.testing.assert_allclose(converted.score_samples(rows * units), expected, atol=0.01)


def test_weights_set_the_share_of_each_row():
    rows = mixture_rows(3000, 0)
    weights = np.where(rows[:, 0] < 0, 5.0, 1.0)
    model = quick(max_steps=400).fit(np.r_[rows, rows + 1e4], sample_weight=np.r_[weights, 0 * weights])
    draws = model.sample(5000, random_state=0)
    assert np.mean(draws[:, 0] < 0) == pytest.approx(np.average(rows[:, 0] < 0, weights=weights), abs=0.03)
    assert draws.max() < 1e3
    assert np.average(model.predict(rows) == -1, weights=weights) == pytest.approx(0.01, abs=0.001)
    assert model.score(rows, sample_weight=weights) == np.average(model.score_samples(rows), weights=weights)


def test_far_rows_score_very_low_whatever_else_is_in_the_batch(model):
    far = np.array([[1e4, 0], [0, -1e9], [1e300, -1.7e308]])
    rows = np.r_[mixture_rows(300, 1), far]
    scores = model.score_samples(rows)
    assert np.isfinite(scores).all()
    assert scores[-3:].max() < -100
    np.testing.assert_allclose(scores[-5:], [model.score_samples([row])[0] for row in rows[-5:]], rtol=1e-6)


@pytest.mark.parametrize("noise", ["auto", "dequantise", 0, 0.01])
def test_heavy_tails_integers_and_a_constant_give_a_finite_fit(noise):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.standard_cauchy(800) ** 3, rng.poisson(2, 800), np.full(800, 7.5), np.arange(800) == 3]
    with pytest.warns(DataWarning, match="constant"):
        model = quick(noise=noise).fit(rows)
    assert np.isfinite(model.history_["log_likelihood"]).all()
    assert np.isfinite(model.score_samples(rows)).all()
    draws = model.sample(500, random_state=0)
    assert np.isfinite(draws).all()
    assert (draws[:, 2] == 7.5).all()


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
@pytest.mark.parametrize("n_rows", [2, 3, 400])
def test_copied_columns_and_very_few_rows_give_a_finite_fit(n_rows):
    a, b = np.random.default_rng(0).normal(size=(2, n_rows))
    rows = np.c_[a, b, 2 * a, a + b]
    assert np.isfinite(quick().fit(rows).score_samples(rows)).all()


def test_the_density_of_an_integer_is_near_its_probability():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.poisson(3, 6000), rng.binomial(5, 0.4, 6000)]
    truth = stats.poisson(3).logpmf(rows[:, 0]) + stats.binom(5, 0.4).logpmf(rows[:, 1])
    assert quick(max_steps=300).fit(rows).score(rows) == pytest.approx(truth.mean(), abs=0.1)


def test_samples_have_the_tables_names_types_and_ties(survey_model):
    table, draws = survey(), survey_model.sample(5000, random_state=0)
    pd.testing.assert_series_equal(draws.dtypes, table.dtypes)
    assert draws["visits"].min() == draws["spent"].min() == 0
    assert (draws["spent"] == 0).mean() == pytest.approx((table["spent"] == 0).mean(), abs=0.04)
    means = [rows.groupby("smoker")["visits"].mean() for rows in (draws, table)]
    pd.testing.assert_series_equal(*means, atol=0.3)


def test_frames_are_matched_by_name(survey_model):
    table = survey().head(20)
    scores = survey_model.score_samples(table)
    np.testing.assert_array_equal(survey_model.score_samples(table.iloc[:, ::-1]), scores)
    np.testing.assert_array_equal(survey_model.score_samples(pl.DataFrame(table.to_dict("list"))), scores)
    assert list(survey_model.feature_names_in_) == list(table)
    with pytest.raises(ValueError, match="height"):
        survey_model.score_samples(table.drop(columns="height"))


def test_what_red_cannot_model_is_named_and_the_earlier_fit_is_kept(survey_model):
    table = survey()
    before = survey_model.score(table)
    holed = table.assign(spent=table["spent"].mask(table.index == 7))
    for method in (survey_model.fit, survey_model.score_samples):
        with pytest.raises(ValueError, match=r"missing.*'spent' \(first in row 7\)"):
            method(holed)
    with pytest.raises(ValueError, match=r"categories.*'town'"):
        survey_model.fit(table.assign(town=np.resize(["Ayr", "Ely", "Rye"], len(table))))
    with pytest.raises(ValueError, match="1 sample"):
        survey_model.fit(table, sample_weight=table.index == 0)
    assert survey_model.score(table) == before


@pytest.mark.parametrize(
    "options",
    [
        {"noise": "some"},
        {"noise": -1},
        {"noise": np.nan},
        {"trim": 0.5},
        {"contamination": 0},
        {"n_units": 2.5},
        {"max_steps": 0},
        {"max_time": -1},
        {"without": "gru"},
        {"without": ["lu"]},
        {"device": "gpu"},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        RED(**options).fit(mixture_rows(50, 0))


def test_work_that_cannot_be_done_is_refused_at_once(model):
    with pytest.raises(NotFittedError):
        RED().predict([[0, 0]])
    with pytest.raises(MemoryError, match="needs about"):
        RED(n_units=10**6).fit(mixture_rows(50, 0))
    with pytest.raises(MemoryError, match="needs about"):
        model.sample(10**13)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_a_missing_gpu_names_the_extra():
    with pytest.raises(RuntimeError, match=r"expxorcist\[cuda12\]"):
        RED(device="cuda").fit(mixture_rows(50, 0))


@pytest.mark.gpu
@pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX has no GPU")
def test_a_gpu_agrees_with_the_cpu():
    rows = mixture_rows(2000, 0)
    model = quick(device="cuda").fit(rows)
    scores = model.score_samples(rows)
    np.testing.assert_allclose(model.set_params(device="cpu").score_samples(rows), scores, atol=1e-3)
    assert quick().fit(rows).score(rows) == pytest.approx(scores.mean(), abs=0.02)


def test_anomalies_follow_scikit_learns_conventions():
    rows = mixture_rows(1000, 0)
    pipeline = make_pipeline(StandardScaler(), quick(contamination=0.05))
    labels = pipeline.fit_predict(rows)
    assert is_outlier_detector(pipeline[-1])
    assert (np.sum(labels == -1), np.sum(labels == 1)) == (50, 950)
    decisions = pipeline.decision_function(rows)
    np.testing.assert_array_equal(decisions, pipeline.score_samples(rows) - pipeline[-1].offset_)
    np.testing.assert_array_equal(decisions < 0, labels == -1)


def test_trimming_finds_a_cluster_of_anomalies_that_would_be_learned_as_normal():
    rng = np.random.default_rng(0)
    rows, is_anomaly = np.r_[rng.normal(size=(1940, 4)), rng.normal(5, 0.3, (60, 4))], np.arange(2000) >= 1940
    plain, trimmed = (quick(trim=trim, max_steps=300).fit(rng.permutation(rows)) for trim in (0, 0.1))
    assert average_precision_score(is_anomaly, -plain.score_samples(rows)) < 0.2
    assert average_precision_score(is_anomaly, -trimmed.score_samples(rows)) > 0.95
    assert (plain.trimmed_.sum(), trimmed.trimmed_.sum()) == (0, 200)


def test_a_saved_model_is_the_same_model(survey_model, tmp_path):
    path, table = tmp_path / "model.npz", survey()
    survey_model.save(path)
    loaded = red.load(path)
    assert archive_kind(path) == "red"
    assert loaded.get_params() == survey_model.get_params()
    assert set(vars(loaded)) == set(vars(survey_model))
    np.testing.assert_array_equal(loaded.decision_function(table), survey_model.decision_function(table))
    pd.testing.assert_frame_equal(loaded.sample(50, random_state=0), survey_model.sample(50, random_state=0))
    pd.testing.assert_frame_equal(loaded.history_, survey_model.history_)


def test_files_that_are_not_whole_models_are_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    meta, arrays = load_archive(path, kind="red", version=1)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        red.load(path)
    without_scales = {name: array for name, array in arrays.items() if name != "columns.scale"}
    for kind, version, content, message in [
        ("expx", 1, arrays, r"expx\.load"),
        ("red", 2, arrays, "newer"),
        ("red", 1, without_scales, "damaged"),
    ]:
        save_archive(path, kind=kind, version=version, meta=meta, arrays=content)
        with pytest.raises(ValueError, match=message):
            red.load(path)
