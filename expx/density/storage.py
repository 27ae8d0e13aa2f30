"""Fitted models as plain arrays, for saving without pickle."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from expx.density.chain.conditionals import SHARED_INPUTS, TILT, Conditionals
from expx.density.chain.density import ChainDensity
from expx.density.chain.scores import ScoreChain
from expx.density.gaussian import GaussianDensity
from expx.density.marginals.marginal import Marginal
from expx.density.marginals.normal import NormalMarginal
from expx.density.marginals.support import Support
from expx.density.marginals.warp import Warp
from expx.density.model import Model
from expx.density.normal_scores import ScoreGaussian
from expx.density.ordered import Ordered
from expx.statistics.dictionary.function import Statistic

Arrays = Mapping[str, np.ndarray]
INDICES = ("node_start", "input_start", "term_start", "outputs", "inputs", "tilted")


def model_to_arrays(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A model as a JSON-ready header and arrays."""
    ordered = model.density()
    density, marginals = ordered.density, ordered.density.marginals
    arrays = {"edges": model.edges, "order": ordered.order}
    arrays["supports"] = np.array([marginal.support[:-1] for marginal in marginals], float)
    arrays |= _join("ties", [marginal.support.ties for marginal in marginals])
    arrays |= _join("warps", [np.zeros(0) if marginal.warp is None else marginal.warp.knots for marginal in marginals])
    gaussian = density.gaussian if isinstance(density, GaussianDensity) else density.chain.gaussian
    arrays["whitener"] = gaussian.direct
    if gaussian.through_factors is not None:
        arrays["factors"] = gaussian.through_factors
    if isinstance(density, GaussianDensity):
        arrays["marginals"] = _marked(
            np.array([(each.centre, each.scale, each.counting) for each in density.marginals])
        )
        return {"family": "normal"}, arrays | _join("levels", [each.levels for each in density.marginals])
    arrays["marginals"] = np.array([(each.opening, each.counting, each.spread) for each in density.marginals])
    arrays |= _join("masses", [np.column_stack([each.atoms, each.cuts]) for each in density.marginals])
    for name in ("knots", "values", "atoms"):
        arrays |= _join(name, [getattr(statistic, name) for statistic in model.statistics])
    for name, conditionals in (("earlier", density.chain.earlier), ("others", density.chain.others)):
        if conditionals is not None:
            arrays |= {f"{name}_{field}": array for field, array in conditionals._asdict().items()}
            arrays[f"{name}_atom_scores"] = _marked(conditionals.atom_scores)
    return {"family": "chain"}, arrays


def model_from_arrays(meta: Mapping[str, Any], arrays: Arrays) -> Model:
    """The inverse of `model_to_arrays`."""
    try:
        order, size = arrays["order"], len(arrays["order"])
        _require(np.array_equal(np.sort(order), np.arange(size)), "the order of the columns")
        factors = arrays["factors"].reshape(2, size, -1) if "factors" in arrays else None
        gaussian = ScoreGaussian(arrays["whitener"].reshape(size, size), factors)
        warps = [read_warp(knots) for knots in split("warps", arrays)]
        limits = zip(arrays["supports"].reshape(size, 7).tolist(), split("ties", arrays), strict=True)
        supports = [Support._make([*ends[:-1], int(ends[-1]), ties.reshape(-1, 3)]) for ends, ties in limits]
        read = {"normal": _normal, "chain": _chain}[meta["family"]]
        density = read(arrays, gaussian, warps, supports)
        statistics = read_statistics(arrays) if meta["family"] == "chain" else []
        return Model(read_edges(arrays, size), statistics, Ordered(order, density))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"The saved model is damaged: {error!r}.") from error


def _normal(
    arrays: Arrays, gaussian: ScoreGaussian, warps: list[Warp | None], supports: list[Support]
) -> GaussianDensity | ChainDensity:
    columns = zip(warps, _unmarked(arrays["marginals"]).tolist(), split("levels", arrays), supports, strict=True)
    marginals = tuple(
        NormalMarginal(warp, centre, scale, levels, bool(counting), support)
        for warp, (centre, scale, counting), levels, support in columns
    )
    return GaussianDensity(marginals, gaussian)


