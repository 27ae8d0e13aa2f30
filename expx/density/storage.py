"""Fitted models as plain arrays, for saving without pickle."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from expx.density.estimate import Estimate
from expx.density.field import Field
from expx.density.gaussian import GaussianModel
from expx.density.grid import Grid
from expx.density.margins import Margin
from expx.density.pairwise import PairwiseModel
from expx.density.ragged import offsets
from expx.density.warps import Warp
from expx.statistics.function import Statistic

Model = PairwiseModel | GaussianModel
Arrays = dict[str, np.ndarray]


def model_to_arrays(model: Model) -> tuple[dict[str, Any], Arrays]:
    """A model as a JSON-ready header and arrays. What a pairwise model has computed on demand goes with it."""
    if isinstance(model, GaussianModel):
        margins = model.margins
        splines = [np.zeros(0) if m.warp is None else np.array([m.warp.x, m.warp.z, m.warp.slopes]) for m in margins]
        arrays = {"edges": model.edges, "diagonal": model.diagonal, "entries": model.entries}
        arrays["margins"] = np.array([(margin.centre, margin.scale, margin.counting) for margin in margins])
        return {"family": "gaussian"}, arrays | _join("warps", splines) | _join("levels", [m.levels for m in margins])
    field = model.fitted
    arrays = {name: getattr(field, name) for name in ("edges", "theta", "log_mass", "reference")}
    arrays |= {"strengths": model.strengths, "shares": model.shares}
    arrays["tails"] = np.array([grid.tails for grid in field.grids])
    for name in ("knots", "values", "atoms"):
        arrays |= _join(name, [getattr(grid.statistic, name) for grid in field.grids])
    if "field" in model.cache:
        arrays |= {"calibrated_theta": model.field().theta, "calibrated_log_mass": model.field().log_mass}
    measures = [grid.measure for grid in field.grids]
    return {"family": "pairwise", "measures": measures, "log_partition": model.cache.get("log_partition")}, arrays


def model_from_arrays(meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    """The inverse of `model_to_arrays`."""
    try:
        return {"gaussian": _gaussian, "pairwise": _pairwise}[meta["family"]](meta, arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"The saved model is damaged: {error!r}.") from error


def _gaussian(_: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    columns = zip(_split("warps", arrays), arrays["margins"].tolist(), _split("levels", arrays), strict=True)
    margins = tuple(
        Margin(Warp(*spline.reshape(3, -1)) if len(spline) else None, centre, scale, levels, bool(counting))
        for spline, (centre, scale, counting), levels in columns
    )
    edges = _edges(arrays, len(margins))
    return GaussianModel(
        margins, edges, arrays["diagonal"].reshape(len(margins)), arrays["entries"].reshape(len(edges))
    )


def _pairwise(meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    statistics = [
        Statistic(knots, values.reshape(len(knots) + len(atoms), -1), atoms)
        for knots, values, atoms in zip(*(_split(name, arrays) for name in ("knots", "values", "atoms")), strict=True)
    ]
    grids = tuple(Grid(*column) for column in zip(statistics, meta["measures"], arrays["tails"], strict=True))
    # The compiled loops check no bounds, so every length is checked here.
    nodes, edges = sum(grid.size for grid in grids), _edges(arrays, len(grids))
    theta = arrays["theta"].reshape(np.array([statistic.size for statistic in statistics])[edges].prod(axis=1).sum())
    field = Field(grids, edges, theta, arrays["log_mass"].reshape(nodes), arrays["reference"].reshape(nodes))
    model = PairwiseModel(field, arrays["strengths"].reshape(len(edges)), arrays["shares"])
    if "calibrated_log_mass" in arrays:
        theta = arrays["calibrated_theta"].reshape(len(theta))
        model.cache["field"] = field.varied(theta, arrays["calibrated_log_mass"].reshape(nodes))
    if meta["log_partition"] is not None:
        model.cache["log_partition"] = Estimate(*meta["log_partition"])
    return model


def _edges(arrays: Mapping[str, np.ndarray], size: int) -> np.ndarray:
    edges = arrays["edges"].reshape(-1, 2)
    if ((edges < 0) | (edges >= size)).any():
        raise ValueError("an edge joins columns that do not exist")
    return edges


def _join(name: str, parts: Sequence[np.ndarray]) -> Arrays:
    """Arrays of different lengths as one, with where each starts."""
    return {name: np.concatenate([part.ravel() for part in parts]), f"{name}_starts": offsets([p.size for p in parts])}


def _split(name: str, arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return np.split(arrays[name], arrays[f"{name}_starts"][1:-1])
