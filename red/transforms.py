"""The invertible maps from x to z: an LU linear map and the recurrent transform.

Arrays are (columns, rows), because the recurrences run down the columns. A forward map returns its output and the
log-determinant of its Jacobian for each row.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

Layer = dict[str, Array]

# A ReLU state can grow geometrically along a wide, wild row. The cap keeps it finite and leaves the map invertible.
MAX_STATE = 1e3


def _triangles(layer: Layer) -> tuple[Array, Array]:
    packed = layer["off_diagonal"]
    lower = jnp.tril(packed, -1) + jnp.eye(len(packed), dtype=packed.dtype)
    return lower, jnp.triu(packed, 1) + jnp.diag(jnp.exp(layer["log_diagonal"]))


def linear_forward(layer: Layer, x: Array) -> tuple[Array, Array]:
    """z = LUx + b. The diagonal of U is an exponential, so it never reaches zero."""
    lower, upper = _triangles(layer)
    return lower @ (upper @ x) + layer["shift"][:, None], jnp.full(x.shape[1], layer["log_diagonal"].sum())


def linear_inverse(layer: Layer, z: Array) -> Array:
    lower, upper = _triangles(layer)
    return solve_triangular(upper, solve_triangular(lower, z - layer["shift"][:, None], lower=True))


def leaky(s: Array, slope: Array) -> tuple[Array, Array]:
    """A leaky ReLU with a rounded corner, and its derivative, which runs from `slope` on the left to 1 on the right.

    The sharp unit's log-derivative is a step, whose effect on the likelihood autodiff cannot see.
    """
    mean, bend = (1 + slope) / 2, (1 - slope) / 2
    root = jnp.sqrt(s * s + 1)
    return mean * s + bend * (root - 1), mean + bend * s / root


def leaky_inverse(z: Array, slope: Array) -> Array:
    mean, bend = (1 + slope) / 2, (1 - slope) / 2
    lifted = z + bend
    return (mean * lifted - bend * jnp.sqrt(lifted * lifted + slope)) / slope


def _next_state(layer: Layer, state: Array, x: Array) -> Array:
    drive = layer["u"][:, None] * x + layer["v"] @ state + layer["a"][:, None]
    return jnp.minimum(jax.nn.relu(drive), MAX_STATE)


def _first_state(layer: Layer, x: Array) -> Array:
    return jnp.zeros((len(layer["u"]), x.shape[1]), x.dtype)


def recurrent_forward(layer: Layer, x: Array, *, reverse: bool) -> tuple[Array, Array]:
    """z_i = leaky(y x_i + w·h_{i−1} + b), h_i = relu(u x_i + v h_{i−1} + a); from the last column if `reverse`."""

    def step(state: Array, column: Array) -> tuple[Array, Array]:
        return _next_state(layer, state, column), layer["w"] @ state

    _, shift = jax.lax.scan(step, _first_state(layer, x), x, reverse=reverse)
    z, derivative = leaky(jnp.exp(layer["log_y"]) * x + shift + layer["b"], jnp.exp(layer["log_slope"]))
    return z, len(x) * layer["log_y"] + jnp.log(derivative).sum(axis=0)


def recurrent_inverse(layer: Layer, z: Array, *, reverse: bool) -> Array:
    def step(state: Array, column: Array) -> tuple[Array, Array]:
        x = (column - layer["w"] @ state - layer["b"]) * jnp.exp(-layer["log_y"])
        return _next_state(layer, state, x), x

    unbent = leaky_inverse(z, jnp.exp(layer["log_slope"]))
    return jax.lax.scan(step, _first_state(layer, z), unbent, reverse=reverse)[1]
