"""What each column must be adjusted for: its Markov blanket among the columns and factors, by stepwise regression."""

from typing import Any, NamedTuple

import numpy as np

from expx.edge_tests.moments import (
    FAMILIES,
    LEADING,
    MONOTONE,
    RESOLUTION,
    WHOLE,
    Moments,
    equivalent_square,
    indices_of,
    test_moments,
)
from expx.runtime.borrowing import borrowed
from expx.runtime.kernels import kernel, subroutine
from expx.runtime.loops import add_rows
from expx.runtime.workers import Workers
from expx.solver.problem import Penalty

MOST_MEMBERS = 40
ROWS_PER_STATISTIC = 4
FACTOR_ENTRY = 4.0
FACTOR_HANDICAP = 0.8  # A hub is preferred to the component of its own neighbours.
RUNNERS_UP = 10
RUNNER_UP_SQUARE = 3.0


class Blankets(NamedTuple):
    """Column s is adjusted for members[s, :counts[s]], which leave it the share `unexplained` of its variance.

    The first fixed[s] are there in any case: required neighbours, covariates and the row's scales.
    """

    members: np.ndarray
    counts: np.ndarray
    fixed: np.ndarray
    unexplained: np.ndarray


class _Regression(NamedTuple):
    """Column s regressed on some members, as covariances with every statistic and factor.

    `basis` holds those of the members' orthonormal directions, and `cross` those of the residuals of s. `variance` is
    what is left of each statistic and factor, and `monotone` of each column's normal score.
    """

    basis: np.ndarray
    cross: np.ndarray
    variance: np.ndarray
    monotone: np.ndarray
    factors: np.ndarray


def find_blankets(moments: Moments, penalty: Penalty, workers: Workers) -> tuple[Blankets, np.ndarray]:
    """The blankets, and the pairs (s < t) in which either end is in the other's blanket or came close."""
    columns = len(moments.sizes)
    most = MOST_MEMBERS + np.bincount(penalty.required.ravel(), minlength=1).max()
    counts = np.zeros(columns, np.int64)
    blankets = Blankets(np.zeros((columns, most), np.int64), counts, counts.copy(), np.ones(columns))
    entry = 2 * np.log(max(int(np.count_nonzero(penalty.sizes)), 10))

    def search(_: None, block: range) -> np.ndarray:
        return _search(moments, block.start, penalty.factors(block, np.inf), entry, blankets)

    t = np.concatenate(workers.local().map(search, None, workers.blocks(columns), "Finding neighbours"))
    t = np.column_stack([t, np.where(np.arange(most) < blankets.counts[:, None], blankets.members, columns)])
    s, at = np.nonzero(t < columns)
    return blankets, np.sort(np.column_stack([s, t[s, at]]), axis=1)


