"""Tables drawn from a chosen pairwise model on a known graph, and the Gibbs sampler that draws them."""

from expx.simulation.models import bumps, simulate, sine

__all__ = ["bumps", "simulate", "sine"]
