"""The order of the columns in the chain, and the earlier neighbours that each one's conditional reads."""

import heapq
from itertools import combinations

import numpy as np

MOST_PARENTS = 5


def eliminate(edges: np.ndarray, strengths: np.ndarray, centrality: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
    """Remove nodes, lowest degree first, and reverse that. Return the order, and in it each place's parents.

    Removing a node joins its parents, which depend on each other once it is integrated out.
    """
    size = len(centrality)
    links = weighted_neighbours(size, edges, strengths)

    def priority(s: int) -> tuple[int, float, float, int]:
        # Ties go by strength and then `centrality`, so that the order of the table's columns does not matter.
        return len(links[s]), round(sum(links[s].values()), 5), centrality[s], s

    queue, order = sorted(map(priority, range(size))), []
    parents: dict[int, list[int]] = {}
    while queue:
        entry = heapq.heappop(queue)
        if (s := entry[-1]) in parents or entry != priority(s):
            continue
        order.append(s)
        parents[s] = strongest(links[s], MOST_PARENTS)
        for t, u in combinations(parents[s], 2):
            links[t][u] = links[u][t] = max(links[t].get(u, 0.0), links[s][t] * links[s][u] / 2)
        for t in links[s]:
            del links[t][s]
            heapq.heappush(queue, priority(t))
    order.reverse()
    place = {s: at for at, s in enumerate(order)}
    return np.array(order, np.int64), [[place[t] for t in parents[s]] for s in order]


def centralities(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much each of the (rows, columns) scores moves with their sum."""
    z = np.nan_to_num(z)
    return np.asarray(np.abs((z.sum(axis=1) * weights) @ z))


def weighted_neighbours(size: int, edges: np.ndarray, strengths: np.ndarray) -> list[dict[int, float]]:
    links: list[dict[int, float]] = [{} for _ in range(size)]
    for (s, t), strength in zip(edges.tolist(), strengths.tolist(), strict=True):
        links[s][t] = links[t][s] = strength
    return links


def strongest(links: dict[int, float], count: int) -> list[int]:
    return sorted(links, key=lambda t: -links[t])[:count]
