"""Last rows that sum up the others. Read as data, such a row would tie all columns together."""

import re

import numpy as np
import pandas as pd

from expx.io.sheets.body import SAMPLE_COLUMNS
from expx.io.sheets.grid import Grid

_MIN_ROWS_ABOVE = 3
_SUMMARY = re.compile(
    r"((grand|sub|column) ?)?(totals?|totale|sum|summe|gesamt|mean|average|avg|median|std|合计|合計|итого)\W*",
    re.IGNORECASE,
)


def refuse_labelled_totals(rows: Grid) -> None:
    end = len(rows)
    while end > _MIN_ROWS_ABOVE and _is_summary(rows, end - 1):
        end -= 1
    if end < len(rows):
        raise _totals_error(rows, end)


def refuse_unlabelled_totals(frame: pd.DataFrame, rows: Grid) -> None:
    is_sum = []
    for _, cells in frame.iloc[:, :SAMPLE_COLUMNS].select_dtypes("number").items():
        above, last = np.nan_to_num(cells.to_numpy()[:-1], posinf=0, neginf=0), float(cells.iloc[-1])
        if np.isfinite(last) and last != 0 and np.count_nonzero(above) >= _MIN_ROWS_ABOVE:
            is_sum.append(abs(above.sum() - last) <= 1e-3 * abs(last))
    if sum(is_sum) > max(1, len(is_sum) / 2):
        raise _totals_error(rows, len(rows) - 1)


def _totals_error(rows: Grid, at: int) -> ValueError:
    return ValueError(
        f"Line {rows.lines[at]} looks like a row of totals or averages. Leave it out with --last-row "
        f"{rows.lines[at - 1]}, or keep it as data with --last-row {rows.lines[-1]}."
    )


def _is_summary(rows: Grid, at: int) -> bool:
    """Whether a row has a label such as "Total", which no other row has in that column."""
    return any(
        _SUMMARY.fullmatch(cell) and rows.column(position).to_pylist().count(cell) == 1
        for position, cell in enumerate(rows.row(at))
    )
