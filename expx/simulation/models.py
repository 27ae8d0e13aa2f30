"""Tables drawn from a chosen pairwise model on a known graph."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from scipy import linalg, sparse, special

from expx.density import check_count, generator
from expx.runtime.workers import Workers
from expx.simulation.field import Field
from expx.simulation.measure import Grid
from expx.simulation.sampling import draw

Curve = Callable[[np.ndarray], np.ndarray]

# A curve is held at this many points of the domain, and is linear between them.
KNOTS = 161


def sine(x: np.ndarray) -> np.ndarray:
    """B(x) = sin(4πx)."""
    return np.sin(4 * np.pi * x)


def bumps(x: np.ndarray) -> np.ndarray:
    """B(x) = 2(exp(−20(x − ½)²) + exp(−20(x + ½)²)) − 1."""
    return 2 * (np.exp(-20 * (x - 0.5) ** 2) + np.exp(-20 * (x + 0.5) ** 2)) - 1


CURVES: dict[str, Curve] = {"sine": sine, "bumps": bumps, "poisson": np.asarray, "ising": np.asarray}
# The node weight, edge weight and domain of each model, where the caller gives none.
DEFAULTS = {"poisson": (2.0, -0.1, (0, 50)), "ising": (0.0, 0.4, (-1, 1))}
CURVE_DEFAULTS = (1.0, 1.0, (-1, 1))
PARTIAL_CORRELATION = 0.2


def simulate(
    graph: nx.Graph,
    n_samples: int,
    *,
    statistic: str | Curve | Sequence[str | Curve] | Mapping[Hashable, str | Curve] = "sine",
    random_state: Any = None,
    node_weight: Any = None,
    edge_weight: Any = None,
    domain: tuple[float, float] | None = None,
) -> np.ndarray:
    """Draw rows from f(x) ∝ exp(Σ θ_s B_s(x_s) + Σ θ_st B_s(x_s) B_t(x_t)), with columns in node order.

    | `statistic` | B(x) | Base measure | `node_weight` θ_s | `edge_weight` θ_st | `domain` |
    |---|---|---|---|---|---|
    | "sine", "bumps", a callable, or one for each node | that curve | uniform | 1 | 1 | (-1, 1) |
    | "gaussian" | x | exp(−x²/2) | 0 | 0.2, the partial correlation | none |
    | "poisson" | x | 1/x! | 2 | −0.1 | (0, 50), the counts allowed |
    | "ising" | x | uniform | 0 | 0.4 | (-1, 1), the two levels |

    Weights are one number, a sequence in the order of `graph.nodes` or `graph.edges`, or a mapping from them.
    The Gaussian default shrinks below 0.2 where the graph would otherwise have no distribution.

    >>> simulate(nx.path_graph(3), 5, statistic="sine", random_state=0).shape
    (5, 3)
    """
    if graph.is_directed() or graph.is_multigraph() or nx.number_of_selfloops(graph) or not len(graph):
        raise ValueError("graph must be undirected, with at least one node and no loops or parallel edges.")
    check_count("n_samples", n_samples)
    rng = generator(random_state)
    nodes = list(graph)
    position = {node: s for s, node in enumerate(nodes)}
    edges = np.array([(position[s], position[t]) for s, t in graph.edges], dtype=np.int64).reshape(-1, 2)
    if isinstance(edge_weight, Mapping):
        edge_weight = {(t, s): weight for (s, t), weight in edge_weight.items()} | dict(edge_weight)
    name = statistic if isinstance(statistic, str) else ""
    if name == "gaussian":
        if domain is not None:
            raise ValueError("The Gaussian model takes no domain.")
        if edge_weight is None:
            edge_weight = _safe_partial_correlation(_symmetric(len(nodes), edges, np.ones(len(edges))))
        defaults: tuple[Any, ...] = (0.0, edge_weight, None)
    else:
        defaults = DEFAULTS.get(name, CURVE_DEFAULTS)
    fields = _numbers(defaults[0] if node_weight is None else node_weight, nodes, "node_weight")
    couplings = _numbers(defaults[1] if edge_weight is None else edge_weight, list(graph.edges), "edge_weight")
    if name == "gaussian":
        return _gaussian(_symmetric(len(nodes), edges, couplings), fields, n_samples, rng)
    knots, continuous, log_base = _support(name, defaults[2] if domain is None else domain)
    curves = [_tabulated(curve, knots) for curve in _each(statistic, nodes, "statistic")]
    grids = tuple(Grid.of(knots, curve[:, None], continuous) for curve in curves)
    alone = [log_base + np.log(grids[0].weights) + weight * curve for weight, curve in zip(fields, curves, strict=True)]
    log_mass = np.concatenate([special.log_softmax(masses) for masses in alone])
    field = Field(grids, edges, couplings, log_mass, log_mass)
    return draw(field, n_samples, rng, Workers())


def _each(option: Any, keys: list[Any], name: str) -> list[Any]:
    if isinstance(option, Mapping):
        if absent := [key for key in keys if key not in option]:
            raise ValueError(f"{name} has no entry for {absent[0]!r}.")
        return [option[key] for key in keys]
    if np.isscalar(option) or callable(option):
        return [option] * len(keys)
    if len(option) != len(keys):
        raise ValueError(f"{name} has {len(option)} entries where {len(keys)} are needed.")
    return list(option)


def _numbers(option: Any, keys: list[Any], name: str) -> np.ndarray:
    numbers = np.array(_each(option, keys, name), dtype=float)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite.")
    return numbers


def _symmetric(size: int, edges: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    upper = sparse.csr_array((weights, (edges[:, 0], edges[:, 1])), shape=(size, size))
    return upper + upper.T


def _safe_partial_correlation(adjacency: sparse.csr_array) -> float:
    if not adjacency.nnz:
        return PARTIAL_CORRELATION
    radius = sparse.linalg.eigsh(adjacency, k=1, which="LA", v0=np.ones(adjacency.shape[0]))[0][0]
    return min(PARTIAL_CORRELATION, round(0.9 / radius, 6))


def _gaussian(couplings: sparse.csr_array, fields: np.ndarray, n_samples: int, rng: np.random.Generator) -> np.ndarray:
    try:
        factor = linalg.cholesky(np.eye(len(fields)) - couplings.toarray())
    except linalg.LinAlgError:
        raise ValueError("No Gaussian has these partial correlations on this graph: lower edge_weight.") from None
    noise = linalg.solve_triangular(factor, rng.standard_normal((n_samples, len(fields))).T)
    return np.ascontiguousarray(noise.T + linalg.cho_solve((factor, False), fields))


def _support(name: str, domain: tuple[float, float]) -> tuple[np.ndarray, bool, np.ndarray]:
    """The knots of a column, whether it is continuous, and the log base measure at the knots."""
    low, high = map(float, domain)
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"domain must be a finite (low, high) with low < high, not {domain!r}.")
    if name == "ising":
        return np.array([low, high]), False, np.zeros(2)
    if name == "poisson":
        if low < 0 or low % 1 or high % 1:
            raise ValueError(f"The Poisson model's domain must be two counts, not {domain!r}.")
        counts = np.arange(low, high + 1)
        return counts, False, -special.gammaln(counts + 1)
    return np.linspace(low, high, KNOTS), True, np.zeros(KNOTS)


def _tabulated(curve: str | Curve, points: np.ndarray) -> np.ndarray:
    if isinstance(curve, str) and curve not in CURVES:
        raise ValueError(f"Unknown statistic {curve!r}: choose from {['gaussian', *CURVES]} or give a callable.")
    values = np.asarray((CURVES[curve] if isinstance(curve, str) else curve)(points), dtype=float)
    if values.shape != points.shape or not np.isfinite(values).all():
        raise ValueError("A statistic must map an array to one finite number for each value in the domain.")
    return values
