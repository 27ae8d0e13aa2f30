"""The shared inner loops, against NumPy."""

import numpy as np
import pytest

from expx.runtime.kernels import kernel
from expx.runtime.loops import add_rows, interpolate_rows, weighted_gram
from expx.statistics.dictionary.function import Statistic


@kernel
def run_all(rows, chosen, weights, coefficients, tables, position):
    total, values = np.ones(len(weights) - 1, np.float32), np.empty((len(tables), len(position)), np.float32)
    add_rows(coefficients, chosen, rows, 1, total)
    interpolate_rows(tables, position, weights, values)
    return weighted_gram(rows, chosen, weights), total, values


@pytest.mark.parametrize(("count", "length"), [(0, 5), (1, 1), (4, 17), (7, 2048), (11, 5000)])
def test_sums_over_rows(count, length):
    rng = np.random.default_rng(count)
    rows, tables = rng.normal(size=(9, length)).astype("f"), rng.normal(size=(3, 8)).astype("f")
    chosen, weights = rng.integers(0, 9, count), rng.random(length, "f")
    coefficients = rng.normal(size=count) * (rng.random(count) < 0.7)
    position = np.where(rng.random(length) < 0.2, -1, 6 * rng.random(length)).astype("f")
    gram, total, values = run_all(rows, chosen, weights, coefficients, tables, position)
    exact = rows[chosen].astype(float)
    np.testing.assert_allclose(gram, (exact * weights) @ exact.T, atol=1e-3)
    np.testing.assert_allclose(total, 1 + coefficients @ exact[:, 1:], atol=1e-5)
    expected = [np.interp(position, np.arange(8), table) * weights * (position >= 0) for table in tables]
    np.testing.assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("knots", [1, 2, 3, 64, 101])
def test_a_statistic_interpolates_between_knots_and_keeps_its_atoms_and_gaps(knots):
    rng = np.random.default_rng(knots)
    places, values, atoms = np.sort(rng.normal(size=knots)), rng.normal(size=(knots + 2, 3)), np.array([0.0, 9.0])
    x = np.concatenate([2 * rng.normal(size=3000), places, [-np.inf, np.inf, 1e300]])
    statistic = Statistic(places, values, atoms)
    expected = np.column_stack([np.interp(x, places, column[:knots]) for column in values.T])
    np.testing.assert_allclose(statistic(x), expected, atol=1e-12)
    np.testing.assert_array_equal(statistic([9.0, np.nan, 0.0]), [values[-1], [np.nan] * 3, values[-2]])


def test_the_host_program_can_compile_its_own_classes():
    from numba import float64
    from numba.experimental import jitclass

    @jitclass([("value", float64)])
    class Box:
        def __init__(self, value):
            self.value = value

    assert Box(2.0).value == 2.0
