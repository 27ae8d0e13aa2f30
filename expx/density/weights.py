"""Row weights as numbers of rows, which is what priors and tolerances are measured against."""

import numpy as np

LARGEST_MEAN_WEIGHT = 100.0


def weighted_rows(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop rows of weight zero. Whole weights count as repeats; very small or large ones count only in proportion."""
    weights = np.asarray(weights, dtype=float)
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    relative = weights / weights.max()
    effective_rows = relative.sum() ** 2 / (relative**2).sum()
    total = min(max(weights.sum(), effective_rows), LARGEST_MEAN_WEIGHT * len(weights))
    return values, weights if total == weights.sum() else relative * (total / relative.sum())
