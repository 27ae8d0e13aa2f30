"""Compiled programs, kept in memory.

JAX's disk cache is one setting for the whole process, so it is left to the user. Other options of JAX change only for
the moment and the thread in which a program is traced.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import jax
from jax.sharding import make_single_device_sharding
from jax.stages import Compiled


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
        return worker.submit(_compile, function, arguments).result()
    finally:
        worker.shutdown(wait=False)


def _compile(function: Callable[..., Any], arguments: tuple) -> Compiled:
    # A GPU's default products keep ten bits, too few for a narrow component.
    with (
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        lowered = jax.jit(function).lower(*arguments)
    return lowered.compile()
