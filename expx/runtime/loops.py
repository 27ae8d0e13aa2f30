"""Inner loops over rows, shared by the kernels of several steps."""

import math

import numpy as np

from expx.runtime.kernels import kernel, subroutine

CACHE_LINE = 16  # In float32 numbers.
ROWS_PER_SUM = 2048  # Longer float32 sums lose digits, and leave the cache.


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(math.prod(shape) + CACHE_LINE, np.float32)
    return room[-room.ctypes.data // 4 % CACHE_LINE :][: math.prod(shape)].reshape(shape)


@subroutine
def interpolate_rows(tables: np.ndarray, position: np.ndarray, scale: np.ndarray, out: np.ndarray) -> None:
    """Fill row k of `out` with tables[k] at each position, times that position's scale; 0 where it is negative."""
    below, lower, upper = (
        np.empty(ROWS_PER_SUM, np.uint32),
        np.empty(ROWS_PER_SUM, np.float32),
        np.empty(ROWS_PER_SUM, np.float32),
    )
    for first in range(0, len(position), ROWS_PER_SUM):
        here, scales = position[first : first + ROWS_PER_SUM], scale[first:]
        for i in range(len(here)):
            where, share = max(here[i], np.float32(0.0)), scales[i] * np.float32(here[i] >= 0)
            below[i], upper[i] = np.int32(where), (where - np.floor(where)) * share
            lower[i] = share - upper[i]
        for k in range(len(out)):
            row = out[k, first:]
            for i in range(len(here)):
                row[i] = lower[i] * tables[k, below[i]] + upper[i] * tables[k, below[i] + np.uint32(1)]


@subroutine
def add_gram(rows: np.ndarray, length: int, sums: np.ndarray) -> None:
    """Add the upper triangle of rows[:, :length] · rows[:, :length]ᵀ to `sums`, which is three larger each way.

    For a few dozen rows, BLAS spends as long in packing them as this does in all.
    """
    last = len(rows) - 1
    for j in range(0, len(rows), 4):
        j1, j2, j3 = np.uint64(min(j + 1, last)), np.uint64(min(j + 2, last)), np.uint64(min(j + 3, last))
        for k in range(j, len(rows), 3):
            j0, k0, k1, k2 = np.uint64(j), np.uint64(k), np.uint64(min(k + 1, last)), np.uint64(min(k + 2, last))
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = np.float32(0.0)
            for i in range(np.uint64(length)):
                a, b, c, d = rows[j0, i], rows[j1, i], rows[j2, i], rows[j3, i]
                x, y, z = rows[k0, i], rows[k1, i], rows[k2, i]
                a0, a1, a2, b0, b1, b2 = a0 + a * x, a1 + a * y, a2 + a * z, b0 + b * x, b1 + b * y, b2 + b * z
                c0, c1, c2, d0, d1, d2 = c0 + c * x, c1 + c * y, c2 + c * z, d0 + d * x, d1 + d * y, d2 + d * z
            for at, part in enumerate((a0, a1, a2, b0, b1, b2, c0, c1, c2, d0, d1, d2)):
                sums[j + at // 3, k + at % 3] += part


@subroutine
def weighted_gram(rows: np.ndarray, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ_i weights[i] · rows[j, i] · rows[k, i] for j and k in `chosen`. No weight is negative."""
    count, size = len(chosen), 33 * CACHE_LINE
    sums, result = np.zeros((count + 3, count + 3)), np.empty((count, count))
    block, roots = np.empty((count, size), np.float32), np.empty(size, np.float32)
    for first in range(0, len(weights), size):
        here = weights[first : first + size]
        for i in range(len(here)):
            roots[i] = np.sqrt(max(here[i], np.float32(0.0)))
        for j in range(count):
            row = rows[chosen[j], first:]
            for i in range(len(here)):
                block[j, i] = roots[i] * row[i]
        add_gram(block, len(here), sums)
    for j in range(count):
        for k in range(count):
            result[j, k] = sums[min(j, k), max(j, k)]
    return result


@subroutine
def add_rows(weights: np.ndarray, chosen: np.ndarray, rows: np.ndarray, first: int, out: np.ndarray) -> None:
    """out += weights · rows[chosen, first:], skipping the weights that are zero."""
    t = u = v = w = np.uint64(0)
    a = b = c = d = np.float32(0.0)
    waiting, start = 0, np.uint64(first)
    for j in range(len(chosen)):
        if weights[j] != 0:
            t, u, v, w, a, b, c, d = np.uint64(chosen[j]), t, u, v, np.float32(weights[j]), a, b, c
            waiting += 1
        if waiting == 4 or (waiting and j == len(chosen) - 1):  # Four rows at a time keep the memory busy.
            for i in range(np.uint64(len(out))):
                at = start + i
                out[i] += a * rows[t, at] + b * rows[u, at] + c * rows[v, at] + d * rows[w, at]
            waiting = 0
            a = b = c = d = np.float32(0.0)


@kernel
def piecewise(nodes: np.ndarray, knots: int, values: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """out[k, i] = values[:, k] at x[i]: linear between the first `knots` nodes, and constant beyond them.

    The other nodes are atoms, with values of their own. NaN gives NaN.
    """
    below, part = np.empty(ROWS_PER_SUM, np.uint64), np.empty(ROWS_PER_SUM)
    last = np.uint64(knots - 1)
    for first in range(0, len(x), ROWS_PER_SUM):
        here, left = x[first : first + ROWS_PER_SUM], knots - 1
        below.fill(0)
        while left > 1:  # Bisecting for all the rows in step leaves no branch to guess.
            half = left // 2
            for i in range(len(here)):
                below[i] += np.uint64(half * (nodes[below[i] + np.uint64(half)] <= here[i]))
            left -= half
        for i in range(len(here)):
            low, high = nodes[below[i]], nodes[min(below[i] + np.uint64(1), last)]
            part[i] = 1.0 if here[i] >= high else 0.0 if here[i] <= low else (here[i] - low) / (high - low)
        for k in range(len(out)):
            row = out[k, first:]
            for i in range(len(here)):
                lower, upper = values[below[i], k], values[min(below[i] + np.uint64(1), last), k]
                row[i] = upper if part[i] == 1.0 else lower + part[i] * (upper - lower)
            for atom in range(knots, len(nodes)):
                for i in range(len(here)):
                    row[i] = values[atom, k] if here[i] == nodes[atom] else row[i]
