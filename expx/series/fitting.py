"""Fitting the dynamics: each column's own past first, and then the series that lead it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from expx.data import Table
from expx.series.dynamics import DISCRETE, SCALED, SHIFTED, UNCHANGED, Dynamics, Effect
from expx.series.steps import earlier_rows
from expx.series.volatility import fit_volatility, row_weight, running_variances
from expx.statistics.dictionary.function import Statistic

MOSTLY_ZERO = 0.1
REWEIGHTINGS = 3
RIDGE = 1.0  # In rows.


def own_dynamics(table: Table, weights: np.ndarray, runs: np.ndarray, lags: int, longest_step: float) -> Dynamics:
    """Each continuous column given its own past alone. The table's rows are in order."""
    values, kinds = table.values, np.array(table.schema.kinds)
    forms = np.where(np.isin(kinds, ["binary", "ordinal", "count", "categorical"]), DISCRETE, UNCHANGED)
    forms[kinds == "continuous"] = SHIFTED
    forms[(kinds == "zero_inflated") & ((values == 0).sum(0) >= MOSTLY_ZERO * (~np.isnan(values)).sum(0))] = SCALED
    centre, unit, known = np.zeros(len(kinds)), np.ones(len(kinds)), ~np.isnan(values)
    shifted, moves = forms == SHIFTED, np.isin(forms, (SHIFTED, SCALED))
    centre[shifted] = np.nanmedian(values[:, shifted], axis=0)
    unit[moves] = np.nanmean(np.abs(values - centre)[:, moves], axis=0)
    floor = np.where(np.any(values < 0, axis=0), -np.inf, 0.0)
    whole = ~np.any(known & (values != np.rint(values)), axis=0)
    own, still = np.zeros((len(kinds), 1 + lags)), np.tile([1.0, 0.0, 0.0], (len(kinds), 1))
    dynamics = Dynamics(longest_step, forms, centre, unit, own, np.zeros(len(kinds)), still, floor, whole, {}, [])
    for _ in range(2):  # The second fit weighs each row by the first one's volatility.
        dynamics = _refit(dynamics, values, weights, runs, {})
    return dynamics


def with_leads(
    dynamics: Dynamics, values: np.ndarray, weights: np.ndarray, runs: np.ndarray, leads: np.ndarray,
    bases: Mapping[tuple[int, int], Statistic],
) -> Dynamics:  # fmt: skip
    """Add the `leads`, as rows (source, lag, target), and each column's own curves, on the `bases` by (source, lag)."""
    terms = {s: [Effect(s, lag, s, bases[s, lag]) for lag in range(1, dynamics.lags + 1)] for s in range(len(values.T))}
    for source, lag, target in leads.tolist():
        terms[target].append(Effect(source, lag, target, bases[source, lag]))
    dynamics = _refit(dynamics, values, weights, runs, terms)
    past, levels, effects = earlier_rows(values, runs, dynamics.lags), {}, list(dynamics.effects)
    for s in np.flatnonzero(dynamics.forms == DISCRETE).tolist():
        levels[s], coef = _fit_levels(values[:, s], _evaluate(terms[s], past), weights)
        effects += _combined(terms[s], coef)
    return replace(dynamics, levels=levels, effects=effects)


def _evaluate(terms: list[Effect], past: np.ndarray) -> np.ndarray:
    parts = [function(past[lag - 1, :, source]) for source, lag, _, function in terms]
    return np.nan_to_num(np.column_stack([np.empty((past.shape[1], 0)), *parts]))


def _combined(terms: list[Effect], coef: np.ndarray) -> list[Effect]:
    """Each term's basis times its rows of `coef`."""
    parts = np.split(coef, np.cumsum([term.function.size for term in terms]))
    return [
        term._replace(function=Statistic(term.function.knots, term.function.values @ part))
        for term, part in zip(terms, parts, strict=False)
        if part.any()
    ]


def _refit(
    dynamics: Dynamics, values: np.ndarray, weights: np.ndarray, runs: np.ndarray, terms: Mapping[int, list[Effect]]
) -> Dynamics:
    """The means under the present volatility, and then the volatility."""
    past = earlier_rows(values, runs, dynamics.lags)
    residuals = dynamics.residuals(values, dynamics.expect(past)[0], past)
    variances = running_variances(residuals, runs, dynamics.volatility)[:-1]
    trust = ~np.isnan(residuals) * weights[:, None] / variances
    targets, regressors = np.nan_to_num((values - dynamics.centre) / dynamics.unit), dynamics.regressors(past)
    own, effects = np.zeros_like(dynamics.own), []
    for s in np.flatnonzero((dynamics.forms == SHIFTED) & trust.any(0)).tolist():
        wanted = terms.get(s, [])
        design = np.column_stack([np.ones(len(values)), regressors[..., s].T, _evaluate(wanted, past)])
        optional = slice(own.shape[1], own.shape[1] + sum(term.function.size for term in wanted if term.source == s))
        coef = _regress(design, targets[:, s], trust[:, s], variances[:, s], own.shape[1], optional)
        own[s] = coef[: own.shape[1]]
        effects += _combined(wanted, coef[own.shape[1] :, None])
    dynamics = replace(dynamics, own=own, effects=effects)
    mean = dynamics.expect(past)[0]
    volatility = fit_volatility(dynamics.residuals(values, mean, past), runs)
    return replace(
        dynamics, unforeseen=mean.var(0), volatility=np.where(dynamics.moves[:, None], volatility, [1, 0, 0])
    )


def _regress(
    design: np.ndarray, target: np.ndarray, trust: np.ndarray, variances: np.ndarray, free: int, optional: slice
) -> np.ndarray:
    """Student's regression, with a slight ridge beyond the `free` terms. The `optional` ones must pass BIC's test."""
    size, weights = design.shape[1], trust
    ridge = np.diag(np.where(np.arange(size) < free, 1e-9, RIDGE) * trust.mean())
    for _ in range(REWEIGHTINGS):
        gram, pull = design.T @ (design * weights[:, None]) + ridge, design.T @ (weights * target)
        coef = np.linalg.solve(gram, pull)
        weights = trust * row_weight((target - design @ coef) ** 2, variances)
    kept, lean, rows = np.delete(np.arange(size), optional), np.zeros(size), np.count_nonzero(trust)
    lean[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], pull[kept])
    gain = rows * (coef - lean) @ pull / (weights @ (target - design @ coef) ** 2 + 1e-300)
    return coef if gain > (size - len(kept)) * np.log(rows) else lean


def _fit_levels(x: np.ndarray, design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A discrete column's levels over their logits, and the (terms, levels) coefficients of a softmax regression."""
    from sklearn.linear_model import LogisticRegression

    seen = ~np.isnan(x)
    levels, codes = np.unique(x[seen], return_inverse=True)
    if len(levels) < 2 or not design.any():
        return np.array([levels, np.log(np.bincount(codes, weights[seen]))]), np.zeros((design.shape[1], len(levels)))
    fit = LogisticRegression(alpha=RIDGE, max_iter=500).fit(design[seen], codes, weights[seen])
    coef = np.column_stack([fit.intercept_, fit.coef_]).T
    coef = np.column_stack([np.zeros(len(coef)), coef]) if len(levels) == 2 else coef
    return np.array([levels, coef[0]]), coef[1:]
