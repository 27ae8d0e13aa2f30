"""Modes in the far tails, which chains seldom find although they may hold nearly all of a fitted density's mass.

Probes start with every column at an extreme. Where a cluster of columns stays there, its weight beside the ordinary
chains is estimated by mean field, and those tails are lowered until it is about as rare as such rows are in the data.
"""

import numpy as np

from expx.density.census import Census
from expx.density.chains import Block, new_counters
from expx.density.field import Field
from expx.density.gaps import find_gaps
from expx.density.loops import LANES

# A tail starts where this share of the rows lies beyond.
TAIL = 0.05
SNAPSHOTS = 5
SNAPSHOT_SWEEPS = 4
SMALLEST_CLUSTER = 3
# A cluster may be this many nats more likely than its rows are, which is about the error of the estimate.
MARGIN = 2.0
MAX_ROUNDS = 10


def lower_traps(field: Field, shares: np.ndarray, ordinary: Block, census: Census) -> Field:
    """`field`, with no tail mode that outweighs the data's rows there. `ordinary` holds chains of typical rows."""
    loopy = census.gaps.loopy[0]
    depth = np.concatenate([_depth(field, s, shares) for s in range(len(loopy))])
    column = np.repeat(np.arange(len(loopy)), np.diff(field.node_start))
    if not depth[loopy[column]].any():
        return field
    usual = _log_weights(field, ordinary).mean(axis=1, keepdims=True)
    probes = Block.start(_extremes(field, census.rng), loopy[:, None], new_counters(census.rng))
    for _ in range(MAX_ROUNDS):
        depths = np.empty((SNAPSHOTS, *probes.node.shape))
        for snapshot in depths:
            probes.run(field, np.ones(SNAPSHOT_SWEEPS + 1), reflection=0.0)
            snapshot[:] = depth[probes.node + field.node_start[:-1, None]] * loopy[:, None]
        stuck, mean_depth = np.abs(np.sign(depths).sum(axis=0)) == SNAPSHOTS, depths.mean(axis=0)
        gains, clusters = _log_weights(field, probes) - usual, find_gaps(field.neighbours, stuck.T).group
        found = []
        for lane, labels in enumerate(clusters):
            for label in np.flatnonzero(np.bincount(labels + 1)[1:] >= SMALLEST_CLUSTER):
                members = labels == label
                allowed = np.log(TAIL) - np.median(np.abs(mean_depth[members, lane])) + MARGIN
                found.append((lane, members, gains[members | (field.neighbours @ members > 0), lane].sum() - allowed))
        push, probed = np.zeros(len(depth)), np.zeros(len(depth))
        for lane, members, excess in found:
            reach = np.clip(depth / np.where(members, mean_depth[:, lane], np.inf)[column], 0, 1)
            push, probed = push + reach * excess / members.sum(), probed + (reach > 0)
        # Probes in one mode are so many noisy estimates of its weight.
        push = np.maximum(push, 0) / np.maximum(probed, 1)
        if push.max() < 0.05:
            break
        field = field.varied(field.theta, field.log_mass - push)
    return field


def _depth(field: Field, s: int, shares: np.ndarray) -> np.ndarray:
    """For each node, by how many nats rows are rarer beyond it than at the start of a tail; negative in the lower."""
    grid, own = field.grids[s], shares[field.nodes(s)]
    depth, count = np.zeros(grid.size), len(grid.knots)
    if grid.measure in ("line", "counts"):
        below, above = own[:count].cumsum(), own[:count][::-1].cumsum()[::-1]
        depth[:count] = np.log(np.clip(below, 1e-12, TAIL) / np.clip(above, 1e-12, TAIL))
    return depth


def _extremes(field: Field, rng: np.random.Generator) -> np.ndarray:
    """Statistics for each lane: every column at its lowest, at its highest, or at either by chance."""
    upper = rng.random((len(field.grids), LANES)) < np.resize([0, 1, 0.5], LANES)
    return np.vstack(
        [grid.statistic.values[side * (len(grid.knots) - 1)].T for grid, side in zip(field.grids, upper, strict=True)]
    )


def _log_weights(field: Field, block: Block) -> np.ndarray:
    """Each column's term in the mean-field log weight of the mode that each chain is in."""
    eta, own = field.matrix @ block.features, field.wiring.own
    pairs = eta * block.features / 2
    return np.array([field.log_partitions(s, eta[own(s)]) - pairs[own(s)].sum(axis=0) for s in range(len(field.grids))])
