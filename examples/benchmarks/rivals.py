"""Average precision beside rivals that are not linear either: an additive spline lasso, and tree ensembles.

    python examples/benchmarks/rivals.py [DATA]

The models are those of accuracy.py, drawn afresh, and a tree of curved mechanisms. DATA adds the sets with edges.csv.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyhuge
from accuracy import DRAWS, Tables, from_files, simulated
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import lasso_path
from sklearn.preprocessing import SplineTransformer, scale

import expx
import graphs

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from processes import curved_tree

MODELS = ("assorted grid", "Gaussian grid")


def copula_lasso(X: np.ndarray) -> np.ndarray:
    return sum(pyhuge.huge(pyhuge.huge_npn(X, verbose=False), nlambda=40, lambda_min_ratio=0.05, verbose=False).path)


def spline_lasso(X: np.ndarray) -> np.ndarray:
    """Each normal score on five splines of every other. A pair scores the penalties at which any of them is in."""
    Z, columns = scale(pyhuge.huge_npn(X, verbose=False)), X.shape[1]
    splines = scale(SplineTransformer(4, knots="quantile", include_bias=False).fit_transform(Z))
    owners, scores = np.repeat(np.arange(columns), splines.shape[1] // columns), np.zeros((columns, columns))
    for s in range(columns):
        coef = lasso_path(splines * (owners != s), Z[:, s], alphas=np.geomspace(0.9, 0.02, 40), tol=1e-3)[1]
        scores[s] = coef.reshape(columns, -1, coef.shape[1]).any(1).sum(1)
    return scores + scores.T


def tree_ensemble(X: np.ndarray) -> np.ndarray:
    """Each column's importance in predicting each other, as in GENIE3 (Huynh-Thu et al., 2010)."""
    Z, scores = scale(pyhuge.huge_npn(X, verbose=False)), np.zeros((X.shape[1],) * 2)
    for s in range(len(scores)):
        others = np.arange(len(scores)) != s
        forest = ExtraTreesRegressor(100, max_features="sqrt", min_samples_leaf=3, random_state=0)
        scores[s, others] = forest.fit(Z[:, others], Z[:, s]).feature_importances_
    return scores + scores.T


def expxorcist(X: np.ndarray) -> object:
    return expx.Expxorcist(random_state=0, n_jobs=1).fit(X).edge_scores_


def precisions(X: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    warnings.simplefilter("ignore")
    methods = expxorcist, copula_lasso, spline_lasso, tree_ensemble
    return {method.__name__: graphs.precision_recall(truth, method(X)).auc for method in methods}


def sets(data: Path | None) -> Iterator[tuple[str, Tables]]:
    yield from ((name, tables) for name, tables in simulated() if name in MODELS)
    trees = [curved_tree(np.random.default_rng(500 + seed), 200, 50) for seed in range(DRAWS)]
    yield "curved tree", [(X, nx.to_numpy_array(nx.Graph(list(edges)), range(50))) for X, edges in trees]
    if data is not None:
        yield from ((name, tables) for name, tables in from_files(data) if (data / name).is_dir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    means = {
        name: pd.DataFrame(Parallel(-1)(delayed(precisions)(*table) for table in tables)).mean()
        for name, tables in sets(parser.parse_args().data)
    }
    print(pd.DataFrame(means).T.round(3))


if __name__ == "__main__":
    main()
