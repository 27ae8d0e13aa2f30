"""The Hessian of one node's loss in its edges' parameters, statistic by statistic, and then its base measure's."""

import numpy as np

from expx.density.bases import Families, centred
from expx.density.ragged import Ragged, add_product, invert, matrix, vector
from expx.density.start import Regressions
from expx.kernels import kernel, subroutine

MAX_ROWS = 768


@kernel
def rough_blocks(
    families: Families, regressions: Regressions, columns: np.ndarray, first_block: np.ndarray, blocks: Ragged
) -> None:
    """Fill in diagonal blocks, one for each statistic and one for the basis, from each column's `first_block` on.

    They are as if the conditional covariance of B were the same in every row.
    """
    for s in columns:
        given, counts, log_mass = matrix(families.tables, s), vector(families.counts, s), vector(families.log_mass, s)
        (nodes, size), variance, gram = given.shape, matrix(regressions.variance, s), vector(regressions.gram, s)
        total, mass, table = 1e-9, np.empty(nodes), np.empty((size, nodes))
        for k in range(nodes):
            total += counts[k]
        for k in range(nodes):
            mass[k] = (counts[k] / total + np.exp(log_mass[k])) / 2
            for a in range(size):
                table[a, k] = given[k, a]
        table, rest = _weighed(centred(table, mass), mass), _weighed(centred(matrix(families.basis, s), mass), mass)
        moments = np.zeros((size, size))
        for a in range(size):
            block, moments[a, a] = vector(blocks, first_block[s] + a), 1e-6
            for j in range(len(block)):
                block[j] = total * variance[a, a] * gram[j]
        # The part of the basis that is linear in B keeps only its conditional variance.
        inverse = invert(add_product(table, table, 1.0, moments), moments)
        cross = add_product(rest, table, 1.0, np.zeros((len(rest), size)))
        slopes = add_product(cross, inverse, 1.0, np.zeros(cross.shape))
        for j in range(len(rest)):
            for a in range(size):
                for k in range(nodes):
                    rest[j, k] -= slopes[j, a] * table[a, k]
        own = add_product(rest, rest, total, matrix(blocks, first_block[s] + size))
        add_product(add_product(slopes, variance, 1.0, np.zeros(cross.shape)), slopes, total, own)


@subroutine
def _weighed(functions: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Scale the rows in place by √mass, so that their plain products are means."""
    for k in range(len(mass)):
        root = np.sqrt(mass[k])
        for j in range(len(functions)):
            functions[j, k] *= root
    return functions


def exact_block(
    families: Families, regressions: Regressions, s: int, features: np.ndarray, inputs: np.ndarray,
    weights: np.ndarray, theta: np.ndarray, log_mass: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The weighted sum over rows of the conditional covariance of (B ⊗ inputs, basis), on a spread of the rows."""
    (size, width), basis = theta.shape, families.basis(s)
    split, total = size * width, weights.sum()
    block = np.zeros((split + len(basis),) * 2)
    rows = np.flatnonzero(weights)
    stride = 1 + len(rows) // max(MAX_ROWS, 10 * len(block))
    rows = rows[::stride]
    z = np.array([features[j, rows] for j in inputs], dtype=float)
    weights = weights[rows] * (total / weights[rows].sum(dtype=float))

    terms = np.concatenate([families.tables(s).T, basis])
    logits = np.dot(terms[:size].T, theta @ z) + log_mass[:, None]
    logits -= logits.max(axis=0)
    mass = np.exp(np.maximum(logits, -40, dtype=np.float32)).astype(float)
    mass /= mass.sum(axis=0)
    means = terms @ mass
    # Where rows fall on nodes that the model all but rules out, a plain Newton step would overshoot by far.
    expected = mass @ weights
    expected = np.maximum(expected, families.counts(s)[0] / 4)
    block[split:, split:] = (basis * expected) @ basis.T - (means[size:] * weights) @ means[size:].T

    weighted = z * weights
    # Thinning may have missed the few rows in which a neighbour's statistic is large.
    missed = np.maximum(regressions.gram(s).diagonal() / 2 - (weighted * z).sum(axis=1) / total, 0) * (stride > 1)
    for a in range(size):
        covariances = (terms[a:] * terms[a]) @ mass - means[a:] * means[a]
        products = (covariances[: size - a, None] * z).reshape(-1, len(weights))
        here = slice(a * width, (a + 1) * width)
        block[here, here.start : split] = weighted @ products.T
        block[here, split:] = weighted @ covariances[size - a :].T
        block[here.stop :, here] = block[here, here.stop :].T
        block[here, here] += np.diag(missed * (covariances[0] @ weights))
    return block