def _chain(
    arrays: Arrays, gaussian: ScoreGaussian, warps: list[Warp | None], supports: list[Support]
) -> GaussianDensity | ChainDensity:
    masses = [part.reshape(-1, 3) for part in split("masses", arrays)]
    marginals = tuple(
        Marginal(mass[:, 0], mass[:, 1:], warp, opening, bool(counting), spread, support)
        for mass, warp, (opening, counting, spread), support in zip(
            masses, warps, arrays["marginals"].tolist(), supports, strict=True
        )
    )
    earlier = _conditionals("earlier", arrays, len(marginals))
    others = _conditionals("others", arrays, len(marginals)) if "others_nodes" in arrays else None
    _require(others is None or np.array_equal(others.node_start, earlier.node_start), "the nodes")
    varies = np.array([marginal.varies for marginal in marginals])
    return ChainDensity(marginals, ScoreChain(gaussian, varies, earlier, others))


def _conditionals(name: str, arrays: Arrays, size: int) -> Conditionals:
    """The compiled loops check no bounds, so every length and index is checked here."""
    model = Conditionals._make(
        np.ascontiguousarray(arrays[f"{name}_{field}"], np.int64 if field in INDICES else np.float32)
        for field in Conditionals._fields
    )
    (nodes, features), terms = model.table.shape, len(model.weights)
    shapes = [size + 1, nodes, nodes, nodes, size + 1, size + 1, terms, terms, terms, size, size]
    _require([part.shape for part in model if part is not model.table] == [(each,) for each in shapes], "a length")
    given = np.diff(model.input_start)
    checks = (
        (model.node_start[0], model.node_start[-1]) == (0, nodes) and (np.diff(model.node_start) >= 2).all(),
        (model.term_start[0], model.term_start[-1]) == (0, terms) and (np.diff(model.term_start) >= 0).all(),
        model.input_start[0] == SHARED_INPUTS and ((given >= 0) & (given <= features)).all(),
        ((model.inputs >= 0) & (model.inputs < model.input_start[-1])).all(),
        ((model.outputs >= 0) & (model.outputs < TILT + features)).all(),
        ((model.tilted >= 0) & (model.tilted <= features)).all(),
    )
    _require(all(checks), "an index")
    return model._replace(atom_scores=_unmarked(model.atom_scores))


def read_warp(knots: np.ndarray) -> Warp | None:
    _require(len(knots) != 3, "a warp")
    return Warp(np.ascontiguousarray(knots.reshape(3, -1), float)) if len(knots) else None


def read_statistics(arrays: Arrays) -> list[Statistic]:
    columns = zip(*(split(name, arrays) for name in ("knots", "values", "atoms")), strict=True)
    return [Statistic(knots, values.reshape(len(knots) + len(atoms), -1), atoms) for knots, values, atoms in columns]


def read_edges(arrays: Arrays, size: int) -> np.ndarray:
    edges = arrays["edges"].reshape(-1, 2).astype(np.int64)
    _require(((edges >= 0) & (edges < size)).all(), "an edge")
    return edges


def split(name: str, arrays: Arrays) -> list[np.ndarray]:
    return np.split(arrays[name], arrays[f"{name}_starts"][1:-1])


def _join(name: str, parts: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Arrays of different lengths as one, with where each starts."""
    starts = np.append(0, np.cumsum([part.size for part in parts]))
    return {name: np.concatenate([part.ravel() for part in parts]), f"{name}_starts": starts}


def _require(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} is out of place")


def _marked(array: np.ndarray) -> np.ndarray:
    """NaN in a file means damage, so a NaN that means "none" is saved as infinity."""
    return np.where(np.isnan(array), np.inf, array)


def _unmarked(array: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(array), np.nan, array)
