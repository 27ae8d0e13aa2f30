"""Bringing a pseudo-likelihood fit's joint distribution back to the data's marginals.

Pseudo-likelihood sees each conditional only near the rows. On strongly coupled columns its small errors add up: the
joint may give the wrong shares to its modes, or put nearly all its mass where every column is extreme. So the base
measures are moved by Monte Carlo maximum likelihood, and if a spurious mode outlasts that, the edges are weakened.
Both cost the conditionals little. A connected group of columns whose marginals are right is left as it is.
"""

import numpy as np

from expx.density.census import Census, Chains, Count
from expx.density.field import Field
from expx.density.traps import lower_traps
from expx.workers import Workers

# Each pair is the step in a direction of no variance, and the most that a log-density may move at once.
LEAP = (0.5, 1.0)
CREEP = (0.04, 0.2)
MAX_LEAPS = 12
PATIENCE = 3
CREEPS = 40
# The χ² distance that marks a spurious mode: a marginal that is merely too narrow stays below it.
SPURIOUS = 1.0
WEAKENING = 0.98
MAX_WEAKENINGS = 25


def calibrate(field: Field, shares: np.ndarray, workers: Workers) -> Field:
    """A field near `field` whose marginals are close to `shares`."""
    if not len(field.theta):
        return field
    census = Census(field, shares, workers)
    chains = census.anneal(field)
    count = census.count(field, chains)
    if count.errors.any() and census.crowded:
        field = _creep(field, chains, census.groups_of(count.errors > 0), census)
        chains = census.anneal(field)
        count = census.count(field, chains)
    elif count.errors.any():
        field, chains, count = _leap(field, chains, count, census)
    return lower_traps(_weaken(field, chains, count, census), shares, chains[0][0], census)


def _leap(field: Field, chains: Chains, count: Count, census: Census) -> tuple[Field, Chains, Count]:
    """Long steps, each judged by freshly annealed chains, whose weights know the shares of the modes."""
    best, stalled = (field, chains, count), 0
    for _ in range(MAX_LEAPS):
        field = _step(field, count, census.groups_of(count.errors > 0), census, *LEAP)
        chains = census.anneal(field)
        count = census.count(field, chains)
        stalled += 1
        if count.errors.sum() < best[2].errors.sum():
            best, stalled = (field, chains, count), 0
        if not count.errors.any() or stalled == PATIENCE:
            break
    return best


def _creep(field: Field, chains: Chains, moving: np.ndarray, census: Census) -> Field:
    """Short steps that the chains follow, averaged. Among many columns a long one swaps one wrong mode for another."""
    total = np.zeros(len(field.log_mass))
    for step in range(CREEPS):
        field = _step(field, census.count(field, chains, snapshots=1), moving, census, *CREEP)
        if step >= CREEPS // 2:
            total += field.log_mass
    return field.varied(field.theta, total / (CREEPS - CREEPS // 2))


def _step(field: Field, count: Count, moving: np.ndarray, census: Census, size: float, largest: float) -> Field:
    """A damped Newton step of the likelihood in the base measures of the `moving` columns."""
    used = np.repeat(moving, census.sizes)
    means, spread, change = count.means[used], count.spread[used], np.zeros(len(used))
    # (S Sᵀ + I / size)⁻¹ means, solved on the smaller side of S.
    if len(spread) <= spread.shape[1]:
        change[used] = np.linalg.solve(spread @ spread.T + np.eye(len(means)) / size, means)
    else:
        inner = spread.T @ spread + np.eye(spread.shape[1]) / size
        change[used] = size * (means - spread @ np.linalg.solve(inner, means @ spread))
    move = census.basis @ change
    reach = np.maximum.reduceat(np.abs(move), field.node_start[:-1])
    move *= np.repeat(largest / np.maximum(reach, largest), np.diff(field.node_start))
    return field.varied(field.theta, field.log_mass - move)


def _weaken(field: Field, chains: Chains, count: Count, census: Census) -> Field:
    """Move each group that has a spurious mode towards independence, until its chains have left, and one step more."""
    before = np.zeros(len(field.grids), bool)
    for _ in range(MAX_WEAKENINGS):
        failing = census.gaps.loopy[0] & census.groups_of(count.distances > SPURIOUS)
        if not (failing | before).any():
            break
        factor, before = np.where(failing | before, WEAKENING, 1.0), failing
        log_mass = field.reference + np.repeat(factor, np.diff(field.node_start)) * (field.log_mass - field.reference)
        field = field.varied(field.theta * factor[field.edges[field.wiring.edge, 0]], log_mass)
        count = census.count(field, chains)
    return field
