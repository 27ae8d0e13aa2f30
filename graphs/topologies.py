"""True graphs for simulation studies, each on the nodes 0, 1, ..., p - 1 in that order."""

import networkx as nx
import numpy as np

from graphs._checks import RandomState, check_count, draw_seed

_NODES_PER_HUB = 10


def chain(n_nodes: int) -> nx.Graph:
    """The path 0 - 1 - ... - (n_nodes - 1)."""
    check_count("n_nodes", n_nodes)
    return nx.path_graph(n_nodes)


def grid(rows: int, columns: int) -> nx.Graph:
    """A four-neighbour lattice, numbered row by row: node `r * columns + c` is in row r and column c."""
    check_count("rows", rows)
    check_count("columns", columns)
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(rows, columns), ordering="sorted")


def hub(n_nodes: int, n_hubs: int | None = None) -> nx.Graph:
    """Separate stars of nearly equal size, by default one for every ten nodes. Each star's first node is its hub."""
    check_count("n_nodes", n_nodes)
    n_hubs = max(1, n_nodes // _NODES_PER_HUB) if n_hubs is None else n_hubs
    check_count("n_hubs", n_hubs, high=n_nodes)
    graph = nx.empty_graph(n_nodes)
    for star in np.array_split(np.arange(n_nodes), n_hubs):
        nx.add_star(graph, star.tolist())
    return graph


def random(n_nodes: int, mean_degree: float = 2.0, *, random_state: RandomState = None) -> nx.Graph:
    """An Erdős–Rényi graph with round(n_nodes * mean_degree / 2) edges, or every edge if that is fewer."""
    check_count("n_nodes", n_nodes)
    if not 0 <= mean_degree < np.inf:
        raise ValueError(f"mean_degree must be a finite number that is not negative, not {mean_degree}.")
    return nx.gnm_random_graph(n_nodes, round(n_nodes * mean_degree / 2), seed=draw_seed(random_state))


def scale_free(n_nodes: int, edges_per_node: int = 1, *, random_state: RandomState = None) -> nx.Graph:
    """A Barabási–Albert graph: each new node joins `edges_per_node` earlier ones, favouring the well connected."""
    check_count("n_nodes", n_nodes, low=2)
    check_count("edges_per_node", edges_per_node, high=n_nodes - 1)
    return nx.barabasi_albert_graph(n_nodes, edges_per_node, seed=draw_seed(random_state))


def blocks(
    n_nodes: int, n_blocks: int = 4, *, within: float = 0.3, between: float = 0.0, random_state: RandomState = None
) -> nx.Graph:
    """A planted partition of consecutive nodes, with edge probabilities `within` a block and `between` two.

    Each node's `block` attribute holds the number of its block.
    """
    check_count("n_nodes", n_nodes)
    check_count("n_blocks", n_blocks, high=n_nodes)
    for name, probability in (("within", within), ("between", between)):
        if not 0 <= probability <= 1:
            raise ValueError(f"{name} must be a probability from 0 to 1, not {probability}.")
    sizes = [len(block) for block in np.array_split(np.arange(n_nodes), n_blocks)]
    planted = nx.random_partition_graph(sizes, within, between, seed=draw_seed(random_state))
    # networkx keeps the partition as a list of sets on the graph, which GraphML cannot hold.
    graph = nx.Graph()
    graph.add_nodes_from(sorted(planted.nodes(data=True)))
    graph.add_edges_from(planted.edges)
    return graph
