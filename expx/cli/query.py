"""`expx sample` and `expx score`, on a saved expx or RED model."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from expx.cli import options, tables
from expx.cli.console import counted, interruptibly
from expx.cli.models import load_model, model_path
from expx.cli.outputs import results_file

if TYPE_CHECKING:
    import pandas as pd

    from expx.data import Schema

saved_model = click.argument("model", type=click.Path(path_type=Path), callback=lambda _, __, path: model_path(path))


@click.command()
@saved_model
@click.option("--n-samples", "-n", type=options.COUNT, default=1000, metavar="N", help="How many rows to draw.")
@click.option("--given", multiple=True, metavar="COLUMN=VALUE", help="Hold a column at a value. Repeatable.")
@click.option("--history", metavar="TABLE", help="Draw paths that go on from these rows, after a fit with --lags.")
@click.option("--steps", type=options.COUNT, metavar="N", help="The length of those paths. Default: 1.")
@click.option("--returns", type=click.Choice(["log", "simple"]), help="Turn the history's prices into returns first.")
@options.together(options.out_file, options.seed, options.jobs, options.device)
def sample(
    model: Path,
    n_samples: int,
    given: tuple[str, ...],
    history: str | None,
    steps: int | None,
    returns: Any,
    out: Path | None,
    random_state: int,
    **placement: Any,
) -> None:
    """Draw new rows from a saved model.

    MODEL is the folder that `expx fit` wrote, or its model.npz.
    """
    import pandas as pd

    from expx.io import write_csv

    if history is None and (steps or returns):
        raise click.UsageError("--steps and --returns apply only with --history.")
    source = None if history is None else tables.Source((history,), returns, {}, dict.fromkeys(tables.PRICING))
    with results_file(out, [model, *(source.paths if source else ())]) as target:
        fitted = load_model(model, **placement)
        _require(fitted, "sample", "has no joint density to draw from. Fit another --model")
        evidence = {}
        if given:
            _require(fitted, "conditional_density", "cannot hold columns fixed, so --given does not apply")
            evidence["given"] = dict(_assignment(entry, fitted.schema_) for entry in given)
        if source is None:
            rows = pd.DataFrame(interruptibly(fitted.sample, n_samples, random_state=random_state, **evidence))
        else:
            _require(fitted, "forecast", "knows nothing of time, so --history does not apply")
            frame, _ = source.read()
            if returns is None:
                _warn_of_prices(fitted.schema_, frame)
            paths = interruptibly(fitted.forecast, frame, steps or 1, n_samples, random_state=random_state, **evidence)
            rows = _numbered(paths)
        write_csv(rows, target)
    click.echo(f"Drew {counted(n_samples, 'row' if source is None else 'path')}.", err=True)


def _numbered(paths: Any) -> pd.DataFrame:
    """Forecasts with their sample and step as columns."""
    import pandas as pd

    from expx.estimators.forecasting import path_index

    if not isinstance(paths, pd.DataFrame):
        paths = pd.DataFrame(paths.reshape(-1, paths.shape[2]), path_index(*paths.shape[:2]))
    return paths.reset_index(allow_duplicates=True)


@click.command()
@saved_model
@click.option("--conditional", is_flag=True, help="Score each cell given the rest of its row, not whole rows.")
@options.together(options.out_file, options.jobs, options.device)
@tables.table
def score(model: Path, source: tables.Source, conditional: bool, out: Path | None, **placement: Any) -> None:
    """Give each row of a table its log-density under a saved model.

    MODEL is the folder that `expx fit` wrote, or its model.npz. Columns are matched by name. Dates and identifiers
    that the fit left out are copied to the result. RED also marks anomalies.
    """
    import pandas as pd

    from expx.io import write_csv

    with results_file(out, [model, *source.paths]) as target:
        fitted = load_model(model, **placement)
        if conditional:
            _require(fitted, "conditional_log_density", "scores only whole rows, so --conditional does not apply")
        else:
            _require(fitted, "score_samples", "has no joint density. --conditional scores each cell")
        frame, _ = source.read(by_date=False)
        if source.returns is None:
            _warn_of_prices(fitted.schema_, frame)
        if conditional:
            scores = pd.DataFrame(interruptibly(fitted.conditional_log_density, frame), columns=list(fitted.graph_))
            summary = f"Mean conditional log-density {scores.mean(axis=None):.4f} nats a cell"
        else:
            scores = pd.DataFrame({"log_density": interruptibly(fitted.score_samples, frame)})
            summary = f"Mean log-density {scores['log_density'].mean():.4f} nats a row"
        if hasattr(fitted, "offset_"):
            scores["anomaly"] = scores["log_density"] < fitted.offset_
        labels = frame.loc[:, frame.columns.isin(list(fitted.schema_.ignored))].reset_index(drop=True)
        write_csv(pd.concat([labels, scores], axis=1), target)
    click.echo(f"{summary}, over {counted(len(frame), 'row')}.", err=True)


def _require(model: Any, method: str, otherwise: str) -> None:
    if not hasattr(model, method):
        raise ValueError(f"The model is a {type(model).__name__}, which {otherwise}.")


def _assignment(entry: str, schema: Schema) -> tuple[str, str]:
    """Split COLUMN=VALUE, where the name and the value may hold more equals signs."""
    splits = [(entry[:at], entry[at + 1 :]) for at, letter in enumerate(entry) if letter == "="]
    names = set(map(str, schema.names))
    name, value = next((split for split in splits if split[0] in names), splits[0] if splits else (entry, ""))
    if not value.strip():
        raise click.BadParameter(f"{entry!r} must be COLUMN=VALUE.", param_hint="'--given'")
    return name, value


def _warn_of_prices(schema: Schema, frame: pd.DataFrame) -> None:
    from expx.data import DataWarning
    from expx.data.prices.walks import find_prices

    if find_prices(schema.encode(frame)):
        message = "The table looks like prices. If the model was fitted with --returns, give that option here too."
        warnings.warn(message, DataWarning, stacklevel=1)
