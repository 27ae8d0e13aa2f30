"""The one way in which this package compiles a loop."""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = [Path(__file__).with_name(name) for name in ("kernels.py", "loops.py", "vectors.py")]
# Every fast-math flag but "nnan" and "ninf", which would let the compiler delete checks for missing cells.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
}


class _Announcer(event.Listener):
    """Says once why a call is slow."""

    spoke = False

    def on_start(self, started: event.Event) -> None:
        if not self.spoke and started.data["dispatcher"].py_func.__module__.startswith("expx."):
            self.spoke = True
            print("Compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        """Nothing more to say."""


event.register("numba:compile", _Announcer())


@cache
def _fingerprint(folder: Path) -> str:
    own = [source for path in sorted(folder.glob("*.py")) if b"@kernel" in (source := path.read_bytes())]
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
