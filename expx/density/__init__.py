"""Joint densities on a chosen graph: fitting them, and asking them questions."""

from expx.density.estimate import Estimate
from expx.density.pairwise import PairwiseModel
from expx.density.refit import fit_pairwise

__all__ = ["Estimate", "PairwiseModel", "fit_pairwise"]
