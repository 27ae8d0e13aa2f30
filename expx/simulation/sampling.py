"""Drawing rows from a pairwise density: exactly on trees, and elsewhere from chains that check their own mixing."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from expx.runtime.workers import Workers
from expx.simulation.chains import Block, group_log_weights, new_counters, run_all, schedule, tempered
from expx.simulation.components import Components, find_components
from expx.simulation.field import Field
from expx.simulation.gibbs import LANES, eliminate

FEWEST_BLOCKS = 2
# More chains than the fewest are run while they hold no more than this many cells in all.
CHAIN_CELLS = 40_000
ANNEALING_STEPS = 96
# Draws count as independent once no statistic, nor any leading direction, keeps more correlation than this.
MEMORY = 0.1
DIRECTIONS = 3
SHORTEST_LAG = 4
LONGEST_LAG = 256
# Cell updates to spend, at most, on each chain's annealing when the chains cannot move between modes.
ANNEALING_UPDATES = 20_000
LEAST_EFFICIENCY = 0.25


def draw(field: Field, n: int, rng: np.random.Generator, workers: Workers) -> np.ndarray:
    """n rows of the density."""
    parts, values = find_components(field.edges, len(field.grids)), np.empty((n, len(field.grids)))
    if not parts.loopy.all():
        finer = field.finer()
        _write(finer, _ancestral(finer, n, parts, rng, workers), ~parts.loopy, values)
    if parts.loopy.any():
        _write(field, _markov(field, n, parts, rng, workers), parts.loopy, values)
    return values


Draws = Iterator[tuple[np.ndarray, np.ndarray]]


def _write(field: Field, draws: Draws, free: np.ndarray, values: np.ndarray) -> None:
    """Turn batches of (nodes, fractions) into the `free` columns of `values`."""
    node, fraction = (np.empty(values.shape[::-1], dtype) for dtype in (np.int32, np.float32))
    done = 0
    while done < len(values):
        nodes, fractions = (part[:, : len(values) - done] for part in next(draws))
        node[:, done : done + nodes.shape[1]], fraction[:, done : done + nodes.shape[1]] = nodes, fractions
        done += nodes.shape[1]
    for s in np.flatnonzero(free):
        values[:, s] = field.grids[s].values_at(node[s], fraction[s])


def positions(blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
    return np.hstack([block.node for block in blocks]), np.hstack([block.fraction for block in blocks])


def _ancestral(field: Field, n: int, parts: Components, rng: np.random.Generator, workers: Workers) -> Draws:
    """Exact draws: one sweep from the roots down, in which a child not yet drawn acts only through its message."""
    log_mass = field.single[2].copy()
    eliminate(field.packed, field.single[0], log_mass, parts.order, parts.parent)
    order = np.concatenate([np.flatnonzero(parts.alone), parts.order[::-1]])

    def sweep(_: None, counters: np.ndarray) -> Block:
        block = Block.start(field, ~parts.loopy, counters)
        return block.run(field, np.ones(2), reflection=0.0, order=order, log_mass=log_mass)

    count = min(-(-n // LANES), 16)
    while True:
        yield positions(workers.map(sweep, None, [new_counters(rng) for _ in range(count)]))


def _markov(field: Field, n: int, parts: Components, rng: np.random.Generator, workers: Workers) -> Draws:
    free, group = parts.loopy, parts.group

    def annealed(count: int, steps: int) -> tuple[list[Block], float]:
        blocks = [Block.start(field, free, new_counters(rng)) for _ in range(count)]
        run_all(field, blocks, schedule(field, steps), workers)
        return blocks, _resample(field, blocks, group, rng)

    count = max(FEWEST_BLOCKS, min(max(-(-n // LANES), 4), int(CHAIN_CELLS / (LANES * field.work(free)))))
    blocks, _ = annealed(count, ANNEALING_STEPS)
    lag = _forget(field, blocks, workers)
    # Chance hides a correlation of about MEMORY among few chains, so leave half as long again between draws.
    lag += lag // 2

    def thinned() -> Draws:
        while True:
            run_all(field, blocks, np.ones(lag + 1), workers)
            yield positions(blocks)

    def independent() -> Draws:
        """The chains stay in their modes, so every draw is annealed afresh and the weights share out the modes."""
        steps = int(np.clip(ANNEALING_UPDATES / field.work(free), 2 * ANNEALING_STEPS, 1024))
        size = min(max(-(-n // LANES), 8), max(FEWEST_BLOCKS, 50 * CHAIN_CELLS // (LANES * len(free))))
        warned = False
        while True:
            fresh, efficiency = annealed(size, steps)
            if efficiency < LEAST_EFFICIENCY and not warned:
                warned = True
                warnings.warn(
                    f"The sampler's chains did not mix in {2 * LONGEST_LAG} sweeps, and annealing left about "
                    f"{efficiency:.0%} of the draws independent. The shares of the model's modes may be inaccurate.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
            run_all(field, fresh, np.ones(17), workers)
            yield positions(fresh)

    return thinned() if lag else independent()


def _resample(field: Field, blocks: list[Block], group: np.ndarray, rng: np.random.Generator) -> float:
    """Give each group of columns equal weights by systematic resampling; return the lowest effective share."""
    log_weights, index = group_log_weights(blocks, group)
    weights = tempered(log_weights)
    chains = weights.shape[1]
    picks = [row.cumsum().searchsorted((rng.permutation(chains) + rng.random()) / chains) for row in weights]
    source = np.tile(np.arange(chains), (len(group), 1))
    source[blocks[0].free[:, 0]] = np.minimum(picks, chains - 1)[index]
    node = np.take_along_axis(np.hstack([block.node for block in blocks]), source, axis=1)
    source = np.repeat(source, np.diff(field.wiring.first), axis=0)
    features = np.take_along_axis(np.hstack([block.features for block in blocks]), source, axis=1)
    for b, block in enumerate(blocks):
        lanes = slice(b * LANES, (b + 1) * LANES)
        block.node[:], block.features[:] = node[:, lanes], features[:, lanes]
    return float(1 / (chains * (special.softmax(log_weights, axis=1) ** 2).sum(axis=1).max()))


def _forget(field: Field, blocks: list[Block], workers: Workers) -> int:
    """Run the chains until they forget where they were. Return the sweeps that this takes, or 0 if they never do."""
    free = np.repeat(blocks[0].free[:, 0], np.diff(field.wiring.first))

    def standardised() -> np.ndarray:
        return _standardised(np.hstack([block.features[free] for block in blocks]).astype(float))

    # The first sweeps part the copies that resampling made, and show which directions vary most.
    run_all(field, blocks, np.ones(9), workers)
    before = standardised()
    directions = _leading_directions(before)
    chains, lag = before.shape[1], SHORTEST_LAG
    while lag <= LONGEST_LAG:
        run_all(field, blocks, np.ones(lag + 1), workers)
        after = standardised()
        leading = (_standardised(directions @ before) * _standardised(directions @ after)).mean(axis=1)
        each = (before * after).mean(axis=1)
        # Each bound allows for the largest correlation that chance gives; products of rare values vary more.
        noise = np.maximum((before * after).std(axis=1), 1) * np.sqrt(2 * np.log(4 * len(each)) / chains)
        if leading.max() < MEMORY + 1 / np.sqrt(chains) and (each < MEMORY + noise).all():
            return lag
        before, lag = after, 2 * lag
    return 0


def _standardised(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (centred.std(axis=1, keepdims=True) + 1e-12)


def _leading_directions(features: np.ndarray) -> np.ndarray:
    """The directions of most variance, which are the slowest for a Gibbs sampler, by subspace iteration."""
    directions = features[:, :DIRECTIONS]
    for _ in range(8):
        directions = np.linalg.qr(features @ (features.T @ directions))[0]
    return directions.T
