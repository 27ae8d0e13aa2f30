"""JAX's disk cache. It is one setting for a whole process, so the command switches it on and the library does not."""

import os
from contextlib import suppress
from pathlib import Path


def keep_compiled_programs() -> None:
    """Call this before JAX is imported. The user's own setting stands, even an empty one."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with suppress(OSError, RuntimeError):  # Without a home, or a folder to write in, each run compiles.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "expxorcist" / "jax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            # Scoring compiles in under the second below which JAX keeps nothing.
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
