"""Where the table stands among a file's rows: titles, the header, and notes or totals below."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from expx.data.body import Body
from expx.data.cells import looks_numeric
from expx.data.frames import Name
from expx.data.grid import Grid
from expx.data.header import find_start
from expx.data.messages import listing, warn
from expx.data.totals import refuse_labelled_totals


def find_table(
    grid: Grid, *, header_row: int | None, last_row: int | None, missing: Collection[str]
) -> tuple[dict[int, Name], Grid]:
    """The name of each column by its position, and the data rows."""
    if last_row is not None:
        grid = grid.select(grid.lines <= last_row)
    if len(grid) == 0:
        raise ValueError("It is empty: there are no rows.")
    body = Body(grid, missing)
    if header_row is None:
        start, has_header = find_start(grid, body)
        _report_notes(grid, range(start), "above", "--header-row gives the line of the column names")
    elif header_row == 0 or header_row in grid.lines:
        start, has_header = int(np.searchsorted(grid.lines, header_row)), header_row > 0
    else:
        raise ValueError(f"--header-row is {header_row}, but that line is empty or is not part of the table.")
    rows = grid.select(slice(start + has_header, None))
    if last_row is None:
        rows = _without_footer(rows, body)
        refuse_labelled_totals(rows)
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


def _without_footer(rows: Grid, body: Body) -> Grid:
    end = len(rows)
    while end > 0 and body.is_note(rows.row(end - 1)):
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
    for at in np.flatnonzero(rows.lengths > width).tolist():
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
    first = rows.column(0)
    if len(first.unique()) < len(rows) or any(
        "." in cell and looks_numeric(cell) for cell in first.drop_null().to_pylist()
    ):
        return header
    warn("The header is one name short, so the first column was taken to hold row names, as R writes them.")
    return ["", *header]
