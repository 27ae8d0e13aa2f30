"""Samples of whole estimators look like the tables that they were fitted on."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import cross_val_score

import expx

FAMILIES = [expx.Expxorcist, expx.Nonparanormal, expx.Gaussian]


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
def test_the_breast_cancer_table():
    table = load_breast_cancer(as_frame=True).data
    drawn = expx.Expxorcist(random_state=0).fit(table).sample(4000)
    assert stats.ks_2samp(table, drawn).statistic.max() < 0.07
    assert np.sqrt(np.mean((drawn.corr("spearman") - table.corr("spearman")).to_numpy() ** 2)) < 0.05
    assert drawn.min().min() >= 0
    result = expx.compare(table, {"chain": expx.Expxorcist(random_state=0), "copula": expx.Nonparanormal()})
    assert result["model"][0] == "chain" and result["gap"][1] < -3 * result["gap_error"][1]


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
def test_the_iris_table_with_its_one_decimal_and_its_many_ties():
    table = load_iris(as_frame=True).frame
    drawn = expx.Expxorcist(random_state=0).fit(table).sample(4000)
    assert stats.ks_2samp(table, drawn).statistic.max() < 0.07
    assert drawn.equals(drawn.round(1))


@pytest.fixture(scope="module")
def returns():
    """A market that all stocks share, heavy tails, and a few splits."""
    rng = np.random.default_rng(0)
    table = 0.007 * (rng.standard_t(5, (1000, 1)) + rng.standard_t(4, (1000, 40)))
    table[rng.integers(1000, size=8), np.arange(2, 10)] = -0.69
    return table


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sampled_portfolio_is_as_risky_as_the_real_one_and_no_return_is_absurd(family, returns):
    drawn = family(n_edges=5, random_state=0).fit(returns).sample(20_000)
    real, made = (rows.clip(-0.25, 0.25).mean(axis=1) for rows in (returns, drawn))
    assert made.std() == pytest.approx(real.std(), rel=0.1)
    assert np.quantile(made, 0.01) == pytest.approx(np.quantile(real, 0.01), rel=0.25)
    assert np.abs(drawn).max() < 0.8


def test_evidence_beyond_the_data_continues_the_trend_with_a_wider_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    model = expx.Expxorcist(random_state=0).fit({"x": x, "y": 2 * x + noise})
    for given, asked, slope in (("x", "y", 2), ("y", "x", 0.4)):
        evidence = np.array([-1, -3, -10, -30])
        interval = model.predict_interval(pd.DataFrame({given: evidence}), asked)
        assert interval["mean"].to_numpy() == pytest.approx(slope * evidence, rel=0.15)
        assert np.diff(interval["upper"] - interval["lower"])[1:].min() > 0
        far = interval.iloc[-1]
        drawn = model.sample(2000, {given: -30})[asked]
        assert drawn.between(far["lower"], far["upper"]).mean() == pytest.approx(0.9, abs=0.03)
        values = np.linspace(far["lower"], far["upper"], 200)
        assert np.trapezoid(model.conditional_density(asked, values, {given: -30}), values) == pytest.approx(
            0.9, abs=0.02
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_samples_are_what_their_columns_plainly_are(family):
    z = np.random.default_rng(0).normal(size=(5, 800)) + np.random.default_rng(1).normal(size=800)
    columns = {"visits": np.rint(500 + 80 * z[0]), "amount": np.exp(z[1]), "share": stats.norm.cdf(z[2])}
    table = pd.DataFrame(columns | {"warmth": 20 + 3 * z[3], "signal": z[4]})
    model = family(random_state=0).fit(table)
    for drawn in (model.sample(20_000), model.sample(2000, {"signal": -25})):
        assert (drawn["visits"] % 1 == 0).all() and drawn["amount"].min() >= 0 and drawn["share"].between(0, 1).all()
    # The warmth was always positive, but nothing crowded against zero.
    assert (drawn["warmth"] < 0).any()
    assert model.sample(1, {"amount": -1.0})["amount"][0] == -1
    assert np.isfinite(model.score_samples(table[:2].assign(amount=-1.0, share=1.5))).all()


def test_a_value_that_many_rows_share_is_drawn_as_often():
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    table = pd.DataFrame({"x": x * (np.abs(x) > 0.09), "y": x + y})
    model = expx.Expxorcist(random_state=0).fit(table)
    assert model.schema_.kinds[0] == "continuous"
    assert (model.sample(10_000)["x"] == 0).mean() == pytest.approx((table["x"] == 0).mean(), abs=0.015)


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
def test_sampled_non_smokers_have_no_cigarettes():
    rng = np.random.default_rng(0)
    smoker = rng.random(600) < 0.3
    cigs, years = smoker * rng.gamma(4, 4, (2, 600))
    table = pd.DataFrame(
        {"smoker": smoker, "cigs": cigs, "years": years, "fev": 4 - cigs / 30 + rng.normal(0, 0.4, 600)}
    )
    model = expx.Expxorcist(random_state=0).fit(table)
    drawn = model.sample(5000)
    assert drawn["smoker"].mean() == pytest.approx(smoker.mean(), abs=0.03)
    assert (drawn["cigs"].gt(0) == drawn["smoker"]).all() and (drawn["years"].gt(0) == drawn["smoker"]).all()
    assert not model.sample(1000, {"smoker": False})["cigs"].any()
    assert model.sample(1000, {"cigs": 20.0})["smoker"].all()


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
@pytest.mark.parametrize("levels", [5, 12])
def test_sampled_dummies_are_one_hot(levels):
    rng = np.random.default_rng(0)
    group = rng.integers(levels, size=1500)
    table = pd.get_dummies(group, prefix="g").assign(y=1.5 * (group == 1) - (group == 4) + rng.normal(size=1500))
    model = expx.Expxorcist(random_state=0).fit(table)
    assert (model.sample(3000).drop(columns="y").sum(axis=1) == 1).mean() > 0.995
    assert model.sample(3000, {"g_1": True})["y"].mean() == pytest.approx(table["y"][group == 1].mean(), abs=0.15)


def test_a_label_in_one_fold_alone_does_not_stop_a_cross_validation():
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"x": x, "y": x + y, "town": ["Oslo", *np.where(x[1:] > 0, "Ayr", "Bath")]})
    scores = cross_val_score(expx.Expxorcist(random_state=0), table, cv=3, error_score="raise")
    assert np.isfinite(scores).all() and np.ptp(scores) < 1


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_two_discrete_columns_score_as_their_contingency_table_does(seed, labelled):
    rng = np.random.default_rng(seed)
    shares = np.exp(rng.normal(size=rng.integers(3, 6, 2)))
    counts = rng.multinomial(2000, shares.ravel() / shares.sum())
    cells = np.column_stack(np.unravel_index(rng.permutation(np.arange(len(counts)).repeat(counts)), shares.shape))
    table = pd.DataFrame(np.array(list("qzxwv"))[cells] if labelled else cells)
    assert expx.Expxorcist(random_state=0).fit(table).score(table) > -stats.entropy(counts) - 0.05
