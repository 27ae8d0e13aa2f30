"""The scikit-learn estimator."""

import time
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from expx.data import Schema, as_table, check_weights, record_features, table_shape
from expx.data.messages import listing
from expx.io import FilePath, load_archive, save_archive
from expx.runtime.memory import require_memory
from graphs._checks import RandomState, check_count, draw_seed
from red.columns import Noise, fit_column
from red.density import Density
from red.scaling import NoisyRows, Scaling
from red.screening import find_isolated
from red.weights import Architecture, Part, initial_weights

ARCHIVE_KIND, ARCHIVE_VERSION = "red", 1
MAX_HELD_OUT_ROWS = 10_000
MAX_THRESHOLD_ROWS = 20_000
STARTING_ROWS = 8192


class RED(OutlierMixin, BaseEstimator):
    """Recurrent estimation of distributions (Oliva et al., 2017): a joint density for scoring, sampling and anomalies.

    log p(x) = log |det dz/dx| + Σ_i log p(z_i | z_1..z_{i−1}), where z comes from a linear map and two recurrent
    transforms, and each conditional is a Gaussian mixture produced by a GRU.

    Parameters
    ----------
    noise : "auto", "dequantise" or float
        What is added to the training rows. "dequantise" spreads values on a grid over one step, and gives repeated
        values a width. "auto" also smooths the columns that are full of ties, which detects anomalies better.
        A number is Gaussian noise in standard deviations of each column: 0 for none, 0.01 for the paper's protocol.
    trim : float
        The share of the training rows, those most isolated, to leave out. Use it when they hold anomalies.
    contamination : float
        The share of the training rows that `predict` calls anomalies. It sets `offset_` and nothing else.
    n_units, n_components, n_layers : int
        The size of the GRU's state, of each mixture, and the number of hidden layers between the two.
    without : collection of "linear", "forward", "backward", "gru" and "trend"
        Parts to switch off.
    learning_rate, batch_size, validation_fraction
        Adam's first rate, the rows in a step, and the share of rows held out to decide when to stop.
    max_steps, max_time
        Limits on training, in steps and in seconds. Compiling counts, but for no more than half of `max_time`.
        The rate falls over the second half of a limit, so a fit that nears `max_time` depends on the clock.
    device : "cpu" or "cuda"
    verbose : bool or None
        Whether to show progress. None shows it on a terminal.

    Attributes
    ----------
    offset_ : the log-density below which a row is an anomaly.
    history_ : a DataFrame of the held-out log-likelihood, by step and by seconds since the fit began.
    converged_ : whether training stopped by itself, before a limit.
    trimmed_ : a mask of the training rows that `trim` left out.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(500, 2))
    >>> RED(random_state=0).fit(rows).predict([[0.0, 0.0], [9.0, 9.0]])
    array([ 1, -1])
    """

    def __init__(
        self,
        *,
        noise: Noise = "auto",
        trim: float = 0.0,
        contamination: float = 0.01,
        n_units: int = 64,
        n_components: int = 16,
        n_layers: int = 1,
        without: Collection[Part] = (),
        learning_rate: float = 0.005,
        batch_size: int = 128,
        validation_fraction: float = 0.1,
        max_steps: int | None = None,
        max_time: float | None = None,
        device: Literal["cpu", "cuda"] = "cpu",
        verbose: bool | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.noise = noise
        self.trim = trim
        self.contamination = contamination
        self.n_units = n_units
        self.n_components = n_components
        self.n_layers = n_layers
        self.without = without
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.max_steps = max_steps
        self.max_time = max_time
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, validation: Any = None) -> Self:
        """Fit to an array or a pandas or polars frame. `validation` is a table to hold out in place of rows of X."""
        started = time.monotonic()
        self._check_options()
        n_rows, width = table_shape(X)
        require_memory(self._bytes_to_fit(n_rows, width), f"Fitting RED to {n_rows:,} × {width:,} cells")
        table = as_table(X, min_columns=1)
        schema, values = table.schema, table.values
        _refuse_categories(schema)
        _refuse_missing(values, schema)
        weights = check_weights(sample_weight, len(values))
        weights /= weights.max()
        if np.count_nonzero(weights) < 2:
            raise ValueError("Only 1 sample has a weight above zero, and RED needs at least 2.")
        given = None if validation is None else _encode(validation, schema)

        from red.compiling import find_device
        from red.training import Plan, train

        device = find_device(self.device)
        rng = np.random.default_rng(draw_seed(self.random_state))
        trimmed = find_isolated(values, weights, self.trim, rng)
        kept = np.flatnonzero((weights > 0) & ~trimmed)
        scaling = Scaling(tuple(fit_column(column[kept], weights[kept], self.noise, rng) for column in values.T))
        if given is None:
            n_held = int(np.clip(self.validation_fraction * len(kept), 1, MAX_HELD_OUT_ROWS))
            held, kept = np.split(rng.permutation(kept), [n_held])
            held_out = NoisyRows(values[held], weights[held], scaling)
        else:
            given = given[rng.permutation(len(given))[:MAX_HELD_OUT_ROWS]]
            held_out = NoisyRows(given, np.ones(len(given)), scaling)
        rows = NoisyRows(values[kept], weights[kept], scaling)

        shape = Architecture(self.n_units, self.n_components, self.n_layers, frozenset(self.without))
        start = initial_weights(rows.draw(STARTING_ROWS, rng), len(rows), shape, rng)
        plan = Plan(self.learning_rate, self.batch_size, self.max_steps, self.max_time, started, self.verbose)
        outcome = train(start, rows, held_out, plan, rng, device)
        density = Density(scaling, outcome.weights)
        offset = self._threshold(density, values, weights, rng)

        # Nothing is set before this point, so a fit that fails or is interrupted leaves the earlier one whole.
        self.schema_, self.density_, self.offset_, self.trimmed_ = schema, density, offset, trimmed
        self.history_, self.converged_ = outcome.history, outcome.converged
        record_features(self, schema)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-density of each row, with respect to Lebesgue measure in the table's own units."""
        check_is_fitted(self)
        return self.density_.log_density(_encode(X, self.schema_), self.device)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_weights(sample_weight, len(scores))))

    def decision_function(self, X: Any) -> np.ndarray:
        """`score_samples` minus `offset_`: negative for anomalies."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """−1 for anomalies and 1 for other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def sample(self, n_samples: int = 1, *, random_state: RandomState = None) -> pd.DataFrame | np.ndarray:
        """New rows, with the fitted table's names and types."""
        check_is_fitted(self)
        check_count("n_samples", n_samples, low=0)
        require_memory(40 * n_samples * len(self.schema_.columns), f"Drawing {n_samples:,} rows")
        values = self.density_.sample(n_samples, np.random.default_rng(draw_seed(random_state)), self.device)
        for position, column in enumerate(self.schema_.columns):
            if column.labels is not None:
                values[:, position] = np.rint(values[:, position]).clip(0, len(column.labels) - 1)
        return self.schema_.decode(values)

    def save(self, path: FilePath) -> None:
        """Write one file, atomically and without pickle. `red.load` reads it."""
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, Integral) else None
        options = self.get_params() | {"without": list(self.without), "random_state": seed, "device": "cpu"}
        meta = {
            "options": options,
            "schema": self.schema_.to_json(),
            "offset": self.offset_,
            "converged": self.converged_,
            "history": self.history_.to_dict("list"),
        }
        arrays = self.density_.to_arrays() | {"trimmed": self.trimmed_}
        save_archive(path, kind=ARCHIVE_KIND, version=ARCHIVE_VERSION, meta=meta, arrays=arrays)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _threshold(self, density: Density, values: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> float:
        chosen = rng.permutation(np.flatnonzero(weights))[:MAX_THRESHOLD_ROWS]
        scores = density.log_density(values[chosen], self.device)
        order = np.argsort(scores)
        # Each row stands at the middle of its weight, so the threshold falls between rows.
        shares = weights[chosen][order] / weights[chosen].sum()
        return float(np.interp(self.contamination, np.cumsum(shares) - shares / 2, scores[order]))

    def _bytes_to_fit(self, n_rows: int, width: int) -> int:
        tables = 8 * width * (4 * n_rows + 6 * STARTING_ROWS)
        activations = 4 * width * self.batch_size * ((12 + 3 * self.n_layers) * self.n_units + 12 * self.n_components)
        n_weights = 2 * width**2 + (3 + self.n_layers) * self.n_units**2
        return tables + activations + 60 * n_weights

    def _check_options(self) -> None:
        for name in ("n_units", "n_components", "batch_size"):
            check_count(name, getattr(self, name))
        check_count("n_layers", self.n_layers, low=0)
        if self.max_steps is not None:
            check_count("max_steps", self.max_steps)
        ranges: dict[str, tuple[float, str]] = {
            "trim": (0.5, "left"),
            "contamination": (0.5, "right"),
            "learning_rate": (np.inf, "neither"),
            "validation_fraction": (1, "neither"),
        }
        if self.max_time is not None:
            ranges["max_time"] = (np.inf, "right")
        if not isinstance(self.noise, str):
            ranges["noise"] = (np.inf, "left")
        elif self.noise not in ("auto", "dequantise"):
            raise ValueError(f"noise must be 'auto', 'dequantise' or a number, not {self.noise!r}.")
        for name, (high, ends) in ranges.items():
            if np.isnan(
                check_scalar(getattr(self, name), name, Real, min_val=0, max_val=high, include_boundaries=ends)
            ):
                raise ValueError(f"{name} must be a number, not NaN.")
        if not isinstance(self.without, Collection) or not set(self.without) <= set(get_args(Part)):
            raise ValueError(f"without must be a list of parts from {listing(get_args(Part))}, not {self.without!r}.")
        if self.device not in ("cpu", "cuda"):
            raise ValueError(f"device must be 'cpu' or 'cuda', not {self.device!r}.")


def load(path: FilePath) -> RED:
    """Read a model that `RED.save` wrote. It runs on the CPU until `set_params(device="cuda")`."""
    meta, arrays = load_archive(path, kind=ARCHIVE_KIND, version=ARCHIVE_VERSION)
    try:
        model = RED(**meta["options"] | {"without": tuple(meta["options"]["without"])})
        model.schema_, model.density_ = Schema.from_json(meta["schema"]), Density.from_arrays(arrays)
        model.offset_, model.trimmed_ = meta["offset"], arrays["trimmed"]
        model.history_, model.converged_ = pd.DataFrame(meta["history"]), meta["converged"]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: it does not hold a whole RED model.") from error
    record_features(model, model.schema_)
    return model


def _encode(data: Any, schema: Schema) -> np.ndarray:
    values = schema.encode(data)
    _refuse_missing(values, schema)
    return values


def _refuse_missing(values: np.ndarray, schema: Schema) -> None:
    missing = np.isnan(values)
    if missing.any():
        columns = np.flatnonzero(missing.any(axis=0))
        where = listing(columns, show=lambda at: f"{schema.names[at]!r} (first in row {missing[:, at].argmax()})")
        raise ValueError(
            f"RED cannot model missing values (NaN), and these columns have some: {where}. "
            "Drop those rows, or fill them first, for example with expx.Expxorcist().fit(table).impute(table)."
        )


def _refuse_categories(schema: Schema) -> None:
    if names := [column.name for column in schema.columns if column.kind == "categorical"]:
        raise ValueError(
            f"RED cannot model categories that have no order, as these columns do: {listing(names)}. "
            "Drop them, make them ordered pandas categoricals, or encode them with pandas.get_dummies."
        )
