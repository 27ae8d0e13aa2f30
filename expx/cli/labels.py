"""The file of `--labels`, which puts columns into the user's own groups."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from expx.cli.console import counted


def read_labels(path: Path, columns: Iterable[Any]) -> dict[str, str]:
    """The group of each column that the file names, by the text of its name.

    The names are in whichever of the file's columns has the most of them, and the groups in the first other one.
    """
    from expx.data import DataWarning
    from expx.io import read_table

    with warnings.catch_warnings(action="ignore", category=DataWarning):  # They advise options meant for TABLE.
        table, known = read_table(path, transpose=False), set(map(str, columns))
    if table.shape[1] < 2:
        raise ValueError(f"--labels needs two columns, a name and its group, but {path} has one.")
    # Nothing tells a heading from a first row of text, so it counts as a row, which a later one overrules.
    fields = [
        [heading if isinstance(heading, str) else "", *map(_text, cells.astype(object).where(cells.notna(), ""))]
        for heading, cells in table.items()
    ]
    names = max(fields, key=lambda cells: len(known.intersection(cells)))
    groups = next(cells for cells in fields if cells is not names)
    labels = {name: group for name, group in zip(names, groups, strict=True) if name in known and group}
    if not labels:
        raise ValueError(f"--labels: {path} gives a group to none of the table's columns, such as {min(known)!r}.")
    return labels


def node_groups(labels: dict[str, str], nodes: Iterable[Any]) -> list[str | None]:
    """Each node's group in order, with a warning of those that have none."""
    names = list(map(str, nodes))
    if absent := [name for name in names if name not in labels]:
        warnings.warn(
            f"--labels gives no group to {counted(len(absent), 'column')}, such as {absent[0]!r}.", stacklevel=1
        )
    return [labels.get(name) for name in names]


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
