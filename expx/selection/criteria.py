"""Choosing a penalty: by held-out likelihood, by extended BIC, or by stability under subsampling."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.selection.ranking import noise_level, scaled_lasso
from expx.selection.scores import undirected
from expx.solver.path import NodeProblems, Solution

ALPHA_RATIO = 0.8
MOST_ALPHAS = 45
PATIENCE = 2
NEGLIGIBLE_NATS = 0.25  # For a column, over all its rows: half of what one parameter gains by chance.
EBIC_GAMMA = 0.5
SUBSAMPLES = 50
STRICTNESS = 0.75  # A half-sample's penalty is the noise level of this share of the rows.
FOLDS = 5
CELLS_FOR_ONE_SPLIT = 200_000

Reweigh = Callable[[np.ndarray], NodeProblems]


@dataclass(frozen=True)
class Search:
    """The path on all rows as far as it was followed, the criterion along it, and the point that was chosen."""

    problems: NodeProblems
    path: list[Solution]
    criterion: np.ndarray
    best: int

    @property
    def exhausted(self) -> bool:
        """Whether the criterion was still improving where the path had to end."""
        return self.best == len(self.path) - 1

    def solution(self) -> Solution:
        """The chosen point, solved closely."""
        point = self.path[self.best]
        if self.exhausted:
            message = (
                f"Selection landed on the end of the path, alpha={point.alpha:.3g}, and a smaller penalty could not be "
                "solved. Some columns may be discrete, or functions of others."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self.problems.solve([point.alpha], start=point, quiet=self.exhausted)[0]

    def curve(self, name: str, rule: str) -> pd.DataFrame:
        """The search as a table, for plots."""
        alphas, edges = [p.alpha for p in self.path], [undirected(p.norms, rule).nnz // 2 for p in self.path]
        chosen = np.arange(len(alphas)) == self.best
        return pd.DataFrame({"alpha": alphas, "n_edges": edges, name: self.criterion, "chosen": chosen})


def _search(
    problems: NodeProblems,
    criterion: Callable[[Solution], float],
    negligible: float = 0.0,
    enough: float = 0.0,
    patient_until: float = np.inf,
) -> Search:
    """Lower the penalty until the criterion has stopped improving, or is NaN because a solver could go no further.

    A step that adds less than the share `enough` to a clear gain also ends the search. Above the penalty
    `patient_until` it never gives up: an edge that has only just entered costs more than it gains.
    """
    path: list[Solution] = []
    values, best, largest = [], 0, problems.largest_alpha()
    for step in range(MOST_ALPHAS):
        point = problems.solve([largest * ALPHA_RATIO**step], start=path[-1] if path else None, rough=True, quiet=True)[
            0
        ]
        value = criterion(point) if point.converged.all() else np.nan
        if path and np.isnan(value):
            break
        path.append(point)
        values.append(value)
        if max(values[best] - value, negligible) < enough * (values[0] - value):
            break
        if value < values[best] - negligible:
            best = step
        has_turned = step - best >= PATIENCE and (value > values[best] or step - best >= 2 * PATIENCE)
        if has_turned and point.alpha < patient_until:
            break
    return Search(problems, path, np.array(values), best)


def make_splits(cv: Any, rows: Rows, columns: int, random_state: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Train and test rows from a number of folds, a splitter or an iterable; large tables default to one split.

    Our own folds keep related rows together. A user's splitter is given the table's rows as they stand.
    """
    from sklearn.model_selection import KFold, ShuffleSplit  # It loads scipy.stats, which is slow.

    if cv is not None and not isinstance(cv, int | np.integer):
        everything = np.arange(rows.length)
        splits = cv.split(everything[:, None]) if hasattr(cv, "split") else cv
        return [(_among_used(rows, everything[train]), _among_used(rows, everything[test])) for train, test in splits]
    units = rows.units
    if cv is None and len(units) * columns > CELLS_FOR_ONE_SPLIT:
        cv = ShuffleSplit(1, test_size=1 / FOLDS, random_state=random_state)
    else:
        cv = KFold(min(FOLDS, units[-1] + 1) if cv is None else cv, shuffle=True, random_state=random_state)
    splits = cv.split(np.empty((units[-1] + 1, 1)))
    return [(np.flatnonzero(np.isin(units, train)), np.flatnonzero(np.isin(units, test))) for train, test in splits]


def _among_used(rows: Rows, positions: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(rows.index)), np.bincount(positions, minlength=rows.length)[rows.index])


def _only(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Weights travel with their rows."""
    return np.asarray(weights * np.bincount(np.arange(len(weights))[rows], minlength=len(weights)))


def cross_validate(
    problems: NodeProblems,
    reweigh: Reweigh,
    weights: np.ndarray,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    enough: float = 0.0,
    patient_until: float = np.inf,
) -> Search:
    """Minimise the held-out conditional log-loss, in nats a column."""
    halves = [(_only(weights, train), _only(weights, test)) for train, test in splits]
    folds = [(reweigh(train), reweigh(test)) for train, test in halves if train.any() and test.any()]
    if not folds:
        raise ValueError("Cross-validation needs a split with weighted rows on both sides; cv gave none.")
    latest: list[Solution | None] = [None] * len(folds)

    def held_out(point: Solution) -> float:
        losses = []
        for k, (train, test) in enumerate(folds):
            fitted = latest[k] = train.solve([point.alpha], start=latest[k], rough=True, quiet=True)[0]
            losses.append(test.log_loss(fitted).mean() if fitted.converged.all() else np.nan)
        return float(np.mean(losses))

    return _search(problems, held_out, NEGLIGIBLE_NATS / weights.sum(), enough, patient_until)


def extended_bic(problems: NodeProblems, rows: float) -> Search:
    """Minimise Σ_s 2n·loss_s + parameters·log n + 2γ·neighbours·log p."""

    def criterion(point: Solution) -> float:
        parameters = 0 if point.coef is None else point.coef.nnz
        size = parameters * np.log(rows) + 2 * EBIC_GAMMA * point.norms.nnz * np.log(len(point.loss))
        return float(2 * rows * problems.problem.log_loss(point.loss).sum() + size)

    return _search(problems, criterion, patient_until=noise_level(len(problems.penalty.sizes), rows))


def edge_frequencies(
    reweigh: Reweigh, rows: Rows, rule: str, random: np.random.RandomState, workers: Workers
) -> sparse.csr_array:
    """The share of half-samples, in complementary pairs, in which the scaled lasso selects each edge."""
    units = rows.units
    orders = [random.permutation(units[-1] + 1) for _ in range(SUBSAMPLES // 2)]
    halves = [half for order in orders for half in np.array_split(order, 2) if len(half)]
    found = workers.stream(_select_on, (reweigh, rows, rule), halves, "Resampling")
    return sparse.csr_array(sum(found) / len(halves))


def _select_on(shared: tuple[Reweigh, Rows, str], units: np.ndarray) -> sparse.csr_array:
    reweigh, rows, rule = shared
    problems = reweigh(rows.weights * np.isin(rows.units, units))
    return (undirected(scaled_lasso(problems, STRICTNESS * rows.size).norms, rule) > 0).astype(float)
