"""Where the table stands among a file's rows: titles, the header, and notes or totals below."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np
import pandas as pd

from expx.data.cells import is_date, is_gap, looks_numeric
from expx.data.frames import Name
from expx.data.grid import Grid, tidy
from expx.data.messages import listing, warn

_TOP_ROWS = 100
_SAMPLE_ROWS = 40
_SAMPLE_COLUMNS = 200
_SUMMARY = re.compile(
    r"((grand|sub|column) ?)?(totals?|totale|sum|summe|gesamt|mean|average|avg|median|std|合计|合計|итого)\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Body:
    """What the data rows are like, from a sample that starts well below any header."""

    columns: list[list[str]]
    missing: Collection[str]

    @classmethod
    def sample(cls, grid: Grid, missing: Collection[str]) -> "_Body":
        first = min(len(grid) // 2, _TOP_ROWS)
        rows = [
            grid.row(at)[:_SAMPLE_COLUMNS]
            for at in np.unique(np.linspace(first, len(grid) - 1, _SAMPLE_ROWS, dtype=int))
        ]
        columns = zip_longest(*rows, fillvalue="")
        return cls(
            [[cell for cell in column if not is_gap(cell) and cell not in missing] for column in columns], missing
        )

    @cached_property
    def used(self) -> list[int]:
        return [at for at, cells in enumerate(self.columns) if cells]

    @cached_property
    def numeric(self) -> list[int]:
        return [at for at in self.used if 2 * sum(map(looks_numeric, self.columns[at])) > len(self.columns[at])]

    def spans(self, row: list[str]) -> bool:
        """Whether a row fills most of the table's width, as titles and notes do not. The corner may be empty."""
        cells = _pick(row, self.used)
        return 2 * (sum(map(bool, cells)) + (cells[:1] == [""])) > len(cells) and any(cells)

    def words(self, row: list[str]) -> list[str]:
        """The text that a row has where numbers belong."""
        cells = _pick(row, self.numeric)
        return [cell for cell in cells if not (is_gap(cell) or cell in self.missing or looks_numeric(cell))]

    def n_numbers(self, row: list[str]) -> int:
        return sum(looks_numeric(cell) and not is_gap(cell) for cell in _pick(row, self.numeric))

    def is_complete(self, row: list[str]) -> bool:
        """Whether a row gives every column a name of its own."""
        cells = _pick(row, self.used)
        return all(cells[1:]) and len(set(cells)) == len(cells)


def _pick(row: list[str], positions: list[int]) -> list[str]:
    return [row[at] if at < len(row) else "" for at in positions]


def find_table(
    grid: Grid, *, header_row: int | None, last_row: int | None, missing: Collection[str]
) -> tuple[dict[int, Name], Grid]:
    """The name of each column by its position, and the data rows."""
    if last_row is not None:
        grid = grid.select(grid.lines <= last_row)
    if len(grid) == 0:
        raise ValueError("It is empty: there are no rows.")
    body = _Body.sample(grid, missing)
    if header_row is None:
        start, has_header = _find_start(grid, body)
        _report_notes(grid, range(start), "above", "--header-row gives the line of the column names")
    elif header_row == 0 or header_row in grid.lines:
        start, has_header = int(np.searchsorted(grid.lines, header_row)), header_row > 0
    else:
        raise ValueError(f"--header-row is {header_row}, but that line is empty or is not part of the table.")
    rows = grid.select(slice(start + has_header, None))
    if last_row is None:
        rows = _without_footer(rows, body)
    if len(rows) == 0:
        raise ValueError("It has a header but no rows.")
    if not has_header:
        if header_row is None:
            warn(
                "The file seems to have no header, so its columns are numbered from 0. "
                f"If line {rows.lines[0]} holds their names, pass --header-row {rows.lines[0]}."
            )
        return _name_columns(None, rows), rows
    first = rows.row(0)
    if body.words(first) and not body.n_numbers(first):
        raise ValueError(
            f"Line {rows.lines[0]} has text where numbers belong ({listing(body.words(first), limit=4)}), like a row "
            f"of units or a second header. Leave it out with --skip-rows {rows.lines[0]}, or take the column names "
            f"from it with --header-row {rows.lines[0]}."
        )
    return _name_columns(grid.row(start), rows), rows


def _find_start(grid: Grid, body: _Body) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    headings: list[int] = []
    first_data = None
    for at in range(min(len(grid), _TOP_ROWS)):
        row = grid.row(at)
        if not body.spans(row):
            continue
        if body.numeric and len(body.words(row)) > body.n_numbers(row):
            if headings and grid.lines[at] > grid.lines[headings[-1]] + 1 and body.is_complete(row):
                headings.clear()  # a block of details, set apart from the table
            headings.append(at)
        elif not _is_detail(grid, at, body):
            first_data = at
            break
    if headings:
        return next((at for at in headings if body.is_complete(grid.row(at))), headings[0]), True
    if first_data is not None and _names_columns(grid, first_data, body):
        return first_data, True
    return next((at for at in range(first_data or 0) if not _is_note(grid.row(at), body)), first_data or 0), False


def _is_detail(grid: Grid, at: int, body: _Body) -> bool:
    """Whether a row is like "Rows: | 60", which can span a narrow table, and is followed by a header."""
    if sum(map(bool, grid.row(at))) > 2:
        return False
    below = (grid.row(later) for later in range(at + 1, min(len(grid), at + 10)))
    label = grid.row(at)[0]
    is_label = bool(label) and not (looks_numeric(label) or is_date(label) or is_gap(label) or label in body.columns[0])
    return is_label and any(body.is_complete(row) and len(body.words(row)) == len(body.numeric) > 1 for row in below)


