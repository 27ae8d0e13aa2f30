"""How this package compiles a loop."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import register_jitable

from expx.runtime.cache import cache_for
from expx.runtime.linking import LinkOnly

# Every fast-math flag but "nnan" and "ninf", which would let the compiler delete checks for missing cells.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk where any folder is writable."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = cache_for(function)
    return cast(Function, dispatcher)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """A function for kernels alone to call. It compiles faster than they do, as it needs no entry from Python."""
    return cast(Function, register_jitable(pipeline_class=LinkOnly, **_OPTIONS)(function))
