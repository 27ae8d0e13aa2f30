"""One score for each level, learned from all the categories that share their levels, as a survey's answers do."""

import numpy as np
from scipy.special import chdtrc

from expx.data import Schema

MOST_CELLS = 20_000_000
MOST_INDICATORS = 3000
STEPS = 20
FALSE_ALARM = 0.01


def pool_level_scores(
    values: np.ndarray, weights: np.ndarray, schema: Schema
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """For the columns whose shared levels have a scale, the score of each value that they take, in order of value.

    Also each column's share of the degrees of freedom that this spends.
    """
    present = {s: np.unique(values[~np.isnan(values[:, s]), s]) for s in _categories(schema)}
    labels = {
        s: [code if (known := schema.columns[s].labels) is None else known[int(code)] for code in codes]
        for s, codes in present.items()
    }
    groups: dict[int, list[int]] = {}
    for s in sorted(labels, key=lambda s: -len(labels[s])):  # A column may lack a rare answer.
        groups.setdefault(next((t for t in groups if set(labels[s]) <= set(labels[t])), s), []).append(s)
    scores: dict[int, np.ndarray] = {}
    cost = np.zeros(len(schema.columns))
    for first, group in groups.items():
        levels, positions = len(labels[first]), {s: list(map(labels[first].index, labels[s])) for s in group}
        voters = group[: MOST_INDICATORS // max(levels, 1)]
        if len(voters) < 2 or levels < 3:
            continue
        used = slice(None, None, -(-len(values) * len(voters) * levels // MOST_CELLS))
        indicators = np.zeros((len(voters), levels, len(weights[used])), np.float32)
        for own, s in zip(indicators, voters, strict=True):
            own[positions[s]] = values[used, s] == present[s][:, None]
        if (score := _common_score(indicators, weights[used])) is not None:
            scores |= {s: score[positions[s]] for s in group}
            cost[voters] = (levels - 2) / len(voters)
    return scores, cost


def _categories(schema: Schema) -> list[int]:
    return [s for s, kind in enumerate(schema.kinds) if kind == "categorical"]


def _common_score(indicators: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """The score that maximises Σ z⁴ over the pairs' correlations, if Pearson's χ² finds any dependence.

    The fourth power favours a few strong pairs over a way of answering that all pairs share weakly.
    """
    columns, levels, _ = indicators.shape
    shares = indicators @ weights
    seen = indicators.sum(1, keepdims=True)
    root = np.sqrt(shares.sum(0) / shares.sum() + 1 / len(weights))  # The addition keeps a rare level from ruling.
    centred = indicators - seen * (shares / shares.sum(1, keepdims=True))[..., None].astype(np.float32)
    flat = (centred * np.sqrt(weights / weights.sum() ** 0.5).astype(np.float32)).reshape(columns * levels, -1)
    tables = (flat @ flat.T).reshape(columns, levels, columns, levels).transpose(0, 2, 1, 3)
    tables = tables[np.triu_indices(columns, 1)] / np.outer(root, root)
    tables = (tables + tables.mT) / 2
    if chdtrc(len(tables) * levels * (levels - 1) // 2, np.sum(tables**2)) > FALSE_ALARM:
        return None
    best, best_merit = np.zeros(levels), 0.0
    for score in np.linalg.eigh(np.einsum("eij,ejk->ik", tables, tables))[1].T[-3:]:
        for _ in range(STEPS):
            eigenvalues, vectors = np.linalg.eigh(np.tensordot((tables @ score @ score) ** 3, tables, 1))
            score = vectors[:, np.argmax(eigenvalues)]
        if (merit := np.sum((tables @ score @ score) ** 4)) > best_merit:
            best, best_merit = score, merit
    return np.asarray(best / root * np.sign(best[np.argmax(np.abs(best))]))
