"""Tensor products of the go-betweens' dictionaries: the curves and interactions that additive adjustment leaves."""

from itertools import combinations, product

import numpy as np

from expx.runtime.kernels import subroutine
from expx.runtime.loops import interpolate_rows

GO_BETWEENS = 5
FUNCTIONS = 40


def hyperbolic_cross() -> np.ndarray:
    """Terms from smooth to rough, as the function that each takes from each go-between, from 1, or 0 for none."""
    terms = []
    for ways, top in ((1, FUNCTIONS), (2, 7), (3, 2)):
        for slots, orders in product(combinations(range(GO_BETWEENS), ways), product(range(1, top + 1), repeat=ways)):
            terms.append([dict(zip(slots, orders, strict=True)).get(slot, 0) for slot in range(GO_BETWEENS)])
    table = np.array(terms)
    cost = ((table + 1) * np.where(table > 0, 1 + 0.25 * np.arange(GO_BETWEENS), 1)).prod(1)
    return np.ascontiguousarray(table[np.argsort(cost, kind="stable")])


@subroutine
def choose_terms(terms: np.ndarray, functions: np.ndarray, go_betweens: np.ndarray, most: int) -> np.ndarray:
    """The first terms that these go-betweens have the `functions` for, `most` of them at most."""
    chosen, count = np.empty(most if len(go_betweens) else 0, np.int64), 0
    for j in range(len(terms)):
        if count == len(chosen):
            break
        chosen[count], exists = j, True
        for slot in range(GO_BETWEENS):
            exists &= terms[j, slot] <= (functions[go_betweens[slot]] if slot < len(go_betweens) else 0)
        count += exists
    return chosen[:count]


@subroutine
def evaluate_terms(
    terms: np.ndarray, chosen: np.ndarray, go_betweens: np.ndarray, tables: np.ndarray, position: np.ndarray,
    first: int, scale: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Fill `out` with the `chosen` terms, times `scale`, at as many rows from the `first`."""
    rows, starts = len(scale), np.ones(GO_BETWEENS + 1, np.int64)
    for slot in range(GO_BETWEENS):
        needed = 0
        for j in chosen:
            needed = max(needed, terms[j, slot])
        starts[slot + 1] = starts[slot] + needed
    functions, factors = np.empty((starts[-1], rows), np.float32), np.empty(GO_BETWEENS, np.int64)
    functions[0].fill(1.0)
    for slot in range(len(go_betweens) if len(chosen) else 0):
        u, own = go_betweens[slot], functions[starts[slot] : starts[slot + 1]]
        interpolate_rows(tables[u], position[u, first : first + rows], functions[0], own)
    for k in range(len(chosen)):
        factors.fill(0)
        count = 0
        for slot in range(GO_BETWEENS):
            if terms[chosen[k], slot]:
                factors[count], count = starts[slot] + terms[chosen[k], slot] - 1, count + 1
        row, a, b, c = out[k], functions[factors[0]], functions[factors[1]], functions[factors[2]]
        for i in range(rows):
            row[i] = scale[i] * a[i] * b[i] * c[i]
