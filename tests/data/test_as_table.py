import datetime
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from expx.data import DataWarning, as_table, check_weights, record_features

N = 200


def noise(n_columns=2, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(N, n_columns))).add_prefix("x")


def kinds_of(table):
    return {column.name: column.kind for column in table.schema.columns}


def every_kind(seed):
    rng = np.random.default_rng(seed)
    return {
        "normal": ("continuous", rng.normal(size=N)),
        "reads": ("continuous", rng.negative_binomial(3, 0.002, N)),
        "signed": ("continuous", rng.integers(-20, 20, N)),
        "rain": ("zero_inflated", rng.exponential(size=N) * (rng.random(N) < 0.4)),
        "capped": ("zero_inflated", np.minimum(rng.normal(size=N), 0.5)),
        "flag": ("binary", rng.random(N) < 0.5),
        "sign": ("binary", rng.choice([-1.5, 1.5, np.nan], N)),
        "likert": ("ordinal", rng.integers(1, 6, N)),
        "stars": ("ordinal", rng.integers(1, 10, N) / 2),
        "visits": ("count", rng.poisson(15, N)),
        "city": ("categorical", rng.choice(["Oslo", "Rome", "None"], N)),
        "dose": ("categorical", rng.choice(["5 mg", "10 mg", "20 mg"], N)),
        "marker": ("categorical", rng.choice(["Marker10", "Marker11", "Marker12"], N)),
        "size": ("ordinal", pd.Categorical.from_codes(rng.integers(0, 3, N), ["S", "M", "L"], ordered=True)),
    }


@pytest.mark.parametrize("seed", range(5))
def test_kinds_are_recognised_whatever_the_order_of_rows_and_columns(seed):
    columns = every_kind(seed)
    frame = pd.DataFrame({name: cells for name, (_, cells) in columns.items()})
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    first, second = as_table(frame), as_table(shuffled)
    assert kinds_of(first) == kinds_of(second) == {name: kind for name, (kind, _) in columns.items()}
    assert set(first.schema.columns) == set(second.schema.columns)


def test_a_short_column_of_large_numbers_is_not_ordinal():
    assert kinds_of(as_table([[1617, 1], [2117, 2], [905, 3], [3100, 2]])) == {0: "continuous", 1: "ordinal"}


class Annotated:
    """The part of AnnData that is used, since that package would hold pandas back for every test."""

    def __init__(self, frame):
        self.shape, self.var_names, self.to_df = frame.shape, frame.columns, frame.copy


def test_every_container_gives_the_same_values():
    array = np.array([[1, 2.5], [np.nan, 0.5], [4, 7], [2, 1]])
    frame = pd.DataFrame(array, columns=["a", "b"])
    containers = [
        array.tolist(),
        array.astype(np.float32),
        array.astype(object),
        array.astype(">f8"),
        array.astype(str),
        np.ma.masked_equal(np.nan_to_num(array, nan=-9), -9),
        frame,
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.to_dict("list"),
        frame.to_dict("records"),
        frame.to_records(index=False),
        frame.astype(pd.SparseDtype(float, 0)),
        scipy.sparse.csr_array(array),
        scipy.sparse.dok_matrix(array),
        Annotated(frame),
        pl.DataFrame({"a": [1, None, 4, 2], "b": array[:, 1]}),
        pl.from_pandas(frame).lazy(),
    ]
    for data in containers:
        np.testing.assert_array_equal(as_table(data).values, array)
    assert not np.shares_memory(as_table(array).values, array)


def test_overrides():
    frame = noise().assign(region=np.arange(N) % 4, id=np.arange(N), ward=np.resize(["1", "2", "3+"], N))
    wanted = {"region": "categorical", "id": "count", "ward": "categorical", "x0": "zero_inflated"}
    table = as_table(frame, kinds=wanted)
    assert kinds_of(table) == wanted | {"x1": "continuous"}
    assert table.schema.columns[-1].labels == ("1", "2", "3+")


def test_declared_levels():
    frame = noise().assign(size=np.resize(["L", "S", None, "M"], N), grade=np.resize([1.0, 2.0, 3.0], N))
    table = as_table(frame, kinds={"size": ["XS", "S", "M", "L"], "grade": ("3", "1", "2")})
    assert table.schema.kinds[2:] == ["ordinal", "ordinal"]
    np.testing.assert_array_equal(table.values[:4, 2:].T, [[2, 0, np.nan, 1], [1, 2, 0, 1]])
    assert table.schema.decode(table.values).iloc[0, 2:].tolist() == ["L", 1]


