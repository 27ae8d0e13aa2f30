"""`expx fit` and `expx demo`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from expx.cli import options, tables
from expx.cli.console import counted, interruptibly, one_line, warnings_so_far
from expx.cli.models import MODEL_FILE, MODELS, configure, model_options, new_estimator
from expx.cli.outputs import new_figure, results_folder

if TYPE_CHECKING:
    import pandas as pd

FILES = (MODEL_FILE, "edges.csv", "clusters.csv", "graph.graphml", "graph.png", "report.html")
MISSING_LETTERS = "The font of graph.png lacks some letters of the column names. report.html shows them."
EDGES_SHOWN = 5
DEMO_GRID, DEMO_ROWS = (4, 5), 1000


@click.command()
@options.out_folder("expx-fit")
@click.option("--model", "-m", type=click.Choice(list(MODELS)), default="expxorcist", help="What to fit.")
@model_options
@click.option("--weights", metavar="COLUMN", help="The column that holds row weights.")
@click.option("--n-clusters", type=options.COUNT, metavar="N", help="The number of clusters; found if not given.")
@click.option("--pictures/--no-pictures", default=True, help="Whether to write graph.png and report.html.")
@options.together(options.seed, options.jobs, options.device, options.scheduler)
@tables.table
def fit(
    source: tables.Source,
    out: Path,
    model: str,
    weights: str | None,
    n_clusters: int | None,
    pictures: bool,
    **settings: Any,
) -> None:
    """Learn the graph of a table, and a model of its rows.

    TABLE is a CSV, TSV, Excel, SPSS, Stata, Parquet or .npy file with a column for each variable, or - for standard
    input. A folder or several files give a variable for each file, joined by date.
    DIR receives edges.csv, clusters.csv, graph.png, graph.graphml, report.html and model.npz; RED, which has no
    graph, writes only model.npz.
    """
    if model == "red" and n_clusters is not None:
        raise click.UsageError("--n-clusters does not apply to --model red.")
    with results_folder(out, FILES, source.paths) as staging:
        frame, row_weights = source.read(weights)
        if n_clusters is not None and n_clusters > frame.shape[1]:
            raise click.UsageError(f"--n-clusters is {n_clusters}, but the table has only {frame.shape[1]} columns.")
        estimator = configure(new_estimator(model), settings, refuse_as=f"--model {model}")
        with options.connected(settings["scheduler"]) as client:
            if client is not None:
                estimator.set_params(client=client)
            interruptibly(estimator.fit, frame, sample_weight=row_weights)
        if model == "red":
            estimator.save(staging / MODEL_FILE)
            summary = _describe_red(estimator, frame)
        else:
            clusters = _write(estimator, frame, staging, source.title, n_clusters, pictures)
            summary = _describe_graph(estimator, frame, clusters)
        written = [name for name in FILES if (staging / name).exists()]
    click.echo(f"{summary}\nWrote {', '.join(written)} to {out}")


@click.command()
@options.out_folder(None)
@options.together(options.seed, options.jobs)
def demo(out: Path | None, random_state: int, n_jobs: int | None) -> None:
    """Simulate a table, fit it, and count the true edges found.

    Each column acts on its neighbours in a grid through its own curve. With --out, the files of `expx fit` are written.
    """
    import numpy as np
    import pandas as pd

    import expx
    import graphs

    truth = graphs.grid(*DEMO_GRID)
    shapes: dict[str, Any] = {
        "line": lambda x: 1.5 * x,
        "bowl": lambda x: 3 * x**2 - 1,
        "wave": lambda x: np.sin(2 * np.pi * x),
    }
    kinds = [list(shapes)[node % len(shapes)] for node in truth]
    statistic = [shapes[kind] for kind in kinds]
    drawing = {"statistic": statistic, "node_weight": 0.0, "edge_weight": 0.5, "random_state": random_state}
    rows = interruptibly(expx.simulate, truth, DEMO_ROWS, **drawing)
    frame = pd.DataFrame(rows, columns=[f"{kind}{node}" for node, kind in enumerate(kinds)])
    edges = truth.number_of_edges()
    click.echo(f"Simulated {DEMO_ROWS:,} rows of {len(truth)} columns, joined by {edges} mostly curved edges.")
    models = [kind(random_state=random_state, n_jobs=n_jobs) for kind in (expx.Expxorcist, expx.Nonparanormal)]
    for model in models:
        found = graphs.compare(truth, interruptibly(model.fit, frame).graph_)
        mistakes = counted(found.false_positives, "false edge")
        click.echo(f"{type(model).__name__} found {found.true_positives} of the {edges}, and {mistakes}.")
    if out is None:
        click.echo("Add --out DIR to see the graph and the report.")
        return
    with results_folder(out, FILES) as staging:
        _write(models[0], frame, staging, "a simulated table", None, pictures=True)
    click.echo(f"Wrote {', '.join(FILES)} to {out}")


def _write(
    model: Any, frame: "pd.DataFrame", folder: Path, title: str, n_clusters: int | None, pictures: bool
) -> "pd.Series":
    """Write the files of a fitted graph estimator, and return its clusters."""
    import graphs
    from expx.io import write_csv

    clusters = interruptibly(graphs.cluster, model, n_clusters=n_clusters, random_state=model.random_state)
    model.save(folder / MODEL_FILE)
    write_csv(model.edges_, folder / "edges.csv")
    write_csv(clusters.rename_axis("column").reset_index(), folder / "clusters.csv")
    try:
        graphs.write_graphml(model.graph_, folder / "graph.graphml", clusters=clusters)
    except ValueError as error:  # A name that XML cannot hold is no reason to lose the fit.
        warnings.warn(f"graph.graphml was not written. {error}", stacklevel=1)
    if pictures:
        from expx.report import write_report

        positions = interruptibly(graphs.plot.layout, model.graph_, clusters)
        notes = warnings_so_far()
        write_report(
            model, frame, folder / "report.html", title=title, clusters=clusters, positions=positions, notes=notes
        )
        _draw(model, clusters, positions, folder / "graph.png")
    return clusters


def _draw(model: Any, clusters: "pd.Series", positions: Any, path: Path) -> None:
    from graphs.plot import network

    figure = new_figure(8, 6.5) if len(clusters) <= 50 else new_figure(11, 9)
    with warnings.catch_warnings(record=True) as caught:
        network(model.graph_, clusters=clusters, positions=positions, ax=figure.add_subplot())
        figure.savefig(path)
    for message in (str(warning.message) for warning in caught):
        # Matplotlib warns of each letter by itself, which would bury the summary.
        warnings.warn(MISSING_LETTERS if message.startswith("Glyph") else message, stacklevel=1)


def _heading(model: Any, frame: "pd.DataFrame") -> str:
    return f"{type(model).__name__} on {counted(len(frame), 'row')} and {counted(len(model.schema_.columns), 'column')}"


def _describe_graph(model: Any, frame: "pd.DataFrame", clusters: "pd.Series") -> str:
    from expx.report import SIGNS

    sizes, isolated = clusters.value_counts(), sum(not degree for _, degree in model.graph_.degree)
    found = [counted(len(model.edges_), "edge"), counted(int((sizes > 1).sum()), "cluster")]
    if isolated:
        found.append(f"{counted(isolated, 'column')} with no edge")
    strongest = [
        (one_line(f"{source} -- {target}"), f"{weight:.2f}  {SIGNS[sign]}")
        for source, target, weight, sign, *_ in model.edges_.head(EDGES_SHOWN).itertuples(index=False)
    ]
    width = max((len(ends) for ends, _ in strongest), default=0)
    lines = [f"{_heading(model, frame)}: {', '.join(found)}.{' The strongest:' if strongest else ''}"]
    return "\n".join(lines + [f"  {ends:<{width}}  {rest}" for ends, rest in strongest])


def _describe_red(model: Any, frame: "pd.DataFrame") -> str:
    ending = "converged" if model.converged_ else "stopped at its limit"
    return f"{_heading(model, frame)}: {ending}. Rows with a log-density below {model.offset_:.2f} count as anomalies."
