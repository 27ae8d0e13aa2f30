"""Compiled loops over the conditionals of one column, for `LANES` chains at a time.

With the lanes innermost, every sum over a column's nodes becomes vector arithmetic in single precision.
"""

from typing import Any

import numpy as np
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from expx.runtime.kernels import kernel, subroutine
from expx.runtime.vectors import exp32, log32
from expx.simulation.layout import Packed

Array = np.ndarray
f32 = np.float32

LANES = 64


def _allocate(_: Any) -> Any:
    """Room for one value a lane. The compiler knows that nothing else points there, and keeps it in registers."""

    def build(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float32), size=LANES)

    return types.CPointer(types.float32)(), build


_stack: Any = intrinsic(_allocate)


@subroutine
def _logits(table: Array, log_mass: Array, eta: Array, out: Array, top: Array) -> None:
    """out[k, i] = log_mass[k] + Σ_a table[a, k] η[a, i], with its maximum over k in `top`."""
    size, count = table.shape
    eta0, eta1, eta2 = carray(_stack(), LANES), carray(_stack(), LANES), carray(_stack(), LANES)
    peak = carray(_stack(), LANES)
    for a in range(0, max(size, 1), 3):
        for i in range(LANES):
            eta0[i] = eta[a, i] if a < size else f32(0)
            eta1[i] = eta[a + 1, i] if a + 1 < size else f32(0)
            eta2[i] = eta[a + 2, i] if a + 2 < size else f32(0)
            peak[i] = -np.inf
        for k in range(count):
            b0 = table[a, k] if a < size else f32(0)
            b1 = table[a + 1, k] if a + 1 < size else f32(0)
            b2 = table[a + 2, k] if a + 2 < size else f32(0)
            base = log_mass[k]
            for i in range(LANES):
                value = (out[k, i] if a else base) + b0 * eta0[i] + b1 * eta1[i] + b2 * eta2[i]
                out[k, i] = value
                peak[i] = value if value > peak[i] else peak[i]
    for i in range(LANES):
        top[i] = peak[i]


@subroutine
def _table_of(packed: Packed, s: int) -> Array:
    shape = (packed.first[s + 1] - packed.first[s], packed.node_start[s + 1] - packed.node_start[s])
    return packed.table[packed.table_start[s] : packed.table_start[s + 1]].reshape(shape)


@subroutine
def _cumulate(packed: Packed, s: int, log_mass: Array, eta: Array, logits: Array, sums: Array, top: Array) -> None:
    """Exact masses of column s: `sums[k + 1] − sums[k]` is that of node k and the next interval, over exp(top)."""
    table, low = _table_of(packed, s), packed.node_start[s]
    count = table.shape[1]
    _logits(table, log_mass, eta, logits, top)
    peak, here, mass = carray(_stack(), LANES), carray(_stack(), LANES), carray(_stack(), LANES)
    total, there = carray(_stack(), LANES), carray(_stack(), LANES)
    for i in range(LANES):
        peak[i], here[i], total[i] = top[i], logits[0, i], 0
        mass[i], sums[0, i] = exp32(here[i] - peak[i]), 0
    for k in range(count):
        point, left, right = packed.point[low + k], packed.left[low + k], packed.right[low + k]
        shift, following = packed.shift[low + k], min(k + 1, count - 1)
        for i in range(LANES):
            there[i] = logits[following, i]
        for i in range(LANES):
            rise, next_mass = there[i] - here[i] + shift, exp32(there[i] - peak[i])
            a, b = left * mass[i], right * next_mass
            flat = (a + b) * (f32(0.5) - rise * rise * f32(1 / 24))
            total[i] += point * mass[i] + (flat if abs(rise) < f32(0.1) else abs((b - a) / rise))
            sums[k + 1, i], here[i], mass[i] = total[i], there[i], next_mass


@subroutine
def _log_partitions(packed: Packed, s: int, log_mass: Array, eta: Array) -> Array:
    """The exact log-partition of column s, whose nodes have `log_mass`, at each of η's (statistics, rows)."""
    (size, rows), count = eta.shape, len(log_mass)
    logits, sums = np.empty((count, LANES), f32), np.empty((count + 1, LANES), f32)
    block, top, result = np.zeros((size, LANES), f32), np.empty(LANES, f32), np.empty(rows)
    for start in range(0, rows, LANES):
        used = min(LANES, rows - start)
        for a in range(size):
            for i in range(used):
                block[a, i] = eta[a, start + i]
        _cumulate(packed, s, log_mass, block, logits, sums, top)
        for i in range(used):
            result[start + i] = np.float64(top[i]) + np.log(sums[count, i])
    return result


