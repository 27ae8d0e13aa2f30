"""The talk's ROC study on chains and grids, with a method of your own beside the built-in ones."""

import argparse
from pathlib import Path

import numpy as np

import expx


def correlation_of_squares(table: np.ndarray) -> np.ndarray:
    """Any function from a table to a square array of edge scores is a method."""
    return np.corrcoef((table - table.mean(axis=0)) ** 2, rowvar=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=50)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("roc-study"), help="a second run resumes from this folder")
    options = parser.parse_args()

    built_in = {name: name for name in ("expxorcist", "nodewise", "glasso", "nonparanormal")}
    study = expx.roc_study(
        graphs=["chain", "grid"],
        statistics=["sine", "bumps", "gaussian"],
        n_samples=options.rows,
        methods={**built_in, "squares": correlation_of_squares},
        n_nodes=options.nodes,
        replicates=options.replicates,
        folder=options.out,
    )
    print(study.summary().round(2).to_string())
    expx.data.write_csv(study.results, options.out / "results.csv")
    study.plot().savefig(options.out / "roc.png")


if __name__ == "__main__":
    main()
