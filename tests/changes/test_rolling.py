"""Rolling weights, against each window's own partial correlation."""

import numpy as np
import pandas as pd
import pytest

import expx


@pytest.fixture(scope="module")
def days():
    """A hub that drives two columns more and more, an edge that turns over, and a bowl that ends half way."""
    hub, a, b, x, y, u, v = np.random.default_rng(0).standard_normal((7, 1200))
    pull, early = np.linspace(0, 1.5, 1200), np.arange(1200) < 600
    columns = {"hub": hub, "a": a + pull * hub, "b": b + pull * hub, "x": x, "y": y + x * np.where(early, 0.6, -0.6)}
    return pd.DataFrame(
        columns | {"u": u, "v": v + 0.6 * (u**2 - 1) * early}, pd.date_range("2020-01-01", periods=1200)
    )


def test_weights_follow_each_windows_partial_correlation(days):
    found = expx.rolling(days[::-1], window=300, step=150, random_state=0)
    assert list(found) == ["end", "source", "target", "weight"]
    wide = found.pivot(index="end", columns=["source", "target"], values="weight")
    assert wide.index.tolist() == days.index[299::150].tolist()
    for end in wide.index:
        precision = days[:end].tail(300).cov().pipe(lambda c: pd.DataFrame(np.linalg.inv(c), c.index, c.index))
        for s, t in (("hub", "a"), ("x", "y")):
            assert wide[s, t][end] == pytest.approx(
                -precision[s][t] / np.sqrt(precision[s][s] * precision[t][t]), abs=0.05
            )
    assert wide["u", "v"].iloc[:3].min() > 0.45 and wide["u", "v"].iloc[-3:].abs().max() < 0.2


def test_a_shared_cause_that_grows_makes_no_edge_and_gaps_give_no_weight(days):
    table = days.reset_index(drop=True)
    table.loc[:399, "y"] = np.nan
    found = expx.rolling(table, 400, 400, edges=[("b", "a"), ("x", "y")]).set_index(["source", "end"])["weight"]
    assert found["a"].index.tolist() == [399, 799, 1199] and found["a"].abs().max() < 0.15
    assert found["x"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 5000}, "from 20 to the table's 1,200 dates"),
        ({"window": "1y"}, "window must be a whole number"),
        ({"window": 100, "step": 0}, "step must be a whole number"),
        ({"window": 100, "edges": [("x", "yy")]}, "no column named 'yy'"),
    ],
)
def test_bad_options_are_refused(days, options, cause):
    with pytest.raises(ValueError, match=cause):
        expx.rolling(days, **options)
