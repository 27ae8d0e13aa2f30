import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from expx.data import DataWarning, as_table, read_table

SHARED = Path(__file__).parents[3] / "shared" / "data"


def sample(seed=0, n_rows=30):
    rng = np.random.default_rng(seed)
    columns = {
        "Größe": rng.normal(size=n_rows).round(4),
        "net price": rng.lognormal(7, 1, n_rows).round(2),
        "count": rng.integers(0, 5000, n_rows),
        "rate": np.where(np.arange(n_rows) % 9 == 1, np.nan, rng.uniform(1, 9, n_rows).round(3)),
        "city": np.resize(["São Paulo", "O'Hare", "Rome, Italy"], n_rows),
        "ok": rng.random(n_rows) < 0.5,
    }
    return pd.DataFrame(columns)


CLEAN = sample().to_csv(index=False, lineterminator="\n")
HEADER, ROWS = CLEAN.split("\n", 1)


def read(text, **options):
    return read_table(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def assert_is_sample(frame, seed=0):
    pd.testing.assert_frame_equal(frame, sample(seed), check_exact=True)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_dialects_gives_the_same_table(seed):
    rng = np.random.default_rng(seed)
    separator = str(rng.choice(list(",;\t| ")))
    text = sample(seed).to_csv(
        index=False,
        sep=separator,
        decimal=str(rng.choice([".", ","])),
        quoting=int(rng.integers(3)),
        na_rep=str(rng.choice(["NA", "n/a", "#N/A", "null", "?", "."])),
        lineterminator=str(rng.choice(["\n", "\r\n", "\r"])),
    )
    assert_is_sample(read(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))), seed)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n") + ",,,,,,\n  \n",
        CLEAN.replace(",", ", ").replace("Rome,  ", "Rome, "),
        CLEAN.replace("-", "\N{MINUS SIGN}").replace("True", "TRUE"),
        CLEAN.replace("São Paulo", "Sa\N{COMBINING TILDE}o\N{NO-BREAK SPACE}Paulo\0", 1),
    ],
)
def test_untidy_text(text):
    assert_is_sample(read(text))


def test_windows_encodings():
    with pytest.warns(DataWarning, match="windows-1252.*--encoding"):
        assert_is_sample(read(CLEAN.encode("cp1252")))
    assert list(read("цена,вес\n1,2\n".encode("cp1251"), encoding="windows-1251")) == ["цена", "вес"]


@pytest.mark.parametrize(
    "name", ["t.csv", "T.TSV", "t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.parquet", "t.feather"]
)
def test_formats(tmp_path, name):
    path = tmp_path / name
    if path.suffix in (".parquet", ".feather"):
        getattr(sample(), f"to_{path.suffix[1:]}")(path)
    else:
        sample().to_csv(path, index=False, sep="\t" if "TSV" in name else ",")
    assert_is_sample(read_table(path))


def test_npy_and_missing_codes(tmp_path):
    np.save(tmp_path / "t.npy", [[1.5, -999, 0], [2, 3, 0]])
    frame = read_table(tmp_path / "t.npy", missing=["-999"], ignore=["2"])
    np.testing.assert_array_equal(frame, [[1.5, np.nan], [2, 3]])
    np.testing.assert_array_equal(read("a,b\n1.5,-999.0\n2,3\n", missing="-999"), frame)


def test_excel(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"About": ["A study"]}).to_excel(workbook, sheet_name="cover", index=False)
        sample().to_excel(workbook, sheet_name="data", index=False, startrow=2, startcol=1)
        pd.DataFrame({"a": [1.234, 2.345], "b": ["1,5", "2,5"]}).to_excel(workbook, sheet_name="more", index=False)
    with pytest.warns(DataWarning, match="'data', 'more'.*--sheet"):
        assert_is_sample(read_table(path))
    assert read_table(path, sheet=3).to_dict("list") == {"a": [1.234, 2.345], "b": [1.5, 2.5]}
    with pytest.raises(ValueError, match="no sheet 'x'"):
        read_table(path, sheet="x")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_is_sample(read_table("-"))


