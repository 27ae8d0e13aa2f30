"""Place nodes so that clusters stand apart and no node hides another."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee, shortest_path
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from graphs._checks import RandomState
from graphs.clustering import cluster
from graphs.inputs import GraphLike, as_adjacency, labels_for
from graphs.plot._kinds import leads_of

# Lengths are in units of the room that one node needs.
_MOST_NODES_FREE = 120
_MOST_NODES_ARRANGED = 600
_MOST_STEPS = 400
_BETWEEN_CLUSTERS = 1.6
_SHORT_EDGES_PER_NODE = 2
_DISC_GAP = 1.1
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def layout(graph: GraphLike, clusters: Any = None, *, random_state: RandomState = 0) -> dict[Hashable, np.ndarray]:
    """An (x, y) position in the square [-1, 1]² for each node, in node order.

    A small graph is drawn so that distances follow path lengths, with longer edges between clusters. In a large one
    each cluster fills a disc, and discs that share many edges are neighbours. `clusters` defaults to
    `graphs.cluster(graph, random_state=random_state)`; nothing else is random.
    """
    adjacency = as_adjacency(graph)
    if not adjacency.nodes:
        return {}
    clusters = joined_clusters(graph, random_state) if clusters is None else clusters
    groups = pd.factorize(labels_for(adjacency.nodes, clusters), use_na_sentinel=False)[0]
    weights = abs(adjacency.weights)
    if len(leads := leads_of(graph)):
        weights = weights.maximum(
            as_adjacency(leads[["source", "target", "weight"]]).reordered(adjacency.nodes).weights
        )
    points = _free(weights, groups) if len(groups) <= _MOST_NODES_FREE else _in_discs(weights, groups)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return dict(zip(adjacency.nodes, points / (np.abs(points).max() or 1.0), strict=True))


def joined_clusters(graph: GraphLike, random_state: RandomState = 0) -> pd.Series:
    """`graphs.cluster`, with the nodes of a cluster that holds no edge each left alone.

    A model's clusters come from the scores of all pairs, and even the scores of pure noise have some.
    """
    clusters = cluster(graph, random_state=random_state)
    labels, edges = clusters.to_numpy(), as_adjacency(graph).weights.tocoo()
    is_joined = np.isin(labels, labels[edges.row][labels[edges.row] == labels[edges.col]])
    clusters[:] = np.unique(np.where(is_joined, labels, len(labels) + np.arange(len(labels))), return_inverse=True)[1]
    return clusters


def spacing(points: np.ndarray) -> float:
    """The usual distance from a node to the nearest other one."""
    return float(np.median(KDTree(points).query(points, k=2)[0][:, 1]))


def _free(weights: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """Lay out each connected part by itself. Largest first, each then takes the most central spot that is clear."""
    parts = connected_components(weights, directed=False)[1]
    points = np.zeros((len(groups), 2))
    taken = np.empty((0, 2))
    for part in np.argsort(-np.bincount(parts), kind="stable"):
        members = np.flatnonzero(parts == part)
        edges = weights[members][:, members]
        placed = _spread(_by_path_length(edges, groups[members]))
        placed -= (placed.min(axis=0) + placed.max(axis=0)) / 2
        if len(taken):
            placed += _clear_spot(taken, np.linalg.norm(placed, axis=1).max() + _BETWEEN_CLUSTERS)
        points[members] = placed
        one, other = edges.nonzero()
        taken = np.r_[taken, placed, (2 * placed[one] + placed[other]) / 3]
    return points


def _clear_spot(taken: np.ndarray, clearance: float) -> np.ndarray:
    """The spot nearest the middle of the taken points that is at least `clearance` from them all."""
    low, high = taken.min(axis=0), taken.max(axis=0)
    steps = np.linspace(low - clearance - 1, high + clearance + 1, 50)
    spots = np.stack(np.meshgrid(*steps.T), axis=2).reshape(-1, 2)
    spots = spots[KDTree(taken).query(spots)[0] >= clearance]
    return spots[np.argmin(np.linalg.norm(spots - (low + high) / 2, axis=1))]


def _by_path_length(weights: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """Kamada and Kawai's layout, in which weak edges and edges between clusters are longer."""
    size = len(groups)
    if size < 3 or weights.nnz == 0:
        return _sunflower(size)
    edges = weights.tocoo()
    # In a dense graph all nodes are two weak edges apart, so only the strongest few for each node may be short.
    backbone = np.sort(edges.data)[-2 * _SHORT_EDGES_PER_NODE * size :]
    lengths = np.clip(np.sqrt(np.median(backbone) / edges.data), 0.7, 2.0) * np.maximum(backbone[0] / edges.data, 1)
    lengths *= np.where(groups[edges.row] == groups[edges.col], 1.0, _BETWEEN_CLUSTERS)
    distances = shortest_path(sparse.csr_array((lengths, (edges.row, edges.col)), weights.shape), directed=False)
    reachable = np.isfinite(distances)
    # A power below one curls long chains, which would otherwise be a line that leaves the picture empty.
    distances = np.where(reachable, distances, distances[reachable].max() + 1) ** 0.8
    squares = distances**2 - (distances**2).mean(axis=0)
    values, vectors = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    # Classical scaling gives a start with no twists; the offsets part nodes that it puts on one spot.
    start = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]) / 2) + 0.01 * _sunflower(size)
    if size > _MOST_NODES_FREE:
        return start  # Refining so many nodes is slow, and hardly shows.
    return _least_stress(start, distances)


