import networkx as nx
import numpy as np
import pytest

import graphs

RANDOM = [graphs.random, graphs.scale_free, graphs.blocks]


@pytest.mark.parametrize("make", [graphs.chain, graphs.hub, lambda n: graphs.grid(2, n // 2), *RANDOM])
def test_nodes_count_from_zero_in_order(make):
    assert list(make(22)) == list(range(22))


def test_fixed_shapes():
    assert list(graphs.chain(3).edges) == [(0, 1), (1, 2)]
    assert set(graphs.grid(2, 3).edges) == {(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)}
    assert set(graphs.hub(5, 2).edges) == {(0, 1), (0, 2), (3, 4)}


def test_random_shapes():
    assert graphs.random(50, 3, random_state=0).number_of_edges() == 75
    assert nx.is_tree(graphs.scale_free(50, random_state=0))
    planted = graphs.blocks(12, 3, within=1, random_state=0)
    assert [planted.nodes[node]["block"] for node in planted] == [0] * 4 + [1] * 4 + [2] * 4
    assert set(planted.edges) == {(i, j) for j in range(12) for i in range(j) if i // 4 == j // 4}


@pytest.mark.parametrize("make", RANDOM)
@pytest.mark.parametrize("seeding", [np.int64, np.random.default_rng, np.random.RandomState])
def test_the_seed_decides_the_graph(make, seeding):
    first, again, other = (set(make(40, random_state=seeding(seed)).edges) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: graphs.chain(0), "n_nodes must be at least 1"),
        (lambda: graphs.grid(2.5, 2), "rows must be a whole number"),
        (lambda: graphs.hub(3, 4), "n_hubs must be from 1 to 3"),
        (lambda: graphs.random(3, -1), "mean_degree"),
        (lambda: graphs.blocks(8, within=2), "within must be a probability"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