@kernel
def eliminate(packed: Packed, coupling: Array, log_mass: Array, order: Array, parent: Array) -> None:
    """Integrate out the trees in `order`, leaves first, and add each column's message to its parent's `log_mass`."""
    for s in order:
        t, first = parent[s], packed.first[s]
        if t < 0:
            continue
        above = _table_of(packed, t)
        eta = np.zeros((packed.first[s + 1] - first, above.shape[1]), f32)
        for a in range(len(eta)):
            for j in range(packed.indptr[first + a], packed.indptr[first + a + 1]):
                if packed.first[t] <= packed.indices[j] < packed.first[t + 1]:
                    for k in range(eta.shape[1]):
                        eta[a, k] += coupling[j] * above[packed.indices[j] - packed.first[t], k]
        message = _log_partitions(packed, s, log_mass[packed.node_start[s] : packed.node_start[s + 1]], eta)
        # Without its level, single precision holds the message's shape.
        for k in range(len(message)):
            log_mass[packed.node_start[t] + k] += message[k] - message[len(message) // 2]


@subroutine
def _uniforms(counters: Array, out: Array) -> None:
    """Two uniform numbers in (0, 1) for each lane, from that lane's SplitMix64 stream."""
    for i in range(LANES):
        z = counters[i] = counters[i] + np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
        out[0, i] = (f32(np.int32(z >> np.uint64(41))) + f32(0.5)) * f32(2.0**-23)
        out[1, i] = (f32(np.int32(z & np.uint64(2**23 - 1))) + f32(0.5)) * f32(2.0**-23)


@kernel
def gibbs(
    packed: Packed, coupling: Array, reference: Array, log_mass: Array, order: Array, free: Array, betas: Array,
    reflection: float, counters: Array, features: Array, fields: Array, node: Array, trace: Array,
) -> None:  # fmt: skip
    """Sweep the `free` cells of one block of chains in `order`, once for each step from one of `betas` to the next.

    At β the log-density is reference + β U, where U = log_mass − reference + the pair terms. For each column `trace`
    holds the fraction of the interval (−1 on a node), its own term of U, the change in U that its moves have made,
    and that change integrated over β: summed over columns, the last is the log importance weight. With probability
    `reflection` a move goes to the mirror quantile of its conditional, which speeds up slow drifts.
    """
    indptr, indices = packed.indptr, packed.indices
    most_nodes, most_statistics = 0, 0
    for s in order:
        most_nodes = max(most_nodes, packed.node_start[s + 1] - packed.node_start[s])
        most_statistics = max(most_statistics, packed.first[s + 1] - packed.first[s])
    logits, sums = np.empty((most_nodes, LANES), f32), np.empty((most_nodes + 1, LANES), f32)
    base, eta = np.empty(most_nodes, f32), np.empty((most_statistics, LANES), f32)
    top, noise, drawn = np.empty(LANES, f32), np.empty((2, LANES), f32), np.empty((4, LANES), f32)
    total, target, below = carray(_stack(), LANES), carray(_stack(), LANES), carray(_stack(), LANES)
    for sweep in range(1, len(betas)):
        beta, advance = f32(betas[sweep]), f32(betas[sweep] - betas[sweep - 1])
        mirrored = f32(reflection if beta > 0 else 0)
        for s in order:
            table, first, low = _table_of(packed, s), packed.first[s], packed.node_start[s]
            size, count = table.shape
            for a in range(size):
                for i in range(LANES):
                    total[i] = 0
                for j in range(indptr[first + a], indptr[first + a + 1]):
                    theta, other = coupling[j], np.uint64(indices[j])
                    for i in range(LANES):
                        total[i] += theta * features[other, i]
                for i in range(LANES):
                    fields[first + a, i], eta[a, i] = total[i], beta * total[i]
            for k in range(count):
                base[k] = reference[low + k] + beta * (log_mass[low + k] - reference[low + k])
            _cumulate(packed, s, base, eta, logits, sums, top)
            _uniforms(counters, noise)
            for i in range(LANES):
                u, now = noise[0, i], np.uint32(node[s, i])
                mirror = sums[count, i] - sums[now, i] - u / mirrored * (sums[now + np.uint32(1), i] - sums[now, i])
                fresh = sums[count, i] * (u - mirrored) / (f32(1) - mirrored)
                target[i], below[i] = mirror if u < mirrored else fresh, 0
            for k in range(1, count):
                for i in range(LANES):
                    below[i] += f32(1) if sums[k, i] < target[i] else f32(0)
            for i in range(LANES):  # Looking up comes apart from the arithmetic, which can then be vectorised.
                at = np.uint32(below[i])
                after, here = np.uint32(min(at + 1, count - 1)), np.uint64(low + at)
                drawn[0, i], drawn[1, i] = logits[at, i] - top[i], logits[after, i] - logits[at, i] + packed.shift[here]
                drawn[2, i], drawn[3, i] = packed.point[here] / (sums[at + 1, i] - sums[at, i]), packed.left[here]
            for i in range(LANES):
                share = drawn[2, i] * exp32(drawn[0, i]) if drawn[2, i] > 0 else f32(0)
                u, rise = (noise[1, i] - share) / (f32(1) - share), drawn[1, i]
                fall = max(abs(rise), f32(0.01))
                fraction = min(-log32(f32(1) - min(max(u, f32(0)), f32(1)) * (f32(1) - exp32(-fall))) / fall, f32(1))
                fraction = max(fraction, f32(0))
                inside = (share < 1) & (u >= 0) & ((drawn[3, i] > 0) | (not drawn[2, i] > 0))
                target[i] = (f32(1) - fraction if rise > 0 else fraction) if inside else f32(-1)
            for i in range(LANES):
                if not free[s, i]:
                    continue
                at, fraction = np.uint32(below[i]), target[i]
                after, here = np.uint32(min(at + 1, count - 1)), np.uint64(low + at)
                t, there = max(fraction, f32(0)), np.uint64(low + after)
                own = (f32(1) - t) * (log_mass[here] - reference[here]) + t * (log_mass[there] - reference[there])
                change = own - trace[1, s, i]
                for a in range(size):
                    value, row = table[a, at] + t * (table[a, after] - table[a, at]), np.uint64(first + a)
                    change += fields[row, i] * (value - features[row, i])
                    features[row, i] = value
                node[s, i], trace[0, s, i], trace[1, s, i] = at, fraction, own
                trace[3, s, i] += advance * trace[2, s, i]
                trace[2, s, i] += change
