"""Fitted estimators as files: JSON and arrays in one .npz, with no pickle."""

import json
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from expx.data import Schema, load_archive, save_archive
from expx.density import model_from_arrays, model_to_arrays
from expx.estimators.base import GraphEstimator
from expx.estimators.baselines import Gaussian, GraphicalLasso, Ising, Nonparanormal, Poisson
from expx.estimators.expxorcist import Expxorcist
from expx.estimators.forecasting import Series
from expx.estimators.joint import JointEstimator
from expx.estimators.migration import FAMILIES, migrate
from expx.estimators.nodewise import NodewiseExpxorcist
from expx.published.basis import CosineBasis
from expx.published.model import NodewiseModel
from expx.series.storage import dynamics_from_arrays, dynamics_to_arrays

FORMAT_VERSION = 2
ESTIMATORS: dict[str, type[GraphEstimator]] = {
    kind.__name__: kind
    for kind in (Expxorcist, NodewiseExpxorcist, Nonparanormal, GraphicalLasso, Gaussian, Poisson, Ising)
}
PLACEMENT = ("client", "device", "n_jobs")  # These belong to the machine that made the fit.


def save(estimator: GraphEstimator, path: str | PathLike[str]) -> None:
    """Write a fitted estimator, atomically."""
    schema, edges = estimator.schema_, estimator.edges_
    model_meta: dict[str, Any]
    if isinstance(estimator.model_, NodewiseModel):
        model_meta, model_arrays = {}, {**asdict(estimator.model_.basis), **_split(estimator.model_.coef)}
    else:
        model_meta, model_arrays = model_to_arrays(estimator.model_)
    sections: dict[str, Any] = {
        "model": model_arrays,
        "edges": {
            name: cells.fillna("").to_numpy(object).astype(str) if cells.dtype.kind == "O" else cells
            for name, cells in edges.assign(**_positions(edges, schema)).items()
        },
        "nodes": {"predictability": estimator.nodes_["predictability"]},
        "curve": dict(estimator.selection_curve_.items()),
        "scores": _split(estimator.edge_scores_),
    }
    meta = {
        "estimator": next(name for name, kind in ESTIMATORS.items() if isinstance(estimator, kind)),
        "options": _plain_options(estimator),
        "schema": schema.to_json(),
        "nodes": [schema.index(name) for name in estimator.graph_],
        "alpha": estimator.alpha_,
        "model": model_meta,
    }
    if isinstance(estimator, JointEstimator):
        leads = estimator.lagged_edges_
        sections["leads"] = dict(leads.assign(**_positions(leads, schema)).items())
        sections["factors"] = {"loadings": estimator.factors_.to_numpy(float)}
        if estimator.series_ is not None:
            meta["innovations"], sections["innovations"] = model_to_arrays(estimator.series_.innovations)
            sections["dynamics"] = dynamics_to_arrays(estimator.series_.dynamics)
    arrays = {
        f"{section}.{name}": np.asarray(part) for section, parts in sections.items() for name, part in parts.items()
    }
    save_archive(path, kind="expx", version=FORMAT_VERSION, meta=meta, arrays=arrays)


def load(path: str | PathLike[str]) -> Any:
    """Read an estimator that was written by its `save` method."""
    meta, arrays = load_archive(path, kind="expx", version=FORMAT_VERSION)

    def section(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: part for key, part in arrays.items() if key.startswith(f"{name}.")}

    try:
        options, model = meta["options"], section("model")
        if options.get("kinds") is not None:
            options["kinds"] = {tuple(key) if isinstance(key, list) else key: kind for key, kind in options["kinds"]}
        schema, nodes = Schema.from_json(meta["schema"]), np.array(meta["nodes"])
        estimator = ESTIMATORS[meta["estimator"]](**options)
        if isinstance(estimator, NodewiseExpxorcist):
            coef = _join(model)
            basis = CosineBasis(**{name: part if part.ndim else part.item() for name, part in model.items()})
            estimator.model_ = NodewiseModel(basis, coef)
        elif meta["model"]["family"] in FAMILIES:
            estimator.model_ = migrate(meta["model"], model, schema.kinds)
        else:
            estimator.model_ = model_from_arrays(meta["model"], model)
        edges, curve = pd.DataFrame(section("edges")), pd.DataFrame(section("curve"))
        scores, predictability = _join(section("scores")), arrays.get("nodes.predictability")
        estimator._publish(schema, nodes, edges, scores, meta["alpha"], curve, predictability)
        if isinstance(estimator, JointEstimator):
            estimator._publish_causes(
                pd.DataFrame(leads) if (leads := section("leads")) else None, arrays.get("factors.loadings")
            )
            estimator.series_ = None
            if "innovations" in meta:
                dynamics = dynamics_from_arrays(section("dynamics"), len(schema.columns))
                estimator.series_ = Series(dynamics, model_from_arrays(meta["innovations"], section("innovations")))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: part of the model is missing or malformed ({error}).") from error
    return estimator


def _positions(edges: pd.DataFrame, schema: Schema) -> dict[str, np.ndarray]:
    return {end: np.array([schema.index(name) for name in edges[end]], np.int64) for end in ("source", "target")}


def _split(matrix: sparse.csr_array) -> dict[str, np.ndarray]:
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}


def _join(parts: dict[str, np.ndarray]) -> sparse.csr_array:
    """Take a sparse matrix out of `parts`."""
    matrix = sparse.csr_array((parts.pop("data"), parts.pop("indices"), parts.pop("indptr")), tuple(parts.pop("shape")))
    matrix.check_format()
    return matrix


def _plain_options(estimator: GraphEstimator) -> dict[str, Any]:
    """The options that are data. A splitter or a random generator is code, and loads as None."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        return list(value) if hasattr(value, "__len__") else None

    options = {name: value for name, value in estimator.get_params(deep=False).items() if name not in PLACEMENT}
    if options.get("kinds") is not None:
        options["kinds"] = list(options["kinds"].items())  # As keys, whole numbers would become text.
    return dict(json.loads(json.dumps(options, default=plain)))
