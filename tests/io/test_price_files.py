import io

import numpy as np
import pandas as pd
import pytest
from price_layouts import TICKERS, assert_returns_of, by_field, closes, long

from expx.data import DataWarning, read_table, to_returns

PRICES = closes(40)
FIELDS = by_field(PRICES)
DIALECTS = [{}, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}, {"sep": "\t", "date_format": "%m/%d/%y"}]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "frame",
    [
        PRICES[::-1],
        FIELDS,
        FIELDS.swaplevel(axis=1).sort_index(axis=1),
        FIELDS.rename_axis(index=None, columns=[None, None]),
        FIELDS[["Adj Close"]],
        long(PRICES).set_index("Date"),
    ],
)
def test_each_layout_in_each_dialect(frame, dialect):
    assert_returns_of(PRICES, to_returns(read_table(io.StringIO(frame.to_csv(**dialect)))))


def test_two_levels_without_an_index_or_with_numbers_for_tickers():
    for frame in (FIELDS, FIELDS.swaplevel(axis=1).sort_index(axis=1)):
        for table in (frame, frame.reset_index()):
            assert_returns_of(PRICES, to_returns(read_table(io.StringIO(table.to_csv(index=False)))))
    numbered = PRICES.set_axis(["7203", "6758", "9984", "8306", "6861"], axis=1)
    assert_returns_of(numbered, to_returns(read_table(io.StringIO(by_field(numbered).to_csv()))))


@pytest.mark.parametrize("form", ["excel", "parquet"])
def test_two_levels_in_other_formats(tmp_path, form):
    path = tmp_path / f"t.{form.replace('excel', 'xlsx')}"
    getattr(FIELDS[::-1], f"to_{form}")(path)
    assert_returns_of(PRICES, to_returns(read_table(path)))
    assert_returns_of(PRICES.drop(columns="LOW"), to_returns(read_table(path, ignore=["LOW", "Volume"])))


@pytest.fixture
def folder(tmp_path):
    """Each ticker as another source writes it."""
    own = [FIELDS.xs(ticker, axis=1, level=1) for ticker in TICKERS]
    own[0].to_csv(tmp_path / "AAPL.csv")
    own[1][::-1].tz_localize("Asia/Tokyo").rename(columns=str.lower).to_csv(tmp_path / "LOW.csv.gz")
    FIELDS.loc[:, (slice(None), "OPEN")].to_csv(tmp_path / "OPEN.csv")
    PRICES["BRK.B"].rename("value").to_csv(tmp_path / "BRK.B.tsv", sep="\t", date_format="%d %b %Y")
    own[4].to_excel(tmp_path / "7203.T.xlsx")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    return tmp_path


def test_a_folder_or_several_files_give_a_column_each(folder):
    assert_returns_of(PRICES, to_returns(read_table(folder)))
    assert list(read_table(folder, ignore=["LOW", "Volume"])) == ["Date", "7203.T", "AAPL", "BRK.B", "OPEN"]
    opens = read_table([folder / "OPEN.csv", folder / "AAPL.csv"], price="Open")
    np.testing.assert_array_equal(opens[["OPEN", "AAPL"]], FIELDS["Open"][["OPEN", "AAPL"]])


def test_files_are_joined_by_date_not_by_row(folder):
    PRICES["AAPL"].drop(PRICES.index[[0, 7]]).to_csv(folder / "AAPL.csv")
    (folder / "notes.md").write_text("mine")
    with pytest.warns(DataWarning, match="not tables.*notes.md"):
        joined = read_table(folder).set_index("Date")
    assert joined.isna().sum().sum() == 2
    np.testing.assert_array_equal(joined[TICKERS].fillna(PRICES), PRICES)


def test_files_that_cannot_be_joined_are_named(folder, tmp_path_factory):
    for frame, message in [(PRICES.reset_index(drop=True), "no dates"), (PRICES[["AAPL", "BRK.B"]], "--price")]:
        frame.to_csv(folder / "odd.csv")
        with pytest.raises(ValueError, match=f"odd.csv cannot be.*{message}"):
            read_table(folder)
    with pytest.raises(ValueError, match="cannot be read together"):
        read_table([folder / "AAPL.csv"] * 2)
    with pytest.raises(ValueError, match="holds no table"):
        read_table(tmp_path_factory.mktemp("empty"))


def test_two_levels_that_are_not_prices():
    frame = pd.DataFrame(
        np.arange(12.0).reshape(3, 4) ** 2 + 0.5, columns=pd.MultiIndex.from_product([["l", "r"], ["x", "y"]])
    )
    pd.testing.assert_frame_equal(read_table(io.StringIO(frame.to_csv(index=False))), frame)
