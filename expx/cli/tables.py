"""The TABLE argument, with the options that say how to read it."""

from dataclasses import dataclass
from functools import wraps
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from expx.cli.console import counted, interruptibly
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
    "transpose": {"default": None, "help": "Whether the file has a row, not a column, for each variable."},
}
PRICING: dict[str, dict[str, Any]] = {
    "price": {"metavar": "FIELD", "help": "The price to use; by default the adjusted close, or else the close."},
    "resample": {"metavar": "PERIOD", "help": "With --returns: use each period's last price, as 5min, D, W or M."},
    "drop_nights": {"is_flag": True, "help": "With --returns: leave out intraday returns that span a night."},
}


@dataclass(frozen=True)
class Source:
    """Files, a folder, or "-" for standard input, and how to read them."""

    names: tuple[str, ...]
    returns: Literal["log", "simple"] | None
    reading: dict[str, Any]
    pricing: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        """The files that must not be overwritten. Standard input may be redirected from one."""
        given = [Path("/dev/stdin" if name == "-" else name).expanduser() for name in self.names]
        return [file for path in given for file in (path.iterdir() if path.is_dir() else [path])]

    @property
    def title(self) -> str:
        if len(self.names) > 1:
            return counted(len(self.names), "file")
        return "standard input" if self.names[0] == "-" else Path(self.names[0]).absolute().name

    def preparation(self, weights: str | None) -> list[str]:
        """What the options did to the table as it was read, as sentences for the report."""
        said, pricing = [], self.pricing
        if self.returns is not None:
            prices = f"the prices in {pricing['price']}" if pricing["price"] else "the prices"
            period = f" at the end of each period of {pricing['resample']}" if pricing["resample"] else ""
            nights = ", without those that span a night" if pricing["drop_nights"] else ""
            said.append(f"The rows are {self.returns} returns of {prices}{period}{nights}.")
        if self.reading["ignore"]:
            said.append(f"Left out on request: {', '.join(self.reading['ignore'])}.")
        if weights is not None:
            said.append(f"The column {weights} holds the row weights.")
        return said

    def read(self, weights: str | None = None, *, by_date: bool = True) -> tuple[pd.DataFrame, np.ndarray | None]:
        """The table, and the row weights that are taken out of it if their column is named.

        Returns come oldest first or, without `by_date`, in the order of the input's rows.
        """
        from expx.data import to_returns
        from expx.data.prices.instruments import by_instrument
        from expx.io import read_table
        from expx.io.reading import names_several_files

        pricing = dict(self.pricing)
        price = pricing.pop("price") if self.returns is None or names_several_files(self.names) else None
        frame = interruptibly(read_table, self.names, price=price, **self.reading)
        frame = frame.reset_index(drop=frame.index.name is None, allow_duplicates=True)  # a transposed table's samples
        row_weights = None if weights is None else _take_weights(frame, weights)
        if self.returns is None:
            return frame, row_weights
        prices = by_instrument(frame, pricing.pop("price", None))
        if row_weights is not None and len(prices) != len(frame):
            raise ValueError("--weights needs a row for each date, but this table has one for each price.")
        returns = to_returns(prices, self.returns, **pricing)
        returns = returns if by_date else returns.sort_index()
        return returns, None if row_weights is None else row_weights[returns.index]


def _take_weights(frame: pd.DataFrame, name: str) -> np.ndarray:
    from expx.data import check_weights
    from expx.data.columns.cells import to_finite_numbers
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
    def with_source(table: tuple[str, ...], returns: Any, **options: Any) -> None:
        reading = {name: options.pop(name) for name in _READING}
        reading["skip_rows"] = list(chain.from_iterable(reading["skip_rows"]))
        pricing = {name: options.pop(name) for name in PRICING}
        if returns is None and (pricing["resample"] or pricing["drop_nights"]):
            raise click.UsageError("--resample and --drop-nights apply only with --returns.")
        command(source=Source(table, returns, reading, pricing), **options)

    return together(
        click.argument("table", nargs=-1, required=True),
        click.option("--returns", type=click.Choice(["log", "simple"]), help="Turn prices into returns first."),
        *(click.option(_flag(name), **settings) for name, settings in (PRICING | _READING).items()),
    )(with_source)


def _flag(name: str) -> str:
    return "--transpose/--no-transpose" if name == "transpose" else f"--{name.replace('_', '-')}"
