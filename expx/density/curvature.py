"""The Hessian of one node's loss in its edges' parameters, statistic by statistic, and then its base measure's."""

from dataclasses import dataclass

import numpy as np

from expx.density.bases import BaseFamily
from expx.density.marginal import Marginal
from expx.density.start import Regression

MAX_ROWS = 768


@dataclass(frozen=True)
class Node:
    marginal: Marginal
    family: BaseFamily
    regression: Regression


def rough_blocks(node: Node, members: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Diagonal blocks, with their parameters, as if the conditional covariance of B were the same in every row."""
    table, gram = node.marginal.grid.statistic.values, node.regression.gram
    total, variance = node.marginal.counts.sum(), node.regression.variance
    mass = (node.marginal.counts / max(total, 1e-9) + np.exp(node.marginal.log_mass)) / 2
    basis, table = node.family.basis - mass @ node.family.basis, table - mass @ table
    weighted = basis.T * mass
    # The part of the basis that is linear in B keeps only its conditional variance.
    slopes = np.linalg.solve((table.T * mass) @ table + 1e-6 * np.eye(len(variance)), table.T @ weighted.T)
    rest = basis - table @ slopes
    own = (rest.T * mass) @ rest + slopes.T @ variance @ slopes
    width = len(gram)
    blocks = [(total * v * gram, members[a * width : (a + 1) * width]) for a, v in enumerate(variance.diagonal())]
    return [*blocks, (total * own, members[len(variance) * width :])]


def exact_block(
    node: Node, features: np.ndarray, inputs: np.ndarray, weights: np.ndarray, theta: np.ndarray, log_mass: np.ndarray
) -> np.ndarray:
    """The weighted sum over rows of the conditional covariance of (B ⊗ inputs, basis), on a spread of the rows."""
    (size, width), basis = theta.shape, node.family.basis.T
    split, total = size * width, weights.sum()
    block = np.zeros((split + len(basis),) * 2)
    rows = np.flatnonzero(weights)
    stride = 1 + len(rows) // max(MAX_ROWS, 10 * len(block))
    rows = rows[::stride]
    z = np.array([features[j, rows] for j in inputs], dtype=float)
    weights = weights[rows] * (total / weights[rows].sum(dtype=float))

    terms = np.concatenate([node.marginal.grid.statistic.values.T, basis])
    logits = np.dot(terms[:size].T, theta @ z) + log_mass[:, None]
    logits -= logits.max(axis=0)
    mass = np.exp(np.maximum(logits, -40, dtype=np.float32)).astype(float)
    mass /= mass.sum(axis=0)
    means = terms @ mass
    # Where rows fall on nodes that the model all but rules out, a plain Newton step would overshoot by far.
    expected = mass @ weights
    expected = np.maximum(expected, node.marginal.counts / 4)
    block[split:, split:] = (basis * expected) @ basis.T - (means[size:] * weights) @ means[size:].T

    weighted = z * weights
    # Thinning may have missed the few rows in which a neighbour's statistic is large.
    missed = np.maximum(node.regression.gram.diagonal() / 2 - (weighted * z).sum(axis=1) / total, 0) * (stride > 1)
    for a in range(size):
        covariances = (terms[a:] * terms[a]) @ mass - means[a:] * means[a]
        products = (covariances[: size - a, None] * z).reshape(-1, len(weights))
        here = slice(a * width, (a + 1) * width)
        block[here, here.start : split] = weighted @ products.T
        block[here, split:] = weighted @ covariances[size - a :].T
        block[here.stop :, here] = block[here, here.stop :].T
        block[here, here] += np.diag(missed * (covariances[0] @ weights))
    return block
