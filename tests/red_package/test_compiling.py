"""Living beside the user's own JAX and keyboard."""

import os
import signal
import subprocess
import sys
import threading

import jax
import numpy as np
import pytest

from red import RED, compiling, training

X = np.arange(3, dtype=np.float32)


def double(x):
    return 2 * x


def test_red_loads_jax_late_and_neither_needs_nor_changes_its_settings():
    script = """
import sys, numpy, red
assert "jax" not in sys.modules and "matplotlib.pyplot" not in sys.modules
import jax
before = dict(jax.config.values)
model = red.RED(max_steps=10, n_units=4, n_layers=0).fit(numpy.random.default_rng(0).normal(size=(50, 1)))
assert numpy.isfinite(model.score(model.sample(5)))
assert dict(jax.config.values) == before
"""
    strict = {"JAX_ENABLE_X64": "1", "JAX_NUMPY_RANK_PROMOTION": "raise", "JAX_NUMPY_DTYPE_PROMOTION": "strict"}
    subprocess.run([sys.executable, "-W", "error", "-c", script], env=os.environ | strict, check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_does_not_wait_for_the_compiler(monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def slow_compiler(*arguments):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        finished.set()

    monkeypatch.setattr(compiling, "_compile", slow_compiler)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            compiling.compiled(double, jax.devices("cpu")[0], X)
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, earlier)


def test_an_interrupted_fit_leaves_the_earlier_one(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(100, 2))
    model = RED(max_steps=10).fit(rows)
    before = model.decision_function(rows)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(training.Plan, "spent", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows + 5)
    np.testing.assert_array_equal(model.decision_function(rows), before)
