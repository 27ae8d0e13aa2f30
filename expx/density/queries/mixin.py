"""The questions that a fitted joint density answers, in the user's column names and types."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from expx.data import Schema
from expx.density.marginals.marginal import UNSEEN_LOG_MASS
from expx.density.model import Model
from expx.density.ordered import Ordered
from expx.density.queries.arguments import check_count, generator
from expx.density.queries.estimate import Estimate, mean_of
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers

Name = str | int
Given = Mapping[Any, Any] | None
Event = Mapping[Any, Any] | Callable[[Any], Any]

TYPICAL_ROWS = 512


class DensityMixin:
    """Scoring, sampling and conditioning for an estimator that has `schema_`, `model_`, `random_state` and `n_jobs`.

    `given` maps column names to values. A `random_state` of None stands for the estimator's own.
    """

    schema_: Schema
    model_: Model
    random_state: Any
    n_jobs: int | None

    def score_samples(self, X: Any) -> np.ndarray:
        """The normalised log-density of each row, in the data's own units. Missing cells are integrated out.

        So is a label that training did not have, and it costs its row 20 nats.
        """
        model, workers = self._density()
        values, unknown = self._known_cells(X)
        return np.asarray(model.log_density(values, workers) + UNSEEN_LOG_MASS * unknown.sum(axis=1))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def conditional_log_density(self, X: Any) -> np.ndarray:
        """log f(x_s | the row's other observed cells), as (rows, columns), with NaN where x_s is missing."""
        return self._cell_scores(X)

    def sample(self, n_samples: int = 1, given: Given = None, random_state: Any = None) -> Any:
        """Draw rows, as a DataFrame if the model was fitted on one. Columns in `given` keep their values."""
        values, _ = self._draw(n_samples, given, random_state)
        return self.schema_.decode(values)

    def impute(self, X: Any) -> Any:
        """A copy of `X` with each missing cell predicted from the rest of its row.

        A continuous cell gets its conditional mean, an ordinal one or a count its median, and a category its mode.
        """
        model, workers = self._density()
        unordered = [column.kind in ("binary", "categorical") for column in self.schema_.columns]
        return self.schema_.fill(X, model.fill(self.schema_.encode(X), unordered, workers))

    def conditional_density(self, column: Name, values: Any, given: Given = None) -> np.ndarray:
        """The density of one column at `values`, or for a discrete one their probabilities, given any of the others."""
        model, workers = self._density()
        s, evidence = self.schema_.index(column), self._evidence(given)
        if not np.isnan(evidence[s]):
            raise ValueError(f"Column {column!r} cannot be both asked about and given.")
        cells = pd.Series(np.atleast_1d(np.asarray(values, dtype=object)), name=column).infer_objects()
        return np.exp(model.column_log_density(s, self.schema_.columns[s].encode(cells), evidence, workers))

    def predict_interval(self, X: Any, column: Name, coverage: float = 0.9) -> pd.DataFrame:
        """Predict one column from the others: its `mean`, `median`, and the `lower` and `upper` end of an interval.

        `X` is a table, or a mapping for one row. Missing cells and absent columns count as unknown, and the values
        of `column` itself are not used.
        """
        model, workers = self._density()
        s = self.schema_.index(column)
        variable = self.schema_.columns[s]
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        if variable.kind == "categorical":
            raise ValueError(f"Column {column!r} has no order, so no interval. Use conditional_density or impute.")
        values = self._partial_rows(X)
        values[:, s] = np.nan
        mean, *quantiles = model.summarise(values, s, (0.5, (1 - coverage) / 2, (1 + coverage) / 2), workers).T
        if variable.labels is not None:
            mean, quantiles = np.full(len(mean), np.nan), [variable.decode(codes).array for codes in quantiles]
        summary = dict(zip(("mean", "median", "lower", "upper"), (mean, *quantiles), strict=True))
        return pd.DataFrame(summary, index=_index(X))

    def probability(
        self, event: Event, given: Given = None, *, n_samples: int = 10_000, random_state: Any = None
    ) -> Estimate:
        """P(event | given), by simulation, with its standard error.

        `event` maps columns to a value, a list or set of values, or a closed interval `(low, high)` in which None is
        unbounded; all must hold. Or it is a function from a table of samples to one boolean for each row.
        """
        self._density()
        tests = [] if callable(event) else [self._condition(name, wanted) for name, wanted in event.items()]
        values, share = self._draw(n_samples, given, random_state)
        holds = np.asarray(event(self.schema_.decode(values))) if callable(event) else np.ones(n_samples, bool)
        if holds.shape != (n_samples,) or holds.dtype != bool:
            raise ValueError("The event must return one boolean for each row of the table that it is given.")
        for test in tests:
            holds &= test(values)
        value, error = mean_of(holds, share)
        # An event that never or always happened is not thereby impossible or certain.
        return Estimate(value, max(error, 1 / n_samples))

    def entropy(self, given: Given = None, *, n_samples: int = 2000, random_state: Any = None) -> Estimate:
        """The entropy in nats, in the data's own units, of the columns that are not `given`; by simulation."""
        model, workers = self._density()
        values, share = self._draw(n_samples, given, random_state, as_data=False)
        evidence = model.log_density(self._evidence(given)[None], workers)[0]
        return mean_of(evidence - model.log_density(values, workers), share)

    def covariance(self, given: Given = None, *, n_samples: int = 20_000, random_state: Any = None) -> pd.DataFrame:
        """The covariance of the numeric columns, in the data's own units. True and false count as one and zero.

        It is exact for `Gaussian`, and otherwise that of `n_samples` draws.
        """
        model, _ = self._density()
        check_count("n_samples", n_samples)
        columns = self.schema_.columns
        kept = [s for s, column in enumerate(columns) if column.labels in (None, (False, True))]
        if not kept:
            raise ValueError("A covariance needs numeric columns, and this model's columns all hold labels.")
        matrix = model.exact_covariance(self._evidence(given))
        if matrix is None:
            values = self._draw(n_samples, given, random_state)[0]
            values -= values.mean(axis=0)
            matrix = values.T @ values / max(n_samples - 1, 1)
        names = pd.Index([columns[s].name for s in kept], tupleize_cols=False)
        return pd.DataFrame(matrix[np.ix_(kept, kept)], index=names, columns=names)

    def blame(self, X: Any) -> pd.DataFrame:
        """For each cell, by how many nats it is less likely, given the rest of its row, than is usual for its column.

        The largest entries of a row that scores low are the columns to blame. They do not depend on units.
        """
        model, workers = self._density()
        observed = self._cell_scores(X)
        usual = model.conditional_log_density(self._draw(TYPICAL_ROWS, None, 0)[0], workers).mean(axis=0)
        return pd.DataFrame(usual - observed, index=_index(X), columns=self.schema_.names)

    def _density(self) -> tuple[Ordered, Workers]:
        check_is_fitted(self, "model_")
        workers = Workers(self.n_jobs)
        return self.model_.density(workers), workers

    def _known_cells(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The encoded table, with labels that training did not have as missing cells; and where those are."""
        values = self.schema_.encode(X, unknown=np.inf)
        unknown = np.isinf(values)
        values[unknown] = np.nan
        return values, unknown

    def _cell_scores(self, X: Any) -> np.ndarray:
        model, workers = self._density()
        values, unknown = self._known_cells(X)
        return np.where(unknown, UNSEEN_LOG_MASS, model.conditional_log_density(values, workers))

    def _evidence(self, given: Given) -> np.ndarray:
        evidence = np.full(len(self.schema_.columns), np.nan)
        if given is not None and not hasattr(given, "items"):
            raise TypeError(f"given must map column names to values, but it is a {type(given).__name__}.")
        for name, value in () if given is None else given.items():
            evidence[self.schema_.index(name)] = self.schema_.encode_value(name, value)
        return evidence

    def _draw(self, n_samples: int, given: Given, random_state: Any, as_data: bool = True) -> tuple[np.ndarray, float]:
        model, workers = self._density()
        check_count("n_samples", n_samples)
        evidence = self._evidence(given)
        require_memory(32.0 * n_samples * len(evidence), f"drawing {n_samples:,} rows")
        rng = generator(self.random_state if random_state is None else random_state)
        return model.draw(n_samples, evidence, rng, workers, as_data)

    def _partial_rows(self, X: Any) -> np.ndarray:
        """Encode a table that may lack some of the columns."""
        if isinstance(X, Mapping | pd.Series):
            return self._evidence(X)[None]
        if not (self.schema_.named and hasattr(X, "columns")):
            return self.schema_.encode(X)
        names = {str(name) for name in X.columns}
        present = [s for s, name in enumerate(self.schema_.names) if str(name) in names]
        if len(present) < len(self.schema_.columns):
            # A stray name beside an absent one is probably a misspelling, which must not pass for "unknown".
            for name in names - {str(name) for name in self.schema_.input_names}:
                self.schema_.index(name)
        values = np.full((len(X), len(self.schema_.columns)), np.nan)
        if present:
            values[:, present] = Schema(tuple(self.schema_.columns[s] for s in present)).encode(X)
        return values

    def _condition(self, name: Name, wanted: Any) -> Callable[[np.ndarray], np.ndarray]:
        """One column's part of an event, as a test of encoded rows."""
        s, encode = self.schema_.index(name), self.schema_.encode_value
        kind = self.schema_.columns[s].kind
        if isinstance(wanted, tuple):
            if len(wanted) != 2 or kind == "categorical":
                raise ValueError(
                    f"For {name!r}, a tuple must be (low, high) on an ordered column. List values instead."
                )
            low, high = (
                bound if end is None or end == bound else encode(name, end)
                for end, bound in zip(wanted, (-np.inf, np.inf), strict=True)
            )
            return lambda values: (values[:, s] >= low) & (values[:, s] <= high)
        if kind == "continuous":
            raise ValueError(f"Single values of the continuous column {name!r} have no probability: give (low, high).")
        codes = [encode(name, value) for value in (wanted if isinstance(wanted, list | set | frozenset) else [wanted])]
        return lambda values: np.isin(values[:, s], codes)


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None
