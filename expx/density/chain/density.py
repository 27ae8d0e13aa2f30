"""The chain as a density of encoded values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.density.chain.scores import ScoreChain
from expx.density.marginals.marginal import Marginal
from expx.runtime.workers import Workers

# How many times a score's particles go into a mean, into an interval, and into a query about one row.
MEAN_EFFORT, INTERVAL_EFFORT, ROW_EFFORT = 2, 4, 8
# The standard deviation of a trend that is continued beyond the data, as a share of the distance.
TREND_DOUBT = 0.25
# A lone gap in a column with at most this many levels is summed over exactly.
MOST_SUMMED_LEVELS = 64
CELLS_PER_SUMMARY = 1 << 21


@dataclass(frozen=True, eq=False)
class ChainDensity:
    """f(x) = Π_s f(x_s | earlier columns), with each column mapped to its normal score by its marginal.

    Nothing was learned beyond the data. So a prediction takes evidence that lies there at the edge of the data, and
    goes on from that along the Gaussian part's regression line.
    """

    marginals: tuple[Marginal, ...]
    chain: ScoreChain

    def log_density(self, values: np.ndarray, workers: Workers, effort: int = 1) -> np.ndarray:
        z, log_slopes = self._scores(values)
        return np.asarray(self._log_density(z, workers, effort) + np.nansum(log_slopes, axis=1))

    def conditional_log_density(self, values: np.ndarray, workers: Workers) -> np.ndarray:
        z, log_slopes = self._scores(values)
        if self.chain.others is not None:
            return np.asarray(self.chain.log_conditionals(z, workers) + log_slopes)
        whole = self._log_density(z, workers, 1)
        for s in np.flatnonzero(self.chain.varies):
            rows = ~np.isnan(z[:, s])
            without = z[rows]
            without[:, s] = np.nan
            log_slopes[rows, s] += whole[rows] - self._log_density(without, workers, 1)
        return log_slopes

    def draw(
        self, n: int, evidence: np.ndarray, rng: np.random.Generator, workers: Workers, as_data: bool
    ) -> tuple[np.ndarray, float]:
        edge = self._at_edge(evidence[None])[0] if as_data else evidence
        values, free = np.repeat(evidence[:, None], n, axis=1), np.flatnonzero(np.isnan(evidence))
        drawn, share = self.chain.draw(n, self._scores(edge[None])[0][0], rng, workers)
        lines = self._trend_lines(evidence, workers) if as_data else {}
        for s, z in zip(free.tolist(), drawn, strict=True):
            marginal = self.marginals[s]
            x = marginal.values(z.astype(float))
            if as_data and marginal.warp is not None:
                x = _moved(marginal, marginal.support.within_reach(x), *lines.get(s, (0.0, 1.0)))
                x = np.where(_is_movable(marginal, x), marginal.support.rounded(x), x)
            values[s] = x
        return values.T, share

    def column_log_density(self, s: int, x: np.ndarray, evidence: np.ndarray, workers: Workers) -> np.ndarray:
        marginal, (shift, stretch) = self.marginals[s], self._trend_lines(evidence, workers).get(s, (0.0, 1.0))
        moves = _is_movable(marginal, x)
        z, log_slopes = marginal.scores(np.where(moves, (x - shift) / stretch, x))
        # A column of levels is normalised by its own sum, and any other by the integral in the last row.
        extra = marginal.atom_scores if marginal.warp is None and marginal.varies else np.array([np.nan])
        rows = np.repeat(self._scores(self._at_edge(evidence[None]))[0], len(x) + len(extra), axis=0)
        rows[:, s] = np.append(z, extra)
        if self.chain.others is not None and not np.isnan(rows[0, self.chain.varies]).any():
            found = self.chain.log_conditionals(rows[: len(x)], workers)[:, s]
        else:
            joint = self._log_density(rows, workers, ROW_EFFORT)
            found = joint[: len(x)] - special.logsumexp(joint[len(x) :])
        return np.asarray(found + log_slopes - moves * np.log(stretch))

    def summarise(self, values: np.ndarray, s: int, levels: Sequence[float], workers: Workers) -> np.ndarray:
        result, marginal = np.empty((len(values), 1 + len(levels))), self.marginals[s]
        if not marginal.varies:
            return np.full_like(result, marginal.values(np.zeros(1))[0])
        wanted = np.broadcast_to(np.arange(values.shape[1]) == s, values.shape)
        for _, rows, x, weights in self._predictions(values, wanted, INTERVAL_EFFORT, workers):
            result[rows] = np.column_stack([(x * weights).sum(axis=1), *_quantiles(marginal, x, weights, levels)])
        return result

    def fill(self, values: np.ndarray, unordered: Sequence[bool], workers: Workers) -> np.ndarray:
        filled, missing = values.copy(), np.isnan(values)
        for s in np.flatnonzero(~self.chain.varies).tolist():
            filled[missing[:, s], s] = self.marginals[s].values(np.zeros(1))[0]
        for s, rows, x, weights in self._predictions(values, missing & self.chain.varies, MEAN_EFFORT, workers):
            marginal = self.marginals[s]
            if marginal.warp is not None and not marginal.counting:
                filled[rows, s] = (x * weights).sum(axis=1)
            elif unordered[s] and marginal.warp is None:
                masses = np.zeros((len(rows), len(marginal.atoms)))
                np.add.at(masses, (np.arange(len(rows))[:, None], marginal.atoms.searchsorted(x)), weights)
                filled[rows, s] = marginal.atoms[masses.argmax(axis=1)]
            else:
                filled[rows, s] = _quantiles(marginal, x, weights, [0.5])[0]
        return filled

    def _scores(self, values: np.ndarray) -> np.ndarray:
        """The (rows, columns) scores, and their log slopes."""
        result = np.full((2, *values.shape[::-1]), np.nan)
        for s in np.flatnonzero(~np.isnan(values).all(axis=0)).tolist():
            result[0, s], result[1, s] = self.marginals[s].scores(values[:, s])
        return result.transpose(0, 2, 1)

    def _log_density(self, z: np.ndarray, workers: Workers, effort: int) -> np.ndarray:
        missing, result = np.isnan(z) & self.chain.varies, np.empty(len(z))
        lone, rest = missing.sum(axis=1) == 1, np.ones(len(z), bool)
        for s in np.flatnonzero(missing[lone].any(axis=0)).tolist():
            marginal, rows = self.marginals[s], lone & missing[:, s]
            if marginal.warp is None and len(marginal.atoms) <= MOST_SUMMED_LEVELS:
                filled, terms = z[rows], []
                for filled[:, s] in marginal.atom_scores:
                    terms.append(self.chain.log_density(filled, workers))
                result[rows], rest[rows] = special.logsumexp(terms, axis=0), False
        result[rest] = self.chain.log_density(z[rest], workers, effort)
        return result

    def _predictions(
        self, values: np.ndarray, wanted: np.ndarray, effort: int, workers: Workers
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """In batches: a column, some rows in which it is `wanted`, and (rows, particles) values with their weights."""
        edge = self._at_edge(values)
        shifts = self._shifts(values, edge, np.asarray(wanted.any(axis=1)))
        found = self.chain.predict(self._scores(edge)[0], wanted, effort, workers)
        for rows, columns, points, weights in _merged(found):
            order = columns.argsort(kind="stable")
            for cells in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1):
                s, shares = int(columns[cells[0]]), weights[cells].astype(float)
                marginal, shift = self.marginals[s], shifts[rows[cells], s, None]
                x, shares = marginal.values(points[cells].astype(float)), shares / shares.sum(axis=1, keepdims=True)
                if marginal.warp is not None:
                    x = marginal.support.within_reach(x)
                    x = _moved(marginal, x, *(_line(marginal, x, shares, shift) if shift.any() else (0.0, 1.0)))
                yield s, rows[cells], x, shares

    def _at_edge(self, values: np.ndarray) -> np.ndarray:
        """The values, brought within the range of the data."""
        ends = np.array([(marginal.support.least, marginal.support.greatest) for marginal in self.marginals])
        return np.asarray(values.clip(*ends.T))

    def _shifts(self, values: np.ndarray, edge: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """How far each missing cell's regression line moves between the `edge` of the data and the evidence."""
        spreads = np.array([marginal.spread for marginal in self.marginals])
        on_line = np.array([marginal.warp is not None for marginal in self.marginals])
        excess, shifts = (values - edge) / spreads * on_line, np.zeros(values.shape)
        rows = asked & (np.abs(excess) > 0).any(axis=1)
        shifts[rows] = self.chain.gaussian.moments(excess[rows])[0] * spreads * on_line
        return shifts

    def _trend_lines(self, evidence: np.ndarray, workers: Workers) -> dict[int, tuple[float, float]]:
        """For the columns that evidence beyond the data moves, the shift and stretch that do so."""
        edge = self._at_edge(evidence[None])
        shifts = self._shifts(evidence[None], edge, np.ones(1, bool)) * np.isnan(evidence)
        if not shifts.any():
            return {}
        lines = {}
        for s, _, x, weights in self._predictions(edge, shifts != 0, INTERVAL_EFFORT, workers):
            shift, stretch = _line(self.marginals[s], x, weights, shifts[:, s, None])
            lines[s] = shift.item(), stretch.item()
        return lines


