"""Lead-lag edges, one-step-ahead scores and forecasts."""

import pickle

import numpy as np
import pandas as pd
import processes as made
import pytest
from scipy import stats

import expx
from expx.series.steps import earlier_rows, longest_step, run_lengths

pytestmark = pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
LEADS = {("a", "b", 1, 1), ("b", "c", 1, 0), ("a", "state", 1, -1)}


def system(rows, seed=0):
    """a leads b and a state, b leads c through its size, and d moves with b within the row."""
    rng = np.random.default_rng(seed)
    news, x = rng.normal(size=(rows, 5)), np.zeros((rows, 5))
    for i in range(1, rows):
        a, b, _, _, state = x[i - 1]
        d = 0.6 * news[i, 1] + 0.8 * news[i, 3]
        x[i] = 0.7 * a + news[i, 0], 0.5 * a + news[i, 1], abs(b) + news[i, 2], d, news[i, 4] + 2 * state - 0.6 * a > 1
    table = pd.DataFrame(x, columns=["a", "b", "c", "d", "state"])
    return table.assign(state=np.where(table["state"], "on", "off"))


@pytest.fixture(scope="module")
def table():
    return system(2500)


@pytest.fixture(scope="module")
def model(table):
    return expx.Expxorcist(lags=1, fdr=0.02, random_state=0).fit(table)


def leads(model):
    return set(model.lagged_edges_[["source", "target", "lag", "sign"]].itertuples(index=False, name=None))


def test_leads_are_found_curved_or_not_and_what_moves_with_a_follower_is_not_led(model):
    assert leads(model) == LEADS and model.edges_[["source", "target"]].values.tolist() == [["b", "d"]]
    assert model.edges_["weight"][0] == pytest.approx(0.6, abs=0.04)


def test_the_lag_is_named():
    x = np.random.default_rng(0).normal(size=(600, 4))
    x[3:, 1] -= 0.6 * x[:-3, 0]
    assert leads(expx.Nonparanormal(lags=3).fit(x)) == {(0, 1, 3, -1)}


@pytest.mark.parametrize(
    "rows", [made.autoregressive, made.assorted_memory, made.stochastic_volatility, made.shared_scale]
)
def test_series_that_only_move_together_lead_nothing(rows):
    found = []
    for rng in map(np.random.default_rng, range(3)):
        x, edges = made.lattice(rng, 1200, 20)
        fitted = expx.Expxorcist(lags=1).fit(rows(rng, x))
        found.append((len(fitted.lagged_edges_), made.tally(fitted, edges)[1]))
    lagged, f1 = np.mean(found, axis=0)
    assert lagged <= 1 and f1 > 0.9


def test_changing_later_rows_changes_no_earlier_score(model):
    rows = system(200, seed=1)
    rows.loc[[7, 50], ["a", "state"]] = np.nan
    changed = pd.concat([rows[:120], system(300, seed=2).assign(a=1e6)], ignore_index=True)
    for query in (model.score_samples, model.conditional_log_density):
        np.testing.assert_allclose(query(changed)[:120], query(rows)[:120], rtol=1e-6)
    assert np.isfinite(model.score_samples(changed)).all()


def test_scores_come_close_to_the_true_one_step_density():
    x = made.autoregressive(None, np.random.default_rng(0).normal(0, [1, 30], (4000, 2)), 0.9)
    truth = stats.norm.logpdf(x[3001:], 0.9 * x[3000:-1], [1, 30]).sum(1).mean()
    assert expx.Expxorcist(lags=1).fit(x[:3000]).score_samples(x[3000:])[1:].mean() == pytest.approx(truth, abs=0.02)


def test_the_next_rows_density_integrates_to_one(table):
    fitted, grid = expx.Expxorcist(lags=1).fit(table[["a", "state"]]), np.linspace(-9, 9, 300)
    last = table[["a", "state"]].iloc[[-1] * 600].reset_index(drop=True)
    following = pd.DataFrame({"a": np.tile(grid, 2), "state": np.repeat(["on", "off"], 300)})
    # Each pair of rows is cut off from the next by a gap in time.
    days = pd.Timestamp("2000-01-01") + pd.to_timedelta(np.arange(600) * 30, "D")
    dated = expx.Expxorcist(lags=1).fit(
        table[["a", "state"]].assign(day=pd.date_range("1990-01-01", periods=len(table)))
    )
    both = pd.concat([last.assign(day=days), following.assign(day=days + pd.Timedelta(days=1))])
    assert np.exp(dated.score_samples(both)[600:]).sum() * (grid[1] - grid[0]) == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(fitted.series_.dynamics.own, dated.series_.dynamics.own)


