"""A column's distribution as a fine histogram, smoothed by penalised Poisson regression (Lindsey's method)."""

import numpy as np

from expx.density.marginals.cells import Cells
from expx.runtime.kernels import kernel

FEWEST_BINS, MOST_BINS = 8, 192
LARGEST_SHARE, CLUSTER_ROWS = 0.04, 25
RANKS = (np.arange(21) + 0.5) / 21
PENALTIES = tuple(4.0**power for power in range(4, -7, -1))


def smooth_histogram(cells: Cells, start: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the bins, and the share of the rows in each. The bins reach down to `start`, if that is given."""
    values, centre, spread = cells.values, cells.centre, cells.spread
    step = 1.0 if start is not None else _lattice_step(cells)
    ends = np.array([values[0] if start is None else start, values[-1]])
    ends += np.array([-1, 1]) * (step / 2 or np.diff(values)[[0, -1]].clip(max=spread) / 2)
    # Bins are even on an axis that blends the rank, for where rows crowd, with the value, for where they are sparse.
    quantiles, first = np.unique(np.arcsinh((cells.quantile(RANKS) - centre) / spread), return_index=True)
    limits = np.arcsinh((ends - centre) / spread)
    anchors = np.concatenate([limits[:1], quantiles, limits[1:]])
    axis = anchors + 1.5 * np.concatenate([[0], RANKS[first], [1]])
    count = int(np.clip(4 * np.sqrt(cells.total), FEWEST_BINS, MOST_BINS))
    even = np.linspace(axis[0], axis[-1], count + 1)
    inner = centre + spread * np.sinh(np.interp(even[1:-1], axis, anchors))
    inner = _split_crowded(inner, cells)
    if step:  # A bin must hold a whole number of the lattice's points.
        inner = ends[0] + step * np.rint((inner - ends[0]) / step)
        inner = inner[(inner > ends[0] + step / 2) & (inner < ends[1] - step / 2)]
    edges = np.unique(np.concatenate([ends, inner]))
    counts = np.bincount(edges[1:-1].searchsorted(values), cells.counts, len(edges) - 1)
    if len(counts) < 3:
        return edges, (counts + 0.5) / (counts + 0.5).sum()
    places = np.interp(np.arcsinh((edges - centre) / spread), anchors, axis)
    gaps = np.maximum((places[2:] - places[:-2]) / 2, 0.01)
    shares = np.exp(_smooth_log_mass(counts, np.log(np.diff(edges) / spread), gaps)) + 1e-3 / cells.total
    return edges, shares / shares.sum()


def _split_crowded(edges: np.ndarray, cells: Cells) -> np.ndarray:
    """More edges, between neighbouring values, in the bins that hold a cluster of rows."""
    bins = edges.searchsorted(cells.values)
    crowded = np.bincount(bins, cells.counts)[bins] > max(LARGEST_SHARE * cells.total, CLUSTER_ROWS)
    parts = cells.cumulative // (LARGEST_SHARE / 2 * cells.total)
    cuts = np.flatnonzero(crowded[1:] & crowded[:-1] & (parts[1:] > parts[:-1]))
    return np.append(edges, cells.values[cuts] / 2 + cells.values[cuts + 1] / 2)


def _lattice_step(cells: Cells) -> float:
    """The spacing of values that were rounded to a lattice, or zero."""
    gaps = np.diff(cells.values)
    steps = gaps / gaps.min()
    return float(gaps.min()) if steps.max() < 1e6 and np.abs(steps - np.rint(steps)).max() < 1e-3 else 0.0


@kernel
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
