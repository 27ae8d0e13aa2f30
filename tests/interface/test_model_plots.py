import numpy as np
import pytest
from scipy import stats

import expx


@pytest.fixture(scope="module")
def model(fitted):
    return expx.load(fitted / "model.npz")


def test_the_drawn_statistics_are_the_models_and_a_wild_value_does_not_squash_them(model, frame):
    wild = frame.assign(x=frame["x"].mask(frame.index == 0, 1e6))
    lines = expx.plot.statistic(model, "x", wild).lines
    x = lines[0].get_xdata()
    assert -4 < x[0] < -2 < 2 < x[-1] < 4
    np.testing.assert_allclose(np.column_stack([line.get_ydata() for line in lines]), model.statistics_["x"](x))
    assert [ax.get_xlabel() for ax in expx.plot.statistics(model).axes] == list(frame)


def test_a_gaussian_interaction_is_the_pointwise_mutual_information():
    truth = stats.multivariate_normal(cov=[[1, -0.6], [-0.6, 1]])
    table = truth.rvs(50_000, random_state=0) * [1, 10]
    mesh = expx.plot.interaction(expx.Gaussian().fit(table), 0, 1, table).collections[0]
    corners = np.asarray(mesh.get_coordinates())
    points = (corners[1:, 1:] + corners[:-1, :-1]) / 2 / [1, 10]
    expected = truth.logpdf(points) - stats.norm.logpdf(points).sum(axis=2)
    central = np.abs(points).max(axis=2) < 1.5
    np.testing.assert_allclose(mesh.get_array()[central], expected[central], atol=0.06)


def test_the_source_runs_across_and_the_target_up(model, frame):
    mesh = expx.plot.interaction(model, "x", "bowl", frame).collections[0]
    across = mesh.get_coordinates()[0, 1:, 0]
    low, high = across[mesh.get_array()[[5, -20]].argmax(axis=1)]
    assert abs(low) < 0.8
    assert abs(high) > 1.5


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning", "ignore:Glyph")
def test_every_kind_of_column_is_drawn_under_its_own_name(awkward):
    model = expx.Expxorcist(random_state=0).fit(awkward)
    figure = expx.plot.statistics(model, awkward)
    figure.canvas.draw()
    panels = {ax.get_xlabel(): ax for ax in figure.axes}
    assert list(panels) == list(awkward)[1:-1]
    assert panels["$a_b_c$"].get_xscale() == "log"
    assert {label.get_text() for label in panels["高さ"].get_xticklabels()} == set(awkward["高さ"])
    assert list(panels["</script><!--"].lines[1].get_xdata()) == [0]
    for other in list(awkward)[2:-1]:
        ax = expx.plot.interaction(model, "=SUM(A1)", other, awkward)
        ax.figure.canvas.draw()
        assert np.isfinite(ax.collections[0].get_array()).all()
        assert len(ax.collections[1].get_offsets()) == awkward[other].count()
        expx.plot.edge(model, other, "=SUM(A1)", awkward, held=True).figure.canvas.draw()
    with pytest.raises(ValueError, match="constant"):
        expx.plot.statistic(model, "flat")


@pytest.mark.parametrize(
    ("estimator", "criterion"),
    [
        (expx.Gaussian(), "q_value"),
        (expx.Gaussian(n_edges=0), "q_value"),
        (expx.Gaussian(selection="ebic"), "ebic"),
        (expx.Gaussian(selection="stability", random_state=0), "frequency"),
        (expx.Gaussian(cv=3, random_state=0), "held_out_loss"),
        (expx.NodewiseExpxorcist(alpha=0.1), "objective"),
    ],
)
def test_the_selection_curve_marks_the_chosen_graph(frame, estimator, criterion):
    curve, chosen, _ = expx.plot.selection(estimator.fit(frame)).lines
    np.testing.assert_array_equal(curve.get_xydata(), estimator.selection_curve_[["n_edges", criterion]])
    assert chosen.get_xdata()[0] == len(estimator.edges_)


def test_mistakes_are_named(model, frame):
    with pytest.raises(ValueError, match="no edge between"):
        expx.plot.interaction(model, "x", "x", frame)
    with pytest.raises(ValueError, match="Did you mean 'bowl'"):
        expx.plot.statistic(model, "bowel")
    with pytest.raises(ValueError, match="needs the table"):
        expx.plot.statistic(expx.Gaussian().fit(frame), "x")
    with pytest.raises(ValueError, match="not fitted"):
        expx.plot.selection(expx.Gaussian())


def test_an_interaction_fades_where_there_are_no_rows(model, frame):
    opacity = expx.plot.interaction(model, "x", "bowl", frame).collections[0].get_alpha()
    assert opacity[20, 60] > 0.95
    assert opacity[-1, 60] < 0.01


def test_an_edge_is_drawn_with_the_models_curve_and_spread(model, frame):
    ax = expx.plot.edge(model, "x", "bowl", frame)
    (x, mean), (_, lower), (_, upper), (_, observed) = (line.get_data() for line in ax.lines)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "bowl")
    assert np.median(abs(mean - x**2)) < 0.25 and np.median(abs(observed - x**2)) < 0.25
    assert np.median(upper - lower) == pytest.approx(2 * 1.28 * 0.5, rel=0.3)
    plain, held = (expx.plot.edge(model, "x", "line", frame, held=held).lines for held in (False, True))
    assert np.median(held[2].get_ydata() - held[1].get_ydata()) < np.median(plain[2].get_ydata() - plain[1].get_ydata())


@pytest.mark.parametrize("levels", [2001 + np.arange(4), 1_000_001 + np.arange(4)])
def test_large_levels_keep_their_digits(frame, levels):
    table = frame.assign(year=levels[np.digitize(frame["line"], [-1, 0, 1])])
    ax = expx.plot.statistic(expx.Gaussian(kinds={"year": "ordinal"}).fit(table), "year", table)
    assert [label.get_text() for label in ax.get_xticklabels()] == list(map(str, levels))


def test_two_categories_are_shaded_against_no_dependence(trades):
    ax = expx.plot.edge(expx.Expxorcist(random_state=0).fit(trades), "town", "trade", trades)
    excess = ax.collections[0].get_array().T
    assert excess[0, 0] == pytest.approx(np.log(211 / 300 / (317 / 906)) / np.log(3))
    assert excess[0, 2] == -1
    assert [text.get_text().split()[0] for text in ax.texts[:3]] == ["70%", "30%", "–"]
