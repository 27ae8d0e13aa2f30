"""How each method ranks the pairs of a table's columns.

The built-in methods share one rule: a pair's score is its mean norm along a path of penalties that runs well into
the false edges. A shorter path would leave true edges tied with the false ones, and lose area for that alone.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from expx.estimators.baselines import Gaussian, GraphicalLasso, Ising, Nonparanormal, Poisson
from expx.estimators.expxorcist import Expxorcist
from expx.estimators.joint import JointEstimator
from expx.estimators.nodewise import NodewiseExpxorcist
from expx.published.path import nodewise_path
from expx.solver.trace import Path

METHODS: dict[str, Any] = {
    "expxorcist": Expxorcist,
    "nodewise": NodewiseExpxorcist,
    "glasso": GraphicalLasso,
    "nonparanormal": Nonparanormal,
    "gaussian": Gaussian,
    "poisson": Poisson,
    "ising": Ising,
}
AUTHORS_PENALTIES = np.logspace(0.5, -1, 18)
SHARE_REACHED, NEIGHBOURS_REACHED = 0.25, 12  # A path has gone far enough at either.
MOST_EXTENSIONS, POINTS_PER_EXTENSION = 12, 2


def rank_edges(method: Any, table: np.ndarray, seed: int) -> Any:
    """Edge scores from a method's name, an estimator, or a function of the table."""
    if isinstance(method, str):
        estimator = METHODS[method]()
    elif hasattr(method, "fit"):
        estimator = clone(method)
    else:
        return method(table)
    # The study runs tables side by side, so each fit keeps to one thread.
    options = estimator.get_params(deep=False)
    wanted = {"n_jobs": 1, "client": None} | ({"random_state": seed} if options.get("random_state") is None else {})
    estimator.set_params(**{name: value for name, value in wanted.items() if name in options})

    if isinstance(estimator, JointEstimator):
        return _along_path(partial(estimator.path, table), None)
    if isinstance(estimator, NodewiseExpxorcist):
        domain = estimator.domain or (table.min(), table.max())
        basis = {name: options[name] for name in ("n_basis", "base_measure", "device")}
        return _along_path(partial(nodewise_path, table, domain=domain, n_jobs=1, **basis), AUTHORS_PENALTIES)
    estimator.fit(table)
    for name in ("edge_scores_", "precision_"):
        if hasattr(estimator, name):
            return getattr(estimator, name)
    raise ValueError(f"{type(estimator).__name__} has neither edge_scores_ nor precision_. Wrap it in a function.")


def _along_path(solve: Callable[[np.ndarray | None], Path], alphas: np.ndarray | None) -> np.ndarray:
    for _ in range(MOST_EXTENSIONS):
        path = solve(alphas)
        scores = path.group_norms.mean(axis=0)
        scores = (scores + scores.T) / 2
        np.fill_diagonal(scores, 0)
        if np.count_nonzero(scores) / len(scores) >= min(SHARE_REACHED * (len(scores) - 1), NEIGHBOURS_REACHED):
            break
        ratio = path.alphas[-1] / path.alphas[-2]
        alphas = np.r_[path.alphas, path.alphas[-1] * ratio ** np.arange(1, POINTS_PER_EXTENSION + 1)]
    return scores
