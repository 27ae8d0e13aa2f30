"""Which of a file's first rows holds the column names, if any does."""

from itertools import pairwise

from expx.data.columns.cells import is_date
from expx.io.sheets.body import SAMPLE_COLUMNS, TOP_ROWS, Body, pick
from expx.io.sheets.grid import Grid, tidy

# Fewer whole numbers than this count up by chance too often to be taken for names.
_MIN_COUNTING_NAMES = 4
_MIN_ODD_LABELS = 3


def find_start(grid: Grid, body: Body) -> tuple[int, bool]:
    """The position of the table's first row, and whether that row is a header."""
    if not body.used:
        return 0, True
    top = [grid.row(at, SAMPLE_COLUMNS) for at in range(min(len(grid), TOP_ROWS))]
    first = _after_preamble(grid, top, body)
    headings: list[int] = []
    for at in range(first, len(top)):
        if not body.spans(top[at]):
            continue
        if len(body.words(top[at])) > body.n_numbers(top[at]):
            headings.append(at)
            continue
        is_settled = any(body.is_complete(top[heading]) for heading in headings)
        is_candidate = not headings or (body.is_complete(top[at]) and not is_settled)
        if is_candidate and _holds_names(grid, at, body, wary=bool(headings)):
            return at, True
        break
    if not headings:
        return next((at for at in range(first, len(top)) if not body.is_note(top[at])), 0), False
    # Group names above the header repeat or have gaps, and comments come before it.
    return min(headings, key=lambda at: (top[at][0].startswith("#"), not body.is_complete(top[at]))), True


def _after_preamble(grid: Grid, top: list[list[str]], body: Body) -> int:
    """Pass details such as "Rows: | 60", which can fill a narrow table, if an empty line and a header follow."""
    first = 0
    for at, (row, following) in enumerate(pairwise(top), 1):
        if not body.starts_with_prose(row) or (sum(map(bool, row)) > 2 and not row[0].startswith("#")):
            break
        is_apart = grid.lines[at] > grid.lines[at - 1] + 1 or len(row) < len(following) - 1
        if is_apart and body.is_complete(following) and _holds_names(grid, at, body, wary=True):
            first = at
    return first


def _holds_names(grid: Grid, at: int, body: Body, *, wary: bool) -> bool:
    """Whether a row differs from the data below it as a header does. `wary` asks for more than one odd label."""
    row, below = grid.row(at), grid.select(slice(at + 1, None))
    if len(body.words(row)) > (body.n_numbers(row) if wary else 0) or _names_by_number(row, body):
        return True
    labels = {position: cell for position, cell in zip(body.used, pick(row, body.used), strict=True) if cell}
    if not body.numeric:
        return len(below) == 0 or not any(cell in body.columns[position] for position, cell in labels.items())
    return not wary and any(
        _is_out_of_place(cell, body.columns[position], below, position)
        for position, cell in labels.items()
        if position not in body.numeric and not body.is_missing(cell)
    )


def heading_words(rows: Grid, at: int, body: Body) -> list[str]:
    """The cells that make a row below the header look like another header, if it does."""
    row = rows.row(at, SAMPLE_COLUMNS)
    if body.n_numbers(row) or body.words(row):
        return [] if body.n_numbers(row) else body.words(row)
    below = rows.select(slice(at + 1, None))
    cells = {
        position: cell
        for position, cell in zip(body.used, pick(row, body.used), strict=True)
        if not body.is_missing(cell)
    }
    odd = [cell for position, cell in cells.items() if _is_out_of_place(cell, body.columns[position], below, position)]
    return odd if len(odd) >= max(_MIN_ODD_LABELS, 0.75 * len(cells)) else []


def _is_out_of_place(cell: str, sample: list[str], below: Grid, position: int) -> bool:
    """Whether a cell is text above dates, or a label that its column of categories never has again."""
    if 2 * sum(map(is_date, sample)) > len(sample):
        return not is_date(cell)
    is_category = 2 * len(set(sample)) <= len(sample)
    return is_category and cell not in map(tidy, below.column(position).drop_null().unique().to_pylist())


def _names_by_number(row: list[str], body: Body) -> bool:
    """Whether a row names the columns 0, 1, 2 or by year, as pandas and spreadsheets do."""
    named = [position for position in body.numeric if position or row[0]]
    cells = pick(row, named)
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    counts_up = all(int(right) == int(left) + 1 for left, right in pairwise(cells))
    fractional = [not any(cell.lstrip("-").isdecimal() for cell in body.columns[position]) for position in named]
    return all(fractional) or (counts_up and (len(cells) >= _MIN_COUNTING_NAMES or not row[0] or any(fractional)))
