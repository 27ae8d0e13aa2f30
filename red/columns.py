"""What one column needs before a smooth density can describe it: a scale, and noise that spreads its ties."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Noise = float | Literal["auto", "dequantise"]

# Widths are in robust standard deviations.
ATOM_WIDTH = 0.35
TIED_COLUMN_NOISE = 0.12
ATOM_SHARE, ATOM_ROWS = 0.01, 3
N_QUANTILES = 2**14
MAX_KNOTS = 512


@dataclass(frozen=True, eq=False)
class ColumnModel:
    """Training adds uniform noise of width `step` (`atom_width` on the `atoms`) and Gaussian noise of size `blur`.

    Samples return to the column's own values by interpolation from `noisy_knots` to `clean_knots`, if there are any.
    """

    centre: float
    scale: float
    step: float
    atom_width: float
    blur: float
    atoms: np.ndarray
    noisy_knots: np.ndarray
    clean_knots: np.ndarray

    def widths(self, values: np.ndarray) -> np.ndarray:
        """The width of the uniform noise on each value."""
        return np.where(np.isin(values, self.atoms), self.atom_width, self.step)

    def restore(self, draws: np.ndarray) -> np.ndarray:
        """Draws from the noisy density as values of the column: on its grid, with its atoms at their own rates."""
        if len(self.clean_knots):
            draws = np.interp(draws, self.noisy_knots, self.clean_knots)
        if self.step:
            on_grid = self.centre + self.step * np.rint((draws - self.centre) / self.step)
            if 1e-9 < self.step < 1:  # so that a price is 436.17, not 436.1700000000001
                on_grid = on_grid.round(8 - int(np.log10(self.step)))
            draws = np.where(np.isin(draws, self.clean_knots), draws, on_grid)
        return draws


def fit_column(values: np.ndarray, weights: np.ndarray, noise: Noise, rng: np.random.Generator) -> ColumnModel:
    levels, level_of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    none = np.empty(0)
    if len(levels) == 1:
        # A point mass has no density, so even with noise=0 a constant gets a narrow one.
        width = 1e-3 * (abs(levels[0]) or 1.0)
        return ColumnModel(levels[0], width, 0.0, 0.0, width, none, levels, levels)

    shares = np.bincount(level_of_row, weights) / weights.sum()
    quantiles = levels[np.searchsorted(np.cumsum(shares)[:-1], (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES)]
    centre = quantiles[N_QUANTILES // 2]
    deviation = _deviation(levels, shares)
    scale = _robust_deviation(quantiles) or deviation
    if not isinstance(noise, str):
        return ColumnModel(centre, np.hypot(scale, noise * deviation), 0.0, 0.0, noise * deviation, none, none, none)

    step = grid_step(levels, has_ties=len(levels) < len(values))
    atoms = _find_atoms(levels, counts, on_grid=step > 0) if step < ATOM_WIDTH * scale else none
    is_tied = len(atoms) > 0 or 2 * len(levels) <= len(values)
    grid_noise = step / 12**0.5
    blur = 0.0
    if is_tied and noise == "auto":
        blur = scale * max(TIED_COLUMN_NOISE**2 - (grid_noise / scale) ** 2, 0.0) ** 0.5
    column = ColumnModel(centre, np.hypot(scale, grid_noise), step, ATOM_WIDTH * scale, blur, atoms, none, none)
    if not is_tied and not step:
        return column
    noisy = quantiles + column.widths(quantiles) * rng.uniform(-0.5, 0.5, N_QUANTILES)
    noisy += rng.normal(0, blur, N_QUANTILES)
    positions, clean = _knots(levels, shares, counts)
    return replace(column, noisy_knots=np.quantile(noisy, positions), clean_knots=clean)


def grid_step(levels: np.ndarray, *, has_ties: bool) -> float:
    """The spacing of the grid that sorted, distinct values lie on, or 0 if there is none."""
    gaps = np.diff(levels)
    if np.all(levels == np.rint(levels)) and np.abs(levels).max() < 2**53:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    if not has_ties or gaps.max() > 1e6 * gaps.min():
        return 0.0
    # Rounding blurs the smallest gap, which would miscount the steps in a wide one.
    multiples = gaps / gaps[gaps < 1.5 * gaps.min()].mean()
    if np.abs(multiples - np.rint(multiples)).max() > 0.02:
        return 0.0
    return float(gaps.sum() / np.rint(multiples).sum())


def _find_atoms(levels: np.ndarray, counts: np.ndarray, *, on_grid: bool) -> np.ndarray:
    heavy = counts >= max(ATOM_ROWS, ATOM_SHARE * counts.sum())
    if on_grid:  # every value repeats there, so an atom must stand out from its neighbours
        padded = np.pad(counts, 1)
        heavy &= counts > 5 * np.maximum(padded[:-2], padded[2:])
    return levels[heavy]


def _deviation(values: np.ndarray, shares: np.ndarray | None = None) -> float:
    """The standard deviation, without squaring numbers that would overflow or vanish."""
    span = np.ptp(values)
    if not span:
        return 0.0
    unit = (values - values[0]) / span
    return float(span * np.average((unit - np.average(unit, weights=shares)) ** 2, weights=shares) ** 0.5)


def _robust_deviation(quantiles: np.ndarray) -> float:
    """The standard deviation with the outer 1% pulled in, or a bound from the deciles if more than that is wild."""
    low, first_decile, last_decile, high = np.quantile(quantiles, [0.01, 0.1, 0.9, 0.99])
    return min(_deviation(np.clip(quantiles, low, high)), 2 * (last_decile - first_decile) or np.inf)


def _knots(levels: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (probability, value) on the quantile function, which is flat across each repeated value."""
    ends = np.cumsum(shares)
    kept = np.arange(len(levels))
    if len(levels) > MAX_KNOTS:
        dense_in_tails = (1 - np.cos(np.linspace(0, np.pi, MAX_KNOTS))) / 2
        kept = np.unique(np.searchsorted(ends[:-1], dense_in_tails))
    half = np.where(counts > 1, shares / 2, 0)[kept]
    middles = (ends - shares / 2)[kept]
    positions = np.column_stack([middles - half, middles + half]).ravel()
    return np.maximum.accumulate(positions.clip(0, 1)), np.repeat(levels[kept], 2)
