import shutil
import socket

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import expx
import graphs
from expx.cli import options

FILES = {"edges.csv", "nodes.csv", "clusters.csv", "graph.png", "graph.graphml", "model.npz", "report.html"}
QUICK = ("--model", "gaussian", "--no-pictures")


def pairs(edges):
    return {frozenset(pair) for pair in zip(edges["source"], edges["target"], strict=True)}


def edges_in(folder):
    return pd.read_csv(folder / "edges.csv")


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_files_agree_with_each_other_and_with_python(fitted, frame):
    assert set(snapshot(fitted)) == FILES
    edges, model = edges_in(fitted), expx.Expxorcist(random_state=0).fit(frame)
    pd.testing.assert_frame_equal(edges, model.edges_, check_dtype=False, rtol=1e-4)
    assert pairs(edges) >= {frozenset(pair) for pair in [("x", "line"), ("line", "next"), ("x", "bowl")]}
    assert pairs(expx.load(fitted / "model.npz").edges_) == pairs(edges)
    pd.testing.assert_frame_equal(pd.read_csv(fitted / "nodes.csv", index_col="node"), model.nodes_, rtol=1e-4)
    graph = nx.read_graphml(fitted / "graph.graphml")
    assert set(map(frozenset, graph.edges)) == pairs(edges)
    clusters = pd.read_csv(fitted / "clusters.csv", index_col="column")["cluster"]
    assert clusters.to_dict() == dict(graph.nodes(data="cluster"))
    assert list(clusters.index) == list(frame)
    assert imread(fitted / "graph.png").std() > 0


@pytest.mark.parametrize(
    ("name", "kind", "statistic"),
    [
        ("nodewise", "NodewiseExpxorcist", "bumps"),
        ("gaussian", "Gaussian", "gaussian"),
        ("nonparanormal", "Nonparanormal", "gaussian"),
        ("glasso", "GraphicalLasso", "gaussian"),
        ("poisson", "Poisson", "poisson"),
        ("ising", "Ising", "ising"),
    ],
)
def test_each_model_finds_a_chain_of_its_own_family(run, tmp_path, name, kind, statistic):
    np.save(tmp_path / "chain.npy", expx.simulate(graphs.chain(5), 1000, statistic=statistic, random_state=0))
    result = run("fit", tmp_path / "chain.npy", "--model", name, "--out", tmp_path / "out")
    assert result.stdout.startswith(f"{kind} on 1,000 rows and 5 columns")
    assert pairs(edges_in(tmp_path / "out").head(4)) == set(map(frozenset, graphs.chain(5).edges))
    assert set(snapshot(tmp_path / "out")) == FILES


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--fdr 0.01 --seed 3", {"fdr": 0.01, "random_state": 3}),
        ("--alpha 0.3 --rule and", {"alpha": 0.3, "rule": "and"}),
        ("--n-edges 0", {"n_edges": 0}),
        ("--cv 3 --jobs 1", {"cv": 3}),
        ("--selection ebic", {"selection": "ebic"}),
        ("--kind noise=continuous", {"kinds": {"noise": "continuous"}}),
        (
            "-m nodewise --alpha 0.2 --n-basis 4 --base-measure laplace --domain -9 20",
            {"n_basis": 4, "base_measure": "laplace", "domain": [-9, 20]},
        ),
    ],
)
def test_options_reach_the_estimator(run, table, tmp_path, arguments, expected):
    run("fit", table, *QUICK, "--out", tmp_path, *arguments.split())
    assert expx.load(tmp_path / "model.npz").get_params().items() >= expected.items()


def test_constraints_covariates_and_the_number_of_clusters(run, table, tmp_path):
    constraints = ["--require", "noise", "x", "--forbid", "x", "line", "--covariate", "bowl", "--n-clusters", 3]
    run("fit", table, *QUICK, "--out", tmp_path, *constraints)
    found, clusters = pairs(edges_in(tmp_path)), pd.read_csv(tmp_path / "clusters.csv")
    assert {"noise", "x"} in found
    assert {"x", "line"} not in found
    assert list(clusters["column"]) == ["x", "line", "next", "noise"]
    assert clusters["cluster"].nunique() == 3


@pytest.mark.parametrize("kind", ["log", "simple"])
def test_prices_become_returns_and_weights_stay_with_their_rows(run, frame, tmp_path, kind):
    returns, weights = frame / 100, np.arange(len(frame)) % 3 / 2
    growth = np.exp(returns) if kind == "log" else 1 + returns
    prices = pd.DataFrame(np.r_[np.ones((1, 5)), growth].cumprod(axis=0), columns=frame.columns)
    prices.assign(w=np.r_[7, weights]).to_csv(tmp_path / "prices.csv", index=False)
    result = run("fit", tmp_path / "prices.csv", *QUICK, "--returns", kind, "--weights", "w", "--out", tmp_path)
    expected = expx.Gaussian().fit(returns, sample_weight=weights).edges_
    pd.testing.assert_frame_equal(edges_in(tmp_path), expected, check_dtype=False, rtol=1e-4, atol=1e-9)
    assert not result.messages
    assert "--returns log" in run("fit", tmp_path / "prices.csv", *QUICK, "--ignore", "w", "--out", tmp_path).stderr


