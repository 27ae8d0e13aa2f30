"""Each column's conditional density, as flat arrays, and the compiled steps that evaluate and draw from one.

With z the column's normal score, f(z | inputs) ∝ JohnsonSU(z; μ, σ, tail) · tilt(z). The location μ, log σ
and the tilt's natural parameter η are linear in the inputs. At the column's nodes the tilt is exp(bias + η·table).
Between them it is linear in the Johnson distribution function, so that its integral is a finite sum.
"""

from typing import NamedTuple

import numpy as np

from expx.density.chain.johnson import mass_between, rank_of, to_normal
from expx.density.chain.lanes import LANES, LOG_ROOT_TWO_PI, f32, normal_depth, normal_tail
from expx.runtime.kernels import subroutine
from expx.runtime.vectors import exp32, log32

Array = np.ndarray

# The inputs that every conditional has of its own. Those of other columns follow: z, then the curved features.
ONE, MEAN, BEND, VOLATILITY, SHARED_INPUTS = range(5)
# What the inputs move: η starts at TILT.
LOCATION, LOG_SCALE, TILT = range(3)

# A wild value acts on other columns as this normal score.
LARGEST_SCORE = 6.0
# BEND is the square of the Gaussian mean, up to this.
LARGEST_BEND = 9.0
LOG_SCALES = (-9.0, 1.5)
LOWEST_TILT = -30.0
# A gross error scores no lower than a Cauchy tail of this log weight, and a level no lower than this log mass.
WILD_LOG_WEIGHT, LEAST_LOG_MASS = -10.0, -20.0
# The squared residuals of other columns count as volatility beside this many of average size.
CALM_COLUMNS = 4.0


class Conditionals(NamedTuple):
    """Column s owns the nodes from `node_start[s]`, the inputs from `input_start[s]` and terms from `term_start[s]`.

    A segment runs from a node to the next. If it is an atom's interval, `atom_scores` has the z that stands for it,
    and otherwise NaN. `table` holds the column's features at its nodes, of which the tilt uses the first `tilted[s]`.
    A term adds `weights` × its input to its output.
    """

    node_start: Array
    nodes: Array
    atom_scores: Array
    bias: Array
    table: Array
    input_start: Array
    term_start: Array
    outputs: Array
    inputs: Array
    weights: Array
    tilted: Array
    tails: Array


class Workspace(NamedTuple):
    """The state of `LANES` rows. Every array ends in that axis.

    For each node of the column in hand: its tilt, its rank in the base, and the integral up to it. `ends` is scratch.
    """

    inputs: Array
    outputs: Array
    tilts: Array
    ranks: Array
    sums: Array
    ends: Array


@subroutine
def workspace(model: Conditionals) -> Workspace:
    most = 0
    for s in range(len(model.tilted)):
        most = max(most, model.node_start[s + 1] - model.node_start[s])
    return Workspace(
        np.zeros((model.input_start[-1], LANES), f32),
        np.zeros((TILT + model.table.shape[1], LANES), f32),
        np.zeros((most, LANES), f32),
        np.zeros((most, LANES), f32),
        np.zeros((most, LANES), f32),
        np.zeros((7, LANES), f32),
    )


@subroutine
def publish(model: Conditionals, s: int, z: Array, segment: Array, work: Workspace) -> None:
    """Set the inputs that column s gives to others. They are zero where `segment` is negative."""
    first, size = model.input_start[s], model.input_start[s + 1] - model.input_start[s]
    inputs, nodes, table = work.inputs, model.nodes, model.table
    for i in range(LANES if size else 0):
        inputs[first, i] = min(max(z[i], f32(-LARGEST_SCORE)), f32(LARGEST_SCORE)) if segment[i] >= 0 else f32(0)
    for i in range(LANES if size > 1 else 0):
        j, known = np.uint64(model.node_start[s] + max(segment[i], 0)), f32(segment[i] >= 0)
        k = j + np.uint64(1)
        t = known * min(max((z[i] - nodes[j]) / (nodes[k] - nodes[j] + f32(1e-12)), f32(0)), f32(1))
        for a in range(1, size):
            inputs[np.uint64(first + a), i] = (known - t) * table[j, a] + t * table[k, a]


