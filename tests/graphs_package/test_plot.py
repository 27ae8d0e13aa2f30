import io
import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist, pdist

import graphs


@pytest.fixture
def ax():
    return Figure((8, 6.5), layout="constrained").subplots()


def test_importing_is_light_and_plot_is_an_attribute():
    script = (
        "import sys, graphs; assert not {'matplotlib', 'numba', 'expx', 'red'} & set(sys.modules);"
        "graphs.plot.network; assert 'matplotlib.pyplot' not in sys.modules;"
        "import matplotlib; matplotlib.use('agg'); assert graphs.plot.network(graphs.chain(3)).collections"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "graph",
    [
        graphs.chain(2),
        graphs.hub(25, 1),
        graphs.random(60, 1, random_state=0),
        nx.complete_graph(30),
        nx.empty_graph(130),
        graphs.random(300, 1, random_state=0),
    ],
)
def test_no_node_hides_another(graph):
    positions = graphs.plot.layout(graph)
    points = np.array(list(positions.values()))
    assert list(positions) == list(graph)
    assert np.abs(points).max() == pytest.approx(1)
    assert pdist(points).min() > 0.3 / np.sqrt(len(graph))


@pytest.mark.parametrize(("n_nodes", "n_blocks"), [(450, 9), (1300, 2)])
def test_clusters_of_a_large_graph_stand_apart(n_nodes, n_blocks):
    graph = graphs.blocks(n_nodes, n_blocks, within=0.03, between=0.002, random_state=0)
    blocks = pd.Series(nx.get_node_attributes(graph, "block"))
    points = np.array(list(graphs.plot.layout(graph, blocks).values()))
    nearest = cdist(points, points).argsort(axis=1)[:, 1]
    assert blocks[nearest].tolist() == blocks.tolist()


