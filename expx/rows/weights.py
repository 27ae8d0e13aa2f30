"""How many equally weighted rows some weighted ones are worth."""

import numpy as np


def effective_size(weights: np.ndarray, counts: np.ndarray | float = 1.0) -> float:
    """Kish's (Σw)² / Σw², where each row's weight is shared among its `counts` independent observations."""
    relative = weights / weights.max()  # Squares of extreme weights would overflow.
    return float(relative.sum() ** 2 / (relative**2 / counts).sum())


def with_total(weights: np.ndarray, total: float) -> np.ndarray:
    """The weights in the same proportions, with this sum."""
    relative = weights / weights.max()
    return np.asarray(relative * (total / relative.sum()))
