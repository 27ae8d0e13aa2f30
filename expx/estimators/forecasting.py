"""The queries that change when an estimator has `lags`, and `forecast`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from expx.data.columns.dates import row_times
from expx.data.frames import as_frame
from expx.density import DensityMixin, Model, check_count, generator
from expx.density.marginals.marginal import UNSEEN_LOG_MASS
from expx.rows import find_subjects, in_order
from expx.rows.intake import SUBJECTS
from expx.runtime.memory import require_memory
from expx.runtime.workers import Workers
from expx.series.dynamics import Dynamics
from expx.series.steps import run_lengths

BURN_IN = 300


class Series(NamedTuple):
    """How the columns follow their past, and the joint model of their innovations."""

    dynamics: Dynamics
    innovations: Model


def path_index(n_samples: int, steps: int) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([range(n_samples), range(1, steps + 1)], names=["sample", "step"])


class SeriesMixin(DensityMixin):
    """With a `series_`, scores are one step ahead and samples are a series. Other queries take a row by itself."""

    series_: Series | None

    def score_samples(self, X: Any) -> np.ndarray:
        """The normalised log-density of each row, in the data's own units. Missing cells are integrated out.

        So is a label that training did not have, and it costs its row 20 nats. With `lags`, a row's density is given
        the rows of `X` before it in time, and never a later one.
        """
        if getattr(self, "series_", None) is None:
            return super().score_samples(X)
        innovations, change, workers = *self._innovations(X), Workers(self.n_jobs)
        density = self._series().innovations.density(workers)
        return np.asarray(density.log_density(innovations, workers) + np.nansum(change, axis=1))

    def sample(self, n_samples: int = 1, given: Mapping[Any, Any] | None = None, random_state: Any = None) -> Any:
        """Draw rows, as a DataFrame if the model was fitted on one. Columns in `given` keep their values.

        With `lags` and nothing given, the rows are one series, after a burn-in.
        """
        if getattr(self, "series_", None) is None or (given is not None and len(given)):
            return super().sample(n_samples, given, random_state)
        check_count("n_samples", n_samples)
        dynamics = self._series().dynamics
        past = np.full((dynamics.lags, len(dynamics.forms)), np.nan)
        paths = self._paths(past, dynamics.volatility[:, 0], BURN_IN + n_samples, 1, None, random_state)
        return self.schema_.decode(paths[BURN_IN:, 0])

    def forecast(
        self,
        history: Any,
        steps: int = 1,
        n_samples: int = 1000,
        *,
        given: Mapping[Any, Any] | None = None,
        random_state: Any = None,
    ) -> Any:
        """Draw `n_samples` paths for the `steps` after the last row of `history`. It needs a fit with `lags`.

        The result is a frame indexed by (sample, step), with steps from 1; or an array (samples, steps, columns) if
        the model was fitted on one. Columns in `given` take those values at the first step, as in a stress scenario.
        """
        dynamics = self._series().dynamics
        check_count("steps", steps)
        check_count("n_samples", n_samples)
        order, runs = self._order(history)
        if (subjects := np.count_nonzero(runs < 0)) > 1:
            raise ValueError(f"The history holds {subjects} subjects. Pass the rows of the one to forecast.")
        values, known = self._known_cells(history)[0][order], min(max(runs[-1], 0) + 1, dynamics.lags)
        past = np.full((dynamics.lags, values.shape[1]), np.nan)
        past[:known] = values[::-1][:known]
        paths = self._paths(past, dynamics.follow(values, runs)[1], steps, n_samples, given, random_state)
        rows = self.schema_.decode(paths.transpose(1, 0, 2).reshape(-1, values.shape[1]))
        if not isinstance(rows, pd.DataFrame):
            return rows.reshape(n_samples, steps, -1)
        return rows.set_axis(path_index(n_samples, steps))

    def _series(self) -> Series:
        check_is_fitted(self, "model_")
        if self.series_ is None:
            raise ValueError("This model knows nothing of time. Fit it with lags=1, or --lags 1.")
        return self.series_

    def _cell_scores(self, X: Any) -> np.ndarray:
        if getattr(self, "series_", None) is None:
            return super()._cell_scores(X)
        innovations, change, workers = *self._innovations(X), Workers(self.n_jobs)
        scores = self._series().innovations.density(workers).conditional_log_density(innovations, workers)
        return np.asarray(np.where(np.isnan(innovations), 0.0, scores) + change)

    def _order(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a table by subject and time, and their `run_lengths`."""
        frame, named = as_frame(X)
        name = next((name for name, reason in self.schema_.ignored.items() if reason == SUBJECTS), None)
        has_subjects = name in frame.columns and (named or frame.shape[1] == len(self.schema_.input_names))
        times, subjects = row_times(frame), find_subjects(frame, name if has_subjects else None, set())[1]
        order = in_order(np.arange(len(frame)), times, subjects)
        keys = (None if key is None else key[order] for key in (times, subjects))
        return order, run_lengths(len(order), *keys, longest=self._series().dynamics.longest_step)

    def _innovations(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's innovation, and what its log-density needs added, in the order of `X`."""
        dynamics, (values, unknown), (order, runs) = self._series().dynamics, self._known_cells(X), self._order(X)
        innovations, change = dynamics.filter(values[order], runs)
        place = np.argsort(order)
        return innovations[place], np.where(unknown, UNSEEN_LOG_MASS, change[place])

    def _paths(
        self, past: np.ndarray, variance: np.ndarray, steps: int, count: int, given: Any, random_state: Any
    ) -> np.ndarray:
        (dynamics, model), workers, evidence = self._series(), Workers(self.n_jobs), self._evidence(given)
        require_memory(48.0 * steps * count * len(evidence), f"drawing {count:,} paths of {steps:,} steps")
        rng, density = generator(self.random_state if random_state is None else random_state), model.density(workers)
        first = dynamics.innovations(evidence[None], dynamics.outlook(past[:, None], variance), np.array([-1]))[0][0]
        parts = [density.draw(count, first, rng, workers)[0]]
        if steps > 1:
            parts.append(density.draw(count * (steps - 1), np.full(len(first), np.nan), rng, workers)[0])
        paths = dynamics.unroll(past, variance, np.concatenate(parts).reshape(steps, count, -1))
        paths[0] = np.where(np.isnan(evidence), paths[0], evidence)
        return paths
