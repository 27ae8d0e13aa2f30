"""The `expx` command. Each subcommand imports what it needs when it runs, so that `--help` answers at once."""

import click

from expx.cli.compare import compare
from expx.cli.console import Program
from expx.cli.diff import diff
from expx.cli.fit import demo, fit
from expx.cli.query import sample, score
from expx.cli.roc import roc


@click.group(
    cls=Program,
    commands=[fit, diff, demo, sample, score, compare, roc],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(package_name="expxorcist")
@click.option("--traceback", is_flag=True, help="Show where an error arose, for a bug report.")
def main(traceback: bool) -> None:
    """Learn which variables in a table depend directly on which.

    Start with `expx demo`, or with `expx fit TABLE --out DIR`.
    """
