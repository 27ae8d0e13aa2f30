"""Between a table's own units and the network's: centred, scaled, and with far tails drawn in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from red.columns import ColumnModel

# Linear up to this many robust standard deviations, so that sums of columns stay sums, and logarithmic beyond it, so
# that any finite number fits in single precision.
LINEAR_RANGE = 20.0
_LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Scaling:
    columns: tuple[ColumnModel, ...]

    @cached_property
    def centres(self) -> np.ndarray:
        return np.array([column.centre for column in self.columns])

    @cached_property
    def scales(self) -> np.ndarray:
        return np.array([column.scale for column in self.columns])

    def forward(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scaled rows, and the log-determinant of the map for each."""
        with np.errstate(over="ignore"):
            scaled = (values - self.centres) / self.scales
        excess = np.log(np.clip(np.abs(scaled) / LINEAR_RANGE, 1, _LARGEST))
        rows = np.clip(scaled, -LINEAR_RANGE, LINEAR_RANGE) * (1 + excess)
        return rows.astype(np.float32), -excess.sum(axis=-1) - np.log(self.scales).sum()

    def inverse(self, rows: np.ndarray) -> np.ndarray:
        excess = np.maximum(np.abs(rows) / LINEAR_RANGE - 1, 0)
        return self.centres + self.scales * np.clip(rows, -LINEAR_RANGE, LINEAR_RANGE) * np.exp(excess)


class NoisyRows:
    """Weighted rows that get fresh noise whenever they are read."""

    def __init__(self, values: np.ndarray, weights: np.ndarray, scaling: Scaling) -> None:
        self.values = np.ascontiguousarray(values)
        self.weights = weights
        self.scaling = scaling
        self._widths = np.column_stack([column.widths(values[:, at]) for at, column in enumerate(scaling.columns)])
        self._blurs = np.array([column.blur for column in scaling.columns])
        self._bounds = np.cumsum(weights)[:-1] / weights.sum()

    def __len__(self) -> int:
        return len(self.values)

    def read(self, positions: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`Scaling.forward` of the rows at `positions`, after noise."""
        values = self.values[positions]
        values += self._widths[positions] * rng.uniform(-0.5, 0.5, values.shape)
        values += self._blurs * rng.standard_normal(values.shape)
        return self.scaling.forward(values)

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Scaled, noisy rows in random order. Each is drawn in proportion to its weight, as evenly as can be."""
        spaced = (np.arange(n_rows) + rng.random(n_rows)) / n_rows
        return self.read(rng.permutation(np.searchsorted(self._bounds, spaced, side="right")), rng)[0]