@pytest.mark.parametrize(
    "above",
    ["My study\n\n", "Report, final\n", "Title,,,,,\n", "From:,lab\nRows:,30\n\n", "# a\n# b\n", "A,A,A,B,B,B\n"],
)
def test_text_above_the_header_is_reported(above):
    with pytest.warns(DataWarning, match="above the table was left out: line 1"):
        assert_is_sample(read(above + CLEAN))


def test_notes_below_the_table_are_reported():
    with pytest.warns(DataWarning, match="below the table was left out: line 33"):
        assert_is_sample(read(CLEAN + "\nSource: the lab\n"))


def test_a_file_with_no_header_keeps_its_first_row():
    with pytest.warns(DataWarning, match="no header.*--header-row 1"):
        frame = read(ROWS)
    assert list(frame) == list(range(6))
    assert_is_sample(frame.set_axis(sample().columns, axis=1))
    pd.testing.assert_frame_equal(read(ROWS, header_row=0), frame)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0,1\n0.5,1.5\n2.5,0.25\n", ["0", "1"]),
        (",2001,2002\nx,7,9\ny,3,4\n", ["Unnamed: 0", "2001", "2002"]),
        ("1 Yr,10 Yr\n0.5,1.5\n2.5,0.25\n", ["1 Yr", "10 Yr"]),
        ("# a b\n0.5 1.5\n2.5 0.25\n", ["a", "b"]),
        ("a,b\nNA,NA\nNA,NA\n", ["a", "b"]),
        ("   a      b\n 0.5   11.5\n12.5   0.25\n", ["a", "b"]),
        ("source,target\na,b\nb,c\n", ["source", "target"]),
        ("NA,b\n1,2\n3,4\n", ["NA", "b"]),
    ],
)
def test_unusual_headers(text, names):
    frame = read(text)
    assert (list(frame), len(frame)) == (names, 2)


@pytest.mark.filterwarnings("ignore:These columns were read as numbers with thousands")
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1\N{NARROW NO-BREAK SPACE}234,5", "0,125"], [1234.5, 0.125]),
        (["1'234.5", "+2"], [1234.5, 2]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["(1.5)", "2.5-"], [-1.5, -2.5]),
        (["$5.50", "-$2"], [5.5, -2]),
        (["12.5%", "-50%"], [0.125, -0.5]),
        (["1,5 kg", "2 kg"], [1.5, 2]),
        (["1,5E-3", "2"], [0.0015, 2]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    assert read("a;b\n" + "".join(f"7;{cell}\n" for cell in cells)).b.tolist() == numbers


def test_other_columns_tell_what_a_mark_means():
    assert read("a;b\n0,5;1,234\n1,25;2,345\n").b.tolist() == [1.234, 2.345]
    assert read("a;b\n1;1.234\n2;2.345\n").b.tolist() == [1.234, 2.345]
    for text in "a;b\n0,5;1.234\n1,25;2.345\n", "a;b\n0.5;1,234\n1.25;2,345\n":
        with pytest.warns(DataWarning, match="thousands separators: 'b'"):
            assert read(text).b.tolist() == [1234, 2345]


@pytest.mark.parametrize("mark", [",", "."])
def test_a_doubtful_mark_needs_the_option(mark):
    text = "a;b\n1;987\n2;1_234\n3;2_345\n4;11_000\n".replace("_", mark)
    with pytest.raises(ValueError, match=f"'1{mark}234' on line 3, column 'b'.*--decimal"):
        read(text)
    assert read(text, decimal=mark).b.tolist() == [987, 1.234, 2.345, 11]
    assert read(text, decimal=",.".replace(mark, "")).b.tolist() == [987, 1234, 2345, 11000]


SUMS = ",".join(f"{total:.2f}" for total in sample().iloc[:, :4].sum())


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (f"{HEADER}\ncm,EUR,n,1/s,name,flag\n{ROWS}", "units.*--skip-rows 2", {"skip_rows": [2]}),
        (f"{HEADER}\ncm,,,,,\n{ROWS}", "units.*--skip-rows 2", {"skip_rows": [2]}),
        (f"{CLEAN}{SUMS},,\n", "Line 32.*totals.*--last-row 31", {"last_row": 31}),
        (f"{CLEAN}0.1,2,3,4,Mean,\n", "Line 32.*totals.*--last-row 31", {"last_row": 31}),
        (f"{CLEAN}Total,2,3,4,,\n", "Line 32.*totals.*--last-row 31", {"last_row": 31}),
        (f"{CLEAN}1,2,3,4,a,True,9\n", "Line 32 has 7 cells.*--skip-rows 32", {"skip_rows": [32]}),
        (CLEAN.replace(",,", ",#DIV/0!,"), "'#DIV/0!' on line 3, column 'rate'.*--missing", {"missing": ["#DIV/0!"]}),
    ],
)
def test_the_option_that_a_message_names_settles_it(text, message, options):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert_is_sample(read(text, **options))


