"""The network against autodiff, quadrature and a plain transcription of the equations."""

from functools import partial
from typing import get_args

import jax
import numpy as np
import pytest
from scipy import special, stats

from red import network, transforms
from red.weights import Architecture, Part, initial_weights

CPU = jax.devices("cpu")[0]


def random_weights(width, without=(), size=0.2):
    """Starting weights, shaken so that no part is near the identity."""
    rng = np.random.default_rng(0)
    start = initial_weights(rng.normal(size=(500, width)), 500, Architecture(6, 3, 2, frozenset(without)), rng)
    return jax.tree.map(lambda leaf: np.asarray(leaf + size * rng.normal(size=leaf.shape), np.float32), start)


def plain_log_density(weights, x):
    """One row, in double precision, with a loop for each equation."""
    weights = jax.tree.map(lambda leaf: leaf.astype(float), weights)
    width, total = len(x), 0.0
    if linear := weights.get("linear"):
        packed = linear["off_diagonal"]
        matrix = (np.tril(packed, -1) + np.eye(width)) @ (np.triu(packed, 1) + np.diag(np.exp(linear["log_diagonal"])))
        x, total = matrix @ x + linear["shift"], np.linalg.slogdet(matrix)[1]
    for part, order in (("forward", range(width)), ("backward", reversed(range(width)))):
        if layer := weights.get(part):
            z, state, y, slope = np.empty(width), 0 * layer["a"], np.exp(layer["log_y"]), np.exp(layer["log_slope"])
            for i in order:
                s = y * x[i] + layer["w"] @ state + layer["b"]
                z[i] = ((1 + slope) * s + (1 - slope) * (np.hypot(s, 1) - 1)) / 2
                total += np.log(y * (1 + slope + (1 - slope) * s / np.hypot(s, 1)) / 2)
                state = np.maximum(layer["u"] * x[i] + layer["v"] @ state + layer["a"], 0)
            x = z
    shared, state = weights["shared"], np.zeros(6)
    for i in range(width):
        own, hidden = {name: array[i] for name, array in weights["columns"].items()}, state
        for matrix, bias in zip(shared["dense"], own["dense_bias"], strict=True):
            hidden = np.maximum(matrix @ hidden + bias, 0)
        logits, moves, log_scales = (shared["output"] @ hidden).reshape(3, -1)
        if "trend" in weights:
            moves = moves + own["follow"] * (weights["trend"]["coefficients"][i, :i] @ x[:i])
        parts = stats.norm(own["means"] + np.exp(own["log_reach"]) * moves, np.exp(log_scales + own["log_scales"]))
        total += special.logsumexp(parts.logpdf(x[i]), b=special.softmax(logits + own["logits"]))
        if "gates" in shared:
            drive = ((shared["input"] + own["input"]) * x[i] + own["gate_bias"]).reshape(3, -1)
            update, reset = special.expit(drive[:2] + (shared["gates"] @ state).reshape(2, -1))
            state = update * state + (1 - update) * np.tanh(drive[2] + shared["candidate"] @ (reset * state))
    return total


TRANSFORMS = {
    "linear": (transforms.linear_forward, transforms.linear_inverse),
    **{
        part: tuple(
            partial(way, reverse=reverse) for way in (transforms.recurrent_forward, transforms.recurrent_inverse)
        )
        for part, reverse in (("forward", False), ("backward", True))
    },
    "all": (network.to_latent, network.from_latent),
}


@pytest.mark.parametrize("part", TRANSFORMS)
def test_transforms_invert_and_their_log_determinants_match_autodiff(part):
    forward, inverse = TRANSFORMS[part]
    weights = random_weights(5, size=0.3)
    layer = weights.get(part, weights)
    x = np.random.default_rng(1).normal(0, 2, (5, 7)).astype(np.float32)

    @jax.jit
    def run(layer, x):
        z, log_det = forward(layer, x)
        return z, log_det, inverse(layer, z), jax.jacfwd(lambda x: forward(layer, x)[0])(x)

    z, log_det, back, jacobian = map(np.asarray, run(layer, x))
    blocks = np.einsum("injn->nij", jacobian)
    assert np.abs(z - x).max() > 0.5
    np.testing.assert_allclose(back, x, atol=1e-4)
    np.testing.assert_allclose(log_det, np.linalg.slogdet(blocks)[1], atol=1e-4)
    assert np.triu(blocks, 1).any() == (part != "forward")
    assert np.tril(blocks, -1).any() == (part != "backward")


@pytest.mark.parametrize("without", [(), ("linear", "backward"), ("forward", "trend"), get_args(Part)])
def test_log_density_follows_the_equations(without):
    weights = random_weights(4, without)
    rows = np.random.default_rng(2).normal(size=(6, 4)).astype(np.float32)
    assert not set(without) & set(weights)
    assert ("gates" in weights["shared"]) == ("gru" not in without)
    expected = [plain_log_density(weights, row) for row in rows]
    np.testing.assert_allclose(network.score_rows(weights, rows, CPU), expected, rtol=1e-4)


def test_every_weight_gets_a_gradient_that_matches_finite_differences():
    weights, rng = random_weights(3), np.random.default_rng(3)
    rows = rng.normal(size=(8, 3)).astype(np.float32)
    gradient = jax.jit(jax.grad(lambda weights: network.log_density(weights, rows).sum()))(weights)
    for part, layer in weights.items():
        for name, array in layer.items():
            direction = rng.normal(size=array.shape)
            ends = [weights | {part: layer | {name: np.asarray(array + step * direction)}} for step in (1e-6, -1e-6)]
            up, down = (sum(plain_log_density(end, row) for row in rows) for end in ends)
            slope = np.sum(np.asarray(gradient[part][name]) * direction)
            assert abs(slope) > 1e-4, (part, name)
            assert slope == pytest.approx((up - down) / 2e-6, rel=5e-3, abs=1e-4), (part, name)


def test_a_density_in_two_dimensions_integrates_to_one_and_its_draws_follow_it():
    weights = random_weights(2)
    edges = np.linspace(-15, 15, 601)
    middles = (edges[1:] + edges[:-1]) / 2
    points = np.stack(np.meshgrid(middles, middles, indexing="ij"), axis=-1).reshape(-1, 2)
    masses = np.exp(network.score_rows(weights, points, CPU)) * 0.05**2
    assert masses.sum() == pytest.approx(1, abs=1e-3)

    draws = network.draw_rows(weights, 40_000, np.random.default_rng(4), CPU)
    seen = np.histogram2d(*draws.T, bins=edges[::10])[0]
    expected = len(draws) * masses.reshape(60, 10, 60, 10).sum(axis=(1, 3))
    full = expected > 10
    assert full.sum() > 40
    assert stats.chi2.sf(((seen - expected)[full] ** 2 / expected[full]).sum(), full.sum()) > 1e-3


def test_a_wide_wild_row_stays_finite_under_an_unstable_recurrence():
    layer = random_weights(2)["forward"] | {"v": np.ones((8, 8), np.float32)}
    z, log_det = jax.jit(partial(transforms.recurrent_forward, reverse=False))(layer, np.full((300, 1), 1e4, "f4"))
    assert np.isfinite(np.asarray(z)).all()
    assert np.isfinite(np.asarray(log_det)).all()
