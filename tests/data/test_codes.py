import json

import numpy as np
import pandas as pd
import pytest

from expx.data import DataWarning, Schema, as_table

N = 300


def items(low=1, high=5, n_items=6):
    return pd.DataFrame(np.random.default_rng(0).integers(low, high + 1, (N, n_items))).add_prefix("q")


def unanswered(frame, share=0.05):
    return np.random.default_rng(1).random(frame.shape) < share


@pytest.mark.parametrize(
    ("low", "high", "code"),
    [(1, 5, 99), (1, 5, -77), (1, 7, -9), (0, 10, 99), (0, 1, 999), (-3, 3, -99), (1, 4, 88), (1, 9, 9999)],
)
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_conventional_code_beside_a_shared_scale_is_missing(low, high, code, share):
    frame = items(low, high)
    gaps = unanswered(frame, share)
    with pytest.warns(DataWarning, match=f"^{code}, far outside.*read as missing"):
        table = as_table(frame.mask(gaps, code))
    clean = as_table(frame.mask(gaps))
    np.testing.assert_array_equal(table.values, clean.values)
    assert table.schema.kinds == clean.schema.kinds


def test_codes_are_fixed_at_the_fit_and_kinds_override_them():
    frame = items().assign(age=np.resize(np.arange(18, 100), N))
    frame.loc[:9, ["q0", "q1"]] = 99
    frame.loc[10:12, "q0"] = 98
    with pytest.warns(DataWarning, match="98 and 99"):
        schema = as_table(frame, kinds={"q1": "ordinal"}).schema
    schema = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    later = pd.DataFrame(99, [0], frame.columns)
    np.testing.assert_array_equal(schema.encode(later), [[np.nan, 99, np.nan, np.nan, np.nan, np.nan, 99]])
    assert schema.fill(later, np.ones((1, 7))).iloc[0].tolist() == [1, 99, 1, 1, 1, 1, 99]
    with pytest.raises(ValueError, match="code for a missing cell"):
        schema.encode_value("q0", "99")


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (items(), 9),
        (items(), -1),
        (items(1, 7), 9),
        (items(), 55),
        (items(n_items=2), 99),
        (items(18, 80), 999),
        (items(18, 80), -9),
        (items() + np.random.default_rng(0).random((N, 6)), -999),
    ],
)
def test_other_suspect_codes_are_kept_and_named(frame, code):
    coded = frame.mask(unanswered(frame), code)
    with pytest.warns(DataWarning, match=f"kept as a value.*--missing {code}\\."):
        np.testing.assert_array_equal(as_table(coded).values, coded)


@pytest.mark.parametrize("seed", range(3))
def test_ages_counts_and_uneven_scales_are_values(seed):
    rng = np.random.default_rng(seed)
    counts = pd.DataFrame(rng.negative_binomial(0.3, rng.uniform(0.01, 0.6, 400), (N, 400))).add_prefix("g")
    others = {
        "age": np.r_[rng.integers(18, 90, N - 3), 99, 99, 99],
        "cylinders": rng.choice([3, 4, 5, 6, 8], N),
        "sign": rng.choice([-1, 1], N),
        "change": rng.integers(-9, 10, N),
        "score": np.minimum(rng.integers(40, 120, N), 99),
    }
    frame = pd.concat([items(), counts, pd.DataFrame(others)], axis=1)
    np.testing.assert_array_equal(as_table(frame).values, frame)
