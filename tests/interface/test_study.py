import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import average_precision_score, roc_auc_score

import expx
import graphs
from expx.study import methods, running
from expx.study.design import GRAPHS

SMALL = {"graphs": "chain", "statistics": "gaussian", "n_samples": 80, "n_nodes": 8, "replicates": 4, "n_jobs": 1}


def correlations(table):
    return np.corrcoef(table, rowvar=False)


@pytest.fixture
def trials_run(monkeypatch):
    """The trials that have been computed. After `limit` of them, the next is interrupted."""

    class Log(list):
        limit = None

    log, run_trial = Log(), running._run_trial

    def logged(design, trial):
        if len(log) == log.limit:
            raise KeyboardInterrupt
        log.append(trial)
        return run_trial(design, trial)

    monkeypatch.setattr(running, "_run_trial", logged)
    return log


def test_areas_and_curves_agree_with_scikit_learn():
    seen = []

    def tied(table):
        seen.append(np.abs(correlations(table)).round(1))
        return seen[-1]

    study, upper = expx.roc_study(**SMALL, methods={"tied": tied}), np.triu_indices(8, 1)
    truth = nx.to_numpy_array(graphs.chain(8))[upper]
    areas = [roc_auc_score(truth, scores[upper]) for scores in seen]
    assert len(set(areas)) > 1
    assert list(study.results["auc"]) == pytest.approx(areas)
    assert list(study.results["average_precision"]) == pytest.approx(
        [average_precision_score(truth, scores[upper]) for scores in seen]
    )
    assert [np.trapezoid(one["tpr"], one["fpr"]) for _, one in study.curves.groupby("replicate")] == pytest.approx(
        areas
    )
    assert study.summary().loc[("chain", "gaussian", 80), "tied"] == pytest.approx(np.mean(areas))


def test_only_the_expxorcists_see_bumps_and_the_linear_methods_see_a_gaussian():
    areas = expx.roc_study("chain", ["bumps", "gaussian"], 400, n_nodes=16, replicates=2).summary().droplevel([0, 2])
    assert areas.loc["bumps", ["expxorcist", "nodewise"]].min() > 0.95
    assert areas.loc["bumps", ["glasso", "nonparanormal"]].max() < 0.7
    assert areas.loc["gaussian", ["expxorcist", "glasso", "nonparanormal"]].min() > 0.95


@pytest.mark.parametrize("method", ["expxorcist", "nodewise", "glasso", "nonparanormal"])
def test_every_path_reaches_the_false_edges_even_where_true_ones_stand_far_out(method):
    table = expx.simulate(graphs.chain(20), 4000, statistic="gaussian", edge_weight=0.4, random_state=0)
    assert np.count_nonzero(methods.rank_edges(method, table, 0)) >= 0.25 * 20 * 19


def test_a_case_depends_on_the_seed_but_not_on_threads_or_on_other_cases():
    alone = expx.roc_study(**SMALL, methods="nonparanormal").curves
    wider = SMALL | {"graphs": ["random", "chain"], "n_samples": [40, 80], "n_jobs": 3}
    curves = expx.roc_study(**wider, methods=["gaussian", "nonparanormal"]).curves
    same = curves.query("graph == 'chain' and n_samples == 80 and method == 'nonparanormal'")
    pd.testing.assert_frame_equal(same.reset_index(drop=True), alone)
    assert not expx.roc_study(**SMALL, methods="nonparanormal", random_state=1).curves.equals(alone)


@pytest.mark.parametrize("n_nodes", [4, 11, 37])
def test_every_topology_has_the_size_asked_for(n_nodes):
    assert {len(make(n_nodes, 0)) for make in GRAPHS.values()} == {n_nodes}
    assert nx.is_connected(GRAPHS["grid"](n_nodes, 0))


