"""The kind of each numeric column, from its sorted values, so that the order of rows cannot matter."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from expx.data.columns.column import Kind

MAX_ORDINAL_LEVELS = 10
MAX_COUNT_LEVELS = 50
HEAVY_TIE_SHARE = 0.1
HEAVY_TIE_ROWS = 5

_BLOCK_CELLS = 1 << 17

# The built-in `map`, or one like it that runs on several threads.
Map = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]


def column_blocks(values: np.ndarray) -> list[np.ndarray]:
    """The columns as rows of small views, so that temporaries stay in the cache and add little to peak memory."""
    width = max(1, _BLOCK_CELLS // len(values))
    return [values[:, start : start + width].T for start in range(0, values.shape[1], width)]


def recognise_kinds(values: np.ndarray, each: Map = map) -> list[Kind]:
    return [kind for kinds in each(_kinds_of_block, column_blocks(values)) for kind in kinds]


def _kinds_of_block(block: np.ndarray) -> list[Kind]:
    ordered = np.sort(block, axis=1)
    n_present = ordered.shape[1] - np.isnan(ordered).sum(axis=1)  # NaN sorts last
    n_levels = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + (n_present > 0)
    return [
        _kind(column[:present], levels)
        for column, present, levels in zip(ordered, n_present.tolist(), n_levels.tolist(), strict=True)
    ]


def _kind(ordered: np.ndarray, n_levels: int) -> Kind:
    if n_levels <= 2:
        return "binary" if n_levels == 2 else "constant"
    # A short column has few levels whatever it measures, so the levels must also repeat.
    repeats = 2 * n_levels <= len(ordered)
    if n_levels <= MAX_ORDINAL_LEVELS and (repeats or _is_short_scale(ordered)):
        return "ordinal"
    if n_levels <= MAX_COUNT_LEVELS and repeats and is_count(ordered):
        return "count"
    tie = max(HEAVY_TIE_ROWS, int(np.ceil(HEAVY_TIE_SHARE * len(ordered))))
    if len(ordered) - n_levels >= tie - 1 and np.any(ordered[tie - 1 :] == ordered[: len(ordered) - tie + 1]):
        return "zero_inflated"
    return "continuous"


def _is_short_scale(ordered: np.ndarray) -> bool:
    return bool(ordered[-1] <= ordered[0] + MAX_ORDINAL_LEVELS and np.all(ordered == np.rint(ordered)))


def is_count(values: np.ndarray) -> bool:
    return bool(np.all((values >= 0) & (values == np.rint(values))))
