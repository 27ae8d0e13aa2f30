"""Make, score, cluster, export and draw undirected graphs from any tool."""

from graphs.topologies import blocks, chain, grid, hub, random, scale_free

__all__ = ["blocks", "chain", "grid", "hub", "random", "scale_free"]
