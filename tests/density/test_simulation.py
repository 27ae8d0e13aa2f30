import networkx as nx
import numpy as np
import pytest
from density.builders import covariance_of, lattice
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from expx.simulation import bumps, sampling, simulate, sine

MIDPOINTS = (np.arange(80) + 0.5) / 40 - 1
COUNTS = np.arange(51.0)
CASES = {
    "sine": ("sine", [sine] * 3, MIDPOINTS, 1.0, 1.0),
    "bumps": ("bumps", [bumps] * 3, MIDPOINTS, 1.0, 1.0),
    "each": ([np.abs, "sine", np.square], [np.abs, sine, np.square], MIDPOINTS, 1.0, 1.0),
    "ising": ("ising", [np.asarray] * 3, [-1, 1], 0.0, 0.4),
    "poisson": ("poisson", [np.asarray] * 3, COUNTS, 2.0, -0.1),
}


@pytest.mark.parametrize("graph", [nx.path_graph(3), nx.cycle_graph(3)], ids=["tree", "loop"])
@pytest.mark.parametrize("case", CASES)
def test_moments_match_a_sum_over_a_lattice(case, graph):
    statistic, curves, axis, node_weight, edge_weight = CASES[case]

    def terms(rows):
        b = [curve(x) for curve, x in zip(curves, rows.T, strict=True)]
        return np.column_stack([*b, *(b[s] * b[t] for s, t in graph.edges)])

    points = lattice(axis, axis, axis)
    base = -special.gammaln(points + 1).sum(axis=1) if case == "poisson" else 0
    mass = special.softmax(base + terms(points) @ ([node_weight] * 3 + [edge_weight] * len(graph.edges)))
    drawn = terms(simulate(graph, 20_000, statistic=statistic, random_state=0))
    assert (np.abs(drawn.mean(axis=0) - mass @ terms(points)) < 4 * drawn.std(axis=0) / np.sqrt(20_000)).all()


def test_gaussian_partial_correlations():
    ring = nx.cycle_graph(4)
    rows = simulate(ring, 100_000, statistic="gaussian", edge_weight=0.3, node_weight=1, random_state=0)
    assert np.cov(rows.T) == pytest.approx(covariance_of(ring, 0.3), abs=0.03)
    assert rows.mean(axis=0) == pytest.approx(2.5, abs=0.02)
    assert np.isfinite(simulate(nx.star_graph(100), 5, statistic="gaussian")).all()


def test_named_nodes_weights_domain_and_seed():
    graph = nx.Graph([("z", "y"), ("y", "x")])
    options = {"statistic": np.asarray, "domain": (-2, 2), "node_weight": 0, "random_state": 3}
    rows = simulate(graph, 3000, edge_weight={("y", "z"): 1.0, ("y", "x"): -1.0}, **options)
    assert np.array_equal(rows, simulate(graph, 3000, edge_weight=[1, -1], **options))
    assert 1.99 < np.abs(rows).max() <= 2
    assert (np.corrcoef(rows.T)[1] * [1, 1, -1]).min() > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": nx.DiGraph([(0, 1)])}, "undirected"),
        ({"n_samples": 0}, "positive integer"),
        ({"statistic": "cosine"}, "Unknown statistic"),
        ({"statistic": lambda x: 1.0}, "one finite number"),
        ({"edge_weight": [1, 2, 3]}, "3 entries where 2"),
        ({"node_weight": {0: 1}}, "no entry for 1"),
        ({"domain": (1, 0)}, "low < high"),
        ({"statistic": "gaussian", "edge_weight": 0.9}, "lower edge_weight"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"graph": nx.path_graph(3), "n_samples": 5} | options)


def test_modes_that_chains_cannot_leave_get_their_shares():
    drawn = simulate(nx.complete_graph(8), 4000, statistic="ising", edge_weight=2, node_weight=0.06, random_state=0)
    assert (drawn == drawn[:, :1]).all()
    assert (drawn[:, 0] == 1).mean() == pytest.approx(special.expit(2 * 8 * 0.06), abs=0.04)


def test_a_sampler_that_cannot_mix_says_so(monkeypatch):
    monkeypatch.setattr(sampling, "schedule", lambda *_: np.array([0.0, 0.0, 1.0, 1.0]))
    with pytest.warns(ConvergenceWarning, match="did not mix"):
        simulate(nx.complete_graph(12), 500, statistic="ising", edge_weight=2, random_state=0)
