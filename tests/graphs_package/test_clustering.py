import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import graphs
from graphs._consensus import _median_partition, _two_steps
from graphs._louvain import louvain


def planted(seed, n_nodes=120, n_blocks=4):
    graph = graphs.blocks(n_nodes, n_blocks, within=0.45, between=0.03, random_state=seed)
    return graph, [block for _, block in graph.nodes(data="block")]


def weighted(seed, n_nodes=40):
    matrix = np.triu(nx.to_numpy_array(graphs.random(n_nodes, 3, random_state=seed)))
    matrix *= np.random.default_rng(seed).lognormal(size=matrix.shape)
    return matrix + matrix.T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_clusters", [None, 4])
def test_planted_blocks_are_found(seed, n_clusters):
    graph, truth = planted(seed)
    assert adjusted_rand_score(truth, graphs.cluster(graph, n_clusters=n_clusters, random_state=0)) == 1


def test_weights_alone_can_carry_the_communities():
    truth = np.repeat([0, 1, 2], [14, 10, 6])
    weights = np.where(truth[:, None] == truth, -1.0, 0.05)
    assert graphs.cluster(weights, random_state=0).tolist() == truth.tolist()


def test_a_given_count_finds_cliques_below_modularitys_resolution():
    labels = graphs.cluster(nx.ring_of_cliques(40, 4), n_clusters=40, random_state=0)
    assert adjusted_rand_score(np.arange(160) // 4, labels) == 1


def test_more_clusters_only_split_blocks():
    graph, truth = planted(0)
    labels = graphs.cluster(graph, n_clusters=7, random_state=0)
    assert pd.Series(truth).groupby(labels).nunique().tolist() == [1] * 7


def test_fewer_clusters_keep_blocks_whole():
    graph, truth = planted(0)
    assert (graphs.cluster(graph, n_clusters=2, random_state=0).groupby(np.array(truth)).nunique() == 1).all()


@pytest.mark.parametrize(
    "graph", [weighted(0, 9), nx.complete_graph(5), nx.empty_graph(4), nx.star_graph(5), graphs.hub(7, 5), np.eye(1)]
)
def test_every_count_is_met_exactly(graph):
    for count in range(1, len(graph) + 1):
        assert set(graphs.cluster(graph, n_clusters=count, random_state=0)) == set(range(count))


def test_isolated_nodes_neither_split_nor_merge_communities():
    graph = nx.disjoint_union_all([nx.complete_graph(5), nx.complete_graph(3), nx.empty_graph(2)])
    for count, isolated in ((None, [2, 3]), (3, [2, 2]), (2, [1, 1])):
        assert graphs.cluster(graph, n_clusters=count, random_state=0).tolist() == [0] * 5 + [1] * 3 + isolated


def test_a_model_is_clustered_on_its_scores(model):
    assert graphs.cluster(model, random_state=0).to_dict() == dict(zip(model.graph_, [0, 1] * 3, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_units_and_node_order_do_not_matter(seed):
    matrix = weighted(seed)
    order = np.random.default_rng(seed).permutation(len(matrix))
    labels = graphs.cluster(matrix, random_state=1)
    pd.testing.assert_series_equal(labels, graphs.cluster(matrix * 2.0**-600, random_state=1))
    assert adjusted_rand_score(labels[order], graphs.cluster(matrix[order][:, order], random_state=1)) == 1


@pytest.mark.parametrize("resolution", [1.0, 2.0])
def test_louvain_matches_networkx_in_modularity(resolution):
    graph = nx.les_miserables_graph()
    weights, nodes = nx.to_scipy_sparse_array(graph, dtype=float), pd.Series(list(graph))
    ours, theirs = [], []
    for seed in range(5):
        found = nodes.groupby(louvain(weights, resolution, np.random.default_rng(seed))).agg(set)
        ours.append(nx.community.modularity(graph, found.tolist(), resolution=resolution))
        peer = nx.community.louvain_communities(graph, resolution=resolution, seed=seed)
        theirs.append(nx.community.modularity(graph, peer, resolution=resolution))
    assert np.mean(ours) >= np.mean(theirs) - 0.002


def test_consensus_is_better_than_any_one_run():
    rng, truth = np.random.default_rng(0), np.arange(80) % 4
    runs = [rng.permutation(4)[np.where(rng.random(80) < 0.15, rng.integers(4, size=80), truth)] for _ in range(20)]
    assert max(adjusted_rand_score(truth, run) for run in runs) < 1
    assert adjusted_rand_score(truth, _median_partition(runs)) == 1


def test_two_step_flow_matches_its_formula():
    weights = nx.to_scipy_sparse_array(nx.les_miserables_graph(), dtype=float)
    dense = weights.toarray()
    flow = dense / dense.sum(axis=0) @ dense
    np.testing.assert_allclose(_two_steps(weights).toarray(), flow - np.diag(np.diag(flow)))


@pytest.mark.parametrize("count", [0, 6])
def test_an_impossible_count_is_refused(count):
    with pytest.raises(ValueError, match="n_clusters must be from 1 to 5"):
        graphs.cluster(graphs.chain(5), n_clusters=count)
