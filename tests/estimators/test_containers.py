import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.covariance import graphical_lasso

import expx
from expx.solver import glasso


def chain(n_columns, correlation=0.6, n_rows=400):
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    for at in range(1, n_columns):
        values[:, at] = correlation * values[:, at - 1] + (1 - correlation**2) ** 0.5 * values[:, at]
    return values


def test_tuples_name_columns(tmp_path):
    frame = pd.DataFrame(chain(4), columns=pd.MultiIndex.from_product([["left", "right"], [1, 2]]))
    options = {"kinds": {("left", 2): "continuous"}, "forbidden": [(("left", 1), ("left", 2))]}
    for covariates in (("right", 2), [("right", 2)]):
        expx.Gaussian(covariates=covariates, **options).fit(frame).save(tmp_path / "model.npz")
        model = expx.load(tmp_path / "model.npz")
        rows = model.sample(5, given={("left", 1): 0.5}, random_state=0)
        assert rows.columns.equals(frame.columns)
        assert rows["left", 1].tolist() == [0.5] * 5
        assert list(model.fit(frame).graph_.edges) == [("('left', 2)", "('right', 1)")]


def test_a_sparse_matrix_gives_the_fit_of_its_cells():
    values = np.maximum(chain(4), 0)
    dense, sparse = (expx.Nonparanormal().fit(table) for table in (values, scipy.sparse.csc_matrix(values)))
    pd.testing.assert_frame_equal(sparse.edges_, dense.edges_)
    np.testing.assert_allclose(sparse.score_samples(scipy.sparse.coo_array(values)), dense.score_samples(values))


@pytest.mark.parametrize("fit", [expx.Expxorcist().fit, expx.NodewiseExpxorcist().fit, expx.nodewise_path])
def test_a_vast_table_is_refused_before_its_cells_are_read(fit):
    with pytest.raises(MemoryError, match="12 rows and 2,000,000 columns"):
        fit(np.broadcast_to(np.inf, (12, 2_000_000)))


def test_the_graphical_lasso_fits_a_very_strong_chain():
    edges = expx.GraphicalLasso().fit(chain(30, 0.99)).edges_
    assert (abs(edges["source"] - edges["target"]) == 1).sum() == 29
    assert len(edges) <= 35


def test_splitting_finds_the_minimum_of_the_library():
    correlation = np.corrcoef(chain(8).T)
    expected = graphical_lasso(correlation, 0.05, tol=1e-8, enet_tol=1e-10, max_iter=1000)[1]
    np.testing.assert_allclose(glasso._by_splitting(correlation, 0.05), expected, atol=1e-3)
