"""What a study is made of, and the table that belongs to each of its trials."""

import hashlib
import inspect
import math
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import product
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

import graphs
from expx.density import check_count
from expx.estimators.options import check_choice
from expx.simulation import simulate
from expx.study.methods import METHODS

FEWEST_NODES, FEWEST_SAMPLES = 4, 10
GRID_WIDTH = 10


def _grid(n_nodes: int, _: int) -> nx.Graph:
    """The published grids are ten wide. A small one is nearly square, and the last row may be short."""
    width = GRID_WIDTH if n_nodes >= 3 * GRID_WIDTH else math.isqrt(n_nodes)
    lattice = graphs.grid(-(-n_nodes // width), width)
    lattice.remove_nodes_from(range(n_nodes, len(lattice)))
    return lattice


GRAPHS: dict[str, Callable[[int, int], nx.Graph]] = {
    "chain": lambda n_nodes, _: graphs.chain(n_nodes),
    "grid": _grid,
    "hub": lambda n_nodes, _: graphs.hub(n_nodes),
    "random": lambda n_nodes, seed: graphs.random(n_nodes, random_state=seed),
    "scale_free": lambda n_nodes, seed: graphs.scale_free(n_nodes, random_state=seed),
    "blocks": lambda n_nodes, seed: graphs.blocks(n_nodes, max(1, n_nodes // 12), random_state=seed),
}
STATISTICS = ("sine", "bumps", "gaussian", "poisson", "ising")


class Trial(NamedTuple):
    """One simulated table, which every method sees."""

    graph: str
    statistic: str
    n_samples: int
    replicate: int


@dataclass(frozen=True)
class Design:
    """Each dictionary maps a label to a built-in name, or to the user's own graph, statistic or method."""

    graphs: dict[str, Any]
    statistics: dict[str, Any]
    methods: dict[str, Any]
    n_samples: tuple[int, ...]
    n_nodes: int
    replicates: int
    seed: int

    def trials(self) -> list[Trial]:
        """Replicate by replicate, so that a method that cannot take one of the cases fails early."""
        cases = product(range(self.replicates), self.graphs, self.statistics, self.n_samples)
        return [Trial(graph, statistic, size, replicate) for replicate, graph, statistic, size in cases]

    def draw(self, trial: Trial) -> tuple[nx.Graph, np.ndarray, int]:
        """The true graph, its table and a seed for the methods. None depends on what else the study holds."""
        shared = [self.seed, zlib.crc32(trial.graph.encode()), trial.replicate]
        rng = np.random.default_rng([*shared, zlib.crc32(trial.statistic.encode()), trial.n_samples])
        truth, graph_seeds = self.graphs[trial.graph], np.random.default_rng(shared)
        while isinstance(truth, str) or not truth.number_of_edges():  # A small random graph can come out empty.
            truth = GRAPHS[self.graphs[trial.graph]](self.n_nodes, int(graph_seeds.integers(2**31)))
        table = simulate(truth, trial.n_samples, statistic=self.statistics[trial.statistic], random_state=rng)
        return nx.convert_node_labels_to_integers(truth), table, int(rng.integers(2**31))

    def settings(self) -> dict[str, Any]:
        """What decides the result of a trial. The number of replicates does not, so a study can be extended."""
        parts = {"graphs": self.graphs, "statistics": self.statistics, "methods": self.methods}
        described = {part: {label: _describe(item) for label, item in items.items()} for part, items in parts.items()}
        sizes = {"n_samples": sorted(self.n_samples), "n_nodes": self.n_nodes}
        return described | sizes | {"seed": self.seed, "version": version("expxorcist")}


def make_design(
    graphs: Any, statistics: Any, methods: Any, n_samples: Any, n_nodes: int, replicates: int, seed: int
) -> Design:
    """Check the arguments of `roc_study`."""
    sizes = tuple(dict.fromkeys(n_samples if isinstance(n_samples, Iterable) else [n_samples]))
    check_count("replicates", replicates)
    bounds = [("n_nodes", n_nodes, FEWEST_NODES), ("random_state", seed, 0)]
    for name, count, least in bounds + [("n_samples", size, FEWEST_SAMPLES) for size in sizes or [sizes]]:
        if not isinstance(count, int | np.integer) or count < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {count!r}.")
    truths, rankers = _labelled("graphs", graphs, GRAPHS), _labelled("methods", methods, METHODS)
    for label, truth in truths.items():
        if not isinstance(truth, str) and not (isinstance(truth, nx.Graph) and truth.number_of_edges()):
            raise ValueError(f"The graph {label!r} must be a networkx graph with at least one edge.")
    for label, method in rankers.items():
        if isinstance(method, type) or not (isinstance(method, str) or hasattr(method, "fit") or callable(method)):
            raise ValueError(f"The method {label!r} must be an estimator instance, or a function of a table.")
    shapes = _labelled("statistics", statistics, STATISTICS)
    return Design(truths, shapes, rankers, tuple(map(int, sizes)), int(n_nodes), int(replicates), int(seed))


def _labelled(option: str, given: Any, known: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        items = {str(label): item for label, item in given.items()}
    else:
        names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        if not all(isinstance(name, str) for name in names):
            raise ValueError(f"{option} must list names. To use your own, map labels to them: {{'mine': ...}}.")
        items = {name: name for name in names}
    if not items:
        raise ValueError(f"A study needs at least one of {option}.")
    for item in items.values():
        if isinstance(item, str):
            check_choice(f"Each of {option}", item, known)
    return items


def _describe(item: Any) -> str:
    """Text that is the same in another process, and differs when the item does."""
    if isinstance(item, str):
        return item
    parts: Any
    if isinstance(item, nx.Graph):
        parts = list(item), list(item.edges)
    elif hasattr(item, "get_params"):
        parts = type(item).__name__, _describe(item.get_params(deep=False) | {"n_jobs": None, "client": None})
    elif isinstance(item, partial):
        parts = _describe([item.func, item.args, item.keywords])
    elif inspect.isfunction(item):
        # Functions that it closes over are left out: one may be the function itself.
        held = [cell.cell_contents for cell in item.__closure__ or () if not callable(cell.cell_contents)]
        parts = _describe([item.__code__, item.__defaults__, item.__kwdefaults__, held])
    elif inspect.iscode(item):
        parts = item.co_code, item.co_names, _describe(item.co_consts)
    elif isinstance(item, Mapping):
        parts = [(key, _describe(value)) for key, value in item.items()]
    elif isinstance(item, list | tuple | np.ndarray):
        parts = [_describe(value) for value in item]
    elif isinstance(item, set | frozenset):
        parts = sorted(map(_describe, item))
    else:
        parts = type(item).__name__ if " at 0x" in repr(item) else item
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
