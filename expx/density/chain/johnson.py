"""Johnson's SU distribution, the base of every conditional: asinh(tail · (z − μ) / σ) / tail is standard normal."""

from typing import Any

import numpy as np

from expx.density.chain.lanes import f32, normal_tail
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.vectors import log32

Array = np.ndarray


@subroutine
def to_normal(z: Any, location: Any, scale: Any, tail: Any) -> tuple[Any, Any]:
    """The standard normal w of a Johnson variable z, and dz/dw."""
    e = tail * (z - location) / scale
    root = np.sqrt(f32(1) + e * e)
    size = log32(abs(e) + root) / tail
    return size if e > 0 else -size, scale * root


@subroutine
def rank_of(w: Any) -> Any:
    """Φ(w), less one in the upper half, which keeps the digits of both tails."""
    tail = normal_tail(w)
    return tail if w < 0 else -tail


@subroutine
def mass_between(lower: Any, upper: Any) -> Any:
    """The probability between two ranks."""
    return max(upper - lower + (f32(1) if (lower > 0) & (upper < 0) else f32(0)), f32(0))


@kernel
def base_masses(nodes: Array, location: Array, scale: Array, tail: float) -> Array:
    """For the fit: each node's half of the Johnson probability of the segments beside it, as (nodes, rows)."""
    masses, ranks = np.zeros((len(nodes), len(location)), f32), np.empty(len(location), f32)
    for j, node in enumerate(nodes):
        for i in range(len(location)):
            rank = rank_of(to_normal(node, location[i], scale[i], f32(tail))[0])
            rank = f32(1e-30) if j == 0 else f32(-1e-30) if j == len(nodes) - 1 else rank
            masses[j, i], ranks[i] = f32(0.5) * mass_between(ranks[i], rank) if j else f32(0), rank
        for i in range(len(location) if j else 0):
            masses[j - 1, i] += masses[j, i] + f32(1e-20)
    return masses