@kernel
def _search(moments: Moments, first: int, penalties: np.ndarray, entry: float, blankets: Blankets) -> np.ndarray:
    """A penalty of 0 marks a member that must be in, and an infinite one a column that must not."""
    moments, blankets = borrowed((moments, blankets))
    columns, width, factors = len(moments.sizes), len(moments.gram), len(moments.factors.inner)
    close, merits = np.full((len(penalties), 2 * RUNNERS_UP), columns), np.empty(columns + factors)
    for b in range(len(penalties)):
        s, count, members, room = first + b, 0, blankets.members[first + b], 2 * MOST_MEMBERS
        for t in range(columns):
            if penalties[b, t] == 0:
                members[count], count = t, count + 1
                room += moments.starts[t + 1] - moments.starts[t]
        for f in range(moments.factors.scales):
            members[count], count = columns + f, count + 1
        fit = _Regression(
            np.empty((room, width + factors), np.float32),
            np.empty((moments.starts[s + 1] - moments.starts[s], width + factors), np.float32),
            np.empty(width + factors, np.float32),
            np.empty(columns, np.float32),
            np.empty((factors, width + factors), np.float32),
        )
        fixed, limit = count, min(room, moments.sizes[s] / ROWS_PER_STATISTIC)
        blankets.fixed[s], rank, grown = fixed, 0, count
        for _ in range(2 if len(fit.cross) else 0):
            rank, before = _restart(moments, s, members[:count], fit), count
            while count < len(members) and rank < limit:
                _score(moments, s, rank, fit, penalties[b], members[:count], merits)
                best, most = -1, 0.0
                for t in range(len(merits)):
                    merit = merits[t] if t < columns else FACTOR_HANDICAP * merits[t]
                    if merit > most and merits[t] > (entry if t < columns else FACTOR_ENTRY):
                        best, most = t, merit
                if best < 0:
                    break
                members[count], count = best, count + 1
                rank = _enter(moments, s, members[count - 1 : count], rank, fit)
            grown = count
            count = _prune(moments, s, members, fixed, count, entry) if count > before else count
            if count == grown:
                break
        blankets.counts[s] = count
        for plain in range(2 if len(fit.cross) else 0):  # The runners-up given the factors, and then without them.
            chosen, used = np.empty(count, np.int64), 0
            for u in members[:count]:
                chosen[used] = u
                used += u < columns or not plain
            if plain and used == count:
                break
            if used < grown:
                rank = _restart(moments, s, chosen[:used], fit)
            _score(moments, s, rank, fit, penalties[b], members[:count], merits)
            _list_best(merits[:columns], close[b, plain * RUNNERS_UP : (plain + 1) * RUNNERS_UP])
            for a in range(moments.starts[s], moments.starts[s if plain else s + 1]):
                blankets.unexplained[s] = min(blankets.unexplained[s], fit.variance[a])
    return close


@subroutine
def _list_best(merits: np.ndarray, best: np.ndarray) -> None:
    for t in range(len(merits)):
        at = len(best)
        while at > 0 and merits[t] > (RUNNER_UP_SQUARE if best[at - 1] == len(merits) else merits[best[at - 1]]):
            at -= 1
            best[min(at + 1, len(best) - 1)], best[at] = best[at], t


@subroutine
def _restart(moments: Moments, s: int, members: np.ndarray, fit: _Regression) -> int:
    """Regress s on `members`, with its own part taken out of the factors; return their rank."""
    width, own, factors = len(moments.gram), moments.starts[s], moments.factors
    for f in range(len(fit.factors)):
        row = fit.factors[f]
        for j in range(width):
            row[j] = factors.cross[f, j]
        for a in range(own, own + len(fit.cross)):
            loading, source = factors.loadings[f, a], moments.gram[a]
            for j in range(width):
                row[j] -= loading * source[j]
        for g in range(len(fit.factors)):
            row[width + g] = factors.inner[f, g]
            for a in range(own, own + len(fit.cross)):
                row[width + g] -= factors.loadings[f, a] * factors.cross[g, a] + factors.loadings[g, a] * row[a]
        fit.variance[width + f] = row[width + f]
    for a in range(len(fit.cross)):
        _covariances(moments, own + a, fit, fit.cross[a])
    fit.variance[:width].fill(1.0)
    fit.monotone.fill(1.0)
    return _enter(moments, s, members, 0, fit)


@subroutine
def _covariances(moments: Moments, index: int, fit: _Regression, out: np.ndarray) -> None:
    width = len(moments.gram)
    source = moments.gram[index] if index < width else fit.factors[index - width]
    for j in range(len(source)):
        out[j] = source[j]
    for f in range(len(fit.factors)):
        out[width + f] = fit.factors[f, index]


