"""What a fit's summary suggests trying next."""

from typing import Any

import numpy as np
import pandas as pd

from expx.data import Table
from expx.rows import Rows
from expx.runtime.workers import Workers
from expx.selection.hidden_causes import find_hidden_causes
from expx.statistics.fixed import fixed_features

MOST_ROWS = 2000
FEWEST_EDGES = 10
LARGELY = 0.5


def factor_advice(model: Any, frame: pd.DataFrame) -> str | None:
    """A line that names --factors, if hidden factors carry most of the correlation along a plain fit's edges."""
    can_adjust = getattr(model, "_adjusts", False) and model._continuous
    if not can_adjust or model.n_factors or model.covariates or len(model.edges_) < FEWEST_EDGES:
        return None
    schema, workers = model.schema_, Workers(model.n_jobs)
    table = Table(schema.encode(frame.iloc[:: -(-len(frame) // MOST_ROWS)]), schema)
    rows, every = Rows.independent(*np.ones((2, len(table.values)))), np.ones(len(schema.columns), bool)
    loadings = find_hidden_causes(table, rows, every, None, workers).loadings
    if not loadings.size:
        return None
    scores = fixed_features(table.values, rows.weights, every, workers, ranks=True).values
    s, t = (np.array([schema.index(name) for name in model.edges_[end]]) for end in ("source", "target"))
    correlations, implied = np.vecdot(scores[s], scores[t]) / len(rows.weights), np.vecdot(loadings[s], loadings[t])
    share = float(implied @ correlations / (correlations @ correlations + 1e-12))
    if share < LARGELY:
        return None
    subject = "One hidden factor carries" if loadings.shape[1] == 1 else f"{loadings.shape[1]} hidden factors carry"
    return f"{subject} {min(share, 1):.0%} of the edges' correlation. --factors auto gives the graph behind that."
