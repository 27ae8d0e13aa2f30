import numpy as np
import pandas as pd
import polars as pl
import pytest
from price_layouts import TICKERS, assert_returns_of, at_two_times, by_field, closes, long

from expx.data import DataWarning, as_table, to_returns
from expx.data.prices.walks import find_prices


def test_returns_keep_dates_and_gaps():
    prices = pd.DataFrame(
        {"date": [f"2024-01-0{day}" for day in "1234"], "a": [100, 110, 99, 99], "b": [1, None, 2, 4]}
    )
    expected = pd.DataFrame({"date": prices.date[1:], "a": [0.1, -0.1, 0], "b": [np.nan, 1, 1]})
    pd.testing.assert_frame_equal(to_returns(prices, "simple"), expected)
    np.testing.assert_allclose(to_returns(prices, "log")[["a", "b"]], np.log1p(expected[["a", "b"]]))
    np.testing.assert_array_equal(to_returns(prices[["b"]], "simple")["b"], [np.nan, np.nan, 1])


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


PRICES = closes(60)


def test_rows_are_put_in_order_and_keep_their_labels():
    for frame in (PRICES[::-1], PRICES.sample(frac=1, random_state=0), PRICES.reset_index()[::-1]):
        returns = to_returns(frame)
        assert_returns_of(PRICES, returns)
        assert returns.index.equals(frame.index.sort_values()[1:])
    assert_returns_of(PRICES, to_returns(pl.from_pandas(PRICES[::-1].reset_index())))


def test_dates_that_cannot_be_ordered_are_named():
    frame = pd.DataFrame({"jour": ["3 janv. 2024", "2 janv. 2024", "1 janv. 2024"], "a": [1.0, 2.0, 4.0]})
    with pytest.warns(DataWarning, match="order of the dates in 'jour' cannot be told"):
        assert to_returns(frame, "simple")["a"].tolist() == [1, 1]


@pytest.mark.parametrize("close", ["Adj Close", "adjclose", "Close"])
def test_two_levels_in_either_order(close):
    fields = by_field(PRICES, close)
    for frame in (fields, fields.swaplevel(axis=1).sort_index(axis=1), fields[::-1].reset_index()):
        assert_returns_of(PRICES, to_returns(frame))
    assert_returns_of(fields["Open"], to_returns(fields, price="Open"))


def test_tickers_that_are_spelled_like_fields():
    tickers = PRICES.assign(NAV=PRICES["AAPL"] ** 2, F=PRICES["LOW"] ** 2)
    assert_returns_of(tickers, to_returns(tickers))
    sectors = pd.concat({"one": tickers.iloc[:, :3], "two": tickers.iloc[:, 3:]}, axis=1)
    assert to_returns(sectors).columns.equals(sectors.columns)


@pytest.mark.parametrize("form", ["{1}.{0}", "{0}_{1}", "{1} {0}", "('{0}', '{1}')"])
def test_field_and_ticker_in_one_name(form):
    fields = by_field(PRICES)
    assert_returns_of(PRICES, to_returns(fields.set_axis([form.format(*name) for name in fields], axis=1)))


def test_long_frames():
    rows = long(PRICES)
    renamed = rows.rename(columns={"Ticker": "company", "Adj Close": "value"})[["value", "company", "Date"]]
    frames = [rows, rows.sample(frac=1, random_state=0), rows.set_index(["Ticker", "Date"]), pl.from_pandas(rows)]
    for frame in (*frames, renamed, rows.assign(sector=rows["Ticker"].str[0] < "M"), pd.concat([rows, rows[-3:]])):
        assert_returns_of(PRICES, to_returns(frame))
    numbered = rows.assign(permno=rows.pop("Ticker").map(TICKERS.index) + 10_001)
    assert_returns_of(PRICES.set_axis(range(10_001, 10_006), axis=1), to_returns(numbered))