@subroutine
def _enter(moments: Moments, s: int, members: np.ndarray, rank: int, fit: _Regression) -> int:
    slopes, earlier = np.empty(len(fit.basis), np.float32), np.arange(len(fit.basis))
    for index in indices_of(moments, members):
        if rank == len(fit.basis):
            break
        row = fit.basis[rank]
        _covariances(moments, index, fit, row)
        for k in range(rank):
            slopes[k] = -fit.basis[k, index]
        add_rows(slopes, earlier[:rank], fit.basis, 0, row)
        if row[index] > 10 * RESOLUTION:
            scale, rank = np.float32(1.0 / np.sqrt(row[index])), rank + 1
            for j in range(len(row)):
                row[j] *= scale
                fit.variance[j] -= row[j] * row[j]
            for a in range(len(fit.cross)):
                slope, target = row[moments.starts[s] + a], fit.cross[a]
                for j in range(len(row)):
                    target[j] -= slope * row[j]
            for t in range(len(fit.monotone)):
                along = 0.0
                for j in range(np.uint64(moments.starts[t]), np.uint64(moments.starts[t + 1])):
                    along += moments.trend[j] * row[j]
                fit.monotone[t] -= along * along
    return rank


@subroutine
def _score(
    moments: Moments, s: int, rank: int, fit: _Regression, penalties: np.ndarray, members: np.ndarray, out: np.ndarray
) -> None:
    """Roughly each candidate's χ² in its best family, as if a column's residuals were uncorrelated."""
    own, width, columns, size = moments.starts[s], len(moments.gram), len(moments.sizes), len(fit.cross)
    floor: Any = np.float32(10 * RESOLUTION)
    squares, along = np.zeros(len(fit.variance), np.float32), np.zeros(len(fit.variance), np.float32)
    for a in range(size):
        row, trend = fit.cross[a], np.float32(moments.trend[own + a])
        scale = np.float32(1.0) / max(fit.variance[own + a], floor)
        for j in range(len(row)):
            squares[j] += scale * row[j] * row[j] / max(fit.variance[j], floor)
            along[j] += trend * row[j]
    for t in range(len(out)):
        first = moments.starts[t] if t < columns else width + t - columns
        last, out[t] = moments.starts[t + 1] if t < columns else first + 1, 0.0
        if t >= columns or penalties[t] < np.inf:
            whole, monotone = 0.0, 0.0
            for j in range(np.uint64(first), np.uint64(last)):
                whole += squares[j]
                monotone += along[j] * (moments.trend[j] if t < columns else 1.0)
            rows = min(moments.sizes[s], moments.sizes[t if t < columns else s]) - rank - 2.5
            if whole * rows > 0.5 * RUNNER_UP_SQUARE:
                monotone *= monotone / max(fit.monotone[s], floor)
                monotone /= max(fit.monotone[t] if t < columns else fit.variance[first], floor)
                leading = fit.cross[0, first] ** 2 / (max(fit.variance[own], floor) * max(fit.variance[first], floor))
                single = -rows * np.log(max(1.0 - max(monotone, leading), 1e-6))
                out[t] = max(single, equivalent_square(whole * rows, size * (last - first)))
    for u in members:
        out[u] = 0.0


@subroutine
def _prune(moments: Moments, s: int, members: np.ndarray, fixed: int, count: int, entry: float) -> int:
    """Drop the member that adds least to the others, while any falls short of its bar; return how many are left.

    A column goes only when no weak factor is left that may have pushed it out.
    """
    trial, ratios = np.empty(count + 1, np.int64), np.empty(FAMILIES)
    while count > fixed:
        weakest, least, is_short = -1, np.inf, False
        for m in range(fixed, count):
            for k in range(count - 1):
                trial[k] = members[k + (k >= m)]
            trial[count - 1], trial[count] = s, members[m]
            degrees, is_factor = test_moments(moments, trial[: count + 1], ratios), members[m] >= len(moments.sizes)
            merit = max(abs(ratios[MONOTONE]), abs(ratios[LEADING]), equivalent_square(ratios[WHOLE], degrees))
            is_short |= merit < (FACTOR_ENTRY if is_factor else entry)
            if merit < entry and merit - entry * is_factor < least:
                weakest, least = m, merit - entry * is_factor
        if not is_short:
            break
        count -= 1
        members[weakest] = members[count]
    return count
