"""Compiled programs, kept in memory and on disk.

JAX's own disk cache is one setting for the whole process, and it belongs to the user. So RED keeps its programs in a
folder of its own, and changes JAX's options only for the moment and the thread in which it compiles.
"""

import hashlib
import os
import platform
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import make_single_device_sharding
from jax.stages import Compiled, Lowered

from expx.io import atomic_path

MAX_CACHED_PROGRAMS = 200


def find_device(name: str) -> jax.Device:
    try:
        return jax.devices(name)[0]
    except RuntimeError as error:
        advice = " Install expxorcist[cuda12] or expxorcist[cuda13], or use device='cpu'." if name == "cuda" else ""
        raise RuntimeError(f"JAX found no {name} device.{advice}") from error


def compiled(function: Callable[..., Any], device: jax.Device, *arguments: Any) -> Compiled:
    """`function`, compiled for arguments with the shapes and types of these."""
    leaves, structure = jax.tree.flatten(arguments)
    return _compiled(function, device, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves))


@lru_cache(maxsize=32)
def _compiled(function: Callable[..., Any], device: jax.Device, structure: Any, types: tuple) -> Compiled:
    place = make_single_device_sharding(device)
    arguments = structure.unflatten(jax.ShapeDtypeStruct(shape, dtype, sharding=place) for shape, dtype in types)
    # The compiler does not return to Python for seconds. Waiting for it from here leaves Ctrl-C working.
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(_load_or_compile, function, device, arguments).result()
    finally:
        worker.shutdown(wait=False)


def _load_or_compile(function: Callable[..., Any], device: jax.Device, arguments: tuple) -> Compiled:
    # A GPU's default products keep ten bits, too few for a narrow component.
    with (
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        lowered = jax.jit(function).lower(*arguments)
    folder = cache_folder()
    if folder is None:
        return lowered.compile()
    path = folder / f"{_fingerprint(lowered, device)}.program"
    # The cache only saves time: an entry that is absent, damaged or unwritable is compiled afresh.
    with suppress(OSError, zlib.error, jax.errors.JaxRuntimeError):
        saved = zlib.decompress(path.read_bytes())
        return deserialize_and_load(saved, lowered.in_tree, lowered.out_tree, device.client, [device])
    program = lowered.compile()
    with suppress(OSError, ValueError, jax.errors.JaxRuntimeError):
        _store(path, zlib.compress(serialize(program)[0], 1))
    return program


def cache_folder() -> Path | None:
    """RED_CACHE_DIR, or a folder in the user's cache. None if that variable is empty or the user has no home."""
    chosen = os.environ.get("RED_CACHE_DIR")
    if chosen is not None:
        return Path(chosen) if chosen else None
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "expxorcist" / "red"
    except RuntimeError:
        return None


def _fingerprint(lowered: Lowered, device: jax.Device) -> str:
    # Machines with different processors may share a home folder.
    processor = (platform.machine(), np.show_config(mode="dicts").get("SIMD Extensions"))
    compiler = (jax.__version__, device.client.platform_version, os.environ.get("XLA_FLAGS"))
    program = (lowered.as_text(), lowered.in_tree, lowered.args_info)
    return hashlib.sha256(repr((program, compiler, processor, device.device_kind, device.id)).encode()).hexdigest()


def _store(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    for stale in sorted(path.parent.glob("*.program"), key=os.path.getmtime)[:-MAX_CACHED_PROGRAMS]:
        stale.unlink()
