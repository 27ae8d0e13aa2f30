"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math flag but "nnan" and "ninf", which would let the compiler delete checks for missing cells.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk where any folder is writable.

    The cache does not notice a change in another file, so a kernel should call only kernels of its own file.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba could write neither beside the source nor in the user's cache folder.
        return cast(Function, numba.njit(**_OPTIONS)(function))
