"""One description of the rows, for learning, edge tests, folds and half-samples alike."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from expx.data import Table
from expx.data.messages import warn
from expx.rows.memory import has_memory, levels_and_spreads, variance_inflation
from expx.rows.repeats import count_observations, row_hashes
from expx.rows.sort_keys import find_sort_keys
from expx.rows.subjects import FEWEST_SUBJECTS
from expx.rows.weights import effective_size, with_total

INSPECTED_ROWS = (400, 4096)
INSPECTED_CELLS = 400_000
NOTABLE_LOSS = 0.2


@dataclass(frozen=True)
class Rows:
    """The rows that carry weight, at the positions `index` of a table of `length` rows, by subject and then by time.

    `weights` sum to Kish's effective sample size, and `counts` are the independent observations in each row.
    `subjects` numbers each row's subject from 0. If `serial`, rows follow those before them, beyond what the columns
    in `keys` explain. `inflation` is the factor by which all this raises the variance of a plain correlation.
    """

    length: int
    index: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    times: np.ndarray | None = None
    subjects: np.ndarray | None = None
    serial: bool = False
    keys: tuple[int, ...] = ()
    inflation: float = 1.0

    @staticmethod
    def independent(weights: np.ndarray, counts: np.ndarray, index: np.ndarray | None = None) -> Rows:
        """Unrelated rows, by default all of them in their order."""
        index = np.arange(len(weights)) if index is None else index
        kept, counts = weights[index], counts[index]
        return Rows(len(weights), index, with_total(kept, effective_size(kept, counts)), counts)

    @property
    def size(self) -> float:
        """The effective number of rows. Each subject's own level uses up one."""
        kept = 1.0 if self.subjects is None else 1 - (self.subjects[-1] + 1) / self.counts.sum()
        return max(float(self.weights.sum() * kept), 1.0)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each subject, or of the table if there are none, and last the number of rows."""
        firsts = [0] if self.subjects is None else np.flatnonzero(np.diff(self.subjects, prepend=-1))
        return np.append(firsts, len(self.index))

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """The bounds of runs of rows that may resemble each other: many subjects, or else stretches of time."""
        rows = len(self.index)
        if len(self.starts) > FEWEST_SUBJECTS:
            return self.starts
        return np.linspace(0, rows, min(rows, int(3 * rows**0.5)) + 1).astype(np.int64) if self.serial else None

    @cached_property
    def units(self) -> np.ndarray:
        """The number of the cluster, or else of the row, that each row must stay with when rows are split."""
        bounds = np.arange(len(self.index) + 1) if self.clusters is None else self.clusters
        return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))

    def take(self, values: np.ndarray) -> np.ndarray:
        """These rows of a table, stored column by column."""
        is_whole = np.array_equal(self.index, np.arange(len(values)))
        return values if is_whole else values.T.take(self.index, axis=1).T

    def subject_means(self, series: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The (len(series), subjects) weighted means of the `observed` cells; 0 where a subject has none."""
        weights, firsts = observed * self.weights, self.starts[:-1]
        sums, totals = (np.add.reduceat(part, firsts, axis=-1) for part in (series * weights, weights))
        return np.asarray(sums / np.maximum(totals, 1e-300), np.float32)

    def of_subjects(self) -> Rows:
        """One row for each subject."""
        weights, counts = (np.add.reduceat(part, self.starts[:-1]) for part in (self.weights, self.counts))
        return Rows.independent(weights / counts, np.ones(len(counts)))


def describe_rows(
    table: Table, weights: np.ndarray, times: np.ndarray | None, subjects: np.ndarray | None, repeats: str
) -> Rows:
    """Find out what the rows are. `times` and `subjects` hold a number for each, if they are known."""
    merged, counts = count_observations(table, weights, repeats)
    claimed = count_observations(table, weights, "count")[1].sum()
    if repeats == "auto" and counts.sum() < (1 - NOTABLE_LOSS) * claimed:
        warn(
            f"Rows repeat, or have whole weights, beyond what chance explains, so the tests count {counts.sum():,.0f} "
            f"observations, not {claimed:,.0f}. If each is a separate one, pass repeats='count', or --repeats count."
        )
    index = in_order(np.flatnonzero(merged), times, subjects)
    rows = replace(Rows.independent(merged, counts, index), times=None if times is None else times[index])
    if subjects is not None:
        rows = replace(rows, subjects=np.unique(subjects[index], return_inverse=True)[1])
    return with_memory(rows, replace(table, values=rows.take(table.values)))


def in_order(index: np.ndarray, times: np.ndarray | None, subjects: np.ndarray | None) -> np.ndarray:
    """These positions, by subject and then by time."""
    keys = [key[index] for key in (times, subjects) if key is not None]
    return index[np.lexsort(keys)] if keys else index


def with_memory(rows: Rows, table: Table) -> Rows:
    """Look for serial dependence in a table of just these rows, and measure the inflation."""
    rows = replace(rows, serial=False, keys=())
    seen = np.arange(len(rows.index))[-int(np.clip(INSPECTED_CELLS / table.values.shape[1], *INSPECTED_ROWS)) :]
    values = table.values[seen[0] :]
    series, clustering = levels_and_spreads(values), 1.0
    if rows.subjects is not None:
        part = replace(rows, index=seen, weights=rows.weights[seen], subjects=rows.subjects[seen])
        sizes, observed = np.diff(part.starts), ~np.isnan(values.T)
        within = series - observed * part.subject_means(series, observed).repeat(sizes, axis=-1)
        share = 1 - (within**2).mean(2) * len(seen) / max(len(seen) - len(sizes), 1)
        clustering = 1 + (sizes @ sizes / len(seen) - 1) * float(np.median(share.clip(0)) ** 2)
        # Centring makes a subject's rows oppose each other, which is no memory. A level of chance size undoes that.
        chance = np.random.default_rng(0).standard_normal((*series.shape[:2], len(sizes))) / np.sqrt(sizes)
        spread = np.sqrt((1 - share).clip(0))[..., None]
        series = within + observed * (chance * spread).astype(np.float32).repeat(sizes, axis=-1)
    varies = np.any(series[0] ** 2 > 1e-6, axis=1)
    if not has_memory(series[:, varies], values[:, :0]):
        return replace(rows, inflation=clustering)
    unordered = np.array(table.schema.kinds) == "categorical"
    keys = find_sort_keys(table.values, rows.starts, unordered, rows.times is not None)
    varies[keys] = False
    # A row and its copy may stand side by side, as whole weights do once they are written out.
    fresh = np.diff(row_hashes(values), prepend=np.uint64(0)) != 0
    if not has_memory(series[:, varies][..., fresh], values[fresh][:, keys]):
        return replace(rows, inflation=clustering)
    inflation = clustering * variance_inflation(series[:, varies], values[:, keys])
    return replace(rows, serial=True, keys=tuple(keys.tolist()), inflation=inflation)
