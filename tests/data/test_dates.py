import numpy as np
import pandas as pd
import pytest

from expx.data.columns.dates import row_times

DAYS = pd.bdate_range("2023-11-20", periods=80)
SHUFFLE = np.random.default_rng(0).permutation(len(DAYS))


def seconds(stamps):
    return ((stamps - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()


def times_of(cells, name="when"):
    return row_times(pd.DataFrame({"x": np.linspace(0, 1, len(cells)), name: cells}))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%m-%y", "%y-%m-%d"),
        *("%Y. %m. %d.", "%d. %m. %Y"),
        *("%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%A, %B %d, %Y", "%d. %B %Y", "%Y-%b-%d", "%Y年%m月%d日", "%Y%m%d 00:00"),
    ],
)
def test_spellings_of_days(form):
    for order in (slice(None), slice(None, None, -1), SHUFFLE):
        np.testing.assert_array_equal(times_of(DAYS[order].strftime(form)), seconds(DAYS[order]))


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y%m%dT%H%M%S"])
def test_spellings_of_moments(form):
    moments = pd.date_range("2024-01-10", periods=80, freq="150min")[SHUFFLE]
    np.testing.assert_array_equal(times_of(moments.strftime(form)), seconds(moments))


@pytest.mark.parametrize("form", ["%Y-%m", "%b-%y", "%m/%Y", "%YM%m", "%d/%m/%Y", "%m/%d/%y", "%YQ%q", "Q%q %Y"])
def test_months_and_quarters(form):
    quarters = pd.period_range("1960-01", periods=80, freq="Q")
    periods = quarters if "%q" in form else quarters.asfreq("M", "start")
    texts = periods.strftime(form) if "%q" in form else periods.to_timestamp().strftime(form)
    np.testing.assert_array_equal(times_of(texts[SHUFFLE]), seconds(quarters.to_timestamp()[SHUFFLE]))


def test_numbers_and_types():
    unix = seconds(DAYS)
    columns = [DAYS, DAYS.date, DAYS.to_period("D"), DAYS.tz_localize("UTC"), pd.Categorical(DAYS.astype(str))]
    columns += [DAYS.strftime("%Y%m%d").astype(int), unix / 86400 + 25569, unix, unix * 1000, unix * 1e9]
    for cells in columns:
        np.testing.assert_allclose(times_of(cells, "Date"), unix, rtol=1e-12)
    for index in (DAYS, DAYS.to_period("D"), DAYS.astype(str), pd.MultiIndex.from_arrays([SHUFFLE, DAYS])):
        np.testing.assert_array_equal(row_times(pd.DataFrame({"x": SHUFFLE}, index=index)), unix)


def test_zones_gaps_and_a_column_of_clock_times():
    times = times_of(["1970-01-03 09:00+09:00", None, "1970-01-02 19:30:00-05:00"])
    np.testing.assert_array_equal(times, [2 * 86400, np.nan, 2 * 86400 + 1800])
    moments = pd.date_range("2024-01-10", periods=80, freq="150min")
    frame = pd.DataFrame({"born": "2001-01-01", "clock": moments.time, "day": moments.date})
    np.testing.assert_array_equal(row_times(frame), seconds(moments))


def test_no_order_to_tell():
    assert row_times(pd.DataFrame(np.eye(3))) is None
    assert row_times(pd.DataFrame({"a": [[1], 2, 3], "b": list("xyz")})) is None
    assert times_of(["01/02/2024", "03/01/2024", "02/03/2024", "01/01/2024"]) is None
    assert times_of(["09:00", "10:00", "09:00", "10:00"]) is None
