import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import expx
import graphs

EXAMPLES = Path(__file__).parents[2] / "examples"
NOTEBOOK = EXAMPLES / "stock_returns.ipynb"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def test_quick_start(run_example, tmp_path):
    names = run_example("quick_start.py")
    assert set(names["model"].graph_["x"]) == {"square", "wave", "spread"}
    assert not names["linear"].graph_["x"]
    assert (tmp_path / "example.png").exists()


def test_graph_recovery(run_example, tmp_path, capsys):
    run_example("graph_recovery.py", "--side", "3", "--rows", "600")
    f1 = {line.split()[0]: float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[1:4]}
    assert f1["Expxorcist"] > 0.8 > 0.5 > f1["GraphicalLasso"]
    assert len(list(tmp_path.glob("graph-recovery/*.png"))) == 3


def test_survey(run_example, tmp_path):
    edges = run_example("survey.py")["result"].edges
    assert edges[["source", "target"]].values.tolist() == [["worry", "sleep"]]
    assert len(list(tmp_path.glob("survey/*"))) == 5


def test_roc_study(run_example, tmp_path):
    run_example("roc_study.py", "--nodes", "9", "--rows", "200", "--replicates", "1")
    results = pd.read_csv(tmp_path / "roc-study" / "results.csv")
    assert len(results) == 2 * 3 * 5
    assert results.query("graph == 'chain' and statistic == 'bumps' and method == 'expxorcist'")["auc"].item() > 0.85
    assert (tmp_path / "roc-study" / "roc.png").exists()


def test_the_notebook_on_real_stocks(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(NOTEBOOK, 4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")  # It reads without a run.
    notebook.cells[1].source += "\nMOST_COLUMNS = 60"
    notebook.cells.append(nbformat.v4.new_code_cell("print(summary['adjusted Rand index'].min())"))
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 4
    assert float(outputs[-1].text) > 0.3


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.filterwarnings("ignore:These columns are not variables and were left out. 'time'")
@pytest.mark.parametrize("has_sectors", [False, True])
def test_the_notebook_on_an_intraday_file(tmp_path, has_sectors):
    truth, names = graphs.blocks(8, 2, within=1), list("ABCDEFGH")
    returns = expx.simulate(truth, 600, statistic="gaussian", edge_weight=0.25, random_state=0) / 1000
    returns[300] = 0.05
    times = np.concatenate([pd.date_range(f"2024-03-0{day} 09:30", periods=300, freq="min") for day in (4, 5)])
    pd.DataFrame(np.exp(returns.cumsum(axis=0)), pd.Index(times, name="time"), names).to_csv(tmp_path / "prices.csv")
    pd.DataFrame({"name": names, "sector": ["oil"] * 4 + ["banks"] * 4}).to_csv(tmp_path / "sectors.csv", index=False)

    settings, *steps = ["".join(c["source"]) for c in json.loads(NOTEBOOK.read_text())["cells"] if "outputs" in c]
    scope = {}
    exec(settings, scope)
    scope.update(FILE=tmp_path / "prices.csv", INTRADAY=True)
    scope.update(SECTORS_FILE=tmp_path / "sectors.csv" if has_sectors else None)
    for step in steps:
        exec(step, scope)
    np.testing.assert_allclose(scope["returns"][names], np.delete(returns, [0, 300], axis=0), atol=1e-9)
    assert scope["clusters"]["Expxorcist"].tolist() == [0] * 4 + [1] * 4
    assert ("adjusted Rand index" in scope["summary"]) == has_sectors
