"""`expx roc`."""

from pathlib import Path
from typing import Any

import click

from expx.cli import options
from expx.cli.console import interruptibly
from expx.cli.options import COUNT, Listed
from expx.cli.outputs import as_text, new_figure, results_folder

FILES = ("results.csv", "curves.csv", "roc.png")


def _names(flag: str, default: str, others: str) -> Any:
    return click.option(flag, type=Listed(), default=default, help=f"Also: {others}.")


@click.command()
@options.out_folder("expx-roc")
@_names("--graphs", "chain,grid", "hub, random, scale_free, blocks")
@_names("--statistics", "sine,bumps,gaussian", "poisson, ising")
@_names("--methods", "expxorcist,nodewise,glasso,nonparanormal", "gaussian, poisson, ising")
@click.option("--n-samples", "-n", type=Listed(COUNT), default="500", help="The sample sizes, as 100,200,400.")
@click.option("--n-nodes", "-p", type=COUNT, default=50, metavar="N", help="The size of each graph.")
@click.option("--replicates", type=COUNT, default=10, metavar="N", help="The tables drawn for each case.")
@click.option("--restart", is_flag=True, help="Discard the progress that is saved in DIR.")
@options.together(options.seed, options.jobs, options.scheduler)
def roc(out: Path, scheduler: str | None, **design: Any) -> None:
    """Measure how well each method ranks the edges of simulated graphs.

    DIR receives results.csv, curves.csv and roc.png. Running the same command again resumes an interrupted study.
    """
    from expx.io import write_csv
    from expx.study import roc_study

    with options.connected(scheduler) as client:
        study = interruptibly(roc_study, folder=out, client=client, **design)
    with results_folder(out, FILES) as staging:
        write_csv(study.results, staging / FILES[0])
        write_csv(study.curves, staging / FILES[1])
        study.plot(figure=new_figure()).savefig(staging / FILES[2])
    click.echo(f"Mean area under the ROC curve:\n{as_text(study.summary(), 2)}\nWrote {', '.join(FILES)} to {out}")
