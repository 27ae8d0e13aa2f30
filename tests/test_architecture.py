"""Imports run one way, and importing costs nothing that a user did not ask for."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]
# A step may import only itself and the steps before it.
STEPS = [
    "graphs",
    "expx.runtime",
    "expx.data",
    "expx.io",
    "expx.rows",
    "expx.solver",
    "expx.statistics",
    "expx.edge_tests",
    "expx.selection",
    "expx.series expx.published expx.density expx.simulation",
    "expx.estimators expx.comparison",
    "expx.changes",
    "expx.plot expx.report expx.study",
    "expx.cli expx.__main__",
]
RANK = {name: rank for rank, step in enumerate(STEPS) for name in step.split()}
SOURCES = [path for package in ("expx", "red", "graphs") for path in (ROOT / package).rglob("*.py")]


def step_of(module):
    return ".".join(module.split(".")[: 2 if module.startswith("expx") else 1])


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_modules(path):
    """Ours that a file imports anywhere: at its top, within a function, or for its types alone."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name if name in MODULES else name.rpartition(".")[0] for name in names} & MODULES.keys()


def imported_steps(path):
    return set(map(step_of, imported_modules(path)))


MODULES = {module_of(path): path for path in SOURCES}


def test_no_import_cycle():
    imports = nx.DiGraph({name: imported_modules(path) - {name} for name, path in MODULES.items()})
    imports.remove_edge("expx.data", "expx.io")  # The documented alias `expx.data.read_table`, resolved on first use.
    assert [cycle for cycle in nx.strongly_connected_components(imports) if len(cycle) > 1] == []


def test_every_module_is_in_a_folder_that_can_be_taken_in_at_a_glance():
    assert {path.name for path in (ROOT / "expx").glob("*.py")} == {"__init__.py", "__main__.py"}
    assert max(Counter(path.parent for path in SOURCES if path.name != "__init__.py").values()) <= 13


def test_imports_run_one_way():
    wrong = []
    for path in SOURCES:
        own = step_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        if own == "red":
            allowed = {"red", "graphs", "expx.runtime", "expx.data", "expx.io"}
        elif own in ("expx.__init__", "expx.cli"):
            continue
        else:
            allowed = {name for name, rank in RANK.items() if rank <= RANK[own]}
        if path == ROOT / "expx" / "data" / "__init__.py":  # It offers `read_table` and the like under its own name.
            allowed.add("expx.io")
        wrong += [(str(path.relative_to(ROOT)), name) for name in imported_steps(path) - allowed]
    assert not wrong


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=ROOT)


COUNT_COMPILATIONS = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    import expx, graphs, red
    {work}
print(len(recorder.buffer), sorted({{"cupy", "dask", "jax", "matplotlib.pyplot"}} & set(sys.modules)))
"""


def test_importing_compiles_nothing_and_loads_nothing_heavy():
    work = "[getattr(expx, name) for name in dir(expx)], red.RED, graphs.plot"
    assert python(COUNT_COMPILATIONS.format(work=work)).stdout.strip() == "0 []"


def test_a_fit_loads_no_library_that_only_other_calls_need():
    script = "import sys, numpy, expx; expx.Expxorcist().fit(numpy.eye(30, 3) + numpy.random.rand(30, 3)); "
    assert python(script + "print({'scipy.stats', 'matplotlib', 'clevercsv'} & set(sys.modules))").stdout == "set()\n"


@pytest.mark.parametrize("call", ["expx.Expxorcist().fit(X).sample(5)", "expx.nodewise_path(X)"])
def test_a_second_process_compiles_nothing(call):
    work = f"X = expx.simulate(graphs.chain(5), 200, statistic='bumps', random_state=0); {call}"
    import expx
    import graphs

    exec(work, {"expx": expx, "graphs": graphs})
    second = python(COUNT_COMPILATIONS.format(work=work))
    assert second.stdout.strip() == "0 []" and "Compiling" not in second.stderr
