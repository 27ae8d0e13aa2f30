import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score

import red


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_matches_scikit_learn_with_tied_scores(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(200) < 0.2
    scores = rng.normal(-1.0 * truth).round(1)
    curve = red.precision_recall(truth, scores)
    assert curve.average_precision == pytest.approx(average_precision_score(truth, -scores))
    called = -scores >= curve.thresholds[10]
    assert (curve.precision[10], curve.recall[10]) == pytest.approx((truth[called].mean(), called[truth].mean()))


def test_the_plot_names_each_model_with_its_average_precision():
    ax = red.plot_precision_recall([0, 1, 0], [-1, -9, -2], label="sharp", ax=Figure().subplots())
    red.plot_precision_recall([0, 1, 0], [-1, -2, -9], label="blunt", ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["sharp (AP 1.00)", "blunt (AP 0.50)"]


@pytest.mark.parametrize(("truth", "message"), [([1, -1, 1], "True or 1"), ([0, 0, 0], "no row")])
def test_labels_that_give_no_curve_are_refused(truth, message):
    with pytest.raises(ValueError, match=message):
        red.precision_recall(truth, [1, 2, 3])
