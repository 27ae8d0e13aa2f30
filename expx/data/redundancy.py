"""Columns that others determine: totals, the last of a set of dummies, the same quantity in other units."""

import numpy as np
from scipy.linalg import cho_solve, lapack

from expx.data.messages import listing, warn
from expx.data.table import Table

LEFT_OVER = 4e-5  # The share of its variance that rounding may leave unexplained.
MOST_COLUMNS = 600
MOST_ROWS = 2000
SPARE_ROWS = 20
MOST_SHARES = 12


def find_derived(table: Table, protected: np.ndarray) -> dict[int, list[int]]:
    """Each column that is a linear function of others, with those others. The `protected` ones are never derived.

    Given such a column, its sources would tell nothing more, and every edge of theirs would be hidden.
    """
    derived = {copy: [group[0]] for group in table.copies for copy in group[1:] if not protected[copy]}
    kinds, names = np.array(table.schema.kinds), table.schema.names
    usable = ~np.isin(kinds, ["constant", "categorical"])
    usable[[copy for group in table.copies for copy in group[1:]]] = False
    if usable.sum() > MOST_COLUMNS:
        return derived
    values = table.values[:: -(-len(table.values) // MOST_ROWS)]
    usable &= np.isnan(values).mean(0) < 0.2
    columns = np.flatnonzero(usable)
    values = values[:, columns][~np.isnan(values[:, columns]).any(1)]
    if len(values) < len(columns) + SPARE_ROWS:
        return derived
    sums = {
        int(columns[target]): columns[sources].tolist()
        for target, sources in _relations(values, kinds[columns] == "binary", protected[columns]).items()
    }
    if sums:
        found = listing(sums, show=lambda s: f"{names[s]!r} of ({listing(names[t] for t in sums[s])})", limit=5)
        warn(
            f"These columns are sums or multiples of others: {found}. Each is joined to those alone, so that it "
            "hides no edge. They add nothing and distort densities, so it is best to leave them out."
        )
    return derived | sums


def _relations(values: np.ndarray, binary: np.ndarray, protected: np.ndarray) -> dict[int, np.ndarray]:
    """Cholesky's factorisation stops at the first column that those before it explain."""
    span = np.ptp(values, axis=0)
    z = (values - values.min(0)) / np.where(span > 0, span, 1.0)
    z = (z - z.mean(0)) / np.where(span > 0, z.std(0), 1.0)
    gram, left, found = z.T @ z / len(z), np.flatnonzero(span > 0), {}
    while len(left) > 1:
        block = gram[np.ix_(left, left)]
        last = lapack.dpotrf(block - 0.5 * LEFT_OVER * np.eye(len(left)))[1] - 1
        if last < 1:
            break
        factor = lapack.dpotrf(block[:last, :last])[0], False
        coef = np.append(cho_solve(factor, block[:last, last]), -1.0)
        coef /= np.abs(coef).max()
        error = z[:, left[: last + 1]] @ coef
        parts = np.flatnonzero(np.abs(coef) > 0.005 + 6 * error.std() / np.sqrt(len(z) - last))
        # A total varies more than any of its parts. Among equals, the last column is the derived one.
        sizes, members = np.abs(coef[parts]) * ~protected[left[parts]], left[parts]
        target = members[np.flatnonzero(sizes >= 0.99 * sizes.max())[-1]]
        is_dummy = binary[members].all()
        target = members[np.flatnonzero(sizes > 0)[-1]] if is_dummy and sizes.any() else target
        # One wild row makes any two columns that share it look alike, so the usual rows must fit too.
        usual = np.quantile(np.abs(z[:, target] - np.median(z[:, target])), 0.9)
        fits = np.quantile(np.abs(error - np.median(error)), 0.9) <= (3 * LEFT_OVER**0.5 * usual or 1e-6)
        # Many shares of one whole hide little, and none of them is more derived than the others.
        stands_out = is_dummy or len(parts) <= MOST_SHARES or sizes.max() > 2 * np.median(sizes)
        if fits and stands_out and sizes.any() and len(parts) > 1:
            found[int(target)] = members[members != target]
        left = left[left != target]
    return found