def _merged(batches: Iterator[tuple[np.ndarray, ...]]) -> Iterator[tuple[np.ndarray, ...]]:
    """Batches of particles, joined while they have one number of them, so that a column is worked on seldom."""
    waiting: list[tuple[np.ndarray, ...]] = []
    cells = 0
    for batch in (batch for batch in batches if len(batch[0])):
        if waiting and (cells > CELLS_PER_SUMMARY or batch[2].shape[1] != waiting[0][2].shape[1]):
            yield tuple(map(np.concatenate, zip(*waiting, strict=True)))
            waiting, cells = [], 0
        waiting.append(batch)
        cells += batch[2].size
    if waiting:
        yield tuple(map(np.concatenate, zip(*waiting, strict=True)))


def _line(marginal: Marginal, x: np.ndarray, weights: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map x → a + b x, as (a, b) for each row, that moves its mean by `shift` and adds the doubt of that."""
    if marginal.counting:
        return np.rint(shift), np.ones_like(shift)
    mean = (x * weights).sum(axis=1, keepdims=True)
    deviation = np.sqrt((((x - mean) / marginal.spread) ** 2 * weights).sum(axis=1, keepdims=True) + 1e-6)
    stretch = np.hypot(1, TREND_DOUBT * shift / marginal.spread / deviation)
    return shift + (1 - stretch) * mean, stretch


def _is_movable(marginal: Marginal, x: np.ndarray) -> np.ndarray:
    """A trend moves counts and amounts, but not a heavy tie."""
    return np.asarray(marginal.counting | ~np.isin(x, marginal.atoms))


def _moved(marginal: Marginal, x: np.ndarray, shift: np.ndarray | float, stretch: np.ndarray | float) -> np.ndarray:
    if np.any(shift):
        x = np.where(_is_movable(marginal, x), shift + stretch * x, x)
    x = marginal.support.bounded(x)
    return np.rint(x) if marginal.counting else x


def _quantiles(marginal: Marginal, x: np.ndarray, weights: np.ndarray, levels: Sequence[float]) -> list[np.ndarray]:
    """Quantiles of each row's weighted values. Those of a continuous column are interpolated."""
    order, rows = x.argsort(axis=1), np.arange(len(x))
    x, weights = np.take_along_axis(x, order, axis=1), np.take_along_axis(weights, order, axis=1)
    ranks = weights.cumsum(axis=1)
    if marginal.warp is None or marginal.counting:
        return [x[rows, (ranks[:, :-1] < level).sum(axis=1)] for level in levels]
    ranks -= weights / 2
    result = []
    for level in levels:
        below = (ranks[:, 1:-1] < level).sum(axis=1)
        t = ((level - ranks[rows, below]) / (ranks[rows, below + 1] - ranks[rows, below] + 1e-300)).clip(0, 1)
        result.append(x[rows, below] + t * (x[rows, below + 1] - x[rows, below]))
    return result
