"""What a file's data rows are like, and how any one row compares with them."""

from collections.abc import Collection
from itertools import zip_longest

import numpy as np

from expx.data.columns.cells import has_unit, is_date, is_gap, looks_numeric
from expx.io.sheets.grid import Grid

TOP_ROWS = 100
SAMPLE_COLUMNS = 200
_SAMPLE_ROWS = 40


def pick(row: list[str], positions: list[int]) -> list[str]:
    return [row[at] if at < len(row) else "" for at in positions]


class Body:
    """A sample of rows that starts well below any header.

    `columns` holds its cells without the gaps, `used` the positions that have any, and `numeric` those with numbers.
    """

    def __init__(self, grid: Grid, missing: Collection[str]) -> None:
        self._missing = missing
        sample = np.unique(np.linspace(min(len(grid) // 2, TOP_ROWS), len(grid) - 1, _SAMPLE_ROWS, dtype=int))
        columns = zip_longest(*(grid.row(at, SAMPLE_COLUMNS) for at in sample), fillvalue="")
        self.columns = [[cell for cell in column if not self.is_missing(cell)] for column in columns]
        self.used = [at for at, cells in enumerate(self.columns) if cells]
        self.numeric = [at for at in self.used if 2 * sum(map(looks_numeric, self.columns[at])) > len(self.columns[at])]

    def is_missing(self, cell: str) -> bool:
        return is_gap(cell) or cell in self._missing

    def spans(self, row: list[str]) -> bool:
        """Whether a row fills most of the table's width, as titles and notes do not. The corner may be empty."""
        cells = pick(row, self.used)
        return any(cells) and 2 * (1 + sum(map(bool, cells[1:]))) > len(cells)

    def is_complete(self, row: list[str]) -> bool:
        """Whether a row gives every column a name of its own."""
        cells = pick(row, self.used)
        return all(cells[1:]) and len(set(cells)) == len(cells)

    def words(self, row: list[str]) -> list[str]:
        """The text that a row has where numbers belong."""
        return [cell for at, cell in self._under_numbers(row) if not self._is_number(cell, at)]

    def n_numbers(self, row: list[str]) -> int:
        return sum(self._is_number(cell, at) for at, cell in self._under_numbers(row))

    def _under_numbers(self, row: list[str]) -> list[tuple[int, str]]:
        return [(at, row[at]) for at in self.numeric if at < len(row) and not self.is_missing(row[at])]

    def _is_number(self, cell: str, position: int) -> bool:
        # Above bare numbers, "10 Yr" is a name.
        return looks_numeric(cell) and (not has_unit(cell) or any(map(has_unit, self.columns[position])))

    def starts_with_prose(self, row: list[str]) -> bool:
        """Whether a row's first cell is text unlike the first column's values."""
        first = row[0]
        return not (
            self.is_missing(first) or looks_numeric(first) or is_date(first) or self.columns[0].count(first) > 1
        )

    def is_note(self, row: list[str]) -> bool:
        """Whether a row is a title, a comment or a footnote: it starts with text and holds no measurement."""
        if len(self.used) < 2 or not self.starts_with_prose(row):
            return False
        return row[0].startswith("#") or not (self.n_numbers(row) or self.spans(row))
