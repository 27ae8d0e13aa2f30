import io

import numpy as np
import pandas as pd
import pytest

from expx.data import DataWarning, read_table

RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(RNG.poisson(np.exp(RNG.uniform(0, 8, 12)), (20, 12)))
SYMBOLS = ["ACTB", "CD4", "CD8A", "IL2", "MYC", "EGFR", "KRAS", "SOX2", "FOS", "JUN", "VIM", "ALB"]


def named(variables, samples):
    return COUNTS.set_axis(variables, axis=1).set_axis([samples.format(row) for row in range(20)])


def read(text, **options):
    return read_table(io.StringIO(text), **options)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_names=False, check_column_type=False, check_index_type=False)


@pytest.mark.parametrize(("taxa", "samples"), [("OTU_{}", "S{}"), ("44{}", "{}"), ("k__Bacteria; g__{}", "10317.{}1")])
def test_biom_tables_are_turned(taxa, samples):
    counts = named([taxa.format(at) for at in range(12)], samples)
    table = counts.T.astype(float).assign(taxonomy="k__Bacteria; p__Firmicutes")
    text = "# Constructed from biom file\n" + table.to_csv(sep="\t", index_label="#OTU ID")
    with pytest.warns(DataWarning, match="rows are taxa"), pytest.warns(DataWarning, match="left out: 'taxonomy'"):
        assert_same(read(text), counts)
    assert read(text, transpose=False).shape == (12, 22)


@pytest.mark.parametrize(
    ("genes", "samples", "corner"),
    [
        ([f"Gene{at}" for at in range(12)], "cell{}", ""),
        ([f"ENSG{at:011}" for at in range(12)], "WT_{}", ""),
        (SYMBOLS, "liver {}", "name"),
        (list("abcdefghijkl"), "x{}", "gene_id"),
    ],
)
def test_genes_in_rows_need_the_option(genes, samples, corner):
    counts = named(genes, samples)
    text = counts.T.to_csv(index_label=corner)
    with pytest.raises(ValueError, match=r"--transpose.*--no-transpose"):
        read(text)
    assert_same(read(text, transpose=True), counts)
    assert_same(read(text, transpose=True, ignore=[genes[0], counts.index[0]]), counts.iloc[1:, 1:])
    assert read(text, transpose=False).shape == (12, 21)
    assert read(counts.to_csv()).shape == (20, 13)


def test_rows_that_differ_as_variables_do_get_a_warning():
    with pytest.warns(DataWarning, match="--transpose"):
        assert read(named(list("abcdefghijkl"), "x{}").T.to_csv()).shape == (12, 21)


def test_a_table_about_genes_is_read_as_it_is():
    results = pd.DataFrame(RNG.random((12, 4)) * [1000, 3, 0.1, 40], SYMBOLS, ["mean", "fold", "p", "length"])
    assert read(results.to_csv(index_label="gene")).shape == (12, 5)
