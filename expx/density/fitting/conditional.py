"""One column's conditional: first the location, scale and shape of its base, then the tilt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from expx.density.chain.conditionals import (
    BEND,
    LARGEST_BEND,
    LOCATION,
    MEAN,
    ONE,
    SHARED_INPUTS,
    TILT,
    VOLATILITY,
)
from expx.density.chain.johnson import base_masses
from expx.density.fitting.basis import Basis
from expx.density.fitting.likelihoods import (
    BASE_LOCATION,
    BASE_SCALE,
    TAIL,
    TAILS,
    JohnsonLikelihood,
    TiltLikelihood,
    thinnest_tail,
)
from expx.density.fitting.relevance import Terms, fit_relevant

# The level of the tests by which terms enter, times the number of columns: a wide table has more chances to err.
ENTRY_LEVEL = 1.0
# A tilt makes a conditional ten times dearer to evaluate, so it must gain this many nats a row.
LEAST_GAIN = 0.002
# How the scale follows BEND is too weak to pass a test, but it adds up over many columns, so it is always fitted.
BEND_VARIANCE = 0.01
# A residual counts towards the mean as at most this many times its scale.
WILD_RESIDUAL = 5.0


class Conditional(NamedTuple):
    """`weights` joins the outputs to the shared inputs and then to each of the `parents`' features."""

    parents: list[int]
    weights: np.ndarray
    bias: np.ndarray
    tail: float


class Rows(NamedTuple):
    """What one conditional is fitted to: the column's scores, its Gaussian mean, the volatility and row weights."""

    z: np.ndarray
    mean: np.ndarray
    volatility: np.ndarray
    weights: np.ndarray


class _Design(NamedTuple):
    """The centred inputs. Each that is not shared has the number of its parent in `owners`, and one of `kinds`."""

    inputs: np.ndarray
    weights: np.ndarray
    owners: np.ndarray
    kinds: np.ndarray
    level: float


def plain_conditional(basis: Basis) -> Conditional:
    """The conditional of a column that has nothing to fit."""
    return Conditional([], np.zeros((TILT, SHARED_INPUTS)), np.zeros(len(basis.nodes)), TAILS[0])


def fit_conditional(
    s: int, parents: list[int], bases: Sequence[Basis], features: Sequence[np.ndarray], rows: Rows
) -> Conditional:
    """Fit column s, given the `features` of each of its `parents` as (features, rows)."""
    basis, (z, mean, volatility, weights) = bases[s], rows
    shared = [np.ones_like(mean), mean, np.minimum(mean**2, LARGEST_BEND), np.log(volatility)]
    inputs = np.vstack([shared, *features], dtype=np.float32)
    # Centred inputs keep each score test clear of the intercepts.
    centres = (inputs @ weights / weights.sum()).astype(np.float32) * (np.arange(len(inputs)) != ONE)
    inputs -= centres[:, None]
    owners = np.repeat(np.arange(len(parents)), [len(each) for each in features])
    kinds = np.concatenate([np.zeros(0, int), *(_feature_kinds(bases[t]) for t in parents)])
    design = _Design(inputs, weights, owners, kinds, ENTRY_LEVEL / max(len(bases), 8))

    moves, location, scale, tail = _fit_base(basis, z, mean, design)
    masses = base_masses(basis.nodes.astype(np.float32), location, scale, tail)
    matrix = np.vstack([moves, _fit_tilt(basis, z, masses, design)], dtype=float)
    matrix[:, ONE] -= matrix @ centres
    matrix[LOCATION, MEAN] += 1
    bias = basis.tilt_table @ matrix[TILT:, ONE]
    matrix[TILT:, ONE] = 0
    return Conditional(parents, matrix[: TILT + basis.table.shape[1]], bias, tail)


