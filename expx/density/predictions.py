"""One column's distribution given any of the others, as a mixture of its full conditionals."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from expx.density.chains import Block, group_log_weights, new_counters, schedule
from expx.density.field import Field
from expx.density.gaps import find_gaps
from expx.density.integrals import SEED, row_steps
from expx.density.loops import LANES, log_partitions
from expx.workers import Workers


class Pieces:
    """A column's support in small ordered pieces, on which to take means, modes and quantiles."""

    def __init__(self, field: Field, s: int, parts: int) -> None:
        coarse = field.grids[s]
        grid = coarse.refined(parts)
        self.counting = grid.measure == "counts"
        self.lower, self.upper, measure, position = grid.pieces()
        nodes = np.column_stack([coarse.carry(field.heights(s), grid), grid.statistic.values])
        middle = (nodes[np.floor(position).astype(np.intp)] + nodes[np.ceil(position).astype(np.intp)]) / 2
        self.log_mass = (middle[:, 0] + np.log(measure)).astype(np.float32)
        self.table = middle[:, 1:].T.astype(np.float32)

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        """The probability of each piece, as (rows, pieces), under each of η's (statistics, rows)."""
        logits = eta.T.astype(np.float32) @ self.table + self.log_mass
        mass = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
        return mass / mass.sum(axis=1, keepdims=True)

    def mean(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities @ ((self.lower + self.upper) / 2) / probabilities.sum(axis=1)

    def mode(self, probabilities: np.ndarray) -> np.ndarray:
        return self.lower[probabilities.argmax(axis=1)]

    def quantile(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        cumulative = probabilities.cumsum(axis=1)
        target, rows = level * cumulative[:, -1], np.arange(len(probabilities))
        at = (cumulative < target[:, None]).sum(axis=1)
        back = np.clip((cumulative[rows, at] - target) / probabilities[rows, at], 0, 1)
        values = self.upper[at] - back * (self.upper[at] - self.lower[at])
        return np.rint(values) if self.counting else values


def predictive(
    field: Field, values: np.ndarray, pieces: dict[int, Pieces], n_blocks: int, workers: Workers
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each column in `pieces`: the column, its missing rows, and the probabilities of its pieces in those rows."""
    missing = np.isnan(values)
    gaps, features = find_gaps(field.neighbours, missing), field.features(values)
    eta = field.matrix @ features
    wanted = np.isin(np.arange(values.shape[1]), list(pieces))
    linked = missing & ~gaps.alone & wanted

    def mixtures(_: None, i: int) -> list[np.ndarray]:
        columns = np.flatnonzero(linked[i]).tolist()
        free = np.isin(gaps.group[i], gaps.group[i, columns])
        rng, betas = np.random.default_rng(SEED), schedule(field, row_steps(free))
        starts = [Block.start(features[:, i, None], free[:, None], new_counters(rng)) for _ in range(n_blocks)]
        blocks = [block.run(field, betas) for block in starts]
        log_weights, index = group_log_weights(blocks, gaps.group[i])
        # Truncating the largest weights trades a little bias for much less noise (Ionides, 2008).
        cap = np.sort(log_weights, axis=1)[:, -int(np.sqrt(LANES * n_blocks)), None]
        weights = special.softmax(np.minimum(log_weights, cap), axis=1)[index[linked[i, free]]]
        fields = np.hstack([block.fields for block in blocks])
        return [w @ pieces[s].probabilities(fields[field.wiring.own(s)]) for s, w in zip(columns, weights, strict=True)]

    rows = np.flatnonzero(linked.any(axis=1)).tolist()
    found: dict[int, list[np.ndarray]] = {s: [] for s in pieces}
    for i, mixed in zip(rows, workers.map(mixtures, None, rows, "Predicting missing cells"), strict=True):
        for s, probabilities in zip(np.flatnonzero(linked[i]).tolist(), mixed, strict=True):
            found[s].append(probabilities)
    for s, support in pieces.items():
        gone = np.flatnonzero(missing[:, s])
        probabilities = support.probabilities(eta[field.wiring.own(s), gone]).astype(float)
        if found[s]:
            probabilities[linked[gone, s]] = found[s]
        yield s, gone, probabilities


def mixture_log_density(field: Field, s: int, others: np.ndarray, x: np.ndarray) -> np.ndarray:
    """At `x`, the log of the mean of column s's conditionals given each row of `others`."""
    grid = field.grids[s]
    eta = field.matrix[field.wiring.own(s)] @ field.features(others)
    statistic, normalisers = np.nan_to_num(grid.statistic(x)), field.log_partitions(s, eta)
    parts = np.array_split(statistic, 1 + len(x) * len(others) // 2**22)
    mixed = np.concatenate([special.logsumexp(part @ eta - normalisers, axis=1) for part in parts])
    return grid.curve(field.heights(s), x) + mixed - np.log(len(others))


def conditional_log_density(field: Field, values: np.ndarray, workers: Workers) -> np.ndarray:
    """log f(x_s | the other observed cells), as (rows, columns).

    A missing neighbour is integrated out. That is exact unless it has a missing neighbour of its own, for which
    it takes the conditional mean of the statistics.
    """
    missing, wiring = np.isnan(values), field.wiring
    features = field.features(values)
    eta = field.matrix @ features
    around = field.matrix @ _mean_features(field, features, missing) if missing.any() else eta
    result = field.log_base(values)

    def finish(_: None, s: int) -> None:
        own = wiring.own(s)
        result[:, s] += (eta[own] * features[own]).sum(axis=0) - field.log_partitions(s, eta[own])
        neighbours = field.neighbours.indices[field.neighbours.indptr[s] : field.neighbours.indptr[s + 1]]
        rows = np.flatnonzero(missing[:, neighbours].any(axis=1) & ~missing[:, s])
        if not len(rows):
            return
        grid = field.grids[s]
        messages, at_value = np.zeros((len(rows), grid.size)), np.zeros(len(rows))
        for t in neighbours[missing[np.ix_(rows, neighbours)].any(axis=0)]:
            gone = missing[rows, t]
            block = field.between(t, s)
            with_s = around[wiring.own(t), rows[gone]]
            at_nodes = (with_s - block @ features[own, rows[gone]])[:, :, None] + (block @ grid.statistic.values.T)[
                :, None
            ]
            messages[gone] += field.log_partitions(t, at_nodes.reshape(len(block), gone.sum() * grid.size)).reshape(
                -1, grid.size
            )
            at_value[gone] += field.log_partitions(t, with_s)
        masses = (field.log_mass[field.nodes(s)] + messages).astype(np.float32)
        etas = np.ascontiguousarray(eta[own, rows].T[:, :, None], np.float32)
        normalisers = [log_partitions(field.packed, s, *pair)[0] for pair in zip(masses, etas, strict=True)]
        result[rows, s] += field.log_partitions(s, eta[own, rows]) + at_value - normalisers

    workers.map(finish, None, range(values.shape[1]))
    return result


def _mean_features(field: Field, features: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The statistics with those of missing cells at their mean-field values."""
    means, columns = features.copy(), np.flatnonzero(missing.any(axis=0)).tolist()
    rows = {s: field.matrix[field.wiring.own(s)] for s in columns}
    for sweep in range(6):
        for s in columns:
            table, gone = field.grids[s].statistic.values, np.flatnonzero(missing[:, s])
            base = (field.log_mass if sweep else field.reference)[field.nodes(s)][:, None]
            logits = base + table @ ((rows[s] @ means)[:, gone] * (sweep > 0))
            means[field.wiring.own(s), gone] = table.T @ special.softmax(logits, axis=0)
    return means