def test_columns_set_aside_get_no_warning():
    table = as_table(noise(3), set_aside={"x1": "the subjects"})
    assert table.schema.ignored == {"x1": "the subjects"}
    np.testing.assert_array_equal(table.values, noise(3)[["x0", "x2"]])


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"citty": "binary"}, "Did you mean 'city'"),
        ({"x0": "float"}, "must be one of"),
        ({"x0": "count"}, "negative or fractional"),
        ({"x0": "binary"}, "200 different values"),
        ({"city": "ordinal"}, "no order"),
        ({"city": ["a", "b"]}, "'c' in column 'city', row 2 .* not one of the levels"),
        ({"city": ["a", "b", "c", "a"]}, "all different"),
        ({"city": "continuous"}, "'a' in column 'city', row 0"),
    ],
)
def test_impossible_overrides_are_refused(kinds, message):
    with pytest.raises(ValueError, match=message):
        as_table(noise().assign(city=np.resize(["a", "b", "c"], N)), kinds=kinds)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.ones((1, 3)), ValueError, "only one row: found 1 sample"),
        (np.ones((0, 3)), ValueError, "no rows"),
        (np.ones((5, 1)), ValueError, r"only one column: found 1 feature\(s\)"),
        (np.ones(5), ValueError, "Reshape your data"),
        ([[1, 2], [3]], ValueError, "same length"),
        (np.ones((3, 2), complex), ValueError, "Complex data"),
        (scipy.sparse.csr_array((10**7, 10**7)), MemoryError, "10,000,000 × 10,000,000 cells"),
        ("table.csv", TypeError, "read_table"),
        (pd.DataFrame(np.eye(3), columns=list("aba")), ValueError, "repeated: 'a'"),
        ({"x": [1.0, 2.0], "day": ["2024-01-01", "2024-01-02"]}, ValueError, r"1 feature\(s\).*'day' \(dates"),
        ({"a": [1, 2, 3], "b": [1, 2, -np.inf]}, ValueError, "infinity in column 'b', row 2"),
        ({"a": [1, 2, 3], "b": ["1.5", "1.2.", "3"]}, ValueError, "'1.2.' in column 'b', row 1"),
        ({"a": [1, 2, 3], "b": ["1,500", "2,100", "3,700"]}, ValueError, "'1,500' in column 'b', row 0"),
        (pd.DataFrame({"a": [1, 2, 3], "b": [1, 2, "x"]}, index=list("pqr")), ValueError, "row 2 .*labelled r"),
    ],
)
def test_errors_name_the_cause(data, error, message):
    with pytest.raises(error, match=message):
        as_table(data)


def test_one_bad_cell_among_many_is_found():
    cells = np.random.default_rng(0).normal(size=5000).astype(str).astype(object)
    cells[[7, 4321]] = "n/a", "oops"
    with pytest.raises(ValueError, match="'oops' in column 'b', row 4321"):
        as_table({"a": np.arange(5000), "b": cells})


DAYS = pd.date_range("2024-01-01", periods=N)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("when", DAYS, "dates"),
        ("when", DAYS.tz_localize("UTC"), "dates"),
        ("when", DAYS.date, "dates"),
        ("when", DAYS.to_period("M"), "dates"),
        *[
            ("when", DAYS.strftime(form), "dates")
            for form in ("%Y-%m-%d", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y-%m", "%m/%d/%Y %I:%M %p", "%b-%y")
        ],
        ("when", DAYS.strftime("%Y%m%d").astype(int), "dates"),
        ("Date", 45292 + np.arange(N), "dates"),
        ("time", 1_700_000_000 + np.arange(N), "dates"),
        ("ip", [f"66.97.{row}.37" for row in range(N)], "addresses"),
        ("Unnamed: 0", np.arange(N) % 50, "identifiers"),
        ("patient_id", np.arange(N) // 2, "identifiers"),
        ("Obs", np.arange(N), "identifiers"),
        ("code", [f"P{row}" for row in range(N)], "identifiers"),
        ("ticket", [f"A/{row}" if row % 4 == 0 else str(row) for row in range(N)], "codes"),
        ("comment", [f"remark {row % 90}" for row in range(N)], "90 different"),
        ("tags", [[row] for row in range(N)], "lists"),
    ],
)
def test_columns_that_are_not_variables_are_reported(name, cells, reason):
    frame = noise()
    frame.insert(1, name, cells)
    with pytest.warns(DataWarning, match=f"left out: '{name}'"):
        table = as_table(frame)
    assert reason in table.schema.ignored[name]
    np.testing.assert_array_equal(table.values, noise())


