"""Joint densities on a chosen graph: fitting them, and asking them questions."""

from expx.density.model import Model, fit_gaussian, fit_pairwise
from expx.density.queries.arguments import check_count, generator
from expx.density.queries.estimate import Estimate
from expx.density.queries.mixin import DensityMixin
from expx.density.storage import model_from_arrays, model_to_arrays

__all__ = [
    "DensityMixin",
    "Estimate",
    "Model",
    "check_count",
    "fit_gaussian",
    "fit_pairwise",
    "generator",
    "model_from_arrays",
    "model_to_arrays",
]
