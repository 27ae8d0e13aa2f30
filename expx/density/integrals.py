"""Integrating the missing cells out of a pairwise density: exactly on trees, and by annealing elsewhere."""

import numpy as np

from expx.density.chains import Block, group_log_weights, new_counters, run_all, schedule
from expx.density.estimate import Estimate
from expx.density.field import Field
from expx.density.gaps import Gaps, find_gaps
from expx.density.loops import eliminate
from expx.workers import Workers

# Every integral uses this seed, so a score depends neither on the batch nor on the run.
SEED = 0
PARTITION_BLOCKS = 2
FIRST_STEPS = 64
TARGET_ERROR = 0.002
# Annealing for the log-partition stops growing at this many cell updates for each chain.
PARTITION_UPDATES = 100_000


def log_partition(field: Field, workers: Workers) -> Estimate:
    """log ∫ exp(field), with more annealing steps until the error is small or the budget is spent."""
    gaps = find_gaps(field.neighbours, np.ones((1, len(field.grids)), bool))
    features = np.zeros((field.wiring.first[-1], 1))
    exact = float(_exact_parts(field, gaps, features)[0])
    if not gaps.loopy.any():
        return Estimate(exact, 0.0)
    rng = np.random.default_rng(SEED)
    most = max(int(PARTITION_UPDATES / field.work(gaps.loopy[0])), FIRST_STEPS)
    steps = FIRST_STEPS if most > 8 * FIRST_STEPS else most
    while True:
        loopy = anneal(field, features, gaps.loopy[0], gaps.group[0], steps, PARTITION_BLOCKS, rng, workers)
        if loopy.standard_error <= TARGET_ERROR or steps == most:
            return Estimate(exact + loopy.value, loopy.standard_error)
        steps = int(min(most, steps * max(2, 1.5 * (loopy.standard_error / TARGET_ERROR) ** 2)))


def anneal(
    field: Field,
    features: np.ndarray,
    free: np.ndarray,
    group: np.ndarray,
    steps: int,
    n_blocks: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Estimate:
    """The log integral over the `free` columns, given one column of `features` for the others."""
    blocks = [Block.start(features, free[:, None], new_counters(rng)) for _ in range(n_blocks)]
    run_all(field, blocks, schedule(field, steps), workers)
    log_weights, _ = group_log_weights(blocks, group)
    top = log_weights.max(axis=1)
    weights = np.exp(log_weights - top[:, None])
    means = weights.mean(axis=1)
    # The delta method is too hopeful when a few weights dominate; the spread of the log weights is not.
    spread = np.maximum(weights.var(axis=1, ddof=1) / means**2, np.expm1(np.minimum(log_weights.var(axis=1), 4)))
    value = (top + np.log(means)).sum() + field.reference_log_partitions[free].sum()
    return Estimate(float(value), float(np.sqrt(spread.sum() / weights.shape[1])))


def log_marginal(field: Field, values: np.ndarray, workers: Workers) -> np.ndarray:
    """For each row, log ∫ exp(field) over its missing cells."""
    features = field.features(values)
    # Sums run along contiguous rows, so that they round alike in every batch.
    pairs = np.ascontiguousarray((features * (field.matrix @ features)).T).sum(axis=1) / 2
    result = np.nansum(field.log_base(values), axis=1) + pairs
    missing = np.isnan(values)
    partial = np.flatnonzero(missing.any(axis=1))
    if not len(partial):
        return result
    gaps, features = find_gaps(field.neighbours, missing[partial]), features[:, partial]
    result[partial] += _exact_parts(field, gaps, features)

    def loopy_part(_: None, i: int) -> float:
        free, rng = gaps.loopy[i], np.random.default_rng(SEED)
        return anneal(field, features[:, i, None], free, gaps.group[i], row_steps(free), 1, rng, Workers(1)).value

    loopy = np.flatnonzero(gaps.loopy.any(axis=1))
    result[partial[loopy]] += workers.map(loopy_part, None, loopy.tolist(), "Integrating out missing cells")
    return result


def row_steps(free: np.ndarray) -> int:
    """The annealing steps for one row's missing cells."""
    return int(min(16 + free.sum(), 256))


def _exact_parts(field: Field, gaps: Gaps, features: np.ndarray) -> np.ndarray:
    eta = field.matrix @ features
    result = np.zeros(features.shape[1])
    for s in np.flatnonzero(gaps.alone.any(axis=0)).tolist():
        rows = gaps.alone[:, s]
        result[rows] += field.log_partitions(s, eta[field.wiring.own(s), rows])
    for i in np.flatnonzero(gaps.tree.any(axis=1)).tolist():
        coarse, fine = (pass_messages(level, gaps, i, eta[:, i])[0] for level in (field, field.finer))
        # Interpolating the messages errs by the square of the spacing, which Richardson's extrapolation removes.
        result[i] += (4 * fine - coarse) / 3
    return result


def pass_messages(field: Field, gaps: Gaps, row: int, eta: np.ndarray) -> tuple[float, np.ndarray]:
    """The log integral over one row's trees, and the log masses with each column's subtree integrated in."""
    coupling, _, log_mass = field.single
    log_mass, order = log_mass.copy(), gaps.order[row]
    total = eliminate(field.packed, coupling, log_mass, eta.astype(np.float32), order[order >= 0], gaps.parent[row])
    return total, log_mass