def _least_stress(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Minimise Σ (|p_i - p_j| / d_ij - 1)² by majorisation, in which each step is one product and never goes up."""
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / len(points))
    for _ in range(_MOST_STEPS):
        pulls = weights * distances / np.maximum(cdist(points, points), 1e-9)
        before, points = points, inverse @ (pulls.sum(axis=1, keepdims=True) * points - pulls @ points)
        if np.abs(points - before).max() < 1e-3:
            break
    return np.asarray(points * distances.sum() / cdist(points, points).sum())


def _spread(points: np.ndarray) -> np.ndarray:
    """Push apart nodes that are closer than one unit, after making room for them all."""
    points = points * max(1.0, 0.8 * (np.sqrt(len(points)) - 1) / (np.ptp(points, axis=0).max() / 2 or 1.0))
    for _ in range(100):
        offsets = points[:, None] - points
        gaps = np.maximum(np.linalg.norm(offsets, axis=2, keepdims=True), 1e-9)
        points = points + 0.3 * (offsets / gaps * np.maximum(1 - gaps, 0)).sum(axis=1)
    return points


def _in_discs(weights: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    # Clusters of one node share a disc.
    groups = pd.factorize(np.where(np.bincount(groups)[groups] > 1, groups, -1))[0]
    points = np.zeros((len(groups), 2))
    radii = np.zeros(groups.max() + 1)
    for group in range(len(radii)):
        members = np.flatnonzero(groups == group)
        points[members] = _fill_disc(weights[members][:, members])
        radii[group] = np.linalg.norm(points[members], axis=1).max()
    edges = weights.tocoo()
    links = sparse.csr_array((edges.data, (groups[edges.row], groups[edges.col])), (len(radii), len(radii)))
    return points + _pack(radii, links)[groups]


def _fill_disc(weights: sparse.csr_array) -> np.ndarray:
    """Give each node one of a disc's evenly spaced seats, close to its neighbours."""
    size = weights.shape[0]
    seats = _sunflower(size)
    if size > _MOST_NODES_ARRANGED:
        return seats[np.argsort(seats[:, 0])][np.argsort(reverse_cuthill_mckee(weights, symmetric_mode=True))]
    wishes = _by_path_length(weights, np.zeros(size))
    return seats[linear_sum_assignment(cdist(wishes, seats, "sqeuclidean"))[1]]


def _sunflower(size: int) -> np.ndarray:
    """Points that fill a disc evenly, about one unit apart."""
    steps = np.arange(size)
    points = 0.62 * np.sqrt(steps + 0.5) * np.exp(1j * _GOLDEN_ANGLE * steps)
    return np.c_[points.real, points.imag] - [points.real.mean(), points.imag.mean()]


def _pack(radii: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Centres for discs that do not overlap. Largest first, each touches an earlier one, near those it is linked to."""
    radii = radii + 0.5 + _DISC_GAP / 2
    order = np.argsort(-radii, kind="stable")
    directions = np.exp(2j * np.pi * np.arange(24) / 24)
    centres = np.zeros(len(radii), dtype=complex)
    # Places where a disc could touch an earlier one: which disc, and in which direction.
    hosts, headings = np.full(len(directions), order[0]), directions
    clear = np.ones(len(hosts), dtype=bool)
    for count, disc in enumerate(order[1:], start=1):
        placed = order[:count]
        spots = centres[hosts] + headings * (radii[hosts] + radii[disc])
        # While the radius stays the same, only the newest disc can block a spot that was clear.
        fresh = np.arange(len(spots)) >= (len(spots) - len(directions) if radii[disc] == radii[placed[-1]] else 0)
        clear[fresh] = (abs(spots[fresh, None] - centres[placed]) > radii[placed] + radii[disc] - 1e-6).all(axis=1)
        clear &= abs(spots - centres[placed[-1]]) > radii[placed[-1]] + radii[disc] - 1e-6
        spots = spots[clear]
        pull = links[[disc]].toarray()[0, placed]
        middle = np.average(centres[placed], weights=radii[placed] ** 2)
        wish = np.average(centres[placed], weights=pull) if pull.any() else middle
        centres[disc] = spots[np.argmin(abs(spots - wish) ** 2 + abs(spots - middle) ** 2)]
        hosts, headings = np.r_[hosts, np.full(len(directions), disc)], np.r_[headings, directions]
        clear = np.r_[clear, np.ones(len(directions), dtype=bool)]
    return np.c_[centres.real, centres.imag]
