"""On a first run, compile a later step in a second process. Within one, Numba compiles a function at a time."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(eq=False)
class _Helper:
    script: str
    process: subprocess.Popen[bytes] | None = None


_planned: list[_Helper] = []


@contextmanager
def compiling_ahead(script: str, threads: int) -> Iterator[None]:
    """If any kernel must be compiled within the block, run the module `script`, which calls those of its folder."""
    helper = _Helper(script)
    if threads > 1 and not getattr(sys, "frozen", False):  # A frozen program's executable is not Python.
        _planned.append(helper)
    try:
        yield
    finally:
        with suppress(ValueError):
            _planned.remove(helper)
        if helper.process is not None:
            helper.process.kill()
            helper.process.wait()


def wait_for_helper(module: str) -> bool:
    """Hear that a kernel of `module` is not in the cache, and return whether it may be there now.

    Numba calls this under its compiler lock. A helper that fails only leaves the work to this process.
    """
    for helper in _planned[:1]:
        if module.rpartition(".")[0] == helper.script.rpartition(".")[0]:
            return helper.process is not None and helper.process.wait() == 0
        if helper.process is None:
            with suppress(OSError):
                helper.process = _start(helper.script)
    return False


def _start(script: str) -> subprocess.Popen[bytes]:
    path = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", script]  # -P keeps the working folder off its path.
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=os.environ | {"PYTHONPATH": path})
