"""`expx compare`."""

from pathlib import Path
from typing import Any

import click

from expx.cli import options, tables
from expx.cli.console import interruptibly
from expx.cli.models import configure, max_time, new_estimator
from expx.cli.outputs import as_text, new_figure, results_folder

FILES = ("comparison.csv", "comparison.png")
DENSITIES = ("gaussian", "nonparanormal", "expxorcist", "red")


@click.command()
@options.out_folder("expx-compare")
@click.option(
    "--models",
    type=options.Listed(click.Choice([*DENSITIES, "glasso"])),
    default=",".join(DENSITIES),
    help="The models to compare; glasso may be added.",
)
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.3,
    metavar="SHARE",
    help="The share of rows to hold out.",
)
@click.option("--shuffle/--no-shuffle", default=True, help="Hold out random rows, or the last ones of a time series.")
@options.together(max_time, options.seed, options.jobs, options.device)
@tables.table
def compare(
    source: tables.Source, out: Path, models: tuple[str, ...], test_size: float, shuffle: bool, **settings: Any
) -> None:
    """Compare density models on held-out rows of a table.

    The gap from a pairwise model to RED shows what that model misses. DIR receives comparison.csv and comparison.png.
    """
    from expx import comparison
    from expx.io import write_csv

    with results_folder(out, FILES, source.paths) as staging:
        frame, _ = source.read()
        estimators = {name: configure(new_estimator(name), settings, refuse_as=None) for name in models}
        split = {"test_size": test_size, "shuffle": shuffle, "random_state": settings["random_state"]}
        result = interruptibly(comparison.compare, frame, estimators, **split)
        write_csv(result, staging / FILES[0])
        figure = new_figure(6.4, 1.3 + 0.45 * len(result))
        comparison.plot_comparison(result, ax=figure.add_subplot())
        figure.savefig(staging / FILES[1])
    click.echo("Held-out log-likelihood in nats a row, best first. Each gap has a standard error paired by row.")
    click.echo(f"{as_text(result.set_index('model').rename_axis(None))}\nWrote {', '.join(FILES)} to {out}")
