"""A fitted density on encoded rows: the scaling and the network together."""

from dataclasses import dataclass, fields

import numpy as np

from red.columns import ColumnModel
from red.scaling import Scaling
from red.weights import Weights

CELLS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Density:
    """Holds NumPy arrays only, so that it can be pickled and loaded without JAX."""

    scaling: Scaling
    weights: Weights

    def log_density(self, values: np.ndarray, device: str) -> np.ndarray:
        from red.compiling import find_device
        from red.network import score_rows

        scores = np.empty(len(values))
        size = max(1, CELLS_AT_ONCE // values.shape[1])
        for start in range(0, len(values), size):
            rows, log_det = self.scaling.forward(np.ascontiguousarray(values[start : start + size]))
            scores[start : start + size] = score_rows(self.weights, rows, find_device(device)) + log_det
        return scores

    def sample(self, n_rows: int, rng: np.random.Generator, device: str) -> np.ndarray:
        from red.compiling import find_device
        from red.network import draw_rows

        values = self.scaling.inverse(draw_rows(self.weights, n_rows, rng, find_device(device)))
        for position, column in enumerate(self.scaling.columns):
            values[:, position] = column.restore(values[:, position])
        return values

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            f"weights.{part}.{name}": array for part, layer in self.weights.items() for name, array in layer.items()
        }
        for field in fields(ColumnModel):
            pieces = [np.atleast_1d(getattr(column, field.name)) for column in self.scaling.columns]
            arrays[f"columns.{field.name}"] = np.concatenate(pieces)
            if field.type is np.ndarray:
                arrays[f"ends.{field.name}"] = np.cumsum([len(piece) for piece in pieces])
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Density:
        weights: Weights = {}
        for key, array in arrays.items():
            if key.startswith("weights."):
                _, part, name = key.split(".")
                weights.setdefault(part, {})[name] = array
        by_field = [
            np.split(arrays[f"columns.{field.name}"], arrays[f"ends.{field.name}"][:-1])
            if field.type is np.ndarray
            else arrays[f"columns.{field.name}"].tolist()
            for field in fields(ColumnModel)
        ]
        return cls(Scaling(tuple(ColumnModel(*column) for column in zip(*by_field, strict=True))), weights)