def _fit_base(
    basis: Basis, z: np.ndarray, mean: np.ndarray, design: _Design
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The coefficients of μ − `mean` and of log σ, then μ and σ in each row, and the tail."""
    segment, weights = basis.locate(z)[0], design.weights
    censored = np.flatnonzero(~np.isnan(basis.atom_scores[segment]))
    limits = basis.nodes[[segment[censored], segment[censored] + 1]].astype(np.float32)
    # What an atom's score leaves of a standard normal's variance lies within its interval.
    hidden = np.nansum(np.diff(special.ndtr(basis.nodes)) * (1 - basis.atom_scores[:-1] ** 2))
    deviation = float(np.sqrt(np.average((z - mean) ** 2, weights=weights) + max(hidden, 0) + 1e-6))
    base = JohnsonLikelihood(z.astype(np.float32), censored, limits, mean, deviation, thinnest_tail(weights.sum()))
    terms = _base_terms(design.owners, design.kinds, basis.table.shape[1] == 1, len(censored) > 0)
    found, _ = fit_relevant(base, terms, design.inputs, weights, design.level)
    location, scale, tail = base.parameters(found @ design.inputs)
    # A skewed residual pulls the fit off its mean, and such offsets would add up along the chain.
    residuals = (z - location).clip(-WILD_RESIDUAL * scale, WILD_RESIDUAL * scale)
    shift = 0.0 if len(censored) else float(np.average(residuals, weights=weights))
    moves = np.array([deviation * found[BASE_LOCATION], found[BASE_SCALE]], float)
    moves[:, ONE] += shift, np.log(deviation)
    return moves, location + shift, scale, tail


def _fit_tilt(basis: Basis, z: np.ndarray, masses: np.ndarray, design: _Design) -> np.ndarray:
    """The coefficients of each function in the `tilt_table`, where the base gives the nodes these `masses`."""
    functions, (segment, along) = basis.tilt_table, basis.locate(z)
    observed = basis.interpolate(functions, segment, along)
    terms = _tilt_terms(_feature_kinds(basis), functions.shape[1], design.owners, design.kinds)
    likelihood = TiltLikelihood(functions, masses, observed)
    found, gain = fit_relevant(likelihood, terms, design.inputs, design.weights, design.level)
    return np.asarray(found * (gain > LEAST_GAIN * design.weights.sum()))


def _feature_kinds(basis: Basis) -> np.ndarray:
    """0 for z, 1 for a learned feature and 2 for a generic one."""
    index = np.arange(basis.table.shape[1])
    return (index > 0).astype(int) + (index >= max(basis.learned, 1))


def _base_terms(owners: np.ndarray, kinds: np.ndarray, binary: bool, censored: bool) -> Terms:
    """The terms that are always fitted, then a group for each other shared input and each kind of a parent's features.

    The scores of `censored` values understate the slope on the Gaussian mean, so there that is fitted too. Two levels
    cannot tell a change of scale from one of location, so a `binary` column's scale is a constant.
    """
    shared = [(BASE_LOCATION, ONE, 0), (BASE_SCALE, ONE, 0), (TAIL, ONE, 0)]
    theirs, groups = SHARED_INPUTS + np.arange(len(owners)), 5 + 2 * (3 * owners + kinds)
    terms = [np.column_stack([np.full(len(owners), BASE_LOCATION), theirs, groups])]
    if not binary:
        shared += [(BASE_SCALE, BEND, 1), (BASE_SCALE, MEAN, 3), (BASE_SCALE, VOLATILITY, 4)]
        shared += [(BASE_LOCATION, MEAN, 2)] * censored
        terms.append(np.column_stack([np.full(len(owners), BASE_SCALE), theirs, groups + 1]))
    outputs, inputs, groups = np.vstack([shared, *terms]).T
    return Terms(outputs, inputs, groups, variances=(4.0, BEND_VARIANCE, 1.0))


def _tilt_terms(own: np.ndarray, n_outputs: int, owners: np.ndarray, kinds: np.ndarray) -> Terms:
    """The bias, then a group for each kind of the column's features with each kind of a parent's."""
    outputs, theirs = np.divmod(np.arange(len(own) * len(owners)), max(len(owners), 1))
    groups = 2 + 9 * owners[theirs] + 3 * kinds[theirs] + own[outputs]
    return Terms(
        np.concatenate([np.arange(n_outputs), outputs]),
        np.concatenate([np.full(n_outputs, ONE), SHARED_INPUTS + theirs]),
        np.concatenate([np.arange(n_outputs) >= len(own), groups]),
        variances=(),
    )
