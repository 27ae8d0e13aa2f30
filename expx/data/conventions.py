"""The parts of scikit-learn's conventions that every estimator here shares."""

from typing import Any

import numpy as np

from expx.data.schema import Schema


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """One finite, non-negative float64 weight a row, in a new array. None gives ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}: one weight for each row.")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(f"sample_weight must be finite and not negative, but row {row} has {weights[row]}.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number, but every weight is zero.")
    return weights


def record_features(estimator: Any, schema: Schema) -> None:
    """Set `n_features_in_` and, if every name is text, `feature_names_in_`. Both include the ignored columns."""
    estimator.n_features_in_ = len(schema.input_names)
    if schema.named and all(isinstance(name, str) for name in schema.input_names):
        estimator.feature_names_in_ = np.array(schema.input_names, dtype=object)
    else:
        vars(estimator).pop("feature_names_in_", None)
