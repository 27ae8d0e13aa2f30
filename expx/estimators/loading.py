"""Reading a fitted estimator from its file, of any format version."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from expx.data import Schema
from expx.density import model_from_arrays
from expx.estimators.base import GraphEstimator
from expx.estimators.baselines import Gaussian, GraphicalLasso, Ising, Nonparanormal, Poisson
from expx.estimators.expxorcist import Expxorcist
from expx.estimators.forecasting import Series
from expx.estimators.joint import JointEstimator
from expx.estimators.migration import FAMILIES, migrate
from expx.estimators.nodewise import NodewiseExpxorcist
from expx.estimators.saving import FORMAT_VERSION
from expx.io import load_archive
from expx.published.basis import CosineBasis
from expx.published.model import NodewiseModel
from expx.series.storage import dynamics_from_arrays

ESTIMATORS: dict[str, type[GraphEstimator]] = {
    kind.__name__: kind
    for kind in (Expxorcist, NodewiseExpxorcist, Nonparanormal, GraphicalLasso, Gaussian, Poisson, Ising)
}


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


def _join(parts: dict[str, np.ndarray]) -> sparse.csr_array:
    """Take a sparse matrix out of `parts`."""
    matrix = sparse.csr_array((parts.pop("data"), parts.pop("indices"), parts.pop("indptr")), tuple(parts.pop("shape")))
    matrix.check_format()
    return matrix
