import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphs


def test_edge_list_is_strongest_first():
    table = graphs.edge_list(np.array([[9, 0.1, -0.7], [0, 9, 0], [0, 0.4, 9]]))
    assert table.to_numpy().tolist() == [[0, 2, -0.7], [1, 2, 0.4], [0, 1, 0.1]]
    assert list(graphs.edge_list(np.eye(2))) == ["source", "target", "weight"]


def test_csv_keeps_text_from_running_as_a_formula(model, tmp_path):
    model.graph_.add_edge('é, "q"', "a\r=1", weight=0.25, sign=1, q_value=0.5)
    graphs.write_edge_list(model, tmp_path / "new" / "edges.csv")
    rows = pd.read_csv(tmp_path / "new" / "edges.csv").to_numpy().tolist()
    assert rows == [["'=SUM(A1)", "$a_b$", 0.5, -1, 0.01], ['é, "q"', "a\r=1", 0.25, 1, 0.5]]


@pytest.mark.parametrize(("name", "written"), [("-1e5", "-1e5"), ("-", "-"), ("-1.2.3", "'-1.2.3"), ("-1_2", "'-1_2")])
def test_csv_leaves_only_numbers_and_dashes_bare(name, written, tmp_path):
    graphs.write_edge_list(nx.path_graph([name, "b"]), tmp_path / "edges.csv")
    assert (tmp_path / "edges.csv").read_text().splitlines()[1] == f"{written},b,1.0"


def test_graphml_reads_back_and_leaves_the_model_alone(model, tmp_path):
    clusters = graphs.cluster(model, random_state=0)
    graphs.write_graphml(model, tmp_path / "graph.graphml", clusters=clusters[::-1])
    read = nx.read_graphml(tmp_path / "graph.graphml")
    assert list(read.nodes(data="cluster")) == list(clusters.items())
    assert list(read.edges(data=True)) == list(model.graph_.edges(data=True))
    assert not any(values for _, values in model.graph_.nodes(data=True))


def test_graphml_takes_attributes_of_any_type(tmp_path):
    graph = nx.Graph([((0, 1), "b", {"q_value": np.nan, "note": None, "lags": [1, 2]})])
    graphs.write_graphml(graph, tmp_path / "graph.graphml")
    read = nx.read_graphml(tmp_path / "graph.graphml")
    assert list(read.edges(data=True)) == [("(0, 1)", "b", {"lags": "[1, 2]", "weight": 1.0})]


@pytest.mark.parametrize(("nodes", "message"), [(["a\x00", "b"], "control character"), ([1, "1"], "same name")])
def test_a_refusal_leaves_the_earlier_file(nodes, message, tmp_path):
    path = tmp_path / "graph.graphml"
    path.write_text("earlier")
    with pytest.raises(ValueError, match=message):
        graphs.write_graphml(nx.path_graph(nodes), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
