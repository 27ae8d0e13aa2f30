"""The array library behind a `device` option."""

from typing import Any

import numpy as np

HOST_BLOCK_BYTES = 1 << 27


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
    if not cupy.cuda.is_available():
        raise RuntimeError("device='cuda' needs an NVIDIA GPU and its driver, and CuPy found none.")
    return cupy


def to_host(array: Any) -> np.ndarray:
    """Copy an array off its device. Every transfer to the host goes through here."""
    return np.asarray(array if isinstance(array, np.ndarray) else array.get())


def block_bytes(xp: Any) -> int:
    """How large one temporary array may be."""
    return HOST_BLOCK_BYTES if xp is np else int(xp.cuda.Device().mem_info[0]) // 24
