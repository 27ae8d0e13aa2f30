import pytest
import strict_device


@pytest.fixture(params=["cpu", "strict", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Numba, the device code on a stand-in for CuPy with room for few columns at once, and a real GPU."""
    if request.param == "strict":
        strict_device.install(monkeypatch, capacity=32_000_000)
    elif request.param == "cuda" and not pytest.importorskip("cupy").cuda.is_available():
        pytest.skip("no CUDA device")
    return "cpu" if request.param == "cpu" else "cuda"