def test_measurements_with_bookkeeping_names_are_kept():
    rng = np.random.default_rng(0)
    frame = noise().assign(
        time=rng.integers(1, 900, N), index=rng.normal(size=N), rank=rng.permutation(N), lipid=rng.permutation(N)
    )
    assert as_table(frame).schema.names == list(frame)


def test_a_polars_datetime_is_not_a_variable():
    moments = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]
    with pytest.warns(DataWarning, match="'t' .dates"):
        assert as_table(pl.DataFrame({"t": moments, "a": [1, 3, 2], "b": [0.5, 0.1, 2.0]})).schema.names == ["a", "b"]


def test_labels_that_look_alike_are_named():
    with pytest.warns(DataWarning, match=r"look alike.*'Bern', 'Bern\.', 'bern' in 'city'"):
        as_table(noise().assign(city=np.resize(["Bern", "Lima", "bern", "Bern."], N)))


def test_constant_and_empty_columns_are_kept_and_named():
    with pytest.warns(DataWarning, match="constant or empty.*'one', 'void', 'word', 'none'"):
        table = as_table(noise().assign(one=1, void=np.nan, word="w", none=None))
    assert list(kinds_of(table).values())[2:] == ["constant"] * 4


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_copies_and_multiples_are_named(scale):
    frame = noise(300) * scale
    frame.loc[::7, "x5"] = np.nan
    frame = frame.assign(copy=frame.x5, times=-2.54 * frame.x9, shift=frame.x9 + 3 * scale)
    frame = frame.assign(near=frame.x1 + 1e-4 * frame.x2, total=frame.x3 + frame.x4)
    with pytest.warns(DataWarning, match=r"each other: \('x5', 'copy'\), \('x9', 'times', 'shift'\)\. "):
        as_table(frame)


@pytest.mark.parametrize("shape", [(50_000, 50), (500, 5_000)])
def test_one_copy_of_the_table_is_made(shape):
    array = np.random.default_rng(0).normal(size=shape)
    tracemalloc.start()
    as_table(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * array.nbytes


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], "one weight for each row"), ([1, -1, 1], "row 1"), ([1, 1, np.nan], "row 2"), ([0, 0, 0], "zero")],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        check_weights(weights, 3)


class Centre(BaseEstimator):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(self, X, y=None, sample_weight=None):
        table = as_table(X)
        self.schema_ = table.schema
        self.centre_ = np.average(np.nan_to_num(table.values), 0, check_weights(sample_weight, len(table.values)))
        record_features(self, table.schema)
        return self

    def predict(self, X):
        check_is_fitted(self)
        return np.nansum(self.schema_.encode(X) - self.centre_, axis=1)


@pytest.mark.filterwarnings("ignore::expx.data.DataWarning")
def test_an_estimator_built_on_tables_passes_the_checks_of_scikit_learn():
    results = check_estimator(Centre(), on_skip=None, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert len(results) > 30


def test_feature_names_follow_the_latest_fit():
    model = Centre().fit(noise())
    assert model.feature_names_in_.tolist() == ["x0", "x1"]
    assert not hasattr(model.fit(noise(3).to_numpy()), "feature_names_in_")
    assert model.n_features_in_ == 3


def test_importing_loads_no_heavy_library():
    code = "import sys, expx.data; print({'sklearn', 'polars', 'scipy', 'numba', 'clevercsv'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_matrix_of_summaries_is_not_a_table():
    correlations = noise(5).corr()
    triangle = correlations.where(np.tri(5, dtype=bool))
    for matrix in (
        correlations,
        correlations.round(2).reset_index(),
        correlations.to_numpy(),
        triangle,
        noise().corr(),
    ):
        with pytest.raises(ValueError, match=r"is a correlation matrix.*needs the rows"):
            as_table(matrix)
    with pytest.raises(ValueError, match="is a covariance matrix"):
        as_table((3 * noise(5)).cov())
    assert as_table(noise(N)).values.shape == (N, N)
