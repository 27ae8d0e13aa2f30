"""What tells one joint estimator from another: its options and its statistics."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from expx.data import Kind, Table
from expx.estimators.base import GraphEstimator
from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.selection.design import Design


class Family(GraphEstimator):
    """A family of node conditionals, with the options that `JointEstimator` describes."""

    _learns: ClassVar[bool] = False  # Whether statistics are learned, so that a covariate would blur them.
    _adjusts: ClassVar[bool] = True  # Whether the solver can leave columns out, and require others.
    _continuous: ClassVar[bool] = True  # Whether the family takes continuous columns.

    def __init__(
        self,
        *,
        selection: str = "fdr",
        fdr: float = 0.1,
        min_weight: float | None = None,
        alpha: float | None = None,
        n_edges: int | None = None,
        cv: Any = None,
        rule: str = "or",
        required: Iterable[Any] | None = None,
        forbidden: Iterable[Any] | None = None,
        covariates: Any = None,
        lags: int | None = None,
        n_factors: int | str | None = None,
        kinds: Mapping[Any, Kind | Sequence[Any]] | None = None,
        subjects: Any = "auto",
        repeats: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        client: Any = None,
    ) -> None:
        self.selection = selection
        self.fdr = fdr
        self.min_weight = min_weight
        self.alpha = alpha
        self.n_edges = n_edges
        self.cv = cv
        self.rule = rule
        self.required = required
        self.forbidden = forbidden
        self.covariates = covariates
        self.lags = lags
        self.n_factors = n_factors
        self.kinds = kinds
        self.subjects = subjects
        self.repeats = repeats
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.client = client

    def _design(self, table: Table, rows: Rows, workers: Workers) -> Design:
        """The statistics and node problems of this family, for a table of just these rows."""
        raise NotImplementedError