def test_every_reading_option_and_standard_input(run, frame, table, tmp_path):
    run("fit", table, *QUICK, "--out", tmp_path / "clean")
    header, *rows = frame.assign(заметка=1.5).to_csv(index=False, sep="~", decimal=",").splitlines()
    text = "\n".join(["Title", header, "m~m~m~m~m~m", "?~!", *rows, "~".join(["-999"] * 6), "1~2~3~4~5~6"])
    layout = f"--separator ~ --decimal , --encoding cp1251 --header-row 2 --skip-rows 3,4 --last-row {len(rows) + 5}"
    others = ["--missing", "-999", "--ignore", "заметка", "--out", tmp_path / "piped"]
    run("fit", "-", *QUICK, *layout.split(), *others, stdin=text.encode("cp1251"))
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        frame.iloc[::-1, :3].to_excel(book, sheet_name="old", index=False)
        frame.to_excel(book, sheet_name="new", index=False)
    run("fit", tmp_path / "book.xlsx", *QUICK, "--sheet", "2", "--out", tmp_path / "book")
    for name in ("piped", "book"):
        pd.testing.assert_frame_equal(edges_in(tmp_path / name), edges_in(tmp_path / "clean"), rtol=1e-2, atol=1e-3)


def test_names_stay_text_and_warnings_are_single_lines(run, awkward, tmp_path):
    awkward.to_csv(tmp_path / "table.csv", index=False)
    result = run("fit", tmp_path / "table.csv", "--out", tmp_path / "out")
    assert [line.startswith("Warning: ") for line in result.messages] == [True] * 3
    assert "'day'" in result.messages[0]
    assert "'flat'" in result.messages[1]
    assert "font" in result.messages[2]
    assert pd.read_csv(tmp_path / "out" / "clusters.csv")["column"][0] == "'=SUM(A1)"
    assert "'=SUM(A1)" in set(edges_in(tmp_path / "out")["source"])
    assert list(nx.read_graphml(tmp_path / "out" / "graph.graphml")) == list(awkward)[1:]


def test_a_name_that_graphml_cannot_hold_costs_only_that_file(run, frame, tmp_path):
    frame.rename(columns={"x": "x\x1b[2J"}).to_parquet(tmp_path / "table.parquet")
    result = run("fit", tmp_path / "table.parquet", *QUICK, "--out", tmp_path / "out")
    assert "graph.graphml was not written" in result.stderr
    assert "x?[2J -- line" in result.stdout
    assert set(snapshot(tmp_path / "out")) == {"edges.csv", "nodes.csv", "clusters.csv", "model.npz"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--fdr 2", "fdr must lie between 0 and 1"),
        ("--alpha 0.1 --n-edges 3", "Give only one"),
        ("--model nodewise --fdr 0.05", "--fdr does not apply to --model nodewise"),
        ("--model red --n-clusters 2", "--n-clusters does not apply"),
        ("--trim 0.1", "--trim does not apply"),
        ("--model lasso", "'lasso' is not one of"),
        ("--model ising", "cannot model column 'x'"),
        ("--require x lin", "Did you mean 'line'?"),
        ("--kind x", "COLUMN=KIND"),
        ("--kind x=fuzzy", "not 'fuzzy'"),
        ("--weights w", "no column named 'w'"),
        ("--weights x", "'x' cannot serve as --weights"),
        ("--returns log", "positive prices"),
        ("--n-clusters 9", "only 5 columns"),
        ("--skip-rows two", "--skip-rows"),
        ("--encoding klingon", "klingon"),
        ("--colour red", "No such option"),
    ],
)
def test_a_bad_option_gets_one_line_and_changes_nothing(run, table, fitted, tmp_path, arguments, cause):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    [line] = run("fit", table, "--out", tmp_path, *arguments.split(), fails=True).messages
    assert line.startswith("Error: ")
    assert cause in line
    assert snapshot(tmp_path) == snapshot(fitted)


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "No such file"), ("", "empty"), ("a,b\n1,2\n", "1 sample"), ("a,b\n1,2\n3,inf\n5,7\n", "'b'")],
)
def test_a_bad_table_gets_one_line_and_leaves_no_folder(run, tmp_path, text, cause):
    if text is not None:
        (tmp_path / "table.csv").write_text(text)
    [line] = run("fit", tmp_path / "table.csv", "--out", tmp_path / "new" / "out", fails=True).messages
    assert cause in line
    assert not (tmp_path / "new").exists()


def test_warnings_are_printed_when_the_run_then_fails(run, frame, tmp_path):
    text = frame.assign(flat=1).to_csv(index=False)
    result = run("fit", "-", "--covariate", "absent", "--out", tmp_path, stdin=text, fails=True)
    assert [line.split(":")[0] for line in result.messages] == ["Warning", "Error"]


