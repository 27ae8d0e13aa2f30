"""Running a study's trials."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from expx.io import FilePath
from expx.runtime.workers import Workers
from expx.study.design import Design, Trial, make_design
from expx.study.journal import Journal, Outcomes
from expx.study.methods import rank_edges
from expx.study.results import RocStudy, tabulate
from graphs import precision_recall, roc

Choices = str | Sequence[str] | Mapping[str, Any]


def roc_study(
    graphs: Choices = ("chain", "grid"),
    statistics: Choices = ("sine", "bumps", "gaussian"),
    n_samples: int | Sequence[int] = 500,
    methods: Choices = ("expxorcist", "nodewise", "glasso", "nonparanormal"),
    *,
    n_nodes: int = 50,
    replicates: int = 10,
    random_state: int = 0,
    folder: FilePath | None = None,
    restart: bool = False,
    n_jobs: int | None = None,
    client: Any = None,
) -> RocStudy:
    """Simulate a table for each graph, statistic, sample size and replicate, and score every method's edge ranking.

    Args:
        graphs: names of topologies with `n_nodes` nodes, or a mapping from labels to names or networkx graphs.
        statistics: names, or a mapping from labels to any `statistic` that `expx.simulate` takes.
        methods: names, or a mapping from labels to names, estimators, or functions from a table to edge scores.
        folder: where to keep progress. A later call with the same settings runs only the trials that are missing.
        restart: discard the progress in `folder`.

    >>> study = roc_study("chain", "gaussian", 2000, "gaussian", n_nodes=6, replicates=2)
    >>> study.results["auc"].tolist()
    [1.0, 1.0]
    """
    design = make_design(graphs, statistics, methods, n_samples, n_nodes, replicates, random_state)
    journal = Journal(None if folder is None else Path(folder).expanduser(), design.settings(), restart)
    trials = design.trials()
    pending = [trial for trial in trials if trial not in journal.done]
    finished = Workers(n_jobs, client).stream(_run_trial, design, pending) if pending else []
    with tqdm(None, "Tables", len(trials), leave=False, initial=len(trials) - len(pending), disable=None) as progress:
        for trial, outcomes in zip(pending, finished, strict=True):
            journal.record(trial, outcomes)
            progress.update()
    return tabulate(design, journal.done)


def _run_trial(design: Design, trial: Trial) -> Outcomes:
    truth, table, seed = design.draw(trial)
    outcomes = {}
    for label, method in design.methods.items():
        start = time.perf_counter()
        try:
            scores = rank_edges(method, table.copy(), seed)
            seconds, curve = time.perf_counter() - start, roc(truth, scores, absolute=True)
        except ValueError as error:
            raise ValueError(f"The method {label!r} failed on the {trial.statistic} {trial.graph}. {error}") from error
        # Points inside a horizontal stretch add nothing to a curve, and most points are such.
        corners = np.r_[True, curve.tpr[:-2] != curve.tpr[2:], True]
        outcomes[label] = {
            "auc": curve.auc,
            "average_precision": precision_recall(truth, scores, absolute=True).auc,
            "seconds": round(seconds, 4),
            "fpr": curve.fpr[corners].tolist(),
            "tpr": curve.tpr[corners].tolist(),
        }
    return outcomes
