"""Slow, plain versions of the node problems, written from their formulas alone."""

import numpy as np
from scipy.special import logsumexp

BASES = {"uniform": lambda x: 0 * x, "gaussian": lambda x: -(x**2) / 2, "laplace": lambda x: -np.abs(x)}


def cosines(x, size, domain):
    low, high = domain
    return np.sqrt(2 / (high - low)) * np.cos(np.pi * np.arange(1, size + 1) * (x[..., None] - low) / (high - low))


def trapezoid(domain, base):
    """The nodes and log-weights of the published quadrature."""
    nodes = np.linspace(*domain, 101)
    return nodes, np.log(np.r_[0.5, np.ones(99), 0.5] * (nodes[1] - nodes[0])) + BASES[base](nodes)


def published_loss(X, node, theta, domain, base="uniform", weights=None):
    """The loss of one node, where theta is (columns, size) with the node's own coefficients in its row."""
    basis = cosines(X, theta.shape[1], domain)
    terms = (basis * theta).sum(2)
    eta = 1 + terms.sum(1) - terms[:, node]
    nodes, log_weights = trapezoid(domain, base)
    partition = logsumexp(np.outer(eta, cosines(nodes, theta.shape[1], domain) @ theta[node]) + log_weights, axis=1)
    return np.average(partition - terms[:, node] * eta, weights=weights)


def finite_gradient(function, point, step=1e-5):
    result = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        move = np.zeros(point.shape)
        move[index] = step
        result[index] = (function(point + move) - function(point - move)) / (2 * step)
    return result


def optimality(gradients, groups, thresholds):
    """The largest distance from minus a group's gradient to the subdifferential of its penalty."""
    worst = 0.0
    for gradient, group, threshold in zip(gradients, groups, thresholds, strict=True):
        size = np.linalg.norm(group)
        if size:
            worst = max(worst, np.linalg.norm(gradient + threshold * group / size))
        else:
            worst = max(worst, np.linalg.norm(gradient) - threshold)
    return worst
