"""The whole model on scaled rows: the transforms, then the conditionals. A part without weights is switched off."""

import jax
import numpy as np
from jax import Array

from red import conditionals, transforms
from red.compiling import compiled
from red.weights import Weights

# Every block has this many rows, so one compiled program serves any table, and no row's result depends on the others.
BLOCK_ROWS = 256


def to_latent(weights: Weights, x: Array) -> tuple[Array, Array]:
    """z and log |det dz/dx|, for x of shape (columns, rows)."""
    log_det = jax.numpy.zeros_like(x[0])
    if "linear" in weights:
        x, log_det = transforms.linear_forward(weights["linear"], x)
    for part in ("forward", "backward"):
        if part in weights:
            x, term = transforms.recurrent_forward(weights[part], x, reverse=part == "backward")
            log_det += term
    return x, log_det


def from_latent(weights: Weights, z: Array) -> Array:
    for part in ("backward", "forward"):
        if part in weights:
            z = transforms.recurrent_inverse(weights[part], z, reverse=part == "backward")
    return transforms.linear_inverse(weights["linear"], z) if "linear" in weights else z


def log_density(weights: Weights, rows: Array) -> Array:
    """log p(x) for `rows` of shape (rows, columns)."""
    z, log_det = to_latent(weights, rows.T)
    return conditionals.log_density(weights, z) + log_det


def draw(weights: Weights, uniform: Array, normal: Array) -> Array:
    """Samples of shape (rows, columns), from random numbers of shape (columns, rows)."""
    return from_latent(weights, conditionals.draw(weights, uniform, normal)).T


def score_rows(weights: Weights, rows: np.ndarray, device: jax.Device) -> np.ndarray:
    """`log_density` of any number of rows, a block at a time."""
    weights = jax.device_put(weights, device)
    shape = (BLOCK_ROWS, rows.shape[1])
    program = compiled(log_density, device, weights, np.empty(shape, np.float32))
    scores = np.empty(len(rows))
    for start in range(0, len(rows), BLOCK_ROWS):
        part = rows[start : start + BLOCK_ROWS]
        block = np.zeros(shape, np.float32)
        block[: len(part)] = part
        scores[start : start + BLOCK_ROWS] = np.asarray(program(weights, block))[: len(part)]
    return scores


def draw_rows(weights: Weights, n_rows: int, rng: np.random.Generator, device: jax.Device) -> np.ndarray:
    """`draw` any number of rows, a block at a time."""
    shape = (len(weights["columns"]["means"]), BLOCK_ROWS)
    weights = jax.device_put(weights, device)
    program = compiled(draw, device, weights, np.empty(shape, np.float32), np.empty(shape, np.float32))
    rows = np.empty((n_rows, shape[0]))
    for start in range(0, n_rows, BLOCK_ROWS):
        block = program(weights, rng.random(shape, np.float32), rng.standard_normal(shape, np.float32))
        rows[start : start + BLOCK_ROWS] = np.asarray(block)[: n_rows - start]
    return rows