@subroutine
def condition(model: Conditionals, s: int, work: Workspace) -> None:
    """Work out μ, σ and the tilt of column s. MEAN and VOLATILITY must be set, and `normalise` must follow."""
    inputs, outputs, size = work.inputs, work.outputs, model.tilted[s]
    for i in range(LANES):
        inputs[ONE, i], inputs[VOLATILITY, i] = 1, log32(inputs[VOLATILITY, i])
        inputs[BEND, i] = min(inputs[MEAN, i] * inputs[MEAN, i], f32(LARGEST_BEND))
    for a in range(TILT + size):
        for i in range(LANES):
            outputs[a, i] = 0
    for k in range(model.term_start[s], model.term_start[s + 1]):
        output, source, weight = np.uint64(model.outputs[k]), np.uint64(model.inputs[k]), model.weights[k]
        for i in range(LANES):
            outputs[output, i] += weight * inputs[source, i]
    for i in range(LANES):
        outputs[LOG_SCALE, i] = exp32(min(max(outputs[LOG_SCALE, i], f32(LOG_SCALES[0])), f32(LOG_SCALES[1])))
    if not size:
        return
    low, count = model.node_start[s], model.node_start[s + 1] - model.node_start[s]
    tilts, top = work.tilts, work.ends[0]
    for j in range(count):
        bias = model.bias[low + j]
        for i in range(LANES):
            tilts[j, i] = bias
        for a in range(size):
            feature = model.table[low + j, a]
            for i in range(LANES):
                tilts[j, i] += feature * outputs[TILT + a, i]
        for i in range(LANES):
            top[i] = tilts[j, i] if j == 0 or tilts[j, i] > top[i] else top[i]
    for j in range(count):
        for i in range(LANES):
            tilts[j, i] = exp32(max(tilts[j, i] - top[i], f32(LOWEST_TILT)))


@subroutine
def normalise(model: Conditionals, s: int, work: Workspace) -> None:
    """The rank of each node of a tilted column, and the integral up to it, at the present μ and σ."""
    if not model.tilted[s]:
        return
    low, count = model.node_start[s], model.node_start[s + 1] - model.node_start[s]
    location, scale, tail = work.outputs[LOCATION], work.outputs[LOG_SCALE], model.tails[s]
    tilts, ranks, sums = work.tilts, work.ranks, work.sums
    for i in range(LANES):
        ranks[0, i], ranks[count - 1, i], sums[0, i] = 1e-30, -1e-30, 0
    for j in range(1, count - 1):
        node = model.nodes[low + j]
        if node == model.nodes[low + j - 1]:
            for i in range(LANES):
                ranks[j, i] = ranks[j - 1, i]
            continue
        for i in range(LANES):
            ranks[j, i] = rank_of(to_normal(node, location[i], scale[i], tail)[0])
    for j in range(1, count):
        for i in range(LANES):
            mean_tilt = f32(0.5) * (tilts[j - 1, i] + tilts[j, i])
            sums[j, i] = sums[j - 1, i] + mass_between(ranks[j - 1, i], ranks[j, i]) * mean_tilt


@subroutine
def evaluate(model: Conditionals, s: int, z: Array, segment: Array, work: Workspace, out: Array) -> None:
    """The log-density of column s at z, or the log mass of its segment if that is an atom's."""
    low, last = model.node_start[s], model.node_start[s + 1] - model.node_start[s] - 1
    location, scale, tail = work.outputs[LOCATION], work.outputs[LOG_SCALE], model.tails[s]
    lower, upper, left, right = work.ends[0], work.ends[1], work.ends[2], work.ends[3]
    atom, here = work.ends[4], work.ends[5]
    for i in range(LANES):
        w, slope = to_normal(z[i], location[i], scale[i], tail)
        here[i], out[i] = w, f32(-LOG_ROOT_TWO_PI) - f32(0.5) * w * w - log32(slope)
    atoms = False
    for i in range(LANES):
        atom[i] = model.atom_scores[np.uint64(low + max(segment[i], 0))]
        atoms |= atom[i] == atom[i]
    if model.tilted[s]:
        for i in range(LANES):
            j = np.uint64(max(segment[i], 0))
            k = j + np.uint64(1)
            lower[i], upper[i] = work.ranks[j, i], work.ranks[k, i]
            left[i], right[i] = work.tilts[j, i], work.tilts[k, i]
        total = work.sums[last]
        for i in range(LANES):
            mass = mass_between(lower[i], upper[i]) + f32(1e-30)
            t = min(mass_between(lower[i], rank_of(here[i])) / mass, f32(1))
            tilt = log32(((f32(1) - t) * left[i] + t * right[i]) / total[i])
            out[i] = tilt + (log32(mass) if atom[i] == atom[i] else out[i])
    elif atoms:
        for i in range(LANES):
            j = np.uint64(low + max(segment[i], 0))
            lower[i], upper[i] = model.nodes[j], model.nodes[j + np.uint64(1)]
        for i in range(LANES):
            start = rank_of(to_normal(lower[i], location[i], scale[i], tail)[0])
            stop = rank_of(to_normal(upper[i], location[i], scale[i], tail)[0])
            out[i] = log32(mass_between(start, stop) + f32(1e-30)) if atom[i] == atom[i] else out[i]


