"""Importance sampling of a row's missing cells, along the chain, with the Gaussian part as the look-ahead."""

from typing import Any, NamedTuple

import numpy as np

from expx.density.chain.conditionals import (
    CALM_COLUMNS,
    LARGEST_SCORE,
    LOCATION,
    LOG_SCALE,
    MEAN,
    VOLATILITY,
    Conditionals,
    Workspace,
    condition,
    draw,
    evaluate,
    normalise,
    observe,
    publish,
    workspace,
)
from expx.density.chain.lanes import LANES, f32
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.loops import add_rows

Array = np.ndarray


class Chain(NamedTuple):
    """The conditionals, with the Gaussian part in single precision and the columns that each conditional leans on.

    Row s of (`scope_start`, `scope`) lists column s and those; row s of (`reader_start`, `readers`) is the reverse.
    """

    conditionals: Conditionals
    whitener: Array
    precision: Array
    varies: Array
    scope_start: Array
    scope: Array
    reader_start: Array
    readers: Array


class Evidence(NamedTuple):
    """Rows of scores and their segments, which are negative where a cell is missing.

    `residuals` and `pulls` are the whitener and the precision times the scores, with zeros for the missing ones.
    """

    z: Array
    segments: Array
    residuals: Array
    pulls: Array


@subroutine
def find_gaps(segments: Array) -> tuple[Array, int]:
    """The missing columns, and the last column that is not missing."""
    missing, count, last = np.empty(len(segments), np.int64), 0, -1
    for s, segment in enumerate(segments):
        missing[count] = s
        count, last = count + (segment < 0), last if segment < 0 else s
    return missing[:count], last


@subroutine
def posterior_whitener(precision: Array, missing: Array) -> Array:
    """The lower triangular U with UᵀU the precision of the missing scores."""
    size = len(missing)
    root = np.zeros((size, size))
    for k in range(size - 1, -1, -1):
        row = root[k]
        for j in range(k + 1):
            row[j] = precision[missing[k], missing[j]]
        for later in range(k + 1, size):
            weight, other = root[later, k], root[later]
            for j in range(k + 1 if weight else 0):
                row[j] -= weight * other[j]
        pivot = np.sqrt(max(row[k], 1e-3))
        for j in range(k + 1):
            row[j] /= pivot
    return root


@subroutine
def posterior_offsets(root: Array, pulls: Array, missing: Array) -> Array:
    """U times the Gaussian posterior mean of the missing scores."""
    offsets = np.empty(len(missing))
    for k in range(len(missing)):
        offsets[k] = -pulls[missing[k]]
    for k in range(len(missing) - 1, -1, -1):
        offsets[k] /= root[k, k]
        for j in range(k):
            offsets[j] -= root[k, j] * offsets[k]
    return offsets


@subroutine
def _draw_guided(
    model: Conditionals, s: int, sharpness: Any, message: Any, pull: Array, noise: Array, stretch: Any,
    work: Workspace, scratch: Array, z: Array, segment: Array, log_ratio: Array,
) -> None:  # fmt: skip
    """Draw column s with its base drawn towards exp(pull · z − message · z² / 2), which is what later columns say.

    `log_ratio` is that of the conditional to this proposal.
    """
    location, scale = work.outputs[LOCATION], work.outputs[LOG_SCALE]
    plain_location, plain_scale, widened, proposal = scratch[0], scratch[1], scratch[2], scratch[3]
    condition(model, s, work)
    for i in range(LANES):
        plain_location[i], plain_scale[i], widened[i] = location[i], scale[i], stretch * noise[i]
        # A conditional that is wider than the Gaussian one is taken to say the same of the later columns.
        variance = min(scale[i] * scale[i], f32(1) / (sharpness * sharpness))
        kept = f32(1) / (f32(1) + message * variance)
        location[i] += kept * variance * (pull[i] - message * location[i])
        scale[i] *= np.sqrt(kept)
    normalise(model, s, work)
    draw(model, s, widened, work, z, segment)
    evaluate(model, s, z, segment, work, proposal)
    for i in range(LANES):
        location[i], scale[i] = plain_location[i], plain_scale[i]
    normalise(model, s, work)
    evaluate(model, s, z, segment, work, log_ratio)
    for i in range(LANES):
        log_ratio[i] += np.log(stretch) + f32(0.5) * (noise[i] * noise[i] - widened[i] * widened[i]) - proposal[i]