def _names_columns(grid: Grid, at: int, body: _Body) -> bool:
    """Whether a row that is not plainly text above numbers is still a header."""
    row = grid.row(at)
    below = grid.select(slice(at + 1, None))
    if body.words(row) or len(below) == 0:
        return True
    for position, cell in zip(body.used, _pick(row, body.used), strict=True):
        if position not in body.numeric and not is_gap(cell):
            cells = body.columns[position]
            if all(map(is_date, cells)):
                if not is_date(cell):
                    return True
            elif 2 * len(set(cells)) <= len(cells) and cell not in map(
                tidy, below.column(position).drop_null().unique().to_pylist()
            ):
                return True
    if not body.numeric:
        return not all(
            is_gap(cell) or cell in body.columns[position]
            for position, cell in zip(body.used, _pick(row, body.used), strict=True)
        )
    # Columns named 0, 1, 2 or by year, as pandas and spreadsheets write them.
    named = [position for position in body.numeric if position or row[0]]
    cells = _pick(row, named)
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    counts_up = all(int(right) == int(left) + 1 for left, right in pairwise(cells))
    fractional = [not any(cell.lstrip("-").isdecimal() for cell in body.columns[position]) for position in named]
    return all(fractional) or (counts_up and (len(cells) >= 5 or not row[0] or any(fractional)))


def _is_note(row: list[str], body: _Body) -> bool:
    """Whether a row is a line of prose: it starts with text, and holds no measurement."""
    first = row[0]
    if not first or looks_numeric(first) or is_date(first) or is_gap(first) or first in body.missing:
        return False
    if body.columns and first in body.columns[0][:-5]:
        return False
    return not body.n_numbers(row) and (first.startswith("#") or not any(row[1:]) or not body.spans(row))


def _without_footer(rows: Grid, body: _Body) -> Grid:
    end = len(rows)
    while end > 0 and len(body.used) > 1 and _is_note(rows.row(end - 1), body):
        end -= 1
    _report_notes(rows, range(end, len(rows)), "below", "--last-row gives the table's last line")
    return rows.select(slice(end))


def _report_notes(grid: Grid, positions: range, side: str, remedy: str) -> None:
    def show(at: int) -> str:
        return f"line {grid.lines[at]} ({' '.join(filter(None, grid.row(at)))[:40]!r})"

    if positions:
        warn(f"Text {side} the table was left out: {listing(positions, show=show, limit=5)}; {remedy}.")


def _name_columns(header: list[str] | None, rows: Grid) -> dict[int, Name]:
    width = Counter(rows.lengths.tolist()).most_common(1)[0][0]
    if header is not None:
        if header[0] == "#" and len(header) == width + 1:  # numpy.savetxt writes its header as a comment
            header = header[1:]
        elif len(header) == width - 1 and rows.column(width - 1).null_count < len(rows):
            header = _with_row_names(header, rows)
        header[0] = header[0].removeprefix("# ")
        width = len(header)
    for at in np.flatnonzero(rows.lengths > width):
        if any(rows.row(at)[width:]):
            raise ValueError(
                f"Line {rows.lines[at]} has {rows.lengths[at]} cells, but the table has {width} columns. Quote any "
                f"cell that holds the separator, leave the line out with --skip-rows {rows.lines[at]}, or pass "
                "--separator or --header-row if the table was misjudged."
            )
    given = header or [""] * width
    kept = [at for at, name in enumerate(given) if name or rows.column(at).null_count < len(rows)]
    if short := rows.lines[rows.lengths <= max(kept, default=0)].tolist():
        warn(f"These lines have too few cells, so their last columns are taken as missing: {listing(short)}.")
    if header is None:
        return {at: number for number, at in enumerate(kept)}
    return {at: header[at] or ("Unnamed: 0" if at == kept[0] else f"Unnamed: {at}") for at in kept}


def _with_row_names(header: list[str], rows: Grid) -> list[str]:
    """R writes no header cell above its row names, which are all different."""
    return ["", *header] if len(rows.column(0).unique()) == len(rows) else header


def refuse_totals(frame: pd.DataFrame, rows: Grid) -> None:
    """Stop at a last row that sums up the others. Read as data, it would tie all columns together."""
    if len(frame) < 4:
        return
    end = len(frame)
    while end > 1 and _is_summary(rows, end - 1):
        end -= 1
    if end == len(frame) and not _ends_with_sums(frame):
        return
    end = min(end, len(frame) - 1)
    raise ValueError(
        f"Line {rows.lines[end]} looks like a row of totals or averages. Leave it out with --last-row "
        f"{rows.lines[end - 1]}, or keep it as data with --last-row {rows.lines[-1]}."
    )


def _is_summary(rows: Grid, at: int) -> bool:
    """Whether a row has a label such as "Total", which no other row has in that column."""
    return any(
        _SUMMARY.fullmatch(cell) and rows.column(position).to_pylist().count(cell) == 1
        for position, cell in enumerate(rows.row(at))
    )


def _ends_with_sums(frame: pd.DataFrame) -> bool:
    matches = n_compared = 0
    for _, cells in frame.iloc[:, :_SAMPLE_COLUMNS].items():
        numbers = cells.to_numpy()
        if numbers.dtype.kind in "if" and np.isfinite(numbers[-1]) and numbers[-1] != 0:
            above = numbers[:-1][np.isfinite(numbers[:-1])]
            n_compared += 1
            matches += np.count_nonzero(above) >= 3 and abs(above.sum() - numbers[-1]) <= 1e-3 * abs(numbers[-1])
    return matches >= 2 and 2 * matches > n_compared
