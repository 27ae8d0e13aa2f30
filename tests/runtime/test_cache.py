"""The disk cache of compiled kernels, on a small package of the tests' own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = """
from expx.runtime.kernels import kernel
from toy.layout import Pair

@kernel
def first(pair):
    return pair.left
"""
LAYOUT = "from collections import namedtuple\nPair = namedtuple('Pair', {fields!r})\n"
CALL = "from toy.sums import Pair, first; print(first(Pair(left=1, right=2)))"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "sums.py").write_text(KERNEL)
    (tmp_path / "toy" / "layout.py").write_text(LAYOUT.format(fields="left right"))
    root = str(Path(__file__).parents[2])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": root}

    def call(script=CALL):
        done = subprocess.run(
            [sys.executable, "-B", "-c", script], capture_output=True, text=True, cwd=tmp_path, env=environment
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), "Compiling" in done.stderr

    return call


def test_a_change_in_an_imported_file_compiles_again(run, tmp_path):
    assert [run(), run()] == [("1", True), ("1", False)]
    (tmp_path / "toy" / "layout.py").write_text(LAYOUT.format(fields="right left"))
    assert run() == ("1", True)


def test_an_index_that_names_a_module_of_an_earlier_version_is_replaced(run, tmp_path):
    run()
    (tmp_path / "toy" / "layout.py").rename(tmp_path / "toy" / "moved.py")
    (tmp_path / "toy" / "sums.py").write_text(KERNEL.replace("layout", "moved"))
    assert run() == ("1", True)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_file_is_replaced(run, tmp_path, suffix):
    run()
    next((tmp_path / "cache").rglob(f"*.{suffix}")).write_bytes(b"")
    assert [run(), run()] == [("1", True), ("1", False)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_does_not_stop_the_call(run):
    assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); " + CALL) == ("1", True)


def test_compiling_leaves_the_collector_and_numba_s_listeners_alone(run):
    watch = "import gc; from numba.core import event; gc.disable = None; "
    assert run(watch + CALL + "; print(len(event._registered['numba:compile']))")[0].split() == ["1", "0"]


TWO_STEPS = """
from numba.core import event
from expx.runtime.ahead import compiling_ahead
from toy.later.sums import first as later
from toy.sums import Pair, first
with event.install_recorder("numba:compile") as compiled, compiling_ahead("toy.later.warm_up", {threads}):
    print(first(Pair(1, 2)) + later(Pair(3, 4)), len(compiled.buffer) // 2)
"""


@pytest.mark.parametrize(
    ("threads", "script", "compiled_here"),
    [(2, "from toy.later.sums import *; first(Pair(0, 0))", 1), (2, "raise SystemExit(1)", 2), (1, "", 2)],
    ids=["helped", "helper fails", "one thread"],
)
def test_a_later_step_is_compiled_by_a_second_process(run, tmp_path, threads, script, compiled_here):
    (tmp_path / "toy" / "later").mkdir()
    (tmp_path / "toy" / "later" / "sums.py").write_text(KERNEL)
    (tmp_path / "toy" / "later" / "warm_up.py").write_text(script)
    assert run(f"import sys; sys.path.append({str(tmp_path)!r})" + TWO_STEPS.format(threads=threads))[0] == (
        f"4 {compiled_here}"
    )
