"""`expx fit` and `expx demo`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from expx.cli import options, tables
from expx.cli.console import counted, interruptibly, one_line, warnings_so_far
from expx.cli.labels import node_groups, read_labels
from expx.cli.models import MODEL_FILE, MODELS, configure, model_options, new_estimator
from expx.cli.outputs import new_figure, one_font_warning, results_folder

if TYPE_CHECKING:
    import pandas as pd

FILES = (
    MODEL_FILE,
    "edges.csv",
    "nodes.csv",
    "lagged_edges.csv",
    "factors.csv",
    "clusters.csv",
    "graph.graphml",
    "graph.png",
    "report.html",
)
MISSING_LETTERS = "The font of graph.png lacks some letters of the column names. report.html shows them."
EDGES_SHOWN = 5
PRINT_DOTS_PER_INCH = 200
DEMO_GRID, DEMO_ROWS = (4, 5), 1000


@click.command()
@options.out_folder("expx-fit")
@click.option("--model", "-m", type=click.Choice(list(MODELS)), default="expxorcist", help="What to fit.")
@model_options
@options.weights
@click.option("--n-clusters", type=options.COUNT, metavar="N", help="The number of clusters; found if not given.")
@options.labels
@click.option("--pictures/--no-pictures", default=True, help="Whether to write graph.png and report.html.")
@options.together(options.seed, options.jobs, options.device, options.scheduler)
@tables.table
def fit(
    source: tables.Source,
    out: Path,
    model: str,
    weights: str | None,
    n_clusters: int | None,
    labels: Path | None,
    pictures: bool,
    **settings: Any,
) -> None:
    """Learn the graph of a table, and a model of its rows.

    TABLE is a CSV, TSV, Excel, SPSS, Stata, Parquet or .npy file with a column for each variable, or - for standard
    input. A folder or several files give a variable for each file, joined by date.
    DIR receives edges.csv, nodes.csv, clusters.csv, graph.png, graph.graphml, report.html and model.npz, and
    lagged_edges.csv and factors.csv if there are any. RED, which has no graph, writes only model.npz.
    """
    if model == "red" and n_clusters is not None:
        raise click.UsageError("--n-clusters does not apply to --model red.")
    if labels is not None and (model == "red" or not pictures):
        raise click.UsageError("--labels colours the pictures of a graph, and this fit draws none.")
    with results_folder(out, FILES, [*source.paths, *([labels.expanduser()] if labels else [])]) as staging:
        frame, row_weights = source.read(weights)
        groups = None if labels is None else read_labels(labels, frame.columns)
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
            clusters = _write_results(estimator, staging, n_clusters)
            if pictures:
                page = {
                    "title": source.title,
                    "sample_weight": row_weights,
                    "preparation": source.preparation(weights),
                }
                _write_pictures(estimator, frame, staging, clusters, groups, **page)
            summary = _describe_graph(estimator, frame, clusters)
        written = _written(staging)
    click.echo(f"{summary}\nWrote {written} to {out}")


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
    from expx.edge_tests.tester import compiling_tests_ahead

    truth = graphs.grid(*DEMO_GRID)
    shapes: dict[str, Any] = {
        "line": lambda x: 1.5 * x,
        "bowl": lambda x: 3 * x**2 - 1,
        "wave": lambda x: np.sin(2 * np.pi * x),
    }
    kinds = [list(shapes)[node % len(shapes)] for node in truth]
    statistic = [shapes[kind] for kind in kinds]
    drawing = {"statistic": statistic, "node_weight": 0.0, "edge_weight": 0.5, "random_state": random_state}
    with compiling_tests_ahead(n_jobs):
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
        _write_pictures(models[0], frame, staging, _write_results(models[0], staging), title="a simulated table")
        written = _written(staging)
    click.echo(f"Wrote {written} to {out}")


def _written(folder: Path) -> str:
    return ", ".join(name for name in FILES if (folder / name).exists())


def _write_results(model: Any, folder: Path, n_clusters: int | None = None) -> pd.Series:
    """Write the model and the tables of a fitted graph estimator, and return its clusters."""
    import graphs
    from expx.io import write_csv
    from graphs.plot.positions import joined_clusters

    if n_clusters is None:
        clusters = interruptibly(joined_clusters, model, model.random_state)
    else:
        clusters = interruptibly(graphs.cluster, model, n_clusters=n_clusters, random_state=model.random_state)
    model.save(folder / MODEL_FILE)
    write_csv(model.edges_, folder / "edges.csv")
    write_csv(model.nodes_.reset_index(), folder / "nodes.csv")
    if len(leads := getattr(model, "lagged_edges_", ())):
        write_csv(leads, folder / "lagged_edges.csv")
    if getattr(model, "n_factors", None) and not model.factors_.empty:
        write_csv(model.factors_.reset_index(), folder / "factors.csv")
    write_csv(clusters.rename_axis("column").reset_index(), folder / "clusters.csv")
    try:
        graphs.write_graphml(model.graph_, folder / "graph.graphml", clusters=clusters)
    except ValueError as error:  # A name that XML cannot hold is no reason to lose the fit.
        warnings.warn(f"graph.graphml was not written. {error}", stacklevel=1)
    return clusters


def _write_pictures(
    model: Any,
    frame: pd.DataFrame,
    folder: Path,
    clusters: pd.Series,
    groups: dict[str, str] | None = None,
    **page: Any,
) -> None:
    """Write the report and the picture of the network, on one layout."""
    from expx.report import write_report
    from graphs.plot.positions import joined_clusters, layout

    if not len(model.edges_):
        clusters = joined_clusters(model)  # Each column alone, even under --n-clusters.
    labels = None if groups is None else node_groups(groups, model.graph_)
    look = {"labels": labels, "clusters": clusters, "positions": interruptibly(layout, model, clusters)}
    interruptibly(write_report, model, frame, folder / "report.html", notes=warnings_so_far(), **look, **page)
    _draw(model, folder / "graph.png", look)


def _draw(model: Any, path: Path, look: dict[str, Any]) -> None:
    from graphs.plot import network

    figure = new_figure(8.5, 6.5) if len(model.graph_) <= 20 else new_figure(11, 9)
    figure.set_dpi(PRINT_DOTS_PER_INCH)
    with one_font_warning(MISSING_LETTERS):
        network(model, ax=figure.add_subplot(), **look)
        figure.set_layout_engine(None)  # Placing the names settled it, and with an engine saving would draw twice.
        figure.savefig(path, dpi=PRINT_DOTS_PER_INCH)


def _heading(model: Any, frame: pd.DataFrame) -> str:
    return f"{type(model).__name__} on {counted(len(frame), 'row')} and {counted(len(model.schema_.columns), 'column')}"


def _describe_graph(model: Any, frame: pd.DataFrame, clusters: pd.Series) -> str:
    from expx.cli.advice import factor_advice
    from graphs.plot._kinds import edge_kinds

    sizes, isolated = clusters.value_counts(), sum(not degree for _, degree in model.graph_.degree)
    found = [counted(len(model.edges_), "edge")]
    if len(model.edges_):
        found.append(counted(int((sizes > 1).sum()), "cluster"))
    if isolated:
        found.append(f"{counted(isolated, 'column')} with no edge")
    strongest = [
        (one_line(f"{source} -- {target}"), f"{weight:.2f}  {kind}")
        for (source, target, weight, *_), kind in zip(
            model.edges_.head(EDGES_SHOWN).itertuples(index=False), edge_kinds(model, model.edges_), strict=False
        )
    ]
    width = max((len(ends) for ends, _ in strongest), default=0)
    lines = [f"{_heading(model, frame)}: {', '.join(found)}.{' The strongest:' if strongest else ''}"]
    lines += [f"  {ends:<{width}}  {rest}" for ends, rest in strongest]
    if getattr(model, "lags", None):
        leads = [
            one_line(f"{row.source} -> {row.target}") for row in model.lagged_edges_.head(EDGES_SHOWN).itertuples()
        ]
        lines.append(f"{counted(len(model.lagged_edges_), 'lead-lag edge')}{': ' * bool(leads)}{', '.join(leads)}.")
    if getattr(model, "n_factors", None):
        lines.append(f"The edges are those given {counted(model.factors_.shape[1], 'hidden factor')}.")
    return "\n".join(filter(None, [*lines, factor_advice(model, frame)]))


def _describe_red(model: Any, frame: pd.DataFrame) -> str:
    ending = "converged" if model.converged_ else "stopped at its limit"
    return f"{_heading(model, frame)}: {ending}. Rows with a log-density below {model.offset_:.2f} count as anomalies."
