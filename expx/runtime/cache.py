"""Numba's disk cache, keyed by every source that a kernel can depend on, and never the cause of a failure."""

import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from tqdm import tqdm

from expx.runtime.ahead import wait_for_helper

_IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# Kernels can use nothing of these, so a change to them need not compile anything.
_PLUMBING = {f"expx.runtime.{name}" for name in ("ahead", "blas", "cache", "cluster", "devices", "memory", "workers")}


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _DiskCache(function)
    except RuntimeError:  # Numba can write neither beside the source nor in the user's cache folder.
        return _NoCache()


class _NoCache(NullCache):
    def load_overload(self, *_: Any) -> None:
        _announce("Compiling for this machine. Set NUMBA_CACHE_DIR to a writable folder, and later runs skip this.")


class _DiskCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        module = self._py_func.__module__
        self._cache_file._source_stamp = fingerprint(module)  # Numba watches only the one file.
        if (compiled := self._load(signature, context)) is None:
            _announce("Compiling for this machine; later runs skip this.")
            self.progress = _progress(module)
            if wait_for_helper(module) and (compiled := self._load(signature, context)) is not None:
                self.progress.close()
        return compiled

    def _load(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Half a file, or the pickle of a class that has since moved.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self.progress.close()
        with suppress(Exception):
            super().save_overload(signature, compiled)


def _progress(module: str) -> tqdm:
    """A line on a terminal that names the step, until it is closed."""
    step = ": ".join(module.split(".")[1:]).replace("_", " ")
    return tqdm(desc=f"Compiling {step}", bar_format="{desc} ...", leave=False, disable=None)


@cache
def _announce(message: str) -> None:
    print(message, file=sys.stderr)


@cache
def fingerprint(module: str) -> int:
    """A checksum of a module's source, and of all that it imports from its own package, directly or not."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _read(name)[1]
    return zlib.crc32(repr([_read(name)[0] for name in sorted(found)]).encode())


@cache
def _read(module: str) -> tuple[int, list[str]]:
    """A module's own checksum, and the modules of its package that it imports."""
    source, package = Path(str(sys.modules[module].__file__)).read_bytes(), module.partition(".")[0]
    names = [
        name.decode()
        for parent, members in _IMPORT.findall(source)
        for name in (parent, *(parent + b"." + member for member in re.findall(rb"\w+", members)))
    ]
    ours = [name for name in names if name.partition(".")[0] == package and name in sys.modules]
    return zlib.crc32(source), [name for name in ours if name not in _PLUMBING]