def test_own_graphs_statistics_and_estimators():
    own = {"precision": EmpiricalCovariance(), "ours": expx.Expxorcist(), "$x^^$": correlations}
    shapes = {"line": lambda x: x}
    study = expx.roc_study({"named": nx.path_graph("dbeac")}, shapes, [900, 2000], own, replicates=1)
    assert study.summary()[["precision", "ours"]].to_numpy().min() == 1
    figure = study.plot()
    figure.canvas.draw()
    assert [ax.get_title() for ax in figure.axes] == ["named, line, n = 900", "named, line, n = 2,000"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(own)


def test_an_interrupted_study_resumes_and_can_be_extended(tmp_path, trials_run):
    options = SMALL | {"methods": {"mine": correlations}, "folder": tmp_path}
    trials_run.limit = 2
    with pytest.raises(KeyboardInterrupt):
        expx.roc_study(**options)
    with (tmp_path / "progress.jsonl").open("a") as file:
        file.write('[["chain", "gauss')
    trials_run.limit = None
    resumed = expx.roc_study(**options)
    expx.roc_study(**options | {"replicates": 5})
    assert len(expx.roc_study(**options | {"replicates": 1}).results) == 1
    assert [trial.replicate for trial in trials_run] == [0, 1, 2, 3, 4]
    pd.testing.assert_frame_equal(resumed.curves, expx.roc_study(**options | {"folder": None}).curves)


def powered(power):
    return lambda table: correlations(table**power)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"random_state": 1}),
        ({}, {"n_nodes": 9}),
        ({}, {"n_samples": 81}),
        ({"graphs": {"g": graphs.chain(5)}}, {"graphs": {"g": graphs.hub(5)}}),
        ({"statistics": {"s": lambda x: x}}, {"statistics": {"s": lambda x: -x}}),
        ({"methods": {"m": powered(1)}}, {"methods": {"m": powered(2)}}),
        ({"methods": {"m": expx.Gaussian()}}, {"methods": {"m": expx.Gaussian(required=[(0, 1)])}}),
    ],
)
def test_other_settings_are_refused_unless_restarted(tmp_path, trials_run, first, second):
    options = SMALL | {"methods": "gaussian", "replicates": 1, "folder": tmp_path}
    expx.roc_study(**options | first)
    with pytest.raises(ValueError, match="other settings"):
        expx.roc_study(**options | second)
    expx.roc_study(**options | first)
    assert len(trials_run) == 1
    expx.roc_study(**options | second, restart=True)
    assert len(trials_run) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"graphs": "ring"}, "one of 'chain'"),
        ({"graphs": {"empty": nx.empty_graph(4)}}, "at least one edge"),
        ({"methods": []}, "at least one of methods"),
        ({"methods": [correlations]}, "map labels"),
        ({"methods": {"class": expx.Gaussian}}, "instance"),
        ({"methods": "ising"}, "'ising' failed on the gaussian chain"),
        ({"n_samples": [100, 2.5]}, "n_samples"),
        ({"n_samples": []}, "n_samples"),
        ({"n_nodes": 2}, "n_nodes"),
    ],
)
def test_bad_settings_are_named_and_leave_no_folder(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        expx.roc_study(**SMALL | options, folder=tmp_path / "study")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_what_the_function_returns(run, tmp_path, trials_run):
    command = ["roc", "--graphs", "chain, hub", "--statistics", "gaussian", "-p", 8, "--replicates", 1, "-o", tmp_path]
    run(*command, "--methods", "gaussian", "-n", "60,80")
    assert "other settings (methods, n_samples)" in run(*command, fails=True).stderr
    study = expx.roc_study(["chain", "hub"], "gaussian", [60, 80], "gaussian", n_nodes=8, replicates=1, folder=tmp_path)
    assert len(trials_run) == 4
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), study.results)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "curves.csv"), study.curves)
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")

    trials_run.clear()
    (tmp_path / "progress.jsonl").write_text("not a study\n")
    assert "damaged" in run(*command, fails=True).stderr
    run(*command, "--methods", "gaussian", "--restart")
    assert len(trials_run) == 2