def test_forecasts_follow_the_known_dynamics(model, table):
    history = pd.concat([table[:50], pd.DataFrame([{"a": 2.0, "b": -2.0, "c": 0, "d": 0, "state": "on"}])])
    paths = model.forecast(history, steps=3, n_samples=4000)
    means = paths[["a", "b", "c"]].groupby("step").mean()
    np.testing.assert_allclose(means["a"], 2 * 0.7 ** np.arange(1, 4), atol=0.15)
    np.testing.assert_allclose([means["b"][1], means["b"][2], means["c"][1]], [1.0, 0.7, 2.0], atol=0.2)
    first = paths.xs(1, level="step")
    assert (first["state"] == "on").mean() == pytest.approx(stats.norm.cdf(-0.2), abs=0.08)
    assert paths["a"].xs(3, level="step").var() == pytest.approx(1 + 0.49 + 0.49**2, rel=0.15)
    stressed = model.forecast(history, n_samples=2000, given={"b": -1.0})
    assert (stressed["b"] == -1).all() and stressed["d"].mean() == pytest.approx(-1.2, abs=0.2)


def test_a_forecast_is_wider_after_a_turbulent_spell():
    rng = np.random.default_rng(0)
    x = made.stochastic_volatility(rng, rng.normal(size=(2000, 3)))
    fitted, calm = expx.Expxorcist(lags=1, random_state=0).fit(x), rng.normal(0, 0.4, (60, 3))
    assert fitted.forecast(calm, 2, 500).shape == (500, 2, 3)
    assert fitted.forecast(7 * calm).std() > 3 * fitted.forecast(calm).std()


def test_a_sample_is_a_series_like_the_data(model, table):
    drawn = model.sample(4000)
    assert drawn["a"].autocorr() == pytest.approx(0.7, abs=0.05) and set(drawn["state"]) == {"on", "off"}
    np.testing.assert_allclose(drawn[list("abcd")].std(), table[list("abcd")].std(), rtol=0.1)


def test_a_lag_crosses_no_night_and_no_subject():
    hours = np.r_[0:4, 24:27, 0:3] * 3600.0
    subjects = np.repeat([0, 1], [7, 3])
    runs = run_lengths(10, hours, subjects, longest=longest_step(hours, subjects))
    past = earlier_rows(np.arange(10.0)[:, None], runs, 2)[..., 0]
    np.testing.assert_array_equal(
        np.nan_to_num(past, nan=-1), [[-1, 0, 1, 2, -1, 4, 5, -1, 7, 8], [-1, -1, 0, 1, -1, -1, 4, -1, -1, 7]]
    )
    weekdays = pd.bdate_range("2024-01-01", periods=30).to_numpy("datetime64[s]").astype(float)
    assert run_lengths(30, weekdays, None, longest=longest_step(weekdays, None))[-1] == 29


def test_interleaved_subjects_are_followed_each_by_itself():
    parts = [system(100, seed).assign(unit=seed, day=pd.date_range("2020-01-01", periods=100)) for seed in range(25)]
    panel = pd.concat(parts, ignore_index=True)
    mixed = panel.sample(frac=1, random_state=0)
    fitted = expx.Expxorcist(lags=1, subjects="unit", fdr=0.02).fit(mixed)
    assert leads(fitted) == LEADS
    np.testing.assert_allclose(fitted.score_samples(mixed), fitted.score_samples(panel)[mixed.index], rtol=1e-5)
    with pytest.raises(ValueError, match="25 subjects"):
        fitted.forecast(panel)


@pytest.mark.parametrize("kind", [expx.Expxorcist, expx.Gaussian, expx.GraphicalLasso, expx.Poisson, expx.Ising])
def test_every_family_saves_its_dynamics(kind, table, tmp_path):
    rows = table[list("abcd")][:600]
    coded = {expx.Poisson: np.floor(3 * np.exp(rows / 3)), expx.Ising: (rows > 0.5).astype(int)}
    rows = coded.get(kind, rows.assign(d=rows["d"].clip(lower=0)))
    fitted = kind(lags=2, random_state=0).fit(rows)
    fitted.save(tmp_path / "model.npz")
    for copy in (expx.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted))):
        pd.testing.assert_frame_equal(copy.lagged_edges_, fitted.lagged_edges_)
        pd.testing.assert_frame_equal(copy.forecast(rows, 2, 20), fitted.forecast(rows, 2, 20))
        np.testing.assert_array_equal(copy.score_samples(rows), fitted.score_samples(rows))
    assert ("a", "b", 1, 1) in leads(fitted) and (fitted.sample(200)["d"] >= 0).all()


def test_bad_requests_name_their_cause(table):
    with pytest.raises(ValueError, match="lags must be"):
        expx.Expxorcist(lags=-1).fit(table)
    with pytest.raises(ValueError, match="lags=9 needs at least 50 rows"):
        expx.Expxorcist(lags=9).fit(table[:30])
    plain = expx.Expxorcist().fit(table[:200])
    assert plain.lagged_edges_.empty and plain.factors_.shape == (5, 0)
    with pytest.raises(ValueError, match="lags=1"):
        plain.forecast(table)
