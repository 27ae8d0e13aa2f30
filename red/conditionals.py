"""p(z_i | z_1..z_{i−1}): a GRU whose state passes through dense layers to a Gaussian mixture.

Arrays are (columns, rows) or (units, rows). The `shared` weights serve every column. The `columns` weights have one
slice for each, which tells the network which conditional it is producing.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from red.transforms import Layer

# Bounds on a component's log-scale, in robust standard deviations. They keep the likelihood of tied values finite.
LOG_SCALE_RANGE = (-9.0, 4.0)


def advance(shared: Layer, column: Layer, state: Array, z: Array) -> Array:
    """The GRU's state after it has read one more column."""
    if "gates" not in shared:
        return state
    size = len(state)
    drive = (shared["input"] + column["input"])[:, None] * z + column["gate_bias"][:, None]
    update, reset = jnp.split(jax.nn.sigmoid(drive[: 2 * size] + shared["gates"] @ state), 2)
    candidate = jnp.tanh(drive[2 * size :] + shared["candidate"] @ (reset * state))
    return update * state + (1 - update) * candidate


def mixture(shared: Layer, column: Layer, state: Array, trend: Array) -> tuple[Array, Array, Array]:
    """Logits, means and log-scales, each (components, rows).

    `trend` is a linear prediction from the earlier columns. Each component learns how far to follow it, and how far
    the network may move its mean (`reach`), so that one can hold still on a tied value while the others move.
    """
    for weights, bias in zip(shared["dense"], column["dense_bias"], strict=True):
        state = jax.nn.relu(weights @ state + bias[:, None])
    logits, moves, log_scales = jnp.split(shared["output"] @ state, 3)
    if "follow" in column:
        moves += column["follow"][:, None] * trend
    means = column["means"][:, None] + jnp.exp(column["log_reach"])[:, None] * moves
    log_scales = jnp.clip(log_scales + column["log_scales"][:, None], *LOG_SCALE_RANGE)
    return logits + column["logits"][:, None], means, log_scales


def _first_state(shared: Layer, like: Array) -> Array:
    return jnp.zeros((shared["output"].shape[1], like.shape[1]), like.dtype)


def _regression(weights: dict[str, Layer], like: Array) -> Array:
    if "trend" not in weights:
        return jnp.zeros((len(like), len(like)), like.dtype)
    return jnp.tril(weights["trend"]["coefficients"], -1)


def log_density(weights: dict[str, Layer], z: Array) -> Array:
    """The sum over columns of log p(z_i | z_1..z_{i−1}), for each row."""
    shared = weights["shared"]

    def step(state: Array, inputs: tuple[Layer, Array, Array]) -> tuple[Array, Array]:
        column, value, trend = inputs
        logits, means, log_scales = mixture(shared, column, state, trend)
        joint = logits - log_scales - 0.5 * jnp.square((value - means) * jnp.exp(-log_scales))
        term = jax.nn.logsumexp(joint, axis=0) - jax.nn.logsumexp(logits, axis=0)
        return advance(shared, column, state, value), term

    _, terms = jax.lax.scan(step, _first_state(shared, z), (weights["columns"], z, _regression(weights, z) @ z))
    return terms.sum(axis=0) - 0.5 * len(z) * math.log(2 * math.pi)


def draw(weights: dict[str, Layer], uniform: Array, normal: Array) -> Array:
    """Rows of z, one column after another: `uniform` picks the component and `normal` the value within it."""
    shared = weights["shared"]

    def step(carry: tuple[Array, Array], inputs: tuple) -> tuple[tuple[Array, Array], None]:
        state, z = carry
        position, column, coefficients, pick, offset = inputs
        logits, means, log_scales = mixture(shared, column, state, coefficients @ z)
        # A product with a triangle of ones sums the few components faster than cumsum does.
        bounds = jnp.tri(len(logits), dtype=logits.dtype) @ jnp.exp(logits - logits.max(axis=0))
        chosen = (bounds[:-1] <= pick * bounds[-1]).sum(axis=0, keepdims=True)
        mean, log_scale = (jnp.take_along_axis(part, chosen, axis=0)[0] for part in (means, log_scales))
        value = mean + jnp.exp(log_scale) * offset
        return (advance(shared, column, state, value), z.at[position].set(value)), None

    inputs = (jnp.arange(len(normal)), weights["columns"], _regression(weights, normal), uniform, normal)
    (_, z), _ = jax.lax.scan(step, (_first_state(shared, normal), jnp.zeros_like(normal)), inputs)
    return z
