"""Cross-moments of many features: the Gram matrix, and the screening of pairs. Both run on NumPy or CuPy."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from expx.runtime.devices import block_bytes, library_of, share_out, to_host
from expx.runtime.workers import Workers

LEADING_FEATURES = 4
LONELY_SHARE = 0.05
SCREENING_FLOPS = 2e11
HOST_TILE = 1024
ROWS_PER_PRODUCT = 8192  # Longer float32 sums lose digits.


def _tiles(count: int, size: int) -> list[tuple[slice, slice]]:
    """The upper triangle of a count × count matrix, in square tiles of at most `size`."""
    cuts = np.linspace(0, count, -(-count // size) + 1).astype(int)
    spans = [slice(first, last) for first, last in pairwise(cuts)]
    return [(left, right) for at, left in enumerate(spans) for right in spans[at:]]


def _tiling(xp: Any, workers: Workers) -> tuple[Workers, int]:
    """Who multiplies tiles, and their side: within the cache on the host, and within the memory on a device."""
    return (workers.local(), HOST_TILE) if xp is np else (Workers(1), max(64, int(np.sqrt(block_bytes(xp) / 8))))


def _product(source: Any, tile: tuple[slice, slice]) -> Any:
    """The products of two spans of `source` (columns, features, n), with the features outermost on both sides."""

    def parts() -> Iterator[Any]:
        for first in range(0, source.shape[2], ROWS_PER_PRODUCT):
            rows = source[..., first : first + ROWS_PER_PRODUCT]
            spans = tile[:1] if tile[0] == tile[1] else tile  # BLAS halves the work of a matrix times itself.
            sides = [rows[span].transpose(1, 0, 2).reshape(-1, rows.shape[2]) for span in spans]
            yield sides[0] @ sides[-1].T

    return next(parts()) if source.shape[2] <= ROWS_PER_PRODUCT else sum(part.astype(float) for part in parts())


def gram_matrix(features: Any, workers: Workers) -> Any:
    """features · featuresᵀ in float32, on the device that holds them."""
    xp = library_of(features)
    result = xp.empty((len(features), len(features)), np.float32)

    def fill(_: None, tile: tuple[slice, slice]) -> None:
        left, right = tile
        result[left, right] = product = _product(features[:, None], tile)
        if left != right:
            result[right, left] = product.T

    pool, side = _tiling(xp, workers)
    pool.map(fill, None, _tiles(len(features), side // 2))
    return result


def affordable_breadth(columns: int, rows: int) -> int:
    """How many features of each column can be screened against all others'."""
    return max(6, int(np.sqrt(SCREENING_FLOPS / rows) / columns))


def screen_pairs(features: Any, observed: Any, few_rows: int, keep: int, workers: Workers) -> np.ndarray:
    """For each column, the `keep` others that look most dependent on it.

    `features` is (p, q, n), orthonormal within a column, with the likeliest statistics first and scaled so that
    cross-products are z-scores on complete data. A pair's score is its best evidence among the first feature, the
    second, the first few, and all q on the first `few_rows`. If that leaves many columns with no clear partner, rough
    features get all the rows too. No (p·q)² matrix is ever held.
    """
    xp, (columns, width, rows) = library_of(features), features.shape
    share, scores = observed.astype(np.float32), xp.empty((columns, columns), np.float32)

    def products(source: Any, tile: tuple[slice, slice]) -> Any:
        """As (feature, left column, feature, right column)."""
        count = source.shape[1]
        return _product(source, tile).reshape(count, tile[0].stop - tile[0].start, count, -1)

    def evidence(block: Any, present: Any) -> Any:
        """Square the block. Chernoff's bound turns its χ² into the square of a z-score with about the same tail."""
        block *= block
        ratio = xp.maximum(block.sum(0).sum(1) / (present * len(block) ** 2), 1.0)
        return len(block) ** 2 * (ratio - 1 - xp.log(ratio)) + 1

    def fill(_: None, tile: tuple[slice, slice]) -> None:
        wide, present = products(features[..., :few_rows], tile), share[tile[0]][:, None] * share[tile[1]]
        narrow = products(features[:, :LEADING_FEATURES, few_rows:], tile) if few_rows < rows else 0
        narrow += wide[:LEADING_FEATURES, :, :LEADING_FEATURES]
        best = xp.maximum(evidence(narrow, present), evidence(wide, present * (few_rows / rows)))
        best = xp.maximum(best, xp.maximum(narrow[0, :, 0], narrow[1, :, 1] - 2) / present)
        scores[tile[0], tile[1]], scores[tile[1], tile[0]] = best, best.T

    def deepen(source: Any, tile: tuple[slice, slice]) -> None:
        present = share[tile[0]][:, None] * share[tile[1]]
        best = xp.maximum(scores[tile[0], tile[1]], evidence(products(source, tile), present))
        scores[tile[0], tile[1]], scores[tile[1], tile[0]] = best, best.T

    def choose(_: None, block: range) -> np.ndarray:
        return to_host(xp.argpartition(-scores[block.start : block.stop], keep - 1, axis=1)[:, :keep])

    pool, side = _tiling(xp, workers)
    tiles, diagonal = _tiles(columns, side // width), xp.arange(columns)
    pool.map(fill, None, tiles, "Screening")
    scores[diagonal, diagonal] = -1.0
    lonely = to_host(scores.max(1)) < 5 * np.log(columns)
    if few_rows < rows and lonely.mean() > LONELY_SHARE:
        pool.map(deepen, features[:, : affordable_breadth(columns, rows)], tiles, "Screening")
        scores[diagonal, diagonal] = -1.0
    pool, blocks = share_out(xp, workers, columns, columns, HOST_TILE**2)
    return np.sort(np.concatenate(pool.map(choose, None, blocks)), axis=1)
