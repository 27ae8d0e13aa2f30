from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def model():
    """A fitted model whose selected graph is one edge, but whose scores show two triangles."""
    names = ["=SUM(A1)", "<b>x</b>", "$a_b$", 'é, "q"', "_e", "f"]
    graph = nx.Graph()
    graph.add_nodes_from(names)
    graph.add_edge(names[0], names[2], weight=np.float64(0.5), sign=np.int64(-1), q_value=0.01)
    scores = 0.2 * np.kron(np.ones((3, 3)) - np.eye(3), np.eye(2))
    return SimpleNamespace(graph_=graph, edge_scores_=sparse.csr_array(scores))
