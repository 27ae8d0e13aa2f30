import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.covariance import GraphicalLasso

import graphs

UPPER = np.triu_indices(15, 1)
FORMS = [
    np.asarray,
    np.triu,
    np.tril,
    np.ndarray.tolist,
    sparse.csr_matrix,
    sparse.coo_array,
    pd.DataFrame,
    pl.DataFrame,
    nx.from_numpy_array,
    lambda matrix: nx.from_numpy_array(np.tril(matrix), create_using=nx.DiGraph),
    lambda matrix: nx.Graph(reversed(list(nx.from_numpy_array(matrix).edges(data=True)))),
    graphs.edge_list,
]


def study(seed, decimals=1):
    """A truth, and scores with ties and many zeros."""
    truth = nx.to_numpy_array(graphs.random(15, 3, random_state=seed))
    noisy = np.triu(np.maximum(truth / 2 + np.random.default_rng(seed).normal(size=truth.shape) / 2, 0), 1)
    return truth, (noisy + noisy.T).round(decimals)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shift", [0, 1, -0.5])
def test_curves_agree_with_scikit_learn(seed, shift):
    truth, scores = study(seed, decimals=seed % 3)
    flat = truth[UPPER], scores[UPPER] + shift
    curve = graphs.roc(truth, scores + shift, absolute=False)
    np.testing.assert_allclose(
        (curve.fpr, curve.tpr, curve.thresholds), metrics.roc_curve(*flat, drop_intermediate=False)
    )
    assert curve.auc == pytest.approx(metrics.roc_auc_score(*flat))
    steps = graphs.precision_recall(truth, scores + shift, absolute=False)
    np.testing.assert_allclose((steps.precision[::-1], steps.recall[::-1]), metrics.precision_recall_curve(*flat)[:2])
    assert steps.auc == steps.average_precision == pytest.approx(metrics.average_precision_score(*flat))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_graph_scores_alike(form):
    truth, scores = study(0)
    assert graphs.roc(truth, form(scores)).auc == pytest.approx(metrics.roc_auc_score(truth[UPPER], scores[UPPER]))
    assert graphs.compare(form(scores), truth) == graphs.compare(scores, truth)


@pytest.mark.parametrize("seed", range(4))
def test_counts_agree_with_scikit_learn(seed):
    truth, scores = study(seed)
    flat = truth[UPPER] > 0, scores[UPPER] > 0
    found = graphs.compare(truth, scores)
    counts = [[found.true_negatives, found.false_positives], [found.false_negatives, found.true_positives]]
    assert counts == metrics.confusion_matrix(*flat).tolist()
    expected = metrics.precision_recall_fscore_support(*flat, average="binary")[:3]
    assert (found.precision, found.recall, found.f1) == pytest.approx(expected)
    assert found.hamming == (flat[0] != flat[1]).sum()


def test_empty_estimates():
    assert graphs.compare(graphs.chain(4), np.eye(4)).f1 == 0
    assert graphs.compare(np.eye(4), np.eye(4)).f1 == 1
    assert graphs.roc(graphs.chain(4), np.eye(4)).auc == 0.5


def test_a_perfect_path_scores_one_however_short():
    truth = graphs.grid(3, 4)
    for path in ([truth], [nx.empty_graph(12), truth], nx.to_numpy_array(truth)[None]):
        curve = graphs.roc(truth, path)
        assert (curve.auc, curve.fpr[-1], curve.tpr[-1]) == (1, 1, 1)
        assert graphs.precision_recall(truth, path).auc == 1


def test_edges_that_a_path_never_reaches_tie_for_last():
    half = nx.empty_graph(5)
    half.add_edges_from([(0, 1), (1, 2)])
    assert graphs.roc(graphs.chain(5), [half]).auc == 0.75


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, nx.from_numpy_array])
def test_a_path_in_any_order_equals_its_scores(form):
    truth, scores = study(1)
    levels = np.random.default_rng(0).permutation(np.unique(scores))
    path = [form(1.0 * (scores > level)) for level in levels]
    assert graphs.roc(truth, path).auc == pytest.approx(graphs.roc(truth, scores).auc)


def test_signed_weights_need_a_decision():
    precision = np.eye(5) - 0.3 * nx.to_numpy_array(graphs.chain(5))
    with pytest.warns(UserWarning, match="absolute=True"):
        graphs.roc(graphs.chain(5), precision)
    assert graphs.roc(graphs.chain(5), precision, absolute=True).auc == 1
    assert graphs.compare(graphs.chain(5), precision).hamming == 0


def test_names_are_matched_whatever_their_order():
    truth = nx.path_graph("abcd")
    shuffled = nx.to_pandas_adjacency(truth).loc[list("dbac"), list("cadb")]
    assert graphs.compare(truth, shuffled).hamming == 0


def test_a_model_is_ranked_by_its_scores_and_compared_by_its_graph(model):
    truth = nx.from_scipy_sparse_array(model.edge_scores_)
    assert graphs.roc(truth, model).auc == 1
    assert graphs.compare(truth, model).true_positives == 1


def test_pair_numbers_do_not_overflow_on_a_huge_sparse_graph():
    truth = sparse.eye_array(100_000, k=1)
    assert graphs.roc(truth, truth).auc == 1
    assert graphs.compare(truth, sparse.eye_array(100_000, k=2)).true_positives == 0


def test_reading_a_curve_between_its_points():
    curve = graphs.RocCurve(np.array([0, 0, 0.5, 0.5, 1]), np.array([0, 0.2, 0.4, 0.8, 1]), np.zeros(5), 0.6)
    np.testing.assert_allclose(curve.at(np.array([0, 0.25, 0.5, 0.75, 1])), [0.2, 0.3, 0.8, 0.9, 1])


@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        (graphs.chain(3), np.ones((5, 3)), "must be square"),
        (graphs.chain(3), np.ones((4, 4)), "3 nodes but the estimate has 4"),
        (graphs.chain(3), np.diag([np.nan, 1], 1), "between 0 and 1 is nan"),
        (graphs.chain(3), [["a"] * 3] * 3, "must be numbers"),
        (graphs.chain(3), GraphicalLasso(), "Fit it first"),
        (nx.path_graph("abc"), nx.path_graph("abd"), "'d' is in the estimate"),
        (nx.path_graph("abc"), graphs.edge_list(nx.path_graph("ad")), "names 'd'"),
        (nx.empty_graph(3), np.ones((3, 3)), "no edges"),
        (nx.complete_graph(3), np.ones((3, 3)), "complete"),
    ],
)
def test_bad_input_is_explained(truth, scores, message):
    with pytest.raises(ValueError, match=message):
        graphs.roc(truth, scores)
