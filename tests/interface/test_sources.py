"""Files as their sources write them, through the command."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from price_layouts import TICKERS, at_two_times, by_field, closes, long
from survey_layouts import LABELS, answers, in_words, qualtrics, surveymonkey

import expx

PRICES, CODES = closes(), answers()
QUICK = ("--model", "nonparanormal", "--no-pictures")


def assert_chain(folder, nodes):
    model = expx.load(folder / "model.npz")
    assert sorted(model.graph_) == sorted(nodes)
    strongest = model.edges_.head(len(nodes) - 1)
    found = set(map(frozenset, zip(strongest["source"], strongest["target"], strict=True)))
    assert found == set(map(frozenset, pairwise(nodes)))


@pytest.mark.parametrize(
    "frame", [PRICES[::-1], by_field(PRICES), long(PRICES).set_index("Date"), at_two_times(PRICES, 5)]
)
def test_prices(run, tmp_path, frame):
    frame.to_csv(tmp_path / "t.csv")
    assert "199 rows" in run("fit", tmp_path / "t.csv", "--returns", "log", *QUICK, "--out", tmp_path).stdout
    assert_chain(tmp_path, TICKERS)
    assert "--returns log" in run("fit", tmp_path / "t.csv", "--no-pictures", "--out", tmp_path).stderr


def test_a_folder_or_several_files(run, tmp_path):
    for ticker in TICKERS:
        by_field(PRICES).xs(ticker, axis=1, level=1).to_csv(tmp_path / f"{ticker}.csv")
    files = sorted(tmp_path.iterdir())
    for source in ([tmp_path], files):
        run("fit", *source, "--returns", "log", *QUICK, "--out", tmp_path / "out")
        assert_chain(tmp_path / "out", TICKERS)
    assert "39 rows" in run("fit", *files, "--returns", "log", "--resample", "W", *QUICK, "-o", tmp_path / "w").stdout
    assert "input" in run("score", tmp_path / "out", tmp_path, "--out", files[0], fails=True).stderr


def test_scores_and_weights_follow_the_rows_of_the_input(run, tmp_path):
    weighted = PRICES.assign(w=np.arange(len(PRICES)) % 3)
    scores = {}
    for name, frame in {"old": weighted, "new": weighted[::-1]}.items():
        frame.to_csv(path := tmp_path / f"{name}.csv")
        run("fit", path, "--returns", "log", "--weights", "w", *QUICK, "--out", tmp_path / name)
        written = run("score", tmp_path / name, path, "--returns", "log", "--ignore", "w").stdout
        scores[name] = pd.read_csv(io.StringIO(written), index_col="Date")
    assert list(scores["old"].index) == list(PRICES.index[1:].astype(str))
    pd.testing.assert_frame_equal(scores["new"], scores["old"][::-1])
    long(PRICES).to_csv(tmp_path / "long.csv", index=False)
    refused = run("fit", tmp_path / "long.csv", "--returns", "log", "--weights", "Volume", "-o", tmp_path, fails=True)
    assert "--weights needs a row for each date" in refused.stderr


def test_variables_in_rows(run, tmp_path):
    genes = CODES.set_axis([f"Gene{at}" for at in range(5)], axis=1).rename(index="cell{}".format)
    genes.T.to_csv(tmp_path / "genes.tsv", sep="\t", index_label=False)
    assert "--transpose" in run("fit", tmp_path / "genes.tsv", "--out", tmp_path, fails=True).stderr
    genes.T.to_csv(tmp_path / "taxa.tsv", sep="\t", index_label="#OTU ID")
    for arguments in ([tmp_path / "genes.tsv", "--transpose"], [tmp_path / "taxa.tsv"]):
        run("fit", *arguments, *QUICK, "--out", tmp_path)
        assert_chain(tmp_path, list(genes))
    assert run("score", tmp_path, tmp_path / "taxa.tsv").stdout.splitlines()[1].startswith("cell0,")


def test_surveys(run, tmp_path):
    coded = CODES.mask(np.random.default_rng(1).random(CODES.shape) < 0.06, 99)
    coded.to_csv(tmp_path / "coded.csv", index=False)
    qualtrics(in_words(CODES)).to_csv(tmp_path / "three.csv", index=False, header=False)
    labels = dict.fromkeys(CODES, LABELS)
    pyreadstat.write_dta(CODES, tmp_path / "t.dta", variable_value_labels=labels)
    pyreadstat.write_sav(
        coded, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={q: [99] for q in CODES}
    )
    for name in ("coded.csv", "three.csv", "t.dta", "t.sav"):
        assert "300 rows" in run("fit", tmp_path / name, "--no-pictures", "--out", tmp_path).stdout
        assert_chain(tmp_path, list(CODES))
    surveymonkey(CODES).to_csv(tmp_path / "two.csv", index=False, header=False)
    assert "300 rows" in run("fit", tmp_path / "two.csv", *QUICK, "--out", tmp_path).stdout
    items = [f"How often do you - {verb}" for verb in ("swim", "walk", "ride")]
    assert_chain(tmp_path, ["Do you run?", "Do you run? (2)", *items])


def test_a_correlation_matrix(run, tmp_path):
    [line] = run("fit", "-", "--out", tmp_path, stdin=CODES.corr().to_csv(), fails=True).messages
    assert "is a correlation matrix" in line
