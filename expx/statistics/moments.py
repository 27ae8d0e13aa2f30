"""Cross-moments of many features: the Gram matrix, and the screening of pairs. Both run on NumPy or CuPy."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from expx.devices import to_host
from expx.workers import Workers

LEADING_FEATURES = 4
LONELY_SHARE = 0.05
SCREENING_FLOPS = 2e11
HOST_TILE = 1024
DEVICE_TILE = 8192
ROWS_PER_PRODUCT = 8192  # Longer float32 sums lose digits.


def _tiles(count: int, size: int) -> list[tuple[slice, slice]]:
    """The upper triangle of a count × count matrix, in square tiles of at most `size`."""
    cuts = np.linspace(0, count, -(-count // size) + 1).astype(int)
    spans = [slice(first, last) for first, last in pairwise(cuts)]
    return [(left, right) for at, left in enumerate(spans) for right in spans[at:]]


def _product(left: Any, right: Any) -> Any:
    def parts() -> Iterator[Any]:
        for first in range(0, left.shape[1], ROWS_PER_PRODUCT):
            yield left[:, first : first + ROWS_PER_PRODUCT] @ right[:, first : first + ROWS_PER_PRODUCT].T

    return next(parts()) if left.shape[1] <= ROWS_PER_PRODUCT else sum(part.astype(float) for part in parts())


def gram_matrix(features: np.ndarray, workers: Workers, xp: Any = np) -> np.ndarray:
    """features · featuresᵀ in float32."""
    result, on_device = np.empty((len(features), len(features)), np.float32), xp.asarray(features)

    def fill(_: None, tile: tuple[slice, slice]) -> None:
        left, right = tile
        result[left, right] = to_host(_product(on_device[left], on_device[right]))
        if left != right:
            result[right, left] = result[left, right].T

    tiles = _tiles(len(features), HOST_TILE // 2 if xp is np else DEVICE_TILE)
    (workers.local() if xp is np else Workers(1)).map(fill, None, tiles)
    return result


def affordable_breadth(columns: int, rows: int) -> int:
    """How many features of each column can be screened against all others'."""
    return max(6, int(np.sqrt(SCREENING_FLOPS / rows) / columns))


def screen_pairs(
    features: np.ndarray, observed: np.ndarray, some_rows: np.ndarray, keep: int, workers: Workers, xp: Any = np
) -> np.ndarray:
    """For each column, the `keep` others that look most dependent on it.

    `features` is (p, q, n), orthonormal within a column, with the likeliest statistics first and scaled so that
    cross-products are z-scores on complete data. A pair's score is its best evidence among the first feature, the
    second, the first few, and all q on `some_rows`. If that leaves many columns with no clear partner, rough
    features get all the rows too. No (p·q)² matrix is ever held.
    """
    columns, width, rows = features.shape
    narrow, wide = xp.asarray(features[:, :LEADING_FEATURES]), xp.asarray(features.take(some_rows, axis=2))
    share, scores = xp.asarray(observed, dtype=np.float32), xp.empty((columns, columns), np.float32)

    def squared_products(source: Any, tile: tuple[slice, slice]) -> Any:
        left, right = (source[span].transpose(1, 0, 2).reshape(-1, source.shape[2]) for span in tile)
        squares = _product(left, left if tile[0] == tile[1] else right)
        squares *= squares
        return squares.reshape(source.shape[1], len(left) // source.shape[1], source.shape[1], -1)

    def evidence(squares: Any, present: Any) -> Any:
        """Chernoff's bound turns a block's χ² into the square of a z-score with about the same tail."""
        degrees = len(squares) ** 2
        ratio = xp.maximum(squares.sum(0).sum(1) / (present * degrees), 1.0)
        return degrees * (ratio - 1 - xp.log(ratio)) + 1

    def fill(_: None, tile: tuple[slice, slice]) -> None:
        squares, present = squared_products(narrow, tile), share[tile[0]][:, None] * share[tile[1]]
        best = xp.maximum(xp.maximum(squares[0, :, 0], squares[1, :, 1] - 2) / present, evidence(squares, present))
        best = xp.maximum(best, evidence(squared_products(wide, tile), present * (len(some_rows) / rows)))
        scores[tile[0], tile[1]], scores[tile[1], tile[0]] = best, best.T

    def deepen(source: Any, tile: tuple[slice, slice]) -> None:
        present = share[tile[0]][:, None] * share[tile[1]]
        best = xp.maximum(scores[tile[0], tile[1]], evidence(squared_products(source, tile), present))
        scores[tile[0], tile[1]], scores[tile[1], tile[0]] = best, best.T

    def choose(_: None, block: range) -> np.ndarray:
        return to_host(xp.argpartition(-scores[block.start : block.stop], keep - 1, axis=1)[:, :keep])

    pool = workers.local() if xp is np else Workers(1)
    tiles, diagonal = _tiles(columns, (HOST_TILE if xp is np else DEVICE_TILE) // width), xp.arange(columns)
    pool.map(fill, None, tiles, "Screening")
    scores[diagonal, diagonal] = -1.0
    lonely = to_host(scores.max(1)) < 5 * np.log(columns)
    if len(some_rows) < rows and lonely.mean() > LONELY_SHARE:
        pool.map(deepen, xp.asarray(features[:, : affordable_breadth(columns, rows)]), tiles, "Screening")
        scores[diagonal, diagonal] = -1.0
    return np.sort(np.concatenate(pool.map(choose, None, pool.blocks(columns, 512))), axis=1)
