"""Make, score, cluster, export and draw undirected graphs from any tool."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from graphs.clustering import cluster
from graphs.export import edge_list, write_edge_list, write_graphml
from graphs.inputs import to_networkx
from graphs.metrics import Comparison, PrecisionRecallCurve, RocCurve, compare, precision_recall, roc
from graphs.topologies import blocks, chain, grid, hub, random, scale_free

if TYPE_CHECKING:
    from graphs import plot

__all__ = [
    "Comparison",
    "PrecisionRecallCurve",
    "RocCurve",
    "blocks",
    "chain",
    "cluster",
    "compare",
    "edge_list",
    "grid",
    "hub",
    "plot",
    "precision_recall",
    "random",
    "roc",
    "scale_free",
    "to_networkx",
    "write_edge_list",
    "write_graphml",
]


def __getattr__(name: str) -> ModuleType:
    """Load `graphs.plot` on first use."""
    if name == "plot":
        return importlib.import_module("graphs.plot")
    raise AttributeError(f"module 'graphs' has no attribute {name!r}")
