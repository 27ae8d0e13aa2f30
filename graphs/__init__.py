"""Make, score, cluster, export and draw undirected graphs from any tool."""

from graphs.clustering import cluster
from graphs.inputs import to_networkx
from graphs.metrics import Comparison, PrecisionRecallCurve, RocCurve, compare, precision_recall, roc
from graphs.topologies import blocks, chain, grid, hub, random, scale_free

__all__ = [
    "Comparison",
    "PrecisionRecallCurve",
    "RocCurve",
    "blocks",
    "chain",
    "cluster",
    "compare",
    "grid",
    "hub",
    "precision_recall",
    "random",
    "roc",
    "scale_free",
    "to_networkx",
]
