"""What shows only in a process of its own: start-up, signals and pipes."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

# The real fit is replaced by work on several threads that never returns to Python, which is the hardest to stop.
ENDLESS_FIT = """
import hashlib, signal, expx
from expx.cli import main
from expx.runtime.workers import Workers

def fit(self, X, sample_weight):
    print("fitting", flush=True)
    Workers(self.n_jobs).map(lambda *_: hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1), None, [0, 1])

signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits it as ignored.
expx.Expxorcist.fit = fit
main()
"""


def imports_of(*arguments):
    """The modules that the command loads, and its output."""
    command = [sys.executable, "-X", "importtime", "-m", "expx", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}, result.stdout


def test_a_fit_without_pictures_loads_nothing_that_draws(table, tmp_path):
    imported, _ = imports_of("fit", table, "-m", "gaussian", "--no-pictures", "--out", tmp_path)
    assert "networkx" in imported and not imported & {"matplotlib", "jinja2"}


def test_help_imports_nothing_heavy():
    imported, output = imports_of("fit", "--help")
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "matplotlib", "networkx", "jinja2"}
    assert output.startswith("Usage: expx fit")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals.")
@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, "1"), (signal.SIGTERM, "2")])
def test_an_interruption_stops_the_fit_and_leaves_earlier_results(table, fitted, tmp_path, number, jobs):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    command = [sys.executable, "-c", ENDLESS_FIT, "fit", table, "--out", tmp_path, "--jobs", jobs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "fitting\n"
            process.send_signal(number)
            _, messages = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, messages.strip()) == (130, "Interrupted.")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        path.name: path.read_bytes() for path in fitted.iterdir()
    }


def test_the_command_keeps_red_s_programs_and_does_without_a_bad_cache(run, table, tmp_path):
    run("fit", table, "--model", "red", "--max-steps", "10", "--out", tmp_path)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}

    def score(cache):
        command = [sys.executable, "-m", "expx", "score", tmp_path, table]
        home = {"XDG_CACHE_HOME": str(cache)}
        return subprocess.run(command, capture_output=True, check=True, env=environment | home).stdout

    scores = score(tmp_path / "cache")
    (entry,) = (tmp_path / "cache" / "expxorcist" / "jax").iterdir()
    entry.write_bytes(entry.read_bytes()[:50])
    assert score(tmp_path / "cache") == score(table / "within a file") == scores


def test_a_reader_that_leaves_early_causes_no_message(run, table, tmp_path):
    run("fit", table, "--model", "gaussian", "--no-pictures", "--out", tmp_path)
    command = [sys.executable, "-m", "expx", "sample", tmp_path, "-n", "5000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "x,line,next,bowl,noise\n"
        process.stdout.close()
        assert process.stderr.read() == ""
