"""Learn which variables in a table depend directly on which, without assuming a Gaussian."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from expx import plot as plot
    from expx import report as report
    from expx.changes.differences import differences as differences
    from expx.changes.windows import rolling as rolling
    from expx.comparison import compare as compare
    from expx.estimators.baselines import Gaussian as Gaussian
    from expx.estimators.baselines import GraphicalLasso as GraphicalLasso
    from expx.estimators.baselines import Ising as Ising
    from expx.estimators.baselines import Nonparanormal as Nonparanormal
    from expx.estimators.baselines import Poisson as Poisson
    from expx.estimators.expxorcist import Expxorcist as Expxorcist
    from expx.estimators.loading import load as load
    from expx.estimators.nodewise import NodewiseExpxorcist as NodewiseExpxorcist
    from expx.published.path import nodewise_path as nodewise_path
    from expx.simulation import simulate as simulate
    from expx.study import roc_study as roc_study

# Names load on first use, so that `expx --help` and `import red` do not wait for Numba and scikit-learn.
_HOMES = {
    "Expxorcist": "estimators.expxorcist",
    "NodewiseExpxorcist": "estimators.nodewise",
    **dict.fromkeys(["Gaussian", "GraphicalLasso", "Ising", "Nonparanormal", "Poisson"], "estimators.baselines"),
    "compare": "comparison",
    "differences": "changes.differences",
    "load": "estimators.loading",
    "nodewise_path": "published.path",
    "roc_study": "study",
    "rolling": "changes.windows",
    "simulate": "simulation",
}
_MODULES = ("data", "io", "plot", "report")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"expx.{name}")
    if name in _HOMES:
        return getattr(import_module(f"expx.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'expx' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
