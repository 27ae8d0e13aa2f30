"""The TABLE argument, with the options that say how to read it."""

from dataclasses import dataclass
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from expx.cli.console import interruptibly
from expx.cli.options import COUNT, Listed, together

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_READING: dict[str, dict[str, Any]] = {
    "separator": {"metavar": "CHAR", "help": "The character between cells, or 'tab' or 'space'."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "encoding": {"metavar": "NAME", "help": "The text encoding, such as cp1251."},
    "header_row": {"type": click.IntRange(min=0), "metavar": "LINE", "help": "The line of the names; 0 for none."},
    "last_row": {"type": COUNT, "metavar": "LINE", "help": "The table's last line."},
    "skip_rows": {"type": Listed(COUNT), "multiple": True, "metavar": "LINES", "help": "Lines to leave out, as 2,5."},
    "missing": {"multiple": True, "metavar": "TEXT", "help": "Another spelling of a missing cell. Repeatable."},
    "ignore": {"multiple": True, "metavar": "COLUMN", "help": "A column to leave out. Repeatable."},
    "sheet": {"metavar": "SHEET", "help": "A workbook's sheet, by name or by number from 1."},
}


@dataclass(frozen=True)
class Source:
    """A file, or "-" for standard input, and how to read it."""

    name: str
    returns: Literal["log", "simple"] | None
    reading: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        """The files that must not be overwritten. Standard input may be redirected from one."""
        return [Path("/dev/stdin" if self.name == "-" else self.name).expanduser()]

    @property
    def title(self) -> str:
        return "standard input" if self.name == "-" else Path(self.name).name

    def read(self, weights: str | None = None) -> tuple["pd.DataFrame", "np.ndarray | None"]:
        """The table, and the row weights that are taken out of it if their column is named."""
        from expx.data import read_table, to_returns

        frame = interruptibly(read_table, self.name, **self.reading)
        row_weights = None if weights is None else _take_weights(frame, weights)
        if self.returns is None:
            return frame, row_weights
        return to_returns(frame, self.returns), None if row_weights is None else row_weights[1:]


def _take_weights(frame: "pd.DataFrame", name: str) -> "np.ndarray":
    from expx.data import check_weights
    from expx.data.cells import to_finite_numbers
    from expx.data.schema import unknown_column

    names = {str(column): column for column in frame.columns}
    if name not in names:
        raise unknown_column(name, list(names))
    try:
        return check_weights(to_finite_numbers(frame.pop(names[name])), len(frame))
    except ValueError as error:
        raise ValueError(f"Column {name!r} cannot serve as --weights. {error}") from error


def table(command: Any) -> Any:
    """Add TABLE and its options to a command, which receives them as one `source`."""

    @wraps(command)
    def with_source(table: str, returns: Any, **options: Any) -> None:
        reading = {name: options.pop(name) for name in _READING}
        reading["skip_rows"] = list(chain.from_iterable(reading["skip_rows"]))
        command(source=Source(table, returns, reading), **options)

    return together(
        click.argument("table"),
        click.option("--returns", type=click.Choice(["log", "simple"]), help="Turn prices into returns first."),
        *(click.option(f"--{name.replace('_', '-')}", **settings) for name, settings in _READING.items()),
    )(with_source)