@subroutine
def sweep(
    chain: Chain, evidence: Evidence, row: int, root: Array, offsets: Array, stop: int, stretch: float,
    noise: Array, work: Workspace, drawn: Array, shares: Array, log_weights: Array,
) -> None:  # fmt: skip
    """Draw one block of particles for the missing cells before `stop`, from `noise` widened by `stretch`.

    `shares` splits the log weight among the columns, up to a constant. It is each conditional's ratio to its Gaussian
    counterpart, so a column's share depends on little but the cells in its scope.
    """
    model, whitener, inputs = chain.conditionals, chain.whitener, work.inputs
    missing, last = find_gaps(evidence.segments[row])
    lanes, segment = np.zeros((10, LANES), f32), np.empty(LANES, np.int32)
    z, residual, ahead, squares, own, pull = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5]
    clipped, weights, index = np.empty((len(missing), LANES), f32), np.empty(len(missing), f32), np.arange(len(missing))
    k, count = 0, 0
    log_weights[:] = 0
    for s in range(stop):
        known, sharpness = evidence.segments[row, s] >= 0, whitener[s, s]
        shares[s, :] = 0
        if not chain.varies[s]:
            if not known:
                drawn[k, :], clipped[k, :] = 0, 0
                k += 1
            continue
        score = min(max(evidence.z[row, s], f32(-LARGEST_SCORE)), f32(LARGEST_SCORE)) if known else f32(0)
        residual[:] = evidence.residuals[row, s]
        for j in range(k):
            weights[j] = whitener[s, missing[j]]
        add_rows(weights[:k], index[:k], clipped, 0, residual)
        for i in range(LANES):
            inputs[MEAN, i] = score - residual[i] / sharpness
            inputs[VOLATILITY, i] = (f32(CALM_COLUMNS) + squares[i]) / f32(CALM_COLUMNS + count)
        if known:
            z[:], segment[:], ahead[:] = evidence.z[row, s], evidence.segments[row, s], 0
            condition(model, s, work)
            normalise(model, s, work)
            observe(model, s, z, segment, work, own)
        elif s > last:
            condition(model, s, work)
            normalise(model, s, work)
            draw(model, s, noise[k], work, z, segment)
        else:
            ahead[:] = -offsets[k]
            for j in range(k):
                weights[j] = root[k, j]
            add_rows(weights[:k], index[:k], clipped, 0, ahead)
            pivot = f32(root[k, k])
            for i in range(LANES):
                pull[i] = sharpness * residual[i] - pivot * ahead[i]
            message = max(pivot * pivot - sharpness * sharpness, f32(0))
            _draw_guided(model, s, sharpness, message, pull, noise[k], f32(stretch), work, lanes[6:], z, segment, own)
        if not known:
            for i in range(LANES):
                drawn[k, i], clipped[k, i] = z[i], min(max(z[i], f32(-LARGEST_SCORE)), f32(LARGEST_SCORE))
                residual[i] += sharpness * clipped[k, i]
            for i in range(LANES if s < last else 0):
                ahead[i] += f32(root[k, k]) * clipped[k, i]
            k += 1
        for i in range(LANES if s <= last else 0):
            log_weights[i] += own[i]
            shares[s, i] = own[i] + f32(0.5) * (residual[i] * residual[i] - ahead[i] * ahead[i])
        for i in range(LANES):
            squares[i] += residual[i] * residual[i]
        count += 1
        publish(model, s, z, segment, work)


@kernel
def look_ahead(chain: Chain, evidence: Evidence) -> tuple[Array, Array]:
    """The Gaussian posterior of the first row's missing cells, for `propose`."""
    missing, last = find_gaps(evidence.segments[0])
    missing = missing[: len(missing) if len(missing) and missing[0] < last else 0]
    root = posterior_whitener(chain.precision, missing)
    return root, posterior_offsets(root, evidence.pulls[0], missing)


@kernel
def propose(
    chain: Chain, evidence: Evidence, root: Array, offsets: Array, stop: int, noise: Array
) -> tuple[Array, Array]:
    """The first row's missing scores for (blocks, missing, LANES) of standard normal `noise`, and their log weights."""
    drawn, log_weights = np.zeros(noise.shape, f32), np.empty((len(noise), LANES))
    work, shares = workspace(chain.conditionals), np.empty((len(chain.varies), LANES), f32)
    for b in range(len(noise)):
        sweep(chain, evidence, 0, root, offsets, stop, 1.0, noise[b], work, drawn[b], shares, log_weights[b])
    return drawn, log_weights
