"""Joint densities on a chosen graph: fitting them, and asking them questions."""

from expx.density.estimate import Estimate
from expx.density.gaussian import GaussianModel
from expx.density.gaussian_refit import fit_gaussian
from expx.density.mixin import DensityMixin
from expx.density.pairwise import PairwiseModel
from expx.density.refit import fit_pairwise
from expx.density.storage import Model, model_from_arrays, model_to_arrays

__all__ = [
    "DensityMixin",
    "Estimate",
    "GaussianModel",
    "Model",
    "PairwiseModel",
    "fit_gaussian",
    "fit_pairwise",
    "model_from_arrays",
    "model_to_arrays",
]
