"""Tables that count things, such as reads or words, in which a row's total says how much was looked at."""

import numpy as np

INSPECTED_ROWS = 500
NEARLY_ALL = 0.75
LONGEST_SCALE = 10


def find_tallies(values: np.ndarray) -> np.ndarray | None:
    """Which columns are counts, if nearly all are. Unlike ratings, most have no ceiling and a long upper tail."""
    sample = values[:: -(-len(values) // INSPECTED_ROWS)]
    counts = ~np.any((sample < 0) | (np.rint(sample) < sample) | (np.rint(sample) > sample), axis=0)
    if counts.mean() < NEARLY_ALL:
        return None
    sample = np.nan_to_num(sample[:, counts])
    shares = sample / np.maximum(sample.max(0), 1)
    unbounded = (sample.max(0) > LONGEST_SCALE) & (((shares - shares.mean(0)) ** 3).mean(0) > shares.std(0) ** 3)
    return counts if unbounded.mean() >= 0.5 else None
