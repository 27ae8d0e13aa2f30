"""Whole fits on a device: the same graph as on the CPU, with the table sent once and no more memory than there is."""

import math
import threading

import numpy as np
import pytest
import strict_device
from sklearn.base import clone

import expx
import graphs
from expx.runtime.devices import array_library


def curved(columns=10, rows=300):
    return expx.simulate(graphs.chain(columns), rows, statistic="bumps", random_state=1)


def gaussian():
    return expx.simulate(graphs.grid(3, 4), 300, statistic="gaussian", random_state=0)


def mixed():
    """Every kind of column, with missing cells."""
    X, rng = expx.simulate(graphs.chain(8), 600, statistic="gaussian", edge_weight=0.45, random_state=2), seeded()
    X[:, 1], X[:, 3], X[:, 5] = np.maximum(X[:, 1], 0), X[:, 3] > 0, np.digitize(X[:, 5], [-1, 0, 1])
    X[:, 6] = rng.poisson(np.exp(1 + X[:, 6] / 2))
    return np.where(rng.random(X.shape) < 0.05, np.nan, X)


def seeded():
    return np.random.default_rng(0)


CASES = {
    "screened": (expx.Expxorcist, {}, lambda: curved(80, 700)),
    "mixed": (expx.Expxorcist, {"kinds": {5: "categorical"}}, mixed),
    "constrained": (expx.Expxorcist, {"required": [(0, 7)], "forbidden": [(1, 2)], "covariates": [4]}, gaussian),
    "cv": (expx.Expxorcist, {"cv": 3}, mixed),
    "ebic": (expx.Nonparanormal, {"selection": "ebic"}, gaussian),
    "stability": (expx.Gaussian, {"selection": "stability"}, gaussian),
    "glasso": (expx.GraphicalLasso, {}, gaussian),
    "ising": (expx.Ising, {}, lambda: gaussian() > 0),
    "published": (expx.NodewiseExpxorcist, {"alpha": 0.15}, curved),
}


@pytest.mark.filterwarnings("ignore:Rows repeat")
@pytest.mark.parametrize("device", ["strict", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("case", CASES)
def test_a_device_gives_the_same_graph(case, device):
    estimator, options, table = CASES[case]
    X = table()
    weights = seeded().integers(0, 4, len(X)) if case == "mixed" else None
    here, there = (
        estimator(device=name, random_state=0, **options).fit(X, sample_weight=weights) for name in ("cpu", device)
    )
    assert len(here.edges_) > 4 and set(here.graph_.edges) == set(there.graph_.edges)
    np.testing.assert_allclose(there.edge_scores_.toarray(), here.edge_scores_.toarray(), atol=2e-3)
    np.testing.assert_allclose(there.conditional_log_density(X[:20]), here.conditional_log_density(X[:20]), atol=0.02)


@pytest.mark.parametrize("estimator", [expx.Expxorcist, expx.Nonparanormal, expx.NodewiseExpxorcist])
def test_a_path_sends_the_table_once_and_brings_no_row_back(estimator, monkeypatch):
    # The float64 temporaries of the whole table would need several times this memory.
    cupy, (rows, columns) = strict_device.install(monkeypatch, capacity=40_000_000), (4001, 70)
    monkeypatch.setattr("expx.solver.path.SMALLEST_DEVICE_WORK", 0)
    X = curved(columns, rows)
    if estimator is expx.NodewiseExpxorcist:
        path = expx.nodewise_path(X, [0.3], device="cuda")
    else:
        path = estimator(device="cuda").path(X, [0.05, 0.03])
    assert path.converged.all() and path.group_norms.any()

    def cells(shapes):
        return sum(math.prod(shape) for shape in shapes if rows in shape and math.prod(shape) > rows)

    # Fixed statistics are sent with their mask of missing cells.
    assert cells(cupy.uploads) <= X.size * (2 if estimator is expx.Nonparanormal else 1)
    assert sum(math.prod(shape) for shape in cupy.uploads if rows in shape) < 2.2 * X.size
    assert cells(cupy.downloads) == 0


@pytest.mark.parametrize("device", ["strict"], indirect=True)
@pytest.mark.parametrize("estimator", [expx.Gaussian(selection="stability"), expx.GraphicalLasso()], ids=repr)
def test_only_the_calling_thread_drives_the_device(estimator, device):
    clone(estimator).set_params(device=device, n_jobs=4).fit(gaussian())
    assert array_library(device).threads == {threading.get_ident()}


def coupled():
    rng = seeded()
    return 3 * rng.normal(size=(500, 1)) + rng.normal(size=(500, 50))


def chained():
    return expx.simulate(graphs.chain(10), 200, statistic="bumps", random_state=0)


@pytest.mark.parametrize(
    ("estimator", "table", "solver", "launches", "syncs"),
    [
        (expx.Expxorcist, coupled, "host", 2000, 120),
        (expx.Expxorcist, coupled, "device", 45_000, 600),
        (expx.NodewiseExpxorcist, chained, "host", 2000, 120),
        (expx.NodewiseExpxorcist, chained, "device", 400_000, 4000),
    ],
)
def test_a_small_fit_keeps_to_few_launches(estimator, table, solver, launches, syncs, monkeypatch):
    cupy = strict_device.install(monkeypatch, capacity=10**10)
    if solver == "device":
        monkeypatch.setattr("expx.solver.path.SMALLEST_DEVICE_WORK", 0)
    here, there = (estimator(device=name, random_state=0).fit(table()) for name in ("cpu", "cuda"))
    print(f"{cupy.launches:,} launches, {cupy.syncs:,} waits")
    assert launches / 4 < cupy.launches < launches and 0 < cupy.syncs < syncs
    np.testing.assert_allclose(there.edge_scores_.toarray(), here.edge_scores_.toarray(), atol=5e-3)
