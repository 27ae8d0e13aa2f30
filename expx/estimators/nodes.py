"""What a graph's edges say of its nodes, and what its columns say of its edges."""

import numpy as np
import pandas as pd

from expx.data import Column, Table


def node_measures(edges: pd.DataFrame, names: pd.Index, predictability: np.ndarray | None) -> pd.DataFrame:
    """A row for each of the nodes `names`. An edge with no sign adds to strength, but not to expected influence."""
    ends = names.get_indexer(pd.concat([edges["source"], edges["target"]]))
    weight, sign = np.tile(edges["weight"], 2), np.tile(edges["sign"], 2)
    measures = {
        "strength": np.bincount(ends, weight, len(names)),
        "expected_influence": np.bincount(ends, weight * sign, len(names)),
        "predictability": np.nan if predictability is None else predictability,
    }
    return pd.DataFrame(measures, index=names.rename("node"), dtype=float)


def weight_matrix(edges: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """The weights by name, negative for a negative edge. One with no sign counts as positive, or it would vanish."""
    matrix, s, t = np.zeros((len(names),) * 2), names.get_indexer(edges["source"]), names.get_indexer(edges["target"])
    matrix[s, t] = matrix[t, s] = np.where(edges["sign"] < 0, -edges["weight"], edges["weight"])
    return pd.DataFrame(matrix, index=names.rename(None), columns=names.rename(None))


def labelled(edges: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Add each edge's `kind`, and the `contrast` that its sign refers to. `edges` gives its ends as positions."""
    pairs, columns = edges[["source", "target"]].to_numpy(), table.schema.columns
    unordered = (np.array(table.schema.kinds) == "categorical")[pairs].any(1)
    sign = edges["sign"].to_numpy() * ~unordered
    if "monotone" in edges:
        edges = edges.assign(monotone=edges["monotone"].mask(unordered))
    binary = {s: _contrast(columns[s], table.values[:, s]) for s in np.unique(pairs) if columns[s].kind == "binary"}
    contrasts = [
        "; ".join(binary[s] for s in pair if s in binary) if signed else ""
        for pair, signed in zip(pairs.tolist(), sign, strict=True)
    ]
    kinds = np.where(unordered, "categorical", np.array(["curved", "positive", "negative"])[sign])
    return edges.assign(sign=sign, kind=kinds, contrast=np.array(contrasts, str))


def _contrast(column: Column, values: np.ndarray) -> str:
    """Such as "smoker: yes vs no", where the reference level comes last."""
    high, low = (
        f"{code:.10g}" if column.labels is None else column.labels[int(code)]
        for code in (np.nanmax(values), np.nanmin(values))
    )
    return f"{column.name}: {high} vs {low}"
