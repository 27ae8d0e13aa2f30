"""The compiled estimate of one continuous or counting column's distribution, from its sorted values."""

import numpy as np

from expx.density.knots import even_out, on_knots, resolve, trapezoid, union
from expx.kernels import kernel, subroutine

TAIL_SHAPES = (2.5, 20.0)
# The weight, in rows, that is spread over the levels so that none has zero mass.
PRIOR_ROWS = 0.5
QUANTILES = 21
PENALTIES = tuple(4.0**power for power in range(4, -7, -1))


@kernel
def without_atoms(x: np.ndarray, weights: np.ndarray, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values that are neither missing nor atoms, their weights, and the weight at each atom."""
    rest, rest_weights, at_atoms, count = np.empty(len(x)), np.empty(len(x)), np.zeros(len(atoms)), 0
    for i in range(len(x)):
        rest[count], rest_weights[count], kept = x[i], weights[i], x[i] == x[i]
        for k in range(len(atoms)):
            at_atoms[k] += weights[i] * (x[i] == atoms[k])
            kept &= x[i] != atoms[k]
        count += kept
    return rest[:count], rest_weights[:count], at_atoms


@kernel
def bin_linearly(knots: np.ndarray, x: np.ndarray, weights: np.ndarray, at_atoms: np.ndarray) -> np.ndarray:
    """Share the weight of each sorted value between the two knots around it. The weights `at_atoms` follow."""
    counts, i = np.zeros(len(knots) + len(at_atoms)), 0
    for k in range(len(knots)):
        whole, upper, last = 0.0, 0.0, k == len(knots) - 1
        while i < len(x) and (last or x[i] < knots[k + 1]):
            whole += weights[i]
            upper += 0.0 if last else weights[i] * (max(x[i] - knots[k], 0.0) / (knots[k + 1] - knots[k]))
            i += 1
        counts[k] += whole - upper
        counts[k + 1 - last] += upper
    for k in range(len(at_atoms)):
        counts[len(knots) + k] = at_atoms[k]
    return counts


@subroutine
def _quantiles(x: np.ndarray, weights: np.ndarray, total: float) -> np.ndarray:
    result, i, reached = np.empty(QUANTILES), 0, weights[0]
    for k in range(QUANTILES):
        # The nudge decides exact ties alike, however the weights were summed.
        while reached < ((k + 0.5) / QUANTILES - 1e-9) * total and i < len(x) - 1:
            i += 1
            reached += weights[i]
        result[k] = x[i]
    return result


@subroutine
def smooth_marginal(
    x: np.ndarray, weights: np.ndarray, at_atoms: np.ndarray,
    given: np.ndarray, given_values: np.ndarray, precision: np.ndarray, counting: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """The knots, the statistic at the nodes, the tails, and the nodes' counts and log masses.

    `x` must not be constant. The statistic has `given_values` at the `given` knots and its atoms.
    """
    total, ends = 0.0, np.empty(2)
    for weight in weights:
        total += weight
    quantiles = _quantiles(x, weights, total)
    centre, spread = quantiles[10], (quantiles[17] - quantiles[3]) / 2 or (x[-1] - x[0]) / 4
    ends[0], ends[1] = min(x[0], 0.0) if counting else x[0], x[-1]
    coarse = even_out(union(given, ends), quantiles, centre, spread, counting)
    values = on_knots(given, given_values, coarse)
    knots = resolve(coarse, values, precision, counting)
    values = on_knots(coarse, values, knots)

    counts, tails, count = bin_linearly(knots, x, weights, at_atoms), np.zeros((2, 2)), len(knots)
    measure = trapezoid(knots, count, True, counting, tails)[2]
    log_measure, gaps, reached = np.empty(count), np.empty(count), 0.0
    for k in range(count):
        log_measure[k] = np.log(measure[k] / spread)
        gaps[k] = np.arcsinh((knots[k] - centre) / spread) + (2 * reached + counts[k]) / total
        reached += counts[k]
    for k in range(count - 1):
        gaps[k] = max(gaps[k + 1] - gaps[k], 0.01)
    smooth = _smooth_log_mass(counts[:count], log_measure, gaps)

    for side in range(2):
        reach = max(abs(knots[-side] - centre), spread)
        growth = np.log(reach / max(abs(quantiles[-side] - centre), 1e-3 * spread))
        shape = np.log(1 + 0.5 / QUANTILES * total) / max(growth, 1e-3)
        # A new value falls beyond an end with probability 1 / (n + 1), and the density is continuous there.
        scale = np.exp(min(np.log(measure[-side]) - smooth[-side] - np.log(total + 1), np.log(reach)))
        tails[side, 0] = 0.0 if counting and side == 0 else scale
        tails[side, 1] = min(max(shape, TAIL_SHAPES[0]), TAIL_SHAPES[1])
    log_mass, mass = trapezoid(knots, len(counts), True, counting, tails)[2], 0.0
    for k in range(len(counts)):
        level = smooth[k] + np.log(total) if k < count else np.log(counts[k] + PRIOR_ROWS)
        log_mass[k] = level + np.log(log_mass[k] / measure[k] if k < count else log_mass[k])
        mass += np.exp(log_mass[k])
    for k in range(len(counts)):
        log_mass[k] -= np.log(mass)
    return knots, values, tails, counts, log_mass


@subroutine
def _smooth_log_mass(counts: np.ndarray, log_measure: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Maximise Σ counts · c − Σ measure · exp(c) − λ/2 ∫ c″² over the log-density c; return normalised log masses.

    λ falls through `PENALTIES` while the Laplace approximation of the evidence rises. Each Newton step solves
    a five-band system, whose factors are `pivot`, `first` and `second`.
    """
    size = len(counts)
    work = np.zeros((10, size + 2))
    c, best, step, pivot, first, second = work[0], work[1], work[2], work[3], work[4], work[5]
    rough0, rough1, rough2, expected = work[6], work[7], work[8], work[9]
    total = 0.0
    for k in range(size):
        total += counts[k]
        c[k] = np.log(counts[k] + 0.5) - log_measure[k]
    for k in range(size - 2):
        norm = np.sqrt(2 / (gaps[k] + gaps[k + 1]))
        low, high = norm / gaps[k], norm / gaps[k + 1]
        rough0[k] += low * low
        rough0[k + 1] += (low + high) * (low + high)
        rough0[k + 2] += high * high
        rough1[k] -= low * (low + high)
        rough1[k + 1] -= high * (low + high)
        rough2[k] += low * high
    best_evidence = -np.inf
    for penalty in PENALTIES:
        evidence = 0.0
        for _ in range(50):
            evidence, determinant = 0.5 * (size - 2) * np.log(penalty), 1.0
            # Indices -1 and -2 wrap round to the zeros that pad each row of `work`.
            for k in range(size):
                expected[k] = np.exp(c[k] + log_measure[k])
                bend = rough0[k] * c[k] + rough1[k] * c[k + 1] + rough1[k - 1] * c[k - 1]
                bend = penalty * (bend + rough2[k] * c[k + 2] + rough2[k - 2] * c[k - 2])
                pivot[k] = expected[k] + 1e-6 + penalty * rough0[k]
                pivot[k] -= first[k - 1] * first[k - 1] * pivot[k - 1] + second[k - 2] * second[k - 2] * pivot[k - 2]
                first[k] = (penalty * rough1[k] - first[k - 1] * second[k - 1] * pivot[k - 1]) / pivot[k]
                second[k] = penalty * rough2[k] / pivot[k]
                step[k] = counts[k] - expected[k] - bend - first[k - 1] * step[k - 1] - second[k - 2] * step[k - 2]
                evidence += counts[k] * c[k] - expected[k] - 0.5 * bend * c[k]
                determinant *= pivot[k]
                if k % 8 == 7 or k == size - 1:  # One logarithm serves several pivots.
                    evidence, determinant = evidence - 0.5 * np.log(determinant), 1.0
            decrement, rise = 0.0, 2.0
            for k in range(size - 1, -1, -1):
                decrement += step[k] * step[k] / pivot[k]
                step[k] = step[k] / pivot[k] - first[k] * step[k + 1] - second[k] * step[k + 2]
                # A node whose mass is negligible may rise further in one step.
                rise = max(rise, min(step[k], step[k] + c[k] + log_measure[k]))
            for k in range(size):
                c[k] += step[k] * 2 / rise
            if decrement < 0.02:
                break
        if evidence > best_evidence:
            best_evidence = evidence
            for k in range(size):
                best[k] = c[k] + log_measure[k] - np.log(total)
        elif evidence < best_evidence - 12:
            break
    return best[:size]
