"""Headers of several rows, as survey tools, price downloads and pandas write them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from expx.data.columns.cells import is_date, looks_numeric
from expx.data.frames import numbered_apart
from expx.data.prices.fields import are_fields
from expx.io.orientation import TAXON_CORNER
from expx.io.sheets.body import SAMPLE_COLUMNS, Body, pick
from expx.io.sheets.grid import Grid

_SEARCHED_ROWS = 12
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_NO_ITEM = ("", "response", "open-ended response")


@dataclass(frozen=True)
class Header:
    """A name for each column, from the rows at positions `start` up to `end`."""

    names: list[Any]
    start: int
    end: int


def find_stacked_header(grid: Grid, body: Body, header_row: int | None) -> Header | None:
    """A header in one of the known layouts, at the top of the table or on the line `header_row`."""
    top = [grid.row(at, SAMPLE_COLUMNS) for at in range(min(len(grid), _SEARCHED_ROWS))]
    for at, row in enumerate(top[:-1]):
        if header_row in (None, grid.lines[at]) and body.used:
            for layout in _LAYOUTS:
                if (header := layout(grid, top, at, body)) is not None:
                    return header
        if header_row is None and (body.n_numbers(row) > 1 or (body.is_complete(row) and not row[0].startswith("#"))):
            break
    return None


def _biom(grid: Grid, top: list[list[str]], at: int, _: Body) -> Header | None:
    """The header looks like a comment, and samples may be named by numbers."""
    return Header(grid.row(at), at, at + 1) if TAXON_CORNER.fullmatch(top[at][0]) else None


def _qualtrics(grid: Grid, top: list[list[str]], at: int, body: Body) -> Header | None:
    """Short names, then the questions, then import ids in JSON, which a workbook lacks."""
    if not body.spans(top[at]) or _IMPORT_ID.match(top[at][0]):
        return None
    ids = [below for below in (at + 1, at + 2) if below < len(top) and _IMPORT_ID.match(top[below][0])]
    pairs = zip(top[at], top[at + 1], strict=False)
    is_respelled = any(name != text and name.lower() == text.replace(" ", "").lower() for name, text in pairs)
    if not ids and not (is_respelled and top[at][0] == "StartDate"):
        return None
    return Header(numbered_apart(grid.row(at)), at, max(ids, default=at + 1) + 1)


def _two_levels(grid: Grid, top: list[list[str]], at: int, body: Body) -> Header | None:
    """Field by ticker, or any two levels. Spreadsheets write a repeated name once, and pandas may add the index's."""
    if not body.numeric or is_date(top[at + 1][0]):
        return None
    # One of the levels is all text, and the other is too unless it numbers its members or names tickers by number.
    if body.n_numbers(top[at + 1]) and (body.n_numbers(top[at]) or not _repeats(top[at], top[at + 1])):
        return None
    upper, lower = _two_rows(grid, at)
    has_index = not (lower[0] and upper[0] and (lower[0] in lower[1:] or upper[0] in upper[1:]))
    first = body.numeric[0] or int(has_index)
    used = [position for position in range(first, len(upper)) if upper[position] or lower[position]]
    groups, members = _filled_forward(pick(upper, used)), pick(lower, used)
    below = top[at + 2] if at + 2 < len(top) else []
    names_index = any(below[:first]) and not any(below[first:]) and not any(map(_is_value, below[:first]))
    names = _level_names(groups, members, is_sure=names_index)
    if names is None or all(map(body.is_missing, members)):
        return None
    rows = (below, lower, upper) if names_index else (lower, upper)
    corners = [next(filter(None, cells), "Unnamed: 0") for cells in zip(*(row[:first] for row in rows), strict=False)]
    named = dict(zip(used, names, strict=True))
    named |= {position: (name, "") if isinstance(names[0], tuple) else name for position, name in enumerate(corners)}
    return Header([named.get(position, "") for position in range(len(upper))], at, at + 2 + names_index)


def _level_names(groups: list[str], members: list[str], *, is_sure: bool) -> Sequence[Any] | None:
    """Pairs of names, or one level's where the other has a single name. None if the rows are not two levels."""
    pairs = list(zip(groups, members, strict=True))
    if not pairs or not all(groups + members) or len(set(pairs)) < len(pairs):
        return None
    is_text = not any(map(looks_numeric, groups + members))
    has_fields = are_fields(groups) or are_fields(members)
    if max(len(set(groups)), len(set(members))) < len(pairs):
        return pairs if is_text or has_fields or is_sure else None
    if has_fields and (is_sure or (is_text and len(pairs) > 1)) and min(len(set(groups)), len(set(members))) == 1:
        return members if len(set(groups)) == 1 and (len(pairs) > 1 or are_fields(groups)) else groups
    return None


def _repeats(upper: list[str], lower: list[str]) -> bool:
    return len(set(upper)) < len(lower) or are_fields(upper)


def _two_rows(grid: Grid, at: int) -> tuple[list[str], list[str]]:
    width = list(range(max(grid.lengths[at : at + 2])))
    return pick(grid.row(at), width), pick(grid.row(at + 1), width)


def _is_value(cell: str) -> bool:
    return is_date(cell) or looks_numeric(cell)


def _questions_and_items(grid: Grid, top: list[list[str]], at: int, body: Body) -> Header | None:
    """SurveyMonkey: each question once, above its items. Columns that are no question have nothing below."""
    upper, lower = pick(top[at], body.used), pick(top[at + 1], body.used)
    if not upper[0] or lower[0] or not all(above or below for above, below in zip(upper, lower, strict=True)):
        return None
    is_new = [
        bool(cell) and cell not in body.columns[position] for position, cell in zip(body.used, lower, strict=True)
    ]
    is_marked = any(new and cell.lower() in _NO_ITEM for new, cell in zip(is_new, lower, strict=True))
    items = [new and not _is_value(cell) for new, above, cell in zip(is_new, upper, lower, strict=True) if not above]
    are_names = len(upper) - 1 > len(items) > 0 and all(items)
    if not is_marked and (not are_names or body.n_numbers(top[at + 1])):
        return None
    upper, lower = _two_rows(grid, at)
    names = [
        above if item.lower() in _NO_ITEM else f"{question} - {item}"
        for above, question, item in zip(upper, _filled_forward(upper), lower, strict=True)
    ]
    return Header(numbered_apart(names), at, at + 2)


def _filled_forward(cells: list[str]) -> list[str]:
    last = ""
    return [last := cell or last for cell in cells]


_LAYOUTS: list[Callable[[Grid, list[list[str]], int, Body], Header | None]] = [
    _biom,
    _qualtrics,
    _two_levels,
    _questions_and_items,
]
