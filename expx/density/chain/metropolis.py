"""Draws from the chain given some of its columns: importance resampling, then Metropolis moves that part the copies."""

import warnings

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from expx.density.chain.lanes import LANES
from expx.density.chain.particles import Chain, Evidence, look_ahead, propose
from expx.runtime.workers import Workers

FEWEST_PARTICLES = 512
CELLS_PER_TASK = 1 << 16
# Moves go on until at most this share of any column's noise is a leftover of the resampling.
STALE_SHARE = 0.1
# Resampling is trusted, and only its copies count as leftovers, if the weights are worth this many even ones.
TRUSTED = 100
MOST_MOVES = 300
LOWEST_ACCEPTANCE = 0.2


class Sampler:
    """A particle is the standard normal noise that `propose` turns into the first row's missing scores."""

    def __init__(self, chain: Chain, evidence: Evidence, rng: np.random.Generator, workers: Workers) -> None:
        self.model, self.rng, self.workers = (chain, evidence, *look_ahead(chain, evidence)), rng, workers
        missing = evidence.segments[0] < 0
        # The cells after the last given one bear no weight, and are drawn once, at the end.
        self.size, self.stop = len(missing), int(np.flatnonzero(~missing).max(initial=-1)) + 1
        self.early, self.late = int(missing[: self.stop].sum()), int(missing[self.stop :].sum())

    def draw(self, n: int) -> tuple[np.ndarray, float]:
        """(missing, n) scores, and the share of them that are as good as independent."""
        noise, share = self._posterior(max(n, FEWEST_PARTICLES)) if self.early else (self._noise(n, 0), 1.0)
        noise = noise[: -(-n // LANES)]
        drawn, _ = self._propose(np.concatenate([noise, self._noise(n, self.late)], axis=1), self.size)
        return drawn.transpose(1, 0, 2).reshape(drawn.shape[1], len(drawn) * LANES)[:, :n], share

    def _posterior(self, n: int) -> tuple[np.ndarray, float]:
        noise = self._noise(n, self.early)
        log_weights = self._propose(noise, self.stop)[1]
        weights = special.softmax(log_weights.ravel())
        count, effective = len(weights), 1 / (weights @ weights)
        picks = (
            weights.cumsum().searchsorted((self.rng.permutation(count) + self.rng.random()) / count).clip(max=count - 1)
        )
        block, lane = np.divmod(picks.reshape(-1, LANES), LANES)
        noise, log_weights = noise[block, :, lane].transpose(0, 2, 1).copy(), log_weights[block, lane]
        leftover = np.ones(count, bool)
        leftover[np.unique(picks, return_index=True)[1]] = effective < TRUSTED
        stale, share = np.repeat(leftover.reshape(-1, 1, LANES), self.early, axis=1), 1.0
        for _ in range(MOST_MOVES):
            if (worst := stale.mean(axis=(0, 2)).max()) <= STALE_SHARE:
                return noise, 1 - worst
            # Fresh noise for some cells leaves its prior as it is, so the weights alone decide.
            fresh = self.rng.random(noise.shape, np.float32) < share
            trial = np.where(fresh, self._noise(count, self.early), noise)
            trial_weights = self._propose(trial, self.stop)[1]
            accepted = trial_weights - log_weights > -self.rng.standard_exponential(log_weights.shape)
            noise, log_weights = (
                np.where(accepted[:, None], trial, noise),
                np.where(accepted, trial_weights, log_weights),
            )
            stale &= ~(fresh & accepted[:, None])
            if accepted.mean() < LOWEST_ACCEPTANCE:
                share = max(0.6 * share, 1 / self.early)
        share = min(1 - worst + effective / count, 1.0)
        if share < 0.5:
            message = (
                f"The given values are so unlikely that only about {share:.0%} of the draws are independent. "
                "Their spread may be too narrow."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return noise, share

    def _noise(self, n: int, cells: int) -> np.ndarray:
        return self.rng.standard_normal((-(-n // LANES), cells, LANES), np.float32)

    def _propose(self, noise: np.ndarray, stop: int) -> tuple[np.ndarray, np.ndarray]:
        blocks = self.workers.blocks(len(noise), CELLS_PER_TASK // (LANES * stop))
        parts = [noise[block.start : block.stop] for block in blocks]
        drawn, log_weights = zip(
            *self.workers.map(lambda _, part: propose(*self.model, stop, part), None, parts), strict=True
        )
        return np.concatenate(drawn), np.concatenate(log_weights)