def test_a_short_header_means_row_names_only_above_names():
    with pytest.warns(DataWarning, match="row names"):
        assert list(read('"a" "b"\n"1" 0.5 1.5\n"2" 2.5 0.25\n')) == ["Unnamed: 0", "a", "b"]
    with pytest.raises(ValueError, match="Line 2 has 3 cells"):
        read("a,b\n0.1,0.5,1.5\n0.2,2.5,0.25\n")


def test_one_row_with_no_header():
    with pytest.warns(DataWarning, match="no header"):
        assert read("1.5,2.5\n").to_numpy().tolist() == [[1.5, 2.5]]


def test_short_lines_are_reported():
    with pytest.warns(DataWarning, match="too few cells.*: 32"):
        assert read(f"{CLEAN}1.5,2").iloc[-1].isna().tolist() == [False, False, True, True, True, True]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b'a,b\n1,2\n3,"4\n5,6\n', "quotes on line 3"),
        ("t.csv", bytes(range(9)) * 50, "not text"),
        ("t.csv", b"a,b,a\n1,2,3\n4,5,7\n", "repeated: 'a'"),
        ("t.csv", b"a,b\n1,2\n3,inf\n", "infinity in column 'b'"),
        *[(f"t.{ending}", b"\x1f\x8b\x08cut", "damaged") for ending in ("csv.gz", "zip")],
        *[(f"t.{ending}", b"a,b\n1,2\n", "damaged") for ending in ("xlsx", "parquet", "npy", "sav", "dta")],
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        as_table(read_table(tmp_path / name))


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public data sets")
@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("bfi/full.csv", "'Unnamed: 0' (row identifiers)"),
        ("futures_daily/returns_all.csv.gz", "'date' (dates"),
        ("sp500/prices.csv.gz", "--returns log"),
        *[(f"{name}/data.csv", None) for name in ("autism", "brca", "sachs")],
        ("stocks_1min/data.csv.gz", None),
    ],
)
def test_public_data(name, warning, recwarn):
    frame = read_table(SHARED / name)
    pd.testing.assert_frame_equal(frame, pd.read_csv(SHARED / name), rtol=1e-12, atol=0)
    as_table(frame)
    assert [warning in str(caught.message) for caught in recwarn] == ([True] if warning else [])


def test_a_very_wide_table():
    rng = np.random.default_rng(0)
    parts = [rng.integers(0, 9, (12, 700)), rng.normal(size=(12, 5000)).round(3)]
    frame = pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True).add_prefix("g ").assign(sex=["f", "m"] * 6)
    frame.iloc[3, 2000] = np.nan
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False)), frame)
