"""What the rows of a table are taken to be."""

import numpy as np
import pandas as pd
import processes
import pytest
from scipy import linalg

from expx.data import DataWarning
from expx.rows.intake import described_table
from expx.runtime.workers import Workers
from expx.selection.criteria import make_splits
from expx.statistics.innovations import fit_autoregressions, predict

quiet = pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
RNG = np.random.default_rng(0)
NORMAL, ANSWERS, FLAGS = RNG.normal(size=(300, 8)), RNG.integers(1, 6, (300, 12)), RNG.integers(0, 2, (300, 3))


def rows_of(table, weights=None, subjects="auto", repeats="auto"):
    return described_table(table, weights, Workers(1), None, subjects, repeats, set())[2]


@pytest.mark.parametrize("table", [NORMAL, NORMAL.round(1), ANSWERS])
def test_copies_that_chance_cannot_explain_count_once(table):
    for copied, weights in ((np.vstack([table] * 3), None), (table.repeat(3, axis=0), None), (table, np.full(300, 3))):
        with pytest.warns(DataWarning, match="300 observations, not 900.*repeats='count'"):
            rows = rows_of(copied, weights)
        assert rows.size == pytest.approx(300) and not rows.serial
        assert rows_of(copied, weights, repeats="count").size == pytest.approx(900)


def test_ties_that_arise_by_chance_are_evidence():
    patterns, counts = np.unique(FLAGS, axis=0, return_counts=True)
    assert rows_of(FLAGS).size == pytest.approx(300) == rows_of(patterns, counts).size
    assert rows_of(np.vstack([FLAGS] * 2)).size == pytest.approx(600)
    assert rows_of(NORMAL * (FLAGS[:, :1] > 0)).size == pytest.approx(300)
    assert rows_of(FLAGS, repeats="ignore").size <= 8


@quiet
@pytest.mark.parametrize("weights", [RNG.integers(500, 2000, 300), RNG.random(300)])
def test_survey_weights_give_kishs_size(weights):
    assert rows_of(NORMAL, weights).size == pytest.approx(weights.sum() ** 2 / (weights @ weights))


@pytest.mark.parametrize("shape", [(30, 40), (200, 3), (1000, 50)])
def test_independent_rows_are_seldom_taken_for_series(shape):
    rng = np.random.default_rng(1)
    tables = [processes.shared_scale(rng, rng.standard_t(3, shape) * (rng.random(shape) < 0.6)) for _ in range(40)]
    assert sum(rows_of(table + rng.normal(size=(shape[0], 1))).serial for table in tables) <= 1


@quiet
@pytest.mark.parametrize("name", ["subject", "PatientID", "store_id", "participant_no"])
def test_subjects_are_found_by_name_where_most_rows_have_company(name):
    table = pd.DataFrame(NORMAL)
    assert rows_of(table.assign(**{name: [f"s{i % 25}" for i in range(300)]})).size == pytest.approx(275)
    assert rows_of(table.assign(**{name: np.arange(300) % 19})).subjects is None
    assert rows_of(table.assign(**{name: np.arange(300) % 270})).subjects is None
    assert rows_of(table.assign(acid=np.arange(300) % 25)).subjects is None


@quiet
def test_folds_keep_subjects_and_copies_together():
    table = pd.DataFrame(np.vstack([NORMAL] * 2)).assign(subject=np.arange(600) % 30)
    rows = rows_of(table)
    for train, test in make_splits(3, rows, 8, 0):
        assert len(train) + len(test) == 300 and not set(rows.subjects[train]) & set(rows.subjects[test])


def test_autoregressions_solve_yule_and_walkers_equations_and_never_cross_runs():
    x = processes.autoregressive(None, processes.autoregressive(None, RNG.normal(size=3000), 0.7), -0.5)
    coef = fit_autoregressions(x[None].astype(np.float32), np.empty((3000, 0)), 3000)
    covariances = [x[: 3000 - lag] @ x[lag:] for lag in range(3)]
    np.testing.assert_allclose(
        coef[0], np.pad(linalg.solve_toeplitz(covariances[:2], covariances[1:]), (0, 198)), atol=1e-4
    )
    series, seen = np.arange(1.0, 7, dtype=np.float32)[None], np.array([[1, 1, 0, 1, 1, 1]], bool)
    assert predict(series, seen, np.ones((1, 1), np.float32), np.array([0, 4, 6])).tolist() == [[1, 1, 0, 2, 5, 5]]