def test_a_small_network_names_every_node_without_overlap(ax):
    graph = nx.relabel_nodes(graphs.random(25, 3, random_state=0), lambda node: f"column {node}")
    assert graphs.plot.network(graph, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert {text.get_text() for text in ax.texts} == set(graph)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_labels_are_matched_by_name_and_may_be_missing(ax):
    graphs.plot.network(nx.path_graph("abc"), pd.Series({"c": "x", "a": "y", "other": "z"}), ax=ax)
    first, second = graphs.plot.palette(2)
    colours = [to_hex(colour) for colour in ax.collections[-1].get_facecolors()]
    assert (colours[0], colours[2]) == (second, first)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["x", "y", "no label"]


@pytest.mark.parametrize("draw", [graphs.plot.network, graphs.plot.adjacency])
def test_names_stay_text(draw, ax):
    # Read as mathematics, the first name would stop the drawing with a syntax error.
    names = [r"$\nonsense$", "$a_b$", "_hidden"]
    draw(nx.path_graph(names), names, ax=ax).figure.savefig(io.BytesIO(), format="png")
    assert {text.get_text() for text in ax.get_legend().get_texts()} == set(names)


def test_adjacency_is_ordered_by_cluster(model, ax):
    graphs.plot.adjacency(model, ax=ax)
    names = list(model.graph_)
    assert [text.get_text() for text in ax.get_yticklabels()] == names[::2] + names[1::2]
    assert np.argwhere(ax.images[0].get_array()).tolist() == [[0, 1], [1, 0]]


def test_roc_draws_the_mean_and_the_band_of_each_method(ax):
    truth = graphs.chain(5)
    perfect, chance = graphs.roc(truth, truth), graphs.roc(truth, np.eye(5))
    graphs.plot.roc({r"$\mixed$": [perfect, chance]}, band=1, ax=ax)
    graphs.plot.roc(perfect, label="_best", ax=ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\mixed$ (AUC 0.75)", "_best (AUC 1.00)"]
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y[1:], (1 + x[1:]) / 2)
    (band,) = ax.collections
    assert band.get_paths()[0].contains_points([(0.5, 0.55), (0.5, 0.45)]).tolist() == [True, False]


def test_the_area_under_the_drawn_steps_is_the_average_precision(ax):
    curve = graphs.precision_recall(graphs.chain(12), np.random.default_rng(0).random((12, 12)))
    x, y = graphs.plot.precision_recall(curve, ax=ax).lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(curve.auc, abs=2e-3)


def test_palette_is_distinct_and_stable():
    assert len(set(graphs.plot.palette(100))) == 100
    assert graphs.plot.palette(100)[:5] == graphs.plot.palette(5)
    assert list(graphs.plot.label_colours([10, "a", 2, None, 2])) == [2, 10, "a"]


def test_bad_input_is_explained(ax):
    with pytest.raises(ValueError, match="2 labels for 3 nodes"):
        graphs.plot.network(graphs.chain(3), [0, 1], ax=ax)
    with pytest.raises(ValueError, match="name none of the nodes"):
        graphs.plot.network(nx.path_graph("ab"), {"x": 0, "y": 1}, ax=ax)
    with pytest.raises(TypeError, match="RocCurve objects, not PrecisionRecallCurve"):
        graphs.plot.roc(graphs.precision_recall(graphs.chain(3), graphs.chain(3)), ax=ax)


SIGNED = pd.DataFrame({"source": list("abc"), "target": list("bcd"), "weight": [0.2, 0.3, 0.4], "sign": [1, -1, 0]})


def test_kinds_of_edge_differ_in_colour_and_in_line_and_have_a_legend(ax):
    lines = graphs.plot.network(SIGNED, clusters=[0] * 4, ax=ax).collections[0]
    assert len({to_hex(colour) for colour in lines.get_colors()}) == 3
    assert [dashes is not None for _, dashes in lines.get_linestyles()] == [False, True, False]
    assert [len(segment) > 2 for segment in lines.get_segments()] == [False, False, True]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["positive", "negative", "curved"]


def test_the_matrix_colours_each_kind_of_edge(ax):
    _, negative, curved, *_ = graphs.plot.adjacency(SIGNED, clusters=[0] * 4, ax=ax).images
    assert np.argwhere(~negative.get_array().mask).tolist() == [[1, 2], [2, 1]]
    assert np.argwhere(~curved.get_array().mask).tolist() == [[2, 3], [3, 2]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["positive", "negative", "curved"]


def test_a_cluster_with_no_edge_is_not_coloured(model, ax):
    graphs.plot.network(model, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["cluster 0", "alone", "negative"]


def test_weak_edges_do_not_scramble_a_dense_graph():
    rng, blocks = np.random.default_rng(0), np.arange(30) // 6
    weights = np.where(blocks[:, None] == blocks, 0.2, 0.04 * (rng.random((30, 30)) < 0.3)) * rng.uniform(
        0.5, 1.5, (30, 30)
    )
    points = np.array(list(graphs.plot.layout(weights, np.zeros(30)).values()))
    assert (blocks[cdist(points, points).argsort(axis=1)[:, 1]] == blocks).all()


@pytest.mark.parametrize("draw", [graphs.plot.network, graphs.plot.adjacency])
def test_long_names_that_are_alike_get_different_labels(draw, ax):
    names = [
        f"Satisfaction with the {a} of the service, as told to the {b} at a later visit" for a in "xy" for b in "uv"
    ]
    draw(nx.path_graph(names), names, ax=ax)
    for texts in (ax.get_legend().get_texts(), ax.texts or ax.get_yticklabels()):
        assert len({text.get_text() for text in texts}) == 4


def test_leads_between_nodes_are_arrows(model, ax):
    model.lagged_edges_ = pd.DataFrame(
        {"source": ["f", "covariate"], "target": "_e", "lag": 1, "weight": 0.3, "sign": 0}
    )
    [arrow] = graphs.plot.network(model, ax=ax).patches
    ax.figure.draw_without_rendering()
    head, target = arrow.get_path().vertices[-3], ax.collections[-1].get_offsets()[4]
    assert np.linalg.norm(head - target) < 0.15
    assert [text.get_text() for text in ax.get_legend().get_texts()][-3:] == ["negative", "curved", "leads"]
