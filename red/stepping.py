"""Steps of Adam on the likelihood, many to a compiled call.

The optimiser sees the weights as one vector. With an update for each array, compiling takes much longer.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from red.network import log_density
from red.weights import Weights

# A small change to these parts moves every value, and would shake narrow components off their ties.
SLOW_PARTS, SLOW_RATE = ("linear", "forward", "backward", "trend"), 0.1

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


class State(NamedTuple):
    """`average` is a moving average of the weights. It is what gets validated and kept."""

    weights: Any
    average: Any
    moments: optax.OptState


class Settings(NamedTuple):
    """What stays the same through a fit: arrays shaped like the weights, and each weight's relative rate."""

    layout: Weights
    rates: Any


def begin(weights: Weights) -> tuple[State, Settings]:
    vector = np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(weights)])
    moments = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_ADAM.init, vector))
    parts, sizes = zip(*((path[0].key, leaf.size) for path, leaf in jax.tree.leaves_with_path(weights)), strict=True)
    rates = np.repeat([SLOW_RATE if part in SLOW_PARTS else 1.0 for part in parts], sizes)
    return State(vector, vector, moments), Settings(weights, rates.astype(np.float32))


def unflatten(vector: Any, layout: Weights) -> Weights:
    """A NumPy or JAX vector as weights shaped like `layout`."""
    leaves, structure = jax.tree.flatten(layout)
    ends = np.cumsum([leaf.size for leaf in leaves]).tolist()
    pieces = [vector[end - leaf.size : end].reshape(leaf.shape) for leaf, end in zip(leaves, ends, strict=True)]
    return jax.tree.unflatten(structure, pieces)


def take_steps(state: State, settings: Settings, batches: Array, rate: Array, averaging: Array) -> State:
    """One step for each of `batches`, of shape (steps, rows, columns). A gradient that is not finite counts as zero."""

    def step(state: State, batch: Array) -> tuple[State, None]:
        loss_gradient = jax.grad(lambda weights: -log_density(weights, batch).mean())
        gradient, _ = ravel_pytree(loss_gradient(unflatten(state.weights, settings.layout)))
        gradient = jnp.where(jnp.isfinite(gradient @ gradient), gradient, 0)
        direction, moments = _ADAM.update(gradient, state.moments)
        weights = state.weights - rate * settings.rates * direction
        return State(weights, optax.incremental_update(weights, state.average, averaging), moments), None

    return jax.lax.scan(step, state, batches)[0]
