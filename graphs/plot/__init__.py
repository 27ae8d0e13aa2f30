"""Pictures of graphs and curves. Each takes matplotlib Axes as `ax`, or makes them, and returns them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphs.plot.colours import label_colours, palette
    from graphs.plot.curves import precision_recall, roc
    from graphs.plot.matrices import adjacency
    from graphs.plot.networks import network
    from graphs.plot.positions import layout

__all__ = ["adjacency", "label_colours", "layout", "network", "palette", "precision_recall", "roc"]

# Names load on first use, so that a layout does not wait for matplotlib.
_HOMES = {
    "adjacency": "matrices",
    "layout": "positions",
    "network": "networks",
    **dict.fromkeys(["label_colours", "palette"], "colours"),
    **dict.fromkeys(["precision_recall", "roc"], "curves"),
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"graphs.plot.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'graphs.plot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
