"""The array library behind a `device` option, and the few things that NumPy and CuPy do differently."""

from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from expx.runtime.workers import Workers

HOST_BLOCK_BYTES = 1 << 27
NO_GPU = "device='cuda' needs an NVIDIA GPU and its driver, and CuPy found none."


def array_library(device: str) -> Any:
    """NumPy for "cpu", CuPy for "cuda"."""
    if device == "cpu":
        return np
    if device != "cuda":
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    try:
        import cupy
    except ImportError as error:
        raise ImportError("device='cuda' needs CuPy: install this package's 'cuda12' or 'cuda13' extra.") from error
    try:
        found = cupy.cuda.is_available()
    except RuntimeError as error:  # Some releases raise where there is no driver.
        raise RuntimeError(NO_GPU) from error
    if not found:
        raise RuntimeError(NO_GPU)
    return cupy


def library_of(array: Any) -> Any:
    """The library that holds an array."""
    return array_library("cpu" if isinstance(array, np.ndarray) else "cuda")


def to_host(array: Any) -> np.ndarray:
    """Copy an array off its device. Every transfer to the host goes through here."""
    return np.asarray(array if isinstance(array, np.ndarray | np.generic) else array.get())


def block_bytes(xp: Any) -> int:
    """How large one temporary array may be."""
    if xp is np:
        return HOST_BLOCK_BYTES
    pool = xp.get_default_memory_pool()
    free = xp.cuda.Device().mem_info[0] + pool.free_bytes()
    return int(min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free) // 32


def share_out(xp: Any, workers: Workers, count: int, cells: int, host_cells: int) -> tuple[Workers, list[range]]:
    """Blocks of `count` items of `cells` numbers each, and who runs them.

    On the host, threads share blocks of about `host_cells`. A device takes in turn blocks as large as it has room for.
    """
    if xp is np:
        pool = workers.local() if count * cells > host_cells // 2 else Workers(1)
        return pool, pool.blocks(count, host_cells // max(cells, 1))
    size = max(1, block_bytes(xp) // (8 * max(cells, 1)))
    return Workers(1), [range(first, min(first + size, count)) for first in range(0, count, size)]


def normal_quantile(shares: Any) -> Any:
    """Φ⁻¹ of each share."""
    if isinstance(shares, np.ndarray):
        return special.ndtri(shares)
    from cupyx.scipy.special import ndtri

    return ndtri(shares)


def is_positive_definite(matrix: Any) -> bool:
    """Whether a symmetric float32 matrix, which this may overwrite, has only positive eigenvalues."""
    if isinstance(matrix, np.ndarray):
        return bool(linalg.lapack.spotrf(matrix.T, overwrite_a=True)[1] == 0)
    from cupyx import errstate

    try:
        with errstate(linalg="raise"):  # Otherwise CuPy returns what it had reached.
            library_of(matrix).linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def product(left: np.ndarray | sparse.sparray, right: Any) -> Any:
    """left @ right, for a float32 matrix on the host, dense or sparse. It is worked out and left where `right` lies."""
    xp = library_of(right)
    if xp is np:
        return left @ right
    if isinstance(left, np.ndarray):
        return xp.asarray(left) @ right
    cells, dense = sparse.coo_array(left), xp.zeros(left.shape, np.float32)
    dense[xp.asarray(cells.row), xp.asarray(cells.col)] = xp.asarray(cells.data)
    return dense @ right
