"""Steps of AdamW on the likelihood, many to a compiled call."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from red.network import log_density
from red.weights import Weights

WEIGHT_DECAY = 0.1
# A small change to these parts moves every value, and would shake narrow components off their ties.
SLOW_PARTS, SLOW_RATE = ("linear", "forward", "backward", "trend"), 0.1

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


class State(NamedTuple):
    """`average` is a moving average of the weights. It is what gets validated and kept."""

    weights: Weights
    average: Weights
    moments: optax.OptState


def first_state(weights: Weights) -> State:
    shapes = jax.eval_shape(_ADAM.init, weights)
    return State(weights, weights, jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))


def take_steps(state: State, batches: Array, rate: Array, averaging: Array) -> State:
    """One step for each of `batches`, of shape (steps, rows, columns). A gradient that is not finite counts as zero."""

    def step(state: State, batch: Array) -> tuple[State, None]:
        gradient = jax.grad(lambda weights: -log_density(weights, batch).mean())(state.weights)
        is_finite = jnp.isfinite(optax.tree.norm(gradient))
        gradient = jax.tree.map(lambda leaf: jnp.where(is_finite, leaf, 0), gradient)
        directions, moments = _ADAM.update(gradient, state.moments)
        weights = {part: _move(part, layer, directions[part], rate) for part, layer in state.weights.items()}
        return State(weights, optax.incremental_update(weights, state.average, averaging), moments), None

    return jax.lax.scan(step, state, batches)[0]


def _move(part: str, layer: dict[str, Array], directions: dict[str, Array], rate: Array) -> dict[str, Array]:
    rate = SLOW_RATE * rate if part in SLOW_PARTS else rate
    decay = WEIGHT_DECAY if part == "shared" else 0.0
    return {name: array - rate * (directions[name] + decay * array) for name, array in layer.items()}
