import os

import pytest
import strict_device

from expx.runtime.devices import array_library

os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", "")  # Or the command would fill the user's own cache.


@pytest.fixture(params=["cpu", "strict", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Numba, the device code on a stand-in for CuPy with room for few columns at once, and a real GPU."""
    if request.param == "strict":
        strict_device.install(monkeypatch, capacity=32_000_000)
    elif request.param == "cuda":
        try:
            array_library("cuda")
        except (ImportError, RuntimeError) as error:
            pytest.skip(str(error))
    monkeypatch.setattr("expx.solver.path.SMALLEST_DEVICE_WORK", 0)  # Or the CPU would solve every test's problem.
    return "cpu" if request.param == "cpu" else "cuda"
