"""Differences between groups, on tables where it is known which edges differ."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

import expx
from expx.changes.correlations import partial_correlations
from expx.data import DataWarning


def chain(rng, rows, columns=6, slope=0.5, links=None):
    """Each column follows the one before it: in a line, unless `links` gives its function."""
    x = rng.standard_normal((rows, columns))
    for s in range(1, columns):
        x[:, s] += (links or {}).get(s, lambda parent: slope * parent)(x[:, s - 1])
        x[:, s] /= x[:, s].std()
    return x


def stacked(**parts):
    return pd.concat([pd.DataFrame(x).assign(group=name) for name, x in parts.items()], ignore_index=True)


def pairs(edges):
    return set(zip(edges["source"], edges["target"], strict=True))


def test_edges_that_go_turn_or_bend_are_found_and_units_do_not_count():
    rng = np.random.default_rng(0)
    a = chain(rng, 700, 9, links={7: lambda x: 0.35 * x**2})
    b = chain(rng, 1200, 9, links={2: np.zeros_like, 4: lambda x: -0.5 * x, 7: np.zeros_like})
    result = expx.differences(stacked(a=np.exp(a), b=100 * b - 7), by="group", fdr=0.01, random_state=0)
    edges = result.edges.set_index("target")
    assert list(result.edges) == ["source", "target", "weight_a", "weight_b", "q_value", "kind"]
    assert pairs(result.edges) == {(1, 2), (3, 4), (6, 7)} and result.p_value < 1e-6
    assert edges["kind"].to_dict() == {2: "monotone", 4: "monotone", 7: "curved"}
    for name, x in (("a", a), ("b", b)):
        precision = np.linalg.inv(np.cov(x.T))
        truth = [-precision[s - 1, s] / np.sqrt(precision[s - 1, s - 1] * precision[s, s]) for s in (2, 4)]
        np.testing.assert_allclose(edges[f"weight_{name}"][[2, 4]], truth, atol=0.03)
    assert edges["weight_a"][7] > 0.3 > 0.1 > abs(edges["weight_b"][7])
    assert pairs(result.all_edges) == {(s, s + 1) for s in range(8)} and result.sizes.to_dict() == {"a": 700, "b": 1200}


def test_one_of_three_groups_differs_at_a_category():
    rng = np.random.default_rng(1)
    table = stacked(a=chain(rng, 400), b=chain(rng, 400, links={5: np.zeros_like}), c=chain(rng, 400))
    table[5] = np.array(["north", "east", "west"])[np.digitize(table[5], [-0.5, 0.5])]
    edges = expx.differences(table, "group", fdr=0.01).edges
    assert edges[["source", "target", "kind"]].values.tolist() == [[4, 5, "categorical"]]
    assert abs(edges["weight_b"][0]) < 0.15 < min(edges["weight_a"][0], edges["weight_c"][0])


def test_many_small_differences_show_in_the_overall_test_alone():
    rng = np.random.default_rng(2)
    result = expx.differences(stacked(a=chain(rng, 500, 50, 0.3), b=chain(rng, 500, 50, 0.41)), "group", fdr=0.01)
    assert result.p_value < 1e-3 and result.edges.empty


def independent(rng):
    return stacked(a=chain(rng, 150), b=chain(rng, 450))


def serial(rng):
    return stacked(a=lfilter([1], [1, -0.9], chain(rng, 400), axis=0), b=chain(rng, 400))


def spells(rng):
    """Each month has its own strength of edges, and the months are dealt out at random."""
    months = [pd.DataFrame(chain(rng, 20, slope=slope)) for slope in rng.uniform(-0.4, 1.2, 60)]
    return pd.concat(months, ignore_index=True).assign(group=rng.permutation(np.arange(60) % 2).repeat(20))


def subjects(rng):
    people = [pd.DataFrame(chain(rng, 12, slope=slope) + rng.normal(size=6)) for slope in rng.uniform(-0.4, 1.2, 80)]
    return pd.concat(people, ignore_index=True).assign(patient=np.arange(960) // 12, group=np.arange(960) // 480)


def shifted_answers(rng):
    cuts = [-1.2, -0.6, 0, 0.6, 1.2]
    return stacked(a=np.digitize(chain(rng, 1000) + 0.7, cuts), b=np.digitize(chain(rng, 1000), cuts))


def gaps_in_one_group(rng):
    return stacked(a=np.where(rng.random((800, 6)) < 0.2, np.nan, chain(rng, 800, slope=1)), b=chain(rng, 800, slope=1))


@pytest.mark.filterwarnings("ignore:Column 'patient' is taken as the subjects")
@pytest.mark.parametrize("draw", [independent, serial, spells, subjects, shifted_answers, gaps_in_one_group])
def test_equal_graphs_seldom_differ(draw):
    rng = np.random.default_rng(3)
    p_values = np.array([expx.differences(draw(rng), "group", random_state=0, n_jobs=1).p_value for _ in range(25)])
    assert np.sum(p_values < 0.05) <= binom.ppf(0.995, 25, 0.05)


def test_the_same_people_before_and_after_are_compared_with_themselves():
    rng = np.random.default_rng(4)
    before = chain(rng, 300, 4)
    after = before + 0.2 * rng.standard_normal(before.shape)
    after[:, 3] -= 0.15 * before[:, 2]
    table = stacked(before=before, after=after).assign(person=np.arange(600) % 300)
    assert pairs(expx.differences(table, "group", subjects="person", fdr=0.01).edges) == {(2, 3)}
    assert expx.differences(table.drop(columns="person"), "group").p_value > 0.05


def test_dates_labels_and_weights_say_the_same_as_a_column():
    rng = np.random.default_rng(5)
    table = stacked(a=chain(rng, 366), b=chain(rng, 400, links={3: np.zeros_like}))
    expected, plain = expx.differences(table, "group"), table.drop(columns="group")
    dated = plain.set_index(pd.date_range("2020-01-01", periods=766))[::-1]
    by_date = expx.differences(dated, "2021-01-01")
    assert by_date.sizes.to_dict() == {"before 2021-01-01": 366, "from 2021-01-01": 400}
    padded = pd.concat([table, stacked(a=rng.normal(size=(99, 6)))])
    weighted = expx.differences(padded, "group", sample_weight=np.arange(865) < 766)
    for result in (by_date, weighted, expx.differences(plain, table["group"][::-1])):
        assert pairs(result.edges) == {(2, 3)}
        np.testing.assert_allclose(result.edges.filter(like="weight"), expected.edges.filter(like="weight"), atol=1e-3)


def test_a_table_of_frequencies_says_what_its_rows_would():
    rng = np.random.default_rng(10)
    table = stacked(a=chain(rng, 400, 3, 1) > 0, b=chain(rng, 400, 3, 1, links={2: np.zeros_like}) > 0)
    counts = table.value_counts().reset_index()
    weights = counts.pop("count")
    short = expx.differences(counts, "group", sample_weight=weights, random_state=0)
    long = expx.differences(table, "group", random_state=0)
    assert (1, 2) in pairs(short.edges) == pairs(long.edges)
    assert np.log(short.p_value) == pytest.approx(np.log(long.p_value), rel=0.1)


@pytest.mark.parametrize("keys", [[2], ["group", 2]])
def test_sorting_by_a_column_hides_none_of_its_edges(keys):
    rng = np.random.default_rng(11)
    table = stacked(a=chain(rng, 400), b=chain(rng, 400, links={3: np.zeros_like}) + 1).sort_values(keys)
    assert pairs(expx.differences(table, "group", fdr=0.01).edges) == {(2, 3)}


def test_a_covariate_is_held_fixed_and_is_no_node():
    rng = np.random.default_rng(6)
    age, (x, y) = rng.standard_normal(1000), rng.standard_normal((2, 1000))
    acts = np.arange(1000) < 500
    result = expx.differences({"age": age, "x": x + age * acts, "y": y + age * acts}, acts, covariates="age")
    assert result.nodes == ["x", "y"] and result.edges.empty and result.p_value > 0.05


def test_rows_and_columns_that_cannot_be_compared_are_named():
    rng = np.random.default_rng(7)
    table = stacked(a=chain(rng, 200), b=chain(rng, 200))
    table.loc[:199, 5], table.loc[:2, "group"] = np.nan, None
    with pytest.warns(DataWarning) as caught:
        result = expx.differences(table, "group")
    assert "no group for 3 row" in str(caught[0].message) and "not compared: 5" in str(caught[1].message)
    assert pairs(result.all_edges) == {(s, s + 1) for s in range(4)}


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("grup", "Did you mean 'group'"),
        (0, "100 different value.*Cut it into a few bands"),
        (np.zeros(100), "1 different value"),
        (np.arange(100) < 5, "at least 20 rows, but True has 5"),
        ([0, 1], "a label for each of the 100 rows"),
        ("2020-01-01", "no dates to split"),
    ],
)
def test_bad_groups_are_refused(by, cause):
    rng = np.random.default_rng(8)
    with pytest.raises(ValueError, match=cause):
        expx.differences(stacked(a=chain(rng, 50), b=chain(rng, 50)), by)


def test_a_rows_influence_is_the_slope_of_the_correlations_in_its_weight():
    rng = np.random.default_rng(9)
    design, weights = (rng.normal(size=(7, 7)) @ rng.standard_normal((7, 3000))).astype(np.float32), np.ones(3000)
    influence = partial_correlations(design[None].copy(), weights[None], weights, 2, 5).influence[0, :, 0]
    more, less = (
        partial_correlations(design[None].copy(), np.r_[w, weights[1:]][None], weights, 2, 5).matrix[0]
        for w in (2.0, 0.0)
    )
    np.testing.assert_allclose(influence, (more - less).ravel() / 2, atol=0.02 * np.abs(influence).max())
