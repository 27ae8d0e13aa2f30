"""What the RED benchmarks share: the tables, the paper's protocol and the command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

TABLES = ("pendigits", "satimage-2", "shuttle", "cover")
SEEDS = (101, 102, 103)
PAPER_NOISE = 0.01


@dataclass(frozen=True)
class Split:
    """Normal rows in three parts, and every anomaly, all standardised by the training rows."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    anomalies: np.ndarray


def read(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows of an ODDS table, and a mask of its anomalies."""
    with np.load(folder / f"{name}.npz") as table:
        return table["X"], table["y"] == 1


def paper_split(folder: Path, name: str, seed: int) -> Split:
    rows, is_anomaly = read(folder, name)
    normal = np.random.default_rng(seed).permutation(rows[~is_anomaly])
    parts = np.split(normal, [int(0.8 * len(normal)), int(0.9 * len(normal))])
    mean, deviation = parts[0].mean(axis=0), parts[0].std(axis=0)
    return Split(*((part - mean) / deviation for part in (*parts, rows[is_anomaly])))


def average_precision(normal_scores: np.ndarray, anomaly_scores: np.ndarray) -> float:
    """How well low log-densities find the anomalies."""
    is_anomaly = np.repeat([False, True], [len(normal_scores), len(anomaly_scores)])
    return float(average_precision_score(is_anomaly, -np.nan_to_num(np.r_[normal_scores, anomaly_scores], nan=-1e30)))


def parser(description: str | None, *, tables: tuple[str, ...], seconds: float) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("folder", type=Path, help="holds pendigits.npz and the others, each with X and y (ADBench)")
    options.add_argument("--tables", nargs="+", default=tables)
    options.add_argument("--seconds", type=float, default=seconds, help="the limit on each fit (default: %(default)s)")
    return options
