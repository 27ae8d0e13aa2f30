import numpy as np
import pandas as pd
import pytest

from expx.data import DataWarning, as_table, to_returns
from expx.data.returns import find_prices


def test_returns_keep_dates_and_gaps():
    prices = pd.DataFrame(
        {"date": [f"2024-01-0{day}" for day in "1234"], "a": [100, 110, 99, 99], "b": [1, None, 2, 4]}
    )
    expected = pd.DataFrame({"date": prices.date[1:], "a": [0.1, -0.1, 0], "b": [np.nan, np.nan, 1]})
    pd.testing.assert_frame_equal(to_returns(prices, "simple"), expected)
    np.testing.assert_allclose(to_returns(prices, "log")[["a", "b"]], np.log1p(expected[["a", "b"]]))


def test_prices_must_be_positive():
    with pytest.raises(ValueError, match=r"column 'b', row 1 .* holds 0"):
        to_returns(pd.DataFrame({"a": [1, 2], "b": [3, 0]}), "log")


@pytest.mark.parametrize("n_rows", [60, 250, 5000])
def test_prices_get_a_warning_and_their_returns_do_not(n_rows):
    rng = np.random.default_rng(n_rows)
    prices = (50 * np.exp(np.cumsum(0.01 * rng.standard_t(4, (n_rows, 8)), axis=0))).round(2)
    prices[: n_rows // 3, 0] = np.nan
    prices[n_rows // 2 :, 1] /= 2
    with pytest.warns(DataWarning, match=r"like prices.*--returns log.*expx\.data\.to_returns"):
        as_table(prices)
    as_table(to_returns(prices, "log"))


@pytest.mark.parametrize("n_rows", [80, 200, 3000])
@pytest.mark.parametrize("noise", [0.02, 0.3, 3])
def test_positive_data_is_not_taken_for_prices_however_it_is_sorted(n_rows, noise):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        values = np.exp(rng.normal(size=(n_rows, 1)) + noise * rng.normal(size=(n_rows, 6)))
        group = rng.integers(0, 4, n_rows)
        batches = values * 10.0 ** group[:, None]
        for table in values, values[np.argsort(values[:, 0])], batches[np.argsort(group)], np.sort(values, axis=0):
            assert find_prices(table) == []
