"""`expx diff`."""

import re
from pathlib import Path
from typing import Any

import click

from expx.cli import options, tables
from expx.cli.console import interruptibly, warnings_so_far
from expx.cli.labels import node_groups, read_labels
from expx.cli.models import configure, fdr, new_estimator, row_options
from expx.cli.outputs import new_figure, one_font_warning, results_folder

FILES = ("differences.csv", "all_edges.csv", "differences.png", "report.html")
SHARED_OPTIONS = ("fdr", "covariates", "kinds", "subjects", "repeats", "random_state", "n_jobs")


@click.command()
@click.option(
    "--by",
    required=True,
    multiple=True,
    metavar="COLUMN|DATE",
    help="The column of the groups, or a date such as 2020-03-01 that starts a new group. Dates are repeatable.",
)
@options.out_folder("expx-diff")
@fdr
@row_options
@options.weights
@options.labels
@click.option("--pictures/--no-pictures", default=True, help="Whether to write differences.png and report.html.")
@options.together(options.seed, options.jobs)
@tables.table
def diff(
    source: tables.Source,
    by: tuple[str, ...],
    out: Path,
    weights: str | None,
    labels: Path | None,
    pictures: bool,
    **settings: Any,
) -> None:
    """Test which edges differ between groups of rows.

    Differences in a column's units or marginal do not count. DIR receives differences.csv with the edges that differ,
    all_edges.csv with each group's weight for every edge, differences.png and report.html.
    """
    import expx
    from expx.io import write_csv

    chosen = configure(new_estimator("expxorcist"), settings, refuse_as=None).get_params()
    shared = {name: chosen[name] for name in SHARED_OPTIONS}
    with results_folder(out, FILES, [*source.paths, *([labels.expanduser()] if labels else [])]) as staging:
        frame, row_weights = source.read(weights)
        groups = None if labels is None else read_labels(labels, frame.columns)
        result = interruptibly(expx.differences, frame, list(by), sample_weight=row_weights, **shared)
        write_csv(result.edges, staging / FILES[0])
        write_csv(result.all_edges, staging / FILES[1])
        if pictures:
            colours = None if groups is None else node_groups(groups, result.nodes)
            page: dict[str, Any] = {"title": source.title, "preparation": source.preparation(weights)}
            write = expx.report.write_differences
            interruptibly(write, result, staging / FILES[3], labels=colours, notes=warnings_so_far(), **page)
            with one_font_warning(f"The font of {FILES[2]} lacks some letters of the names. {FILES[3]} shows them."):
                interruptibly(result.plot, colours, figure=new_figure()).savefig(staging / FILES[2])
    summary = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(result))  # A terminal would obey these.
    click.echo(f"{summary}\nWrote {', '.join(FILES if pictures else FILES[:2])} to {out}")