@subroutine
def observe(model: Conditionals, s: int, z: Array, segment: Array, work: Workspace, out: Array) -> None:
    """As `evaluate`, but for an observed cell, which may be a gross error. It reads the atoms that `evaluate` found."""
    evaluate(model, s, z, segment, work, out)
    location, scale, atom = work.outputs[LOCATION], work.outputs[LOG_SCALE], work.ends[4]
    for i in range(LANES):
        miss = z[i] - location[i]
        wild = f32(WILD_LOG_WEIGHT) - log32(scale[i] + miss * miss / scale[i])
        out[i] = max(out[i], f32(LEAST_LOG_MASS) if atom[i] == atom[i] else wild)


@subroutine
def draw(model: Conditionals, s: int, noise: Array, work: Workspace, z: Array, segment: Array) -> None:
    """The quantiles of column s at which a standard normal has `noise`, and their segments."""
    low, last = model.node_start[s], model.node_start[s + 1] - model.node_start[s] - 1
    location, scale, tail = work.outputs[LOCATION], work.outputs[LOG_SCALE], model.tails[s]
    lower, upper, left, right = work.ends[0], work.ends[1], work.ends[2], work.ends[3]
    share, w = work.ends[4], work.ends[5]
    sums, passed = work.sums, work.ends[6]
    for i in range(LANES):
        w[i], passed[i] = noise[i], 0
    if model.tilted[s]:
        for i in range(LANES):
            rank = max(normal_tail(noise[i]), f32(3e-7))
            share[i] = (rank if noise[i] < 0 else f32(1) - rank) * sums[last, i]
        for inner in range(1, last):
            for i in range(LANES):
                passed[i] += f32(1) if sums[inner, i] < share[i] else f32(0)
        for i in range(LANES):
            j = np.uint64(passed[i])
            k = j + np.uint64(1)
            lower[i], upper[i] = work.ranks[j, i], work.ranks[k, i]
            left[i], right[i] = work.tilts[j, i], work.tilts[k, i]
            share[i] = (share[i] - sums[j, i]) / (sums[k, i] - sums[j, i])
        for i in range(LANES):
            r, a, b = min(max(share[i], f32(1e-4)), f32(1 - 1e-4)), left[i], right[i]
            t = r * (a + b) / (a + np.sqrt((f32(1) - r) * a * a + r * b * b))
            mass = mass_between(lower[i], upper[i])
            below, above = lower[i] + t * mass, (f32(1) - t) * mass - upper[i]
            in_lower_half = (lower[i] > 0) & ((upper[i] > 0) | (below < f32(0.5)))
            depth = normal_depth(min(max(below if in_lower_half else above, f32(1e-20)), f32(0.5)))
            w[i] = -depth if in_lower_half else depth
    for i in range(LANES):
        growth = exp32(tail * w[i])
        z[i] = location[i] + scale[i] * f32(0.5) * (growth - f32(1) / growth) / tail
    for inner in range(1, 0 if model.tilted[s] else last):
        node = model.nodes[low + inner]
        for i in range(LANES):
            passed[i] += f32(1) if node <= z[i] else f32(0)
    for i in range(LANES):
        segment[i] = np.int32(passed[i])
        j = np.uint64(low + segment[i])
        score = model.atom_scores[j]
        z[i] = score if score == score else min(max(z[i], model.nodes[j]), model.nodes[j + np.uint64(1)])
