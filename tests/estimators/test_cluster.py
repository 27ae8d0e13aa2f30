"""A real scheduler and two worker processes, on loopback."""

import os
import pickle
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.base import clone

import expx
import graphs
from expx.runtime.cluster import Cluster

X = expx.simulate(graphs.chain(16), 300, statistic="bumps", random_state=0)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "estimator",
    [expx.Expxorcist(), expx.Expxorcist(selection="stability", random_state=0), expx.NodewiseExpxorcist(alpha=0.15)],
)
def test_the_graph_equals_the_local_one(client, estimator):
    before = tasks_run(client)
    remote = clone(estimator).set_params(client=client).fit(X)
    assert tasks_run(client) > before
    pd.testing.assert_frame_equal(remote.edges_, clone(estimator).fit(X).edges_)


@pytest.mark.parametrize("device", ["strict"], indirect=True)
@pytest.mark.parametrize("estimator", [expx.Expxorcist(selection="stability", random_state=0), expx.GraphicalLasso()])
def test_a_fit_on_a_device_needs_none_on_the_workers(client, estimator, device):
    before = tasks_run(client)
    remote = clone(estimator).set_params(client=client, device=device).fit(X)
    assert tasks_run(client) > before
    assert set(remote.graph_.edges) == set(clone(estimator).fit(X).graph_.edges)


def test_the_data_is_sent_once(client, monkeypatch):
    clusters, start = [], Cluster.__init__
    monkeypatch.setattr(Cluster, "__init__", lambda self, client: clusters.append(self) or start(self, client))
    expx.Expxorcist(client=client).fit(X)
    assert [len(cluster.sent) for cluster in clusters] == [2]  # The learned statistics, and the normal scores.


def test_copies_carry_the_address_and_use_it(client):
    estimator = expx.Gaussian(client=client)
    for copy in (clone(estimator), pickle.loads(pickle.dumps(estimator))):
        before = tasks_run(client)
        assert copy.client == client.scheduler.address and len(copy.fit(X).graph_) == 16
        assert tasks_run(client) > before


def test_a_worker_killed_during_the_fit_changes_nothing(client, tmp_path):
    class DieOnce(WorkerPlugin):
        def __init__(self, mark):
            self.mark = mark

        def transition(self, key, start, finish, **_):
            if finish == "executing" and str(key).startswith("_run") and not Path(self.mark).exists():
                Path(self.mark).touch()
                os._exit(1)

    client.register_plugin(DieOnce(str(tmp_path / "died")))
    remote = expx.Expxorcist(client=client).fit(X)
    assert (tmp_path / "died").exists()
    pd.testing.assert_frame_equal(remote.edges_, expx.Expxorcist().fit(X).edges_)
