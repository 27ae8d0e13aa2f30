import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from survey_layouts import LABELS, LEVELS, answers, below, in_words, qualtrics, surveymonkey

from expx.data import DataWarning, read_table

CODES = answers(60)
ITEMS = ["Do you run?", "Do you run? (2)", *(f"How often do you - {verb}" for verb in ("swim", "walk", "ride"))]


def read(rows, encoding="utf-8", sep=",", **options):
    return read_table(io.BytesIO(rows.to_csv(index=False, header=False, sep=sep).encode(encoding)), **options)


@pytest.mark.parametrize("items", [CODES, in_words(CODES)])
@pytest.mark.parametrize("dialect", [{}, {"sep": ";"}, {"sep": "\t", "encoding": "utf-16"}])
def test_exports_have_every_row_and_named_items(items, dialect):
    for n_headers in (2, 3):
        pd.testing.assert_frame_equal(read(qualtrics(items, n_headers), **dialect).iloc[:, 2:], items)
    pd.testing.assert_frame_equal(read(surveymonkey(items), **dialect).iloc[:, 2:], items.set_axis(ITEMS, axis=1))


def test_options_that_once_were_needed_still_work():
    for options in ({"skip_rows": [2]}, {"skip_rows": [8]}, {"skip_rows": [2, 8]}, {"header_row": 1}):
        pd.testing.assert_frame_equal(read(qualtrics(CODES), **options).iloc[:, 2:], CODES)


@pytest.mark.parametrize("items", [CODES, in_words(CODES)])
@pytest.mark.parametrize("skipped", [[], [2], [3]])
def test_advice_on_other_headers_leads_to_success(items, skipped):
    rows = below([list(items), [f"About {name}?" for name in items], [f"id {name}" for name in items]], items)
    with pytest.raises(ValueError, match=r"second header.*--skip-rows 2,3"):
        read(rows, skip_rows=skipped)
    pd.testing.assert_frame_equal(read(rows, skip_rows=[2, 3]), items)


def test_spss(tmp_path):
    frame = CODES.assign(region=CODES["Q1"] % 3, age=CODES["Q2"] * 11).astype(float)
    frame.loc[:4, ["Q1", "age"]] = 9, -1
    labels = dict.fromkeys(CODES, LABELS | {9: "Away"}) | {"region": {0: "N", 1: "E", 2: "S"}, "age": {11: "child"}}
    about = {"missing_ranges": {"Q1": [9], "age": [{"lo": -9, "hi": -1}]}, "variable_value_labels": labels}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_measure=dict.fromkeys(frame, "nominal"), **about)
    found = read_table(tmp_path / "t.sav")
    assert found["Q1"].dtype == pd.CategoricalDtype(LEVELS, ordered=True)
    np.testing.assert_array_equal(found["Q1"].cat.codes, np.r_[[-1] * 5, CODES["Q1"][5:] - 1])
    np.testing.assert_array_equal(found["age"], frame["age"].mask(frame["age"] < 0))
    assert not found["region"].cat.ordered
    assert list(read_table(tmp_path / "t.sav", missing=["1", "Always"])["Q2"].cat.categories) == LEVELS[1:4]


def test_stata_with_declared_and_undeclared_codes(tmp_path):
    frame = CODES.astype(object)
    frame.loc[:4, ["Q1", "Q2", "Q3", "Q4"]] = "a", 8, 99, 9
    labels = {"Q1": LABELS | {"a": "Away"}, "Q2": LABELS | {8: "Don't know"}, "Q3": LABELS | {99: "Ei vastausta"}}
    about = {"variable_value_labels": labels | {"Q4": LABELS | {9: "En osaa"}}, "missing_user_values": {"Q1": ["a"]}}
    pyreadstat.write_dta(frame.infer_objects(), tmp_path / "t.dta", **about)
    with pytest.warns(DataWarning, match="read as missing.*8 .*99 "), pytest.warns(DataWarning, match="9 .*--missing"):
        found = read_table(tmp_path / "t.dta")
    assert found.isna().sum().tolist() == [5, 5, 5, 0, 0]
    assert all(found[name].dtype == pd.CategoricalDtype(LEVELS, ordered=True) for name in labels)


def test_a_first_answer_is_not_taken_for_a_header():
    frame = CODES.assign(outcome=np.resize(["Response", "None"], len(CODES))).astype({"Q1": float})
    frame.loc[0, "Q1"] = np.nan
    pd.testing.assert_frame_equal(read_table(io.StringIO(frame.to_csv(index=False))), frame)
