"""Writing a fitted estimator: JSON and arrays in one .npz, with no pickle."""

import json
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from expx.data import Schema
from expx.density import model_to_arrays
from expx.io import save_archive
from expx.published.model import NodewiseModel
from expx.series.storage import dynamics_to_arrays

FORMAT_VERSION = 2
PLACEMENT = ("client", "device", "n_jobs")  # These belong to the machine that made the fit.


def save(estimator: Any, path: str | PathLike[str]) -> None:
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
        "estimator": next(kind.__name__ for kind in type(estimator).__mro__ if kind.__module__.startswith("expx.")),
        "options": _plain_options(estimator),
        "schema": schema.to_json(),
        "nodes": [schema.index(name) for name in estimator.graph_],
        "alpha": estimator.alpha_,
        "model": model_meta,
    }
    if not isinstance(estimator.model_, NodewiseModel):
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


def _positions(edges: pd.DataFrame, schema: Schema) -> dict[str, np.ndarray]:
    return {end: np.array([schema.index(name) for name in edges[end]], np.int64) for end in ("source", "target")}


def _split(matrix: sparse.csr_array) -> dict[str, np.ndarray]:
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}


def _plain_options(estimator: Any) -> dict[str, Any]:
    """The options that are data. A splitter or a random generator is code, and loads as None."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        return list(value) if hasattr(value, "__len__") else None

    options = {name: value for name, value in estimator.get_params(deep=False).items() if name not in PLACEMENT}
    if options.get("kinds") is not None:
        options["kinds"] = list(options["kinds"].items())  # As keys, whole numbers would become text.
    return dict(json.loads(json.dumps(options, default=plain)))
