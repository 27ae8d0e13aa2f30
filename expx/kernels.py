"""How this package compiles a loop."""

import gc
import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = [Path(__file__).with_name(name) for name in ("kernels.py", "loops.py", "vectors.py")]
# Every fast-math flag but "nnan" and "ninf", which would let the compiler delete checks for missing cells.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


class _Compiling(event.Listener):
    """Says once why a call is slow, and rests the garbage collector, which would add an eighth to the wait.

    Numba compiles one function at a time, and those that it calls within it.
    """

    spoke, depth, collecting = False, 0, False

    def on_start(self, started: event.Event) -> None:
        if _is_ours(started):
            if not self.spoke:
                print("Compiling for this machine; later runs skip this.", file=sys.stderr)
            if not self.depth:
                self.collecting = gc.isenabled()
                gc.disable()
            self.spoke, self.depth = True, self.depth + 1

    def on_end(self, ended: event.Event) -> None:
        if _is_ours(ended):
            self.depth -= 1
            if not self.depth and self.collecting:
                gc.enable()


def _is_ours(compiling: event.Event) -> bool:
    # Generated functions, such as a jitclass's constructor, have no module.
    return str(compiling.data["dispatcher"].py_func.__module__).startswith("expx.")


event.register("numba:compile", _Compiling())


@cache
def _fingerprint(folder: Path) -> str:
    own = [source for path in sorted(folder.glob("*.py")) if b"expx.kernels" in (source := path.read_bytes())]
    return f"{zlib.crc32(b''.join([*own, *map(Path.read_bytes, _SHARED)])):08x}"


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk where any folder is writable.

    A kernel may call those of its own folder and of `expx.loops`. Numba's cache watches only one file, so it is keyed
    by them all.
    """
    function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)).parent)
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Numba could write neither beside the source nor in the user's cache folder.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """A function for kernels alone to call. It compiles faster than they do, as it needs no entry from Python."""
    return cast(Function, register_jitable(**_OPTIONS)(function))
