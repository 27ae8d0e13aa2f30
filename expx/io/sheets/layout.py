"""Where the table stands among a file's rows: titles, the header, and notes or totals below."""

from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from typing import Any

import numpy as np

from expx.data.columns.cells import looks_numeric
from expx.data.frames import Name
from expx.data.messages import listing, warn
from expx.io.sheets.body import SAMPLE_COLUMNS, TOP_ROWS, Body
from expx.io.sheets.grid import Grid
from expx.io.sheets.header import find_start, heading_words
from expx.io.sheets.stacked import find_stacked_header
from expx.io.sheets.totals import refuse_labelled_totals

_BIOM_TITLE = "# Constructed from biom"


def find_table(
    grid: Grid, *, header_row: int | None, last_row: int | None, missing: Collection[str]
) -> tuple[dict[int, Name], Grid]:
    """The name of each column by its position, and the data rows."""
    if last_row is not None:
        grid = grid.select(grid.lines <= last_row)
    if len(grid) == 0:
        raise ValueError("It is empty: there are no rows.")
    body = Body(grid, missing)
    stacked = find_stacked_header(grid, body, header_row)
    if stacked is not None:
        start, has_header = stacked.start, True
    elif header_row is None:
        start, has_header = find_start(grid, body)
    elif header_row == 0 or header_row in grid.lines:
        start, has_header = int(np.searchsorted(grid.lines, header_row)), header_row > 0
    else:
        raise ValueError(f"--header-row is {header_row}, but that line is empty or is not part of the table.")
    if header_row is None and not (start == 1 and grid.row(0, 1)[0].startswith(_BIOM_TITLE)):
        _report_notes(grid, range(start), "above", "--header-row gives the line of the column names")
    rows = grid.select(slice(start + has_header if stacked is None else stacked.end, None))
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
    if header_row is None or body.words(rows.row(0, SAMPLE_COLUMNS)):
        _refuse_more_headers(rows, body, grid.lines[start])
    return _name_columns(grid.row(start) if stacked is None else stacked.names, rows), rows


def _refuse_more_headers(rows: Grid, body: Body, header_line: int) -> None:
    found = list(takewhile(bool, (heading_words(rows, at, body) for at in range(min(len(rows), TOP_ROWS)))))
    if not found:
        return
    lines = rows.lines[: len(found)].tolist()
    remedies = [f"Leave {'it' if len(lines) == 1 else f'lines {listing(lines)}'} out with {rows.skip_option(*lines)}"]
    if body.is_complete(rows.row(len(found) - 1, SAMPLE_COLUMNS)):
        remedies.append(f"take the column names from line {lines[-1]} with --header-row {lines[-1]}")
    is_above_numbers = bool(body.words(rows.row(0, SAMPLE_COLUMNS)))
    if not is_above_numbers:
        remedies.append(f"keep it as data with --header-row {header_line}")
    raise ValueError(
        f"Line {lines[0]} has text {'where numbers belong' if is_above_numbers else 'unlike the rest'} "
        f"({listing(found[0], limit=4)}), like a row of units or a second header. {', or '.join(remedies)}."
    )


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


def _name_columns(header: list[Any] | None, rows: Grid) -> dict[int, Name]:
    width = Counter(rows.lengths.tolist()).most_common(1)[0][0]
    if header is not None:
        if header[0] == "#" and len(header) == width + 1:  # numpy.savetxt writes its header as a comment
            header = header[1:]
        elif len(header) == width - 1 and rows.column(width - 1).null_count < len(rows):
            header = _with_row_names(header, rows)
        header[0] = header[0].removeprefix("# ") if isinstance(header[0], str) else header[0]
        width = len(header)
    for at in np.flatnonzero(rows.lengths > width).tolist():
        if any(rows.row(at)[width:]):
            raise ValueError(
                f"Line {rows.lines[at]} has {rows.lengths[at]} cells, but the table has {width} columns. Quote any "
                f"cell that holds the separator, leave the line out with {rows.skip_option(rows.lines[at])}, or pass "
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
