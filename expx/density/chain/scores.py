"""The chain as a density of normal scores: it cuts rows into tasks, and chooses how each is answered."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from expx.density.chain.blocks import Blocks, locate, log_conditionals, quantiles
from expx.density.chain.conditionals import LARGEST_SCORE, SHARED_INPUTS, Conditionals
from expx.density.chain.integration import integrate
from expx.density.chain.lanes import LANES
from expx.density.chain.metropolis import Sampler
from expx.density.chain.moments import given_earlier, given_others
from expx.density.chain.particles import Chain, Evidence
from expx.density.normal_scores import ScoreGaussian
from expx.runtime.workers import Workers

CELLS_PER_TASK = 1 << 16
PARTICLE_CELLS_PER_TASK = 1 << 20
# The blocks of particles for a row, by the width of the table: narrow rows are cheap.
BLOCKS = ((5, 4), (16, 2), (np.inf, 1))
# A row whose weights are worth fewer even ones than this is done again, with this many times the particles.
POOR, RETRY = 12, 8
SOBOL_CELLS = 32
# A cell is predicted without an integral while other gaps add at most this share to its variance.
LARGEST_DOUBT = 0.3
# A column leans on an earlier one that moves its mean by this many of its conditional standard deviations.
LEANING = 0.3


class Particles(NamedTuple):
    """The row and column of some missing cells, and (cells, particles) draws of their scores with their weights."""

    rows: np.ndarray
    columns: np.ndarray
    points: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class ScoreChain:
    """`earlier` holds each column's conditional given those before it, and their product is the density.

    A wide table also has each column's conditional given all `others`, which answers for one cell at far less cost
    than an integral. Rows are (rows, columns) scores, with NaN where they are missing.
    """

    gaussian: ScoreGaussian
    varies: np.ndarray
    earlier: Conditionals
    others: Conditionals | None

    def __reduce__(self) -> tuple[Any, ...]:
        return ScoreChain, (self.gaussian, self.varies, self.earlier, self.others)

    def log_density(self, z: np.ndarray, workers: Workers, effort: int = 1) -> np.ndarray:
        """The log-density of each row's observed scores. `effort` multiplies the particles."""
        missing, result = np.isnan(z) & self.varies, np.zeros(len(z))
        complete = ~missing.any(axis=1)
        result[complete] = self._cells(z[complete], None, workers).sum(axis=1)
        partial = np.flatnonzero(~complete & ~np.isnan(z[:, self.varies]).all(axis=1))
        for rows, log_means, _ in self._integrals(z, partial, np.zeros_like(missing), effort, workers):
            result[rows] = log_means
        return result

    def log_conditionals(self, z: np.ndarray, workers: Workers) -> np.ndarray:
        """Each score's log-density given the row's other observed ones, by the conditionals given all `others`."""
        return self._cells(z, self.others, workers)

    def predict(self, z: np.ndarray, wanted: np.ndarray, effort: int, workers: Workers) -> Iterator[Particles]:
        """The distribution of each `wanted` cell given its row's observed ones."""
        linked = np.asarray(wanted.any(axis=1))
        if self.others is not None:
            for rows in _batches(np.flatnonzero(linked), max(LANES, PARTICLE_CELLS_PER_TASK // z.shape[1])):
                lone, found = self._predict_alone(self.others, z[rows], wanted[rows], effort)
                linked[rows[lone]] = False
                yield from (particles._replace(rows=rows[particles.rows]) for particles in found)
        for _, _, particles in self._integrals(z, np.flatnonzero(linked), wanted, effort, workers):
            yield particles

    def draw(self, n: int, z: np.ndarray, rng: np.random.Generator, workers: Workers) -> tuple[np.ndarray, float]:
        """(missing, n) draws of the scores that one row lacks, and the share that are as good as independent."""
        return Sampler(self._chain, self._evidence(z[None]), rng, workers).draw(n)

    def _cells(self, z: np.ndarray, others: Conditionals | None, workers: Workers) -> np.ndarray:
        """Each cell's log conditional given the earlier cells, or else by `others`."""

        def task(_: None, rows: np.ndarray) -> np.ndarray:
            part = z[rows]
            moments = (given_earlier if others is None else given_others)(
                self.gaussian, self._clipped(part), self.varies
            )
            model = self.earlier if others is None else others
            return _rows(log_conditionals(model, self._lanes(part, *moments)), len(rows))

        size = LANES * -(-CELLS_PER_TASK // (LANES * z.shape[1]))
        return np.where(
            self.varies, np.concatenate([z[:0], *workers.map(task, None, _batches(np.arange(len(z)), size))]), 0
        )

    def _clipped(self, z: np.ndarray) -> np.ndarray:
        """The scores as they act on other columns."""
        return np.where(self.varies, z.clip(-LARGEST_SCORE, LARGEST_SCORE), 0)

    def _lanes(
        self, z: np.ndarray, means: np.ndarray, volatility: np.ndarray, doubt: np.ndarray | None = None
    ) -> Blocks:
        segments = locate(self.earlier, np.ascontiguousarray(z))
        missing = segments < 0
        doubt = doubt if doubt is not None and missing.any() else z[:0]
        floats = [_blocks(part, np.float32) for part in (np.where(missing, 0, z), means, volatility, doubt)]
        return Blocks(floats[0], _blocks(segments, np.int32), *floats[1:])

    def _predict_alone(
        self, others: Conditionals, z: np.ndarray, wanted: np.ndarray, effort: int
    ) -> tuple[np.ndarray, Iterator[Particles]]:
        """The rows whose wanted cells hardly depend on another gap, and those cells' particles by `others`."""
        lone = ~(wanted & (np.isnan(z) @ _reads(others).T > 0)).any(axis=1)
        rows = np.flatnonzero(lone)
        moments = given_others(self.gaussian, self._clipped(z[rows]), self.varies)
        lone[rows] = ~(wanted[rows] & (moments[2] * self.gaussian.precision.diagonal() > LARGEST_DOUBT)).any(axis=1)
        cells, noise = wanted[rows] & lone[rows, None], np.sort(_noise(1, min(effort, 2)), axis=None)

        def of_column(s: int) -> Particles:
            chosen = np.flatnonzero(cells[:, s])
            lanes = self._lanes(z[rows[chosen]], *(part[chosen] for part in moments))
            points = _rows(quantiles(others, lanes, s, noise), len(chosen))
            return Particles(rows[chosen], np.full(len(chosen), s), points, np.full(points.shape, 1 / len(noise)))

        return lone, map(of_column, np.flatnonzero(cells.any(axis=0)).tolist())

    def _integrals(
        self, z: np.ndarray, rows: np.ndarray, wanted: np.ndarray, effort: int, workers: Workers
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Particles]]:
        """Batches of the `rows`, each with its log integrals and the particles of its `wanted` cells."""
        size = z.shape[1]
        blocks = effort * next(count for widest, count in BLOCKS if size <= widest)
        rows = rows[np.lexsort(np.packbits(np.isnan(z[rows]), axis=1).T)]
        for last, count in ((effort >= RETRY, blocks), (True, RETRY * blocks // effort)):
            if not len(rows):
                return
            batches = _batches(rows, max(1, PARTICLE_CELLS_PER_TASK // (count * LANES * size)))

            def task(noise: np.ndarray, batch: np.ndarray) -> tuple[np.ndarray, ...]:
                return integrate(self._chain, self._evidence(z[batch]), np.ascontiguousarray(wanted[batch]), noise)

            results, again = workers.stream(task, _noise(size, count), batches, "Integrating out missing cells"), []
            for batch, (log_means, worth, points, weights) in zip(batches, results, strict=True):
                good, (where, columns) = (worth >= POOR) | last, np.nonzero(wanted[batch])
                particles = Particles(*(part[good[where]] for part in (batch[where], columns, points, weights)))
                again.append(batch[~good])
                yield batch[good], log_means[good], particles
            rows = np.concatenate(again)

    def _evidence(self, z: np.ndarray) -> Evidence:
        known = np.nan_to_num(np.ascontiguousarray(z)) * self.varies
        residuals = known.clip(-LARGEST_SCORE, LARGEST_SCORE) @ self.gaussian.whitener.T
        segments = locate(self.earlier, np.ascontiguousarray(z))
        return Evidence(
            known.astype(np.float32), segments, residuals.astype(np.float32), residuals @ self.gaussian.whitener
        )

    @cached_property
    def _chain(self) -> Chain:
        model, whitener = self.earlier, self.gaussian.whitener
        scope = sparse.csr_array(np.abs(whitener) > np.minimum(LEANING, whitener.diagonal() / 2)[:, None]) + _reads(
            model
        )
        lists = (part.astype(np.int64) for each in (scope, scope.T.tocsr()) for part in (each.indptr, each.indices))
        return Chain(model, whitener.astype(np.float32, order="C"), self.gaussian.precision, self.varies, *lists)


def _reads(model: Conditionals) -> sparse.csr_array:
    """Row s marks the columns whose features the conditional of column s reads."""
    size, theirs = len(model.tilted), model.inputs >= SHARED_INPUTS
    readers = np.repeat(np.arange(size), np.diff(model.term_start))[theirs]
    cells = model.input_start.searchsorted(model.inputs[theirs], "right") - 1
    return sparse.csr_array((np.ones(len(cells), np.float32), (readers, cells)), shape=(size, size))


@lru_cache(8)
def _noise(cells: int, blocks: int) -> np.ndarray:
    """Fixed, evenly spread standard normal noise, so that an integral depends neither on the batch nor on the run."""
    from scipy.stats import qmc  # Half a second that a fit need not wait.

    rng, count = np.random.default_rng(0), blocks * LANES
    points = rng.random((count, cells))
    points[:, :SOBOL_CELLS] = qmc.Sobol(min(cells, SOBOL_CELLS), rng=rng).random(count)
    levels = special.ndtri((np.arange(count) + 0.5) / count)
    return _blocks(levels[points.argsort(axis=0).argsort(axis=0)], np.float32)


def _batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Unlike `Workers.blocks` these have a fixed size, so that they fill whole lanes and a small query stays whole."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _blocks(rows: np.ndarray, dtype: type) -> np.ndarray:
    """(rows, columns) as (blocks, columns, LANES), with the first row again in the lanes that are left."""
    padded = np.concatenate([rows, rows[:1].repeat(-len(rows) % LANES, axis=0)])
    return np.ascontiguousarray(padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1), dtype)


def _rows(blocks: np.ndarray, count: int) -> np.ndarray:
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:count].astype(float)
