"""Judge an estimated graph, a ranking of edges or a path of graphs against the truth."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import networkx as nx
import numpy as np
from scipy import sparse

from graphs.inputs import Adjacency, GraphLike, align, as_adjacency


@dataclass(frozen=True, eq=False)
class RocCurve:
    """True against false positive rate, from (0, 0) to (1, 1). Point i keeps the scores of at least `thresholds[i]`."""

    fpr: np.ndarray = field(repr=False)
    tpr: np.ndarray = field(repr=False)
    thresholds: np.ndarray = field(repr=False)
    auc: float

    def at(self, fpr: np.ndarray | float) -> np.ndarray:
        """The true positive rate at these false positive rates; where the curve is vertical, its top."""
        start = np.searchsorted(self.fpr, fpr, side="right") - 1
        end = np.minimum(start + 1, len(self.fpr) - 1)
        run = np.where(end > start, self.fpr[end] - self.fpr[start], 1.0)
        return self.tpr[start] + (self.tpr[end] - self.tpr[start]) * (fpr - self.fpr[start]) / run


@dataclass(frozen=True, eq=False)
class PrecisionRecallCurve:
    """Precision against recall, from recall 0 to 1. Point i keeps the scores of at least `thresholds[i]`.

    `auc` is the average precision: the area under the steps, since straight lines between points would flatter.
    """

    recall: np.ndarray = field(repr=False)
    precision: np.ndarray = field(repr=False)
    thresholds: np.ndarray = field(repr=False)
    auc: float

    @property
    def average_precision(self) -> float:
        """Another name for `auc`."""
        return self.auc

    def at(self, recall: np.ndarray | float) -> np.ndarray:
        """The precision of the first point after the origin that reaches each recall."""
        return self.precision[np.maximum(np.searchsorted(self.recall, recall), 1)]


@dataclass(frozen=True)
class Comparison:
    """Counts of node pairs, and their ratios. A ratio of nothing to nothing is 1, as no mistake was made."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    precision: float
    recall: float
    f1: float
    hamming: int


def compare(truth: GraphLike, estimate: GraphLike) -> Comparison:
    """Count the edges that `estimate` finds, invents and misses. Any weight but zero is an edge."""
    actual, estimated = align(as_adjacency(truth), as_adjacency(estimate))
    true_pairs, found_pairs = _pairs(actual)[0], _pairs(estimated)[0]
    hits = int(np.isin(found_pairs, true_pairs).sum())
    invented, missed = len(found_pairs) - hits, len(true_pairs) - hits
    return Comparison(
        true_positives=hits,
        false_positives=invented,
        false_negatives=missed,
        true_negatives=_count_pairs(actual) - hits - invented - missed,
        precision=_ratio(hits, hits + invented),
        recall=_ratio(hits, hits + missed),
        f1=_ratio(2 * hits, 2 * hits + invented + missed),
        hamming=invented + missed,
    )


def roc(truth: GraphLike, scores: GraphLike, *, absolute: bool | None = None) -> RocCurve:
    """The ROC curve of edge scores, of a fitted model's `edge_scores_`, or of a path of graphs.

    Pairs that have no score tie at zero, so the curve always ends at (1, 1). A path is a sequence of graphs in any
    order; it ranks each edge by the sparsest graph that holds it. Set `absolute=True` to rank signed weights, such as
    a precision matrix, by size, or `absolute=False` to rank negative scores lowest.
    """
    hits, false_alarms, thresholds = _count_down(truth, scores, absolute)
    if false_alarms[-1] == 0:
        raise ValueError("The true graph is complete, so there is no false positive rate.")
    fpr, tpr = false_alarms / false_alarms[-1], hits / hits[-1]
    # Integrating the counts, which are whole numbers, makes a perfect ranking's area exactly 1.
    return RocCurve(fpr, tpr, thresholds, float(np.trapezoid(hits, false_alarms) / (hits[-1] * false_alarms[-1])))


def precision_recall(truth: GraphLike, scores: GraphLike, *, absolute: bool | None = None) -> PrecisionRecallCurve:
    """The precision-recall curve and average precision, from the same inputs as `roc`."""
    hits, false_alarms, thresholds = _count_down(truth, scores, absolute)
    precision = np.r_[1.0, hits[1:] / (hits + false_alarms)[1:]]
    area = float(np.diff(hits) @ precision[1:] / hits[-1])
    return PrecisionRecallCurve(hits / hits[-1], precision, thresholds, area)


def _count_down(truth: GraphLike, scores: GraphLike, absolute: bool | None) -> tuple[np.ndarray, ...]:
    """True and false positives at each falling threshold, without ever listing the pairs that have no score."""
    actual = as_adjacency(truth)
    if _is_path(scores):
        actual, ranked = _rank_by_entry(actual, scores)
    else:
        actual, ranked = align(actual, as_adjacency(scores, scores=True))
    true_pairs = _pairs(actual)[0]
    if len(true_pairs) == 0:
        raise ValueError("The true graph has no edges, so there is no curve. graphs.compare counts false edges.")
    pairs, values = _pairs(ranked)
    if absolute is None and (values < 0).any():
        warnings.warn(
            "Some scores are negative and rank lowest. Pass absolute=True to rank signed weights by size, "
            "or absolute=False if this is what you mean.",
            stacklevel=3,
        )
    is_true = np.isin(pairs, true_pairs)
    levels, level = np.unique(np.r_[np.abs(values) if absolute else values, 0.0], return_inverse=True)
    sizes = np.bincount(level, np.r_[np.ones(len(pairs)), _count_pairs(actual) - len(pairs)])
    hits = np.bincount(level, np.r_[is_true, len(true_pairs) - is_true.sum()])
    falling = np.flatnonzero(sizes)[::-1]
    return np.r_[0, hits[falling].cumsum()], np.r_[0, (sizes - hits)[falling].cumsum()], np.r_[np.inf, levels[falling]]


def _is_path(scores: GraphLike) -> bool:
    if isinstance(scores, np.ndarray):
        return scores.ndim == 3
    if not isinstance(scores, Sequence) or len(scores) == 0:
        return False
    return isinstance(scores[0], nx.Graph) or hasattr(scores[0], "graph_") or np.ndim(scores[0]) == 2


def _rank_by_entry(truth: Adjacency, path: Sequence[GraphLike]) -> tuple[Adjacency, Adjacency]:
    steps = [as_adjacency(graph) for graph in path]
    for step in steps:
        truth = align(truth, step)[0]
    supports = [(align(truth, step)[1].weights != 0).astype(float) for step in steps]
    sizes = np.array([support.nnz for support in supports])
    scores = sparse.csr_array(truth.weights.shape)
    for support in supports:
        scores = scores.maximum(support * float((sizes >= support.nnz).sum()))
    return truth, Adjacency(scores, truth.nodes)


def _pairs(graph: Adjacency) -> tuple[np.ndarray, np.ndarray]:
    """One integer for each edge, and its weight."""
    upper = sparse.triu(graph.weights, format="coo")
    return upper.row.astype(np.int64) * len(graph.nodes) + upper.col, upper.data


def _count_pairs(graph: Adjacency) -> int:
    return len(graph.nodes) * (len(graph.nodes) - 1) // 2


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 1.0
