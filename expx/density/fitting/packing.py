"""Fitted conditionals as the flat arrays that the compiled loops read."""

from collections.abc import Sequence

import numpy as np

from expx.density.chain.conditionals import SHARED_INPUTS, TILT, Conditionals
from expx.density.fitting.basis import Basis
from expx.density.fitting.conditional import Conditional
from expx.density.fitting.implications import Exclusion, node_states

# What an excluded pair of states loses, beyond what the fit gave it.
EXCLUDED_LOG_MASS = -10.0


def pack(conditionals: Sequence[Conditional], bases: Sequence[Basis], exclusions: Sequence[Exclusion]) -> Conditionals:
    """Lay the conditionals end to end, with only the terms that are not zero and the inputs that those read."""
    sizes, tables = [basis.table.shape[1] for basis in bases], [basis.table for basis in bases]
    # A term is its column, its output, the column of its input (−1 if shared), which feature that is, and its weight.
    terms = [_terms(s, conditional, sizes) for s, conditional in enumerate(conditionals)]
    # An exclusion is a term between the indicators of two states, which follow a column's other features.
    for s in {s for exclusion in exclusions for s in (exclusion.s, exclusion.t)}:
        states = node_states(bases[s])
        tables[s] = np.hstack([tables[s], np.eye(states.max() + 1)[states]])
    bans = [(s, TILT + sizes[s] + state, t, sizes[t] + other, EXCLUDED_LOG_MASS) for s, state, t, other in exclusions]
    table = np.vstack([*terms, np.reshape(bans, (-1, 5))])
    table = table[table[:, 0].argsort(kind="stable")]
    columns, outputs, owners, features = np.ascontiguousarray(table[:, :4].T, np.int64)

    given, tilted = np.zeros(len(bases), np.int64), np.array([each.bias.any() for each in conditionals], np.int64)
    np.maximum.at(given, owners[owners >= 0], features[owners >= 0] + 1)
    np.maximum.at(tilted, columns, outputs + 1 - TILT)
    input_start, node_start = SHARED_INPUTS + _starts(given), _starts([len(basis.nodes) for basis in bases])
    padded = np.zeros((node_start[-1], max(1, *(each.shape[1] for each in tables))), np.float32)
    for start, each in zip(node_start, tables, strict=False):
        padded[start : start + len(each), : each.shape[1]] = each
    return Conditionals(
        node_start=node_start,
        nodes=np.concatenate([basis.nodes for basis in bases], dtype=np.float32),
        atom_scores=np.concatenate([basis.atom_scores for basis in bases], dtype=np.float32),
        bias=np.concatenate([each.bias for each in conditionals], dtype=np.float32),
        table=padded,
        input_start=input_start,
        term_start=_starts(np.bincount(columns, minlength=len(bases))),
        outputs=outputs,
        inputs=features + np.where(owners >= 0, input_start[owners], 0),
        weights=table[:, 4].astype(np.float32),
        tilted=tilted,
        tails=np.array([each.tail for each in conditionals], np.float32),
    )


def _terms(s: int, conditional: Conditional, sizes: Sequence[int]) -> np.ndarray:
    counts = [SHARED_INPUTS, *(sizes[t] for t in conditional.parents)]
    owners, features = np.repeat([-1, *conditional.parents], counts), np.concatenate([np.arange(n) for n in counts])
    outputs, inputs = np.nonzero(conditional.weights)
    weights = conditional.weights[outputs, inputs]
    return np.column_stack([np.full(len(outputs), s), outputs, owners[inputs], features[inputs], weights])


def _starts(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes)).astype(np.int64)
