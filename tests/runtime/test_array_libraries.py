"""What NumPy and CuPy do differently."""

import numpy as np
import pytest
import strict_device

from expx.runtime.devices import array_library, block_bytes, is_positive_definite

ON_DEVICES = pytest.mark.parametrize("device", ["strict", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)


@pytest.mark.parametrize("raises", [False, True])
def test_a_missing_driver_is_explained(raises, monkeypatch):
    def is_available():
        if raises:
            raise RuntimeError("cudaErrorInsufficientDriver")
        return False

    strict_device.install(monkeypatch, capacity=0).cuda.is_available = is_available
    with pytest.raises(RuntimeError, match="needs an NVIDIA GPU and its driver"):
        array_library("cuda")


@ON_DEVICES
def test_blocks_fit_within_the_limit_of_the_memory_pool(device):
    xp = array_library(device)
    pool, held = xp.get_default_memory_pool(), xp.zeros(1 << 17)
    pool.set_limit(size=pool.used_bytes() + held.nbytes)
    try:
        assert 0 < block_bytes(xp) <= held.nbytes // 32
    finally:
        pool.set_limit(size=0)


@pytest.mark.parametrize("correlation", [-0.6, -0.4, 0.99])
def test_definiteness_is_that_of_the_eigenvalues(correlation, device):
    matrix = np.where(np.eye(3), 1, correlation).astype(np.float32)
    expected = np.linalg.eigvalsh(matrix)[0] > 0
    assert is_positive_definite(array_library(device).asarray(matrix)) == expected
