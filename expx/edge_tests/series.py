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
    out: np.ndarray,
) -> None:  # fmt: skip
    ones = np.ones(out.shape[1], np.float32)
    out.fill(1.0)
    for slot in range(len(go_betweens)):
        u, needed = go_betweens[slot], 0
        for j in chosen:
            needed = max(needed, terms[j, slot])
        functions = np.empty((needed, out.shape[1]), np.float32)
        interpolate_rows(tables[u], position[u], ones, functions)
        for k in range(len(chosen)):
            if terms[chosen[k], slot]:
                row, source = out[k], functions[terms[chosen[k], slot] - 1]
                for i in range(len(row)):
                    row[i] *= source[i]
