"""Scaling and dequantisation, which need no network."""

import numpy as np
import pytest
from scipy import stats

from red.columns import ATOM_WIDTH, TIED_COLUMN_NOISE, fit_column
from red.scaling import NoisyRows, Scaling

N = 4000
COLUMNS = {
    "counts": lambda rng: rng.poisson(40, N).astype(float),
    "even": lambda rng: 2.0 * rng.poisson(3, N) + 1,
    "rare flag": lambda rng: (rng.random(N) < 0.01).astype(float),
    "tenths": lambda rng: rng.normal(0, 2, N).round(1),
    "standardised": lambda rng: stats.zscore(rng.poisson(9, N)),
    "uneven levels": lambda rng: rng.choice([0.1, 0.37, np.pi], N),
    "zero inflated": lambda rng: rng.exponential(size=N) * (rng.random(N) < 0.4),
    "zero inflated cents": lambda rng: rng.exponential(50, N).round(2) * (rng.random(N) < 0.4),
}


def fitted(values, noise="auto", weights=None):
    return fit_column(values, np.ones(len(values)) if weights is None else weights, noise, np.random.default_rng(0))


def with_noise(values, column):
    scaling = Scaling((column,))
    rows = NoisyRows(values[:, None], np.ones(len(values)), scaling)
    return scaling.inverse(rows.read(np.arange(len(values)), np.random.default_rng(1))[0].astype(float))[:, 0]


@pytest.mark.parametrize(
    ("name", "step", "n_atoms"),
    [
        ("counts", 1, 0),
        ("even", 2, 0),
        ("rare flag", 1, 0),
        ("tenths", 0.1, 0),
        ("standardised", 1 / 3, 0),
        ("uneven levels", 0, 3),
        ("zero inflated", 0, 1),
        ("zero inflated cents", 0.01, 1),
    ],
)
@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_grids_and_atoms_are_recognised(name, step, n_atoms, precision):
    column = fitted(COLUMNS[name](np.random.default_rng(0)).astype(precision).astype(float))
    assert column.step == pytest.approx(step, rel=0.03)
    assert len(column.atoms) == n_atoms


def test_each_kind_of_noise_has_its_stated_size():
    rng = np.random.default_rng(0)
    smooth, counts, inflated = rng.normal(5, 3, N), COLUMNS["counts"](rng), COLUMNS["zero inflated"](rng)

    def added(values, noise):
        return with_noise(values, fitted(values, noise)) - values

    assert np.abs(added(smooth, "auto")).max() < 1e-5
    assert np.abs(added(counts, 0)).max() < 1e-5
    assert added(smooth, 0.01).std() == pytest.approx(0.01 * smooth.std(), rel=0.05)
    assert stats.kstest(added(counts, "dequantise"), stats.uniform(-0.5, 1).cdf).pvalue > 0.001
    assert added(counts, "auto").std() == pytest.approx(TIED_COLUMN_NOISE * counts.std(), rel=0.06)
    spread = added(inflated, "dequantise")
    assert np.abs(spread[inflated > 0]).max() < 1e-5
    assert np.ptp(spread[inflated == 0]) == pytest.approx(ATOM_WIDTH * fitted(inflated).scale, rel=0.01)


@pytest.mark.parametrize("noise", ["auto", "dequantise"])
@pytest.mark.parametrize("name", COLUMNS)
def test_restoring_noisy_values_gives_back_the_columns_distribution(name, noise):
    values = COLUMNS[name](np.random.default_rng(0))
    column = fitted(values, noise)
    restored = column.restore(with_noise(np.tile(values, 5), column))
    assert stats.ks_2samp(restored, values).statistic < 0.015
    assert values.min() <= restored.min() <= restored.max() <= values.max()
    if "inflated" not in name:
        assert np.isin(restored, values).mean() > 0.99


def test_whole_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    values, repeats = rng.lognormal(size=300), rng.integers(1, 5, 300)
    weighted, repeated = fitted(values, 0.1, repeats.astype(float)), fitted(values.repeat(repeats), 0.1)
    assert (weighted.centre, weighted.scale, weighted.blur) == pytest.approx(
        (repeated.centre, repeated.scale, repeated.blur)
    )


@pytest.mark.parametrize(("n_wild", "largest"), [(10, 1.1), (200, 6)])
def test_wild_values_do_not_set_the_scale(n_wild, largest):
    values = np.random.default_rng(0).normal(size=N)
    values[:n_wild] = 1e9 * np.linspace(1, 2, n_wild)
    assert 0.9 < fitted(values).scale < largest


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_scaling_inverts_and_reports_its_jacobian(unit):
    rng = np.random.default_rng(0)
    scaling = Scaling((fitted(unit * rng.normal(3, 1, 500)),))
    points = unit * np.array([[-1e9], [-40.0], [0.0], [4.0], [15.0], [1e3]])
    rows, log_det = scaling.forward(points)
    np.testing.assert_allclose(scaling.inverse(rows.astype(float)) / unit, points / unit, rtol=1e-5, atol=1e-5)
    change = 1e-2 * (np.abs(points) + unit)
    slopes = (scaling.forward(points + change)[0] - scaling.forward(points - change)[0]) / (2 * change)
    np.testing.assert_allclose(log_det, np.log(slopes[:, 0]), atol=1e-3)


def test_rows_are_drawn_in_proportion_to_their_weights():
    values = np.arange(4.0)
    scaling = Scaling((fitted(values, 0),))
    draws = NoisyRows(values[:, None], np.array([1.0, 0, 6, 3]), scaling).draw(1000, np.random.default_rng(0))
    assert np.bincount(np.rint(scaling.inverse(draws)[:, 0]).astype(int)).tolist() == [100, 0, 600, 300]