def test_a_row_for_each_field():
    melted = long(PRICES).melt(["Date", "Ticker"])
    assert_returns_of(PRICES, to_returns(melted))
    assert_returns_of(by_field(PRICES)["Low"], to_returns(melted, price="Low"))


def test_dates_in_parts():
    months = pd.date_range("2001-01-01", periods=len(PRICES), freq="MS")
    for parts in ({"Year": months.year, "Month": months.month}, {"period": 100 * months.year + months.month}):
        assert_returns_of(PRICES, to_returns(PRICES.reset_index(drop=True).assign(**parts)[::-1]))


def test_long_frames_that_need_a_word():
    rows = long(PRICES)
    with pytest.raises(ValueError, match="dates repeat and are out of order"):
        to_returns(rows.sort_values("Ticker")[["Date", "Close"]])
    with pytest.warns(DataWarning, match=r"dates repeat.*several instruments"):
        to_returns(rows[["Date", "Close"]])
    with pytest.warns(DataWarning) as caught:
        as_table(rows)
    assert "several instruments, named in column 'Ticker'. Convert" in str(caught[-1].message)
    with pytest.raises(ValueError, match="no dates to match"):
        to_returns(rows.drop(columns="Date"))
    unnamed = rows.rename(columns={"Adj Close": "p1", "Close": "p2"})
    with pytest.raises(ValueError, match=r"Choose one of .*'p1'.* with --price"):
        to_returns(unnamed)
    assert_returns_of(PRICES, to_returns(unnamed, price="p1"))


@pytest.mark.parametrize("hours", [5, 16.5, -9])
def test_markets_that_close_at_different_times_are_matched_by_day(hours):
    assert_returns_of(PRICES, to_returns(at_two_times(PRICES, hours)))


def test_a_day_on_which_one_market_trades_costs_the_others_nothing():
    coin = pd.Series(np.arange(1.0, 83), pd.date_range(PRICES.index[0], PRICES.index[-1]), name="coin")
    returns = to_returns(pd.concat([PRICES, coin], axis=1, sort=True))
    assert_returns_of(PRICES, returns[TICKERS].dropna())
    np.testing.assert_allclose(returns["coin"], np.diff(np.log(coin)))


def test_no_return_spans_a_long_suspension():
    prices = PRICES.copy()
    prices.iloc[10:30, 0] = np.nan
    assert to_returns(prices).isna().sum().tolist() == [21, 0, 0, 0, 0]


def test_resampling_and_nights():
    assert_returns_of(PRICES.resample("W").last(), to_returns(PRICES[::-1], resample="W"))
    assert_returns_of(PRICES.resample("ME").last(), to_returns(PRICES, resample="M"))
    minutes = np.concatenate([pd.date_range(f"2024-03-0{day} 09:30", periods=30, freq="min") for day in (4, 5)])
    ticks = PRICES.set_axis(minutes)
    pd.testing.assert_frame_equal(to_returns(ticks, drop_nights=True), to_returns(ticks).drop(minutes[30]))
    bars = np.diff(np.log(ticks.resample("5min").last().dropna()), axis=0)
    np.testing.assert_allclose(to_returns(ticks, resample="5min", drop_nights=True), np.delete(bars, 5, axis=0))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PRICES, {"drop_nights": True}, "only from intraday"),
        (PRICES, {"resample": "often"}, "must be a period"),
        (PRICES.to_numpy(), {"resample": "W"}, "need a column or an index of dates"),
        (by_field(PRICES), {"price": "Mid"}, "no price named 'Mid'. Choose one of 'Close'"),
    ],
)
def test_options_that_cannot_apply(frame, options, message):
    with pytest.raises(ValueError, match=message):
        to_returns(frame, **options)


def test_the_fields_of_one_instrument_are_named():
    with pytest.warns(DataWarning, match="fields of one instrument"):
        to_returns(by_field(PRICES).xs("AAPL", axis=1, level=1).drop(columns="Volume"))
