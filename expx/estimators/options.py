"""Checks of the options that estimators share, made when a fit starts."""

from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from expx.data import Schema
from expx.solver.problem import among


def check_choice(name: str, value: Any, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def check_alpha(alpha: Any) -> None:
    if alpha is not None and not (isinstance(alpha, Real) and 0 < float(alpha) < np.inf):
        raise ValueError(f"alpha must be a positive number or None, not {alpha!r}.")


def check_min_weight(min_weight: Any) -> float:
    if min_weight is not None and not (isinstance(min_weight, Real) and 0 <= float(min_weight) < 1):
        raise ValueError(f"min_weight must be at least 0 and below 1, or None, not {min_weight!r}.")
    return float(min_weight or 0)


def check_lags(lags: Any) -> int:
    if lags is not None and not (isinstance(lags, Integral) and int(lags) >= 0):
        raise ValueError(f"lags must be a whole number, 0 or more, or None, not {lags!r}.")
    return int(lags or 0)


def check_factors(n_factors: Any) -> int | None:
    """The number of factors, or None if it is to be chosen."""
    if isinstance(n_factors, str) and n_factors == "auto":
        return None
    if n_factors is not None and not (isinstance(n_factors, Integral) and int(n_factors) >= 0):
        raise ValueError(f"n_factors must be a whole number, 'auto' or None, not {n_factors!r}.")
    return int(n_factors or 0)


def check_selection(method: str, fdr: Any, alpha: Any, n_edges: Any, cv: Any) -> None:
    """Each option must be in range, and at most one may say how to select."""
    check_alpha(alpha)
    if not (isinstance(fdr, Real) and 0 < float(fdr) < 1):
        raise ValueError(f"fdr must lie between 0 and 1, not {fdr!r}.")
    if n_edges is not None and not (isinstance(n_edges, Integral) and int(n_edges) >= 0):
        raise ValueError(f"n_edges must be a whole number, 0 or more, not {n_edges!r}.")
    given = [name for name, value in (("alpha", alpha), ("n_edges", n_edges), ("cv", cv)) if value is not None]
    if method != "fdr" and (method, given) != ("cv", ["cv"]):
        given.append(f"selection={method!r}")
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each say how to select the graph. Give only one of them.")


def named_columns(*options: Any) -> set[str]:
    """The names that stand in some options, such as `kinds` and `required`, and so are meant as variables."""
    nested = (
        named_columns(*option) for option in options if isinstance(option, Collection) and not isinstance(option, str)
    )
    return {option for option in options if isinstance(option, str)}.union(*nested)


def named_pairs(schema: Schema, option: str, pairs: Iterable[Any] | None) -> np.ndarray:
    found = []
    for pair in () if pairs is None else pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"{option} must list pairs of columns, such as [('a', 'b')], but it holds {pair!r}.")
        s, t = sorted(schema.index(name) for name in pair)
        if s == t:
            raise ValueError(f"{option} joins column {schema.names[s]!r} to itself.")
        found.append((s, t))
    return np.unique(np.array(found, np.int64).reshape(-1, 2), axis=0)


def constraints(
    schema: Schema, required: Iterable[Any] | None, forbidden: Iterable[Any] | None, covariates: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mask of nodes, and the required and forbidden pairs. A covariate is required of every other column."""
    names, nodes = schema.names, np.ones(len(schema.columns), bool)
    varies = schema.varies
    is_one = isinstance(covariates, str | Integral) or (isinstance(covariates, tuple | list) and covariates in schema)
    listed: Any = [] if covariates is None else [covariates] if is_one else covariates
    nodes[[schema.index(name) for name in listed]] = False
    if nodes.sum() < 2:
        raise ValueError(f"The covariates leave {nodes.sum()} feature(s) as nodes, and a graph needs at least 2.")
    wanted, banned = named_pairs(schema, "required", required), named_pairs(schema, "forbidden", forbidden)
    for s, t in wanted[among(wanted, banned) | ~varies[wanted].all(1)]:
        reason = "is both required and forbidden" if varies[s] and varies[t] else "is required, but one is constant"
        raise ValueError(f"The edge between {names[s]!r} and {names[t]!r} {reason}.")
    adjusted = [
        (min(s, t), max(s, t)) for s in np.flatnonzero(~nodes & varies) for t in np.flatnonzero(varies) if s != t
    ]
    wanted = np.unique(np.concatenate([wanted, np.array(adjusted, np.int64).reshape(-1, 2)]), axis=0)
    return nodes, wanted[~among(wanted, banned)], banned
