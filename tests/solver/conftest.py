import sys

import pytest
from strict_device import StrictCupy


@pytest.fixture(params=["cpu", "strict", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Numba, the batched solver on a stand-in for CuPy with room for few nodes at once, and a real GPU."""
    if request.param == "strict":
        monkeypatch.setitem(sys.modules, "cupy", StrictCupy(free_bytes=12_000_000))
    elif request.param == "cuda" and not pytest.importorskip("cupy").cuda.is_available():
        pytest.skip("no CUDA device")
    return "cpu" if request.param == "cpu" else "cuda"
