import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from expx.data import Schema, as_table

pytestmark = pytest.mark.filterwarnings("ignore:These columns are not variables")


@pytest.fixture
def frame():
    columns = {
        "day": pd.date_range("2024-01-01", periods=4),
        "mass": np.array([1.5, np.nan, 3, 4.5], dtype=np.float32),
        "sex": ["m", None, "f", "m"],
        "ok": [True, False, True, True],
        "size": pd.Categorical(["S", "L", None, "M"], ["S", "M", "L"], ordered=True),
        "kids": pd.array([1, None, 2, 3], dtype="Int64"),
        "age": [30, 41, 52, 67],
    }
    return pd.DataFrame(columns, index=list("wxyz"))


def test_codes_and_decoding(frame):
    table = as_table(frame)
    np.testing.assert_array_equal(table.values[:, 1:4].T, [[1, np.nan, 0, 1], [1, 0, 1, 1], [0, 2, np.nan, 1]])
    expected = frame.drop(columns="day").reset_index(drop=True)
    decoded = table.schema.decode(table.values)
    pd.testing.assert_frame_equal(decoded.fillna({"sex": "?"}), expected.fillna({"sex": "?"}))


def test_decoding_never_rounds_or_wraps():
    schema = as_table(pd.DataFrame({"a": [1, 50, 90], "b": np.array([1, 2, 3], np.uint8)})).schema
    assert schema.decode(np.array([[1.5, 300]])).to_numpy().tolist() == [[1.5, 300]]


def test_later_frames_are_matched_by_name(frame):
    table = as_table(frame)
    later = frame.iloc[:, ::-1].drop(columns="day").assign(extra="x")
    np.testing.assert_array_equal(table.schema.encode(later), table.values)
    np.testing.assert_array_equal(table.schema.encode(pl.from_pandas(later)), table.values)
    np.testing.assert_array_equal(table.schema.encode(later[1:2]), table.values[1:2])
    np.testing.assert_array_equal(table.schema.encode(frame.to_numpy()), table.values)


def test_later_tables_that_do_not_fit(frame):
    schema = as_table(frame).schema
    with pytest.raises(ValueError, match=r"lacks columns.*'age'"):
        schema.encode(frame.drop(columns="age"))
    with pytest.raises(ValueError, match=r"'q' in column 'sex', row 0.*'f', 'm'"):
        schema.encode(frame.assign(sex="q"))
    with pytest.raises(ValueError, match=r"X has 1 features, but \w+ is expecting 7"):
        schema.encode(np.ones((2, 1)))


def test_single_values(frame):
    schema = as_table(frame).schema
    cells = [("sex", "m"), ("ok", "false"), ("ok", True), ("mass", "-0.05"), ("size", "L")]
    assert [schema.encode_value(*cell) for cell in cells] == [1, 0, 1, -0.05, 2]
    for name, value, message in [("sex", "q", "one of"), ("age", np.inf, "finite"), ("day", 1, "not a variable")]:
        with pytest.raises(ValueError, match=message):
            schema.encode_value(name, value)


def test_fill_changes_only_missing_cells(frame):
    schema, before = as_table(frame).schema, frame.copy()
    expected = frame.fillna({"mass": 1, "sex": "m", "size": "M", "kids": 1})
    pd.testing.assert_frame_equal(schema.fill(frame, np.ones((4, 6))), expected)
    pd.testing.assert_frame_equal(schema.fill(frame.iloc[:, ::-1], np.ones((4, 6))), expected.iloc[:, ::-1])
    pd.testing.assert_frame_equal(frame, before)
    assert schema.fill(pl.from_pandas(frame), np.ones((4, 6))).equals(pl.from_pandas(expected))
    assert schema.fill(frame.assign(sex=np.nan), np.ones((4, 6))).sex.tolist() == ["m"] * 4


def test_fill_keeps_arrays_and_lists():
    rows = [[1.0, np.nan], [2.5, 3.0], [4.0, 1.0]]
    schema, expected = as_table(rows).schema, [[1.0, 9.0], [2.5, 3.0], [4.0, 1.0]]
    assert schema.fill(rows, np.full((3, 2), 9.0)) == expected
    filled = schema.fill(np.array(rows, np.float32), np.full((3, 2), 9.0))
    assert (filled.dtype, filled.tolist()) == (np.float32, expected)


def test_json_and_pickle_keep_everything(frame):
    for data in (frame, frame.set_axis(range(7), axis=1), np.eye(3)):
        schema = as_table(data).schema
        assert Schema.from_json(json.loads(json.dumps(schema.to_json()))) == schema
        assert pickle.loads(pickle.dumps(schema)) == schema


def test_a_code_for_new_labels(frame):
    values = as_table(frame).schema.encode(frame.assign(sex=["q", "m", None, "f"]), unknown=-1)
    np.testing.assert_array_equal(values[:, 1], [-1, 1, np.nan, 0])


def test_a_schema_prints_as_a_table(frame):
    lines = [line.split() for line in repr(as_table(frame).schema).splitlines()]
    assert lines[:3] == [
        ["column", "kind", "details"],
        ["day", "left", "out", "dates", "or", "times"],
        ["mass", "continuous"],
    ]
    assert ["size", "ordinal", "S", "<", "M", "<", "L"] in lines
    assert len(str(as_table(np.random.default_rng(0).random((3, 500))).schema).splitlines()) < 70


def test_durations_are_seconds_and_come_back_as_durations():
    frame = pd.DataFrame({"wait": pd.to_timedelta([90, None, 0.5], unit="s"), "x": [0.5, 1.5, 4]})
    table = as_table(frame)
    np.testing.assert_array_equal(table.values[:, 0], [90, np.nan, 0.5])
    pd.testing.assert_frame_equal(table.schema.decode(table.values), frame, check_dtype=False)
    assert table.schema.fill(frame, np.ones((3, 2)))["wait"][1] == pd.Timedelta(seconds=1)
    assert table.schema.encode_value("wait", pd.Timedelta(minutes=1)) == 60
