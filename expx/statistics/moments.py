"""Cross-moments of many features: the Gram matrix, and the screening of pairs. Both run on NumPy or CuPy."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from expx.devices import to_host
from expx.workers import Workers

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


def screen_pairs(features: np.ndarray, observed: np.ndarray, keep: int, workers: Workers, xp: Any = np) -> np.ndarray:
    """For each column, the `keep` others that look most dependent on it.

    `features` is (p, q, n), orthonormal within a column, with the likeliest statistics first and scaled so that
    cross-products are z-scores on complete data. A pair's score is its best evidence among the first feature, the
    second, the first few and all q, so that no (p·q)² matrix is ever held.
    """
    columns, width, _ = features.shape
    on_device, share = xp.asarray(features), xp.asarray(observed, dtype=np.float32)
    scores = xp.empty((columns, columns), np.float32)

    def evidence(squares: Any, degrees: int) -> Any:
        """Chernoff's bound turns a χ² into the square of a z-score with about the same tail."""
        ratio = xp.maximum(squares / degrees, 1.0)
        return degrees * (ratio - 1 - xp.log(ratio))

    def fill(_: None, tile: tuple[slice, slice]) -> None:
        left, right = (on_device[span].transpose(1, 0, 2).reshape(-1, features.shape[2]) for span in tile)
        squares = _product(left, left if tile[0] == tile[1] else right).reshape(width, len(left) // width, width, -1)
        squares *= squares
        present = share[tile[0]][:, None] * share[tile[1]]
        best = xp.maximum(squares[0, :, 0], squares[1, :, 1] - 2) / present
        for lead in {min(3, width), width}:
            best = xp.maximum(best, evidence(squares[:lead, :, :lead].sum(0).sum(1) / present, lead**2) + 1)
        scores[tile[0], tile[1]], scores[tile[1], tile[0]] = best, best.T

    def choose(_: None, block: range) -> np.ndarray:
        rows = scores[block.start : block.stop]
        rows[xp.arange(len(block)), xp.arange(block.start, block.stop)] = -1.0
        return to_host(xp.argpartition(-rows, keep - 1, axis=1)[:, :keep])

    pool = workers.local() if xp is np else Workers(1)
    pool.map(fill, None, _tiles(columns, (HOST_TILE if xp is np else DEVICE_TILE) // width), "Screening")
    return np.sort(np.concatenate(pool.map(choose, None, pool.blocks(columns, 512))), axis=1)
