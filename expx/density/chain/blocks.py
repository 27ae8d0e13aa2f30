"""Compiled loops over whole rows, `LANES` of them at a time."""

from typing import NamedTuple

import numpy as np

from expx.density.chain.conditionals import (
    LOG_SCALE,
    MEAN,
    VOLATILITY,
    Conditionals,
    Workspace,
    condition,
    draw,
    normalise,
    observe,
    publish,
    workspace,
)
from expx.density.chain.lanes import LANES, f32
from expx.runtime.kernels import kernel, subroutine

Array = np.ndarray


class Blocks(NamedTuple):
    """Rows as (blocks, columns, LANES) arrays: scores, their segments, and what the Gaussian part says of each.

    `doubt` is the variance that missing cells add to `means`, and is empty if there are none.
    """

    z: Array
    segments: Array
    means: Array
    volatility: Array
    doubt: Array


@subroutine
def _condition_block(model: Conditionals, rows: Blocks, b: int, s: int, work: Workspace) -> None:
    inputs, scale = work.inputs, work.outputs[LOG_SCALE]
    for i in range(LANES):
        inputs[MEAN, i], inputs[VOLATILITY, i] = rows.means[b, s, i], rows.volatility[b, s, i]
    condition(model, s, work)
    if len(rows.doubt):
        for i in range(LANES):
            scale[i] = np.sqrt(scale[i] * scale[i] + rows.doubt[b, s, i])
    normalise(model, s, work)


@kernel
def log_conditionals(model: Conditionals, rows: Blocks) -> Array:
    """The log of every column's conditional in every row."""
    result, work = np.empty(rows.z.shape, f32), workspace(model)
    for b in range(len(result)):
        for s in range(len(model.tilted)):
            publish(model, s, rows.z[b, s], rows.segments[b, s], work)
        for s in range(len(model.tilted)):
            _condition_block(model, rows, b, s, work)
            observe(model, s, rows.z[b, s], rows.segments[b, s], work, result[b, s])
    return result


@kernel
def quantiles(model: Conditionals, rows: Blocks, s: int, noise: Array) -> Array:
    """Column s's quantile at each of `noise`, as (blocks, noise, LANES)."""
    result, work = np.empty((len(rows.z), len(noise), LANES), f32), workspace(model)
    level, segment = np.empty(LANES, f32), np.empty(LANES, np.int32)
    for b in range(len(result)):
        for t in range(rows.z.shape[1]):
            publish(model, t, rows.z[b, t], rows.segments[b, t], work)
        _condition_block(model, rows, b, s, work)
        for k in range(len(noise)):
            level[:] = noise[k]
            draw(model, s, level, work, result[b, k], segment)
    return result


@kernel
def locate(model: Conditionals, z: Array) -> Array:
    """The segment of each of (rows, columns) scores, or −1 where it is missing."""
    segments = np.empty(z.shape, np.int32)
    for s in range(z.shape[1]):
        nodes = model.nodes[model.node_start[s] + 1 : model.node_start[s + 1] - 1]
        for i in range(len(z)):
            score, passed = f32(z[i, s]), np.int32(0)
            for j in range(len(nodes)):
                passed += np.int32(nodes[j] <= score)
            segments[i, s] = passed if score == score else -1
    return segments
