"""A script that tests one pair of a small table, and so leaves this folder's kernels in the cache."""

import gc

import numpy as np

from expx.edge_tests.tester import Tester
from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.solver.problem import Penalty
from expx.statistics.features import Features

ROWS, COLUMNS = 50, 3


def warm_up() -> None:
    values, sizes = np.random.default_rng(0).standard_normal((COLUMNS, ROWS), np.float32), np.ones(COLUMNS, np.int64)
    features = Features(values, sizes, np.ones(values.shape, bool), np.ones(COLUMNS), np.zeros(COLUMNS))
    rows = Rows.independent(np.ones(ROWS), np.ones(ROWS))
    Tester.of(features, np.eye(COLUMNS, dtype=np.float32), rows, Penalty(sizes), Workers(1)).effects(np.array([[0, 1]]))


if __name__ == "__main__":
    gc.disable()  # It would add a tenth to the wait.
    warm_up()
