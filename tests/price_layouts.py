"""The same prices, in the layouts that their sources write."""

import numpy as np
import pandas as pd

TICKERS = ["AAPL", "LOW", "OPEN", "BRK.B", "7203.T"]


def closes(n_days=200):
    """Prices whose returns form a chain."""
    moves = np.random.default_rng(0).normal(0, 0.01, (n_days, len(TICKERS)))
    for at in range(1, len(TICKERS)):
        moves[:, at] += 0.8 * moves[:, at - 1]
    days = pd.bdate_range("2023-01-02", periods=n_days, name="Date")
    return pd.DataFrame((50 * np.exp(moves.cumsum(axis=0))).round(4), days, TICKERS)


def by_field(prices, close="Adj Close"):
    """Two levels, field above ticker. Only `close` holds the true prices."""
    rng = np.random.default_rng(1)
    fields = {
        name: (prices * rng.uniform(0.999, 1.001, prices.shape)).round(4) for name in ("Close", "High", "Low", "Open")
    }
    fields |= {close: prices, "Volume": (prices * rng.integers(0, 9, prices.shape)).round().astype(int)}
    return pd.concat(fields, axis=1, names=["Price", "Ticker"])


def long(prices, close="Adj Close"):
    return by_field(prices, close).stack(future_stack=True).reset_index().rename_axis(columns=None)


def at_two_times(prices, hours):
    early = prices.iloc[:, :2].set_axis(prices.index + pd.Timedelta(hours=hours))
    return pd.concat([early, prices.iloc[:, 2:]], axis=1, sort=True).rename_axis("Date")


def assert_returns_of(prices, returns):
    numbers = returns.select_dtypes("float")
    assert sorted(numbers) == sorted(prices)
    np.testing.assert_allclose(numbers[list(prices)], np.diff(np.log(prices), axis=0), atol=1e-12)