def test_a_failure_after_some_files_are_staged_leaves_the_earlier_run(run, table, fitted, tmp_path, monkeypatch):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(graphs.plot, "network", lambda *_, **__: {}["bug"])
    [line] = run("fit", table, "--model", "gaussian", "--out", tmp_path, fails=True).messages
    assert "Unexpected KeyError" in line
    assert snapshot(tmp_path) == snapshot(fitted)
    with pytest.raises(KeyError):
        run("--traceback", "fit", table, "--model", "gaussian", "--out", tmp_path)


def test_only_the_files_of_an_earlier_run_are_removed(run, table, fitted, tmp_path):
    earlier, own = shutil.copytree(fitted, tmp_path / "earlier"), tmp_path / "own"
    own.mkdir()
    for path in (earlier / "notes.txt", own / "report.html"):
        path.write_text("mine")
    for folder in (earlier, own):
        run("fit", table, *QUICK, "--out", folder)
    assert set(snapshot(earlier)) == FILES - {"graph.png", "report.html"} | {"notes.txt"}
    assert (own / "report.html").read_text() == "mine"


def test_the_input_is_never_overwritten(run, table, tmp_path):
    source = shutil.copy(table, tmp_path / "edges.csv")
    (tmp_path / "link.csv").symlink_to(source)
    for name in ("edges.csv", "link.csv"):
        assert "input" in run("fit", tmp_path / name, "--out", tmp_path, fails=True).stderr
    assert "a file has that name" in run("fit", source, "--out", source, fails=True).stderr
    assert source.read_bytes() == table.read_bytes()


def test_a_cluster_gives_the_local_results(run, table, fitted, tmp_path):
    from distributed import LocalCluster

    study = ["roc", "--graphs", "chain", "--statistics", "bumps", "--methods", "expxorcist", "-p", 8, "--replicates", 2]
    placement = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, threads_per_worker=1, **placement) as cluster:
        counts = [0]
        for command, folder in ((["fit", table, "--no-pictures"], "fit"), (study, "cluster")):
            run(*command, "--scheduler", cluster.scheduler_address, "--out", tmp_path / folder)
            counts.append(cluster.scheduler.n_tasks)
    assert counts[0] < counts[1] < counts[2]
    pd.testing.assert_frame_equal(edges_in(tmp_path / "fit"), edges_in(fitted), rtol=1e-4)
    run(*study, "--out", tmp_path / "local")
    assert (tmp_path / "local" / "curves.csv").read_text() == (tmp_path / "cluster" / "curves.csv").read_text()


def test_a_scheduler_that_does_not_answer_is_named(run, table, tmp_path, monkeypatch):
    monkeypatch.setattr(options, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        [line] = run("fit", table, "--scheduler", address, "--out", tmp_path, fails=True).messages
    assert f"Cannot reach a Dask scheduler at '{address}'" in line


def test_a_malformed_scheduler_address_is_named(run, table, tmp_path):
    [line] = run("fit", table, "--scheduler", "::", "--out", tmp_path, fails=True).messages
    assert "invalid address" in line


def test_the_demo_finds_what_the_copula_misses(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, ours, copula, _ = run("demo").stdout.splitlines()
    assert int(ours.split()[2]) >= 29
    assert int(copula.split()[2]) <= 15
    assert not snapshot(tmp_path)
    run("demo", "--out", "out")
    assert set(snapshot(tmp_path / "out")) == FILES


def test_a_graph_with_no_edges_has_no_clusters(run, table, tmp_path):
    result = run("fit", table, *QUICK, "--n-edges", 0, "--out", tmp_path)
    assert "0 edges, 5 columns with no edge." in result.stdout
    assert pd.read_csv(tmp_path / "clusters.csv")["cluster"].is_unique


@pytest.mark.parametrize(
    "text", ["x,1\nline,2\nother,3\n", "x\t1\tu\nline\t2\tv\n", "sector;column\n1;x\n2;line\n;next\n"]
)
def test_labels_colour_the_picture(run, table, tmp_path, monkeypatch, text):
    (tmp_path / "groups.csv").write_text(text)
    drawn = {}
    monkeypatch.setattr(graphs.plot, "network", lambda _, **look: drawn.update(look))
    result = run("fit", table, "-m", "gaussian", "--labels", tmp_path / "groups.csv", "--out", tmp_path)
    assert drawn["labels"] == ["1", "2", None, None, None]
    assert result.messages == ["Warning: --labels gives no group to 3 columns, such as 'next'."]


@pytest.mark.parametrize(("text", "cause"), [("x\nline\n", "two columns"), ("a,1\nb,2\n", "none of the table's")])
def test_labels_that_fit_no_column_are_refused(run, table, tmp_path, text, cause):
    (tmp_path / "groups.csv").write_text(text)
    [line] = run("fit", table, "--labels", tmp_path / "groups.csv", "--out", tmp_path / "out", fails=True).messages
    assert cause in line
