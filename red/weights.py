"""The network's weights, as plain arrays by part and name, and the values that training starts from."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.linalg import solve_triangular

Weights = dict[str, dict[str, Any]]
Part = Literal["linear", "forward", "backward", "gru", "trend"]

TRANSFORM_UNITS = 8
# A quantile bin narrower than this, in robust standard deviations, is taken for a spike.
SPIKE_WIDTH = 0.03


@dataclass(frozen=True)
class Architecture:
    n_units: int
    n_components: int
    n_layers: int
    without: frozenset[str] = frozenset()


def initial_weights(rows: np.ndarray, n_distinct: int, shape: Architecture, rng: np.random.Generator) -> Weights:
    """The transforms start at the identity, and the conditionals near a linear regression fitted to `rows`.

    `rows` are scaled, noisy draws from a table of `n_distinct` rows.
    """
    width, units = rows.shape[1], shape.n_units
    weights: Weights = {
        "linear": {
            "off_diagonal": np.zeros((width, width)),
            "log_diagonal": np.zeros(width),
            "shift": np.zeros(width),
        },
        "forward": _recurrent_transform(rng),
        "backward": _recurrent_transform(rng),
        "shared": {
            "dense": rng.normal(0, (2 / units) ** 0.5, (shape.n_layers, units, units)),
            "output": rng.normal(0, 0.01, (3 * shape.n_components, units)),
        },
        "columns": {"dense_bias": np.zeros((width, shape.n_layers, units))},
    }
    if "gru" not in shape.without:
        weights["shared"] |= {
            "input": rng.normal(0, 0.1, 3 * units),
            "gates": rng.normal(0, units**-0.5, (2 * units, units)),
            "candidate": rng.normal(0, units**-0.5, (units, units)),
        }
        weights["columns"] |= {
            "input": rng.normal(0, 1, (width, 3 * units)),
            # Both gates start mostly open, so that the state remembers early columns.
            "gate_bias": rng.normal(np.repeat([1, 1, 0], units), 0.5, (width, 3 * units)),
        }
    if "trend" in shape.without:
        weights["columns"] |= _mixtures(rows, rows, np.ones(width), shape.n_components)
        del weights["columns"]["follow"]
    else:
        coefficients, spreads = _regress_on_earlier_columns(rows, n_distinct)
        weights["trend"] = {"coefficients": coefficients}
        weights["columns"] |= _mixtures(rows, rows - rows @ coefficients.T, spreads, shape.n_components)
    return {
        part: {name: np.asarray(array, np.float32) for name, array in layer.items()}
        for part, layer in weights.items()
        if part not in shape.without
    }


def _recurrent_transform(rng: np.random.Generator) -> dict[str, Any]:
    return {
        "u": rng.normal(0, 0.5, TRANSFORM_UNITS),
        "v": rng.normal(0, 0.1, (TRANSFORM_UNITS, TRANSFORM_UNITS)),
        "a": rng.normal(0, 0.5, TRANSFORM_UNITS),
        "w": rng.normal(0, 1e-4, TRANSFORM_UNITS),
        "b": 0.0,
        "log_y": 0.0,
        "log_slope": 0.0,
    }


def _regress_on_earlier_columns(rows: np.ndarray, n_distinct: int) -> tuple[np.ndarray, np.ndarray]:
    """Ridge coefficients and residual standard deviations. The ridge matters only where rows are few."""
    width = rows.shape[1]
    ridge = min((width / n_distinct) ** 2, 1.0) + 1e-4
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(rows.T)) + ridge * np.eye(width))
    spreads = np.diag(factor)
    return np.tril(-solve_triangular(factor, np.eye(width), lower=True) * spreads[:, None], -1), spreads


def _mixtures(rows: np.ndarray, residuals: np.ndarray, spreads: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """One component for each quantile bin of a column: fixed on the bin if it is a spike, else following the trend."""
    bins = np.arange(count)
    low, middle, high = (np.quantile(rows, (bins + at) / count, axis=0).T for at in (0.16, 0.5, 0.84))
    widths = np.maximum(high - low, 1e-3)
    spike = widths < SPIKE_WIDTH
    spreads = spreads[:, None]
    return {
        "logits": np.zeros_like(middle),
        "means": np.where(spike, middle, np.quantile(residuals, (bins + 0.5) / count, axis=0).T),
        "log_scales": np.log(np.where(spike, widths, max(0.4, count**-0.5) * spreads)),
        "log_reach": np.log(np.where(spike, widths, spreads)),
        "follow": np.where(spike, 0, 1 / spreads),
    }
