"""The options that several commands take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

COUNT = click.IntRange(min=1)
CONNECT_SECONDS = 10


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in this order."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


class Listed(click.ParamType):
    """Values separated by commas."""

    name = "list"

    def __init__(self, item: click.ParamType = click.STRING) -> None:
        self.item = item

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[Any, ...]:
        return tuple(self.item.convert(part.strip(), param, ctx) for part in value.split(","))


def out_folder(default: str | None) -> Decorator:
    return click.option(
        "--out", "-o", type=click.Path(path_type=Path), default=default, metavar="DIR", help="The folder to write to."
    )


out_file = click.option(
    "--out", "-o", type=click.Path(path_type=Path), metavar="FILE", help="The CSV file to write; else standard output."
)
weights = click.option("--weights", metavar="COLUMN", help="The column that holds row weights.")
labels = click.option(
    "--labels",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A table of column names and their groups, by which to colour the pictures.",
)
seed = click.option(
    "--seed", "random_state", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The random seed."
)
jobs = click.option("--jobs", "-j", "n_jobs", type=COUNT, metavar="N", help="Threads; every core by default.")
device = click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where to compute.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A Dask client for `--scheduler`, or None without one."""
    if address is None:
        yield None
        return
    import asyncio

    try:
        from distributed import Client, Security, connect
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: install this package's 'dask' extra.") from error

    async def knock() -> None:
        line = await connect(address, timeout=CONNECT_SECONDS, **Security().get_connection_args("client"))
        await line.close()

    try:
        asyncio.run(knock())  # A Client that fails to connect holds up the exit, and then prints a traceback.
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error
    with Client(address, set_as_default=False) as client:
        if not client.nthreads():
            click.echo(f"Waiting for a worker to join {address}.", err=True)
        yield client
