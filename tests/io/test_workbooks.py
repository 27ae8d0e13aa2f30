from datetime import timedelta

import pytest
from openpyxl import Workbook

from expx.data import DataWarning, read_table


def workbook(*sheets):
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet(f"s{len(book.worksheets) + 1}")
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_on_request(tmp_path, state):
    book = workbook([["old", "x"], *([row, 1.5] for row in range(90))], [["a", "b"], [1, 2.5], [3, 4.5]])
    book["s1"].sheet_state, book.active = state, 1
    book.save(tmp_path / "t.xlsx")
    with pytest.warns(DataWarning, match=r"'s1' \(hidden\).*'s2' was read"):
        assert list(read_table(tmp_path / "t.xlsx")) == ["a", "b"]
    assert list(read_table(tmp_path / "t.xlsx", sheet="s1")) == ["old", "x"]


@pytest.mark.parametrize(("number", "form"), [(-1e12, "yyyy-mm-dd"), (1e12, "[h]:mm")])
def test_a_date_out_of_range_is_named(tmp_path, capfd, number, form):
    book = workbook([[], ["a", "b"], [1, 2], [3, number], [5, 6]])
    book["s1"]["B4"].number_format = form
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match=r"line 4 of sheet 's1'.*out of range"):
        read_table(tmp_path / "t.xlsx")
    assert capfd.readouterr().err == ""


def test_durations_are_seconds(tmp_path):
    workbook([["wait", "b"], [timedelta(minutes=90), 2], [timedelta(days=2), 3]]).save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["wait"].tolist() == [5400, 172_800]
