"""From the options of `expx fit` to an estimator, and from a file back to one."""

import csv
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from expx.cli.jax_cache import keep_compiled_programs
from expx.cli.options import COUNT, together

MODEL_FILE = "model.npz"
PARAMETERS = {"scheduler": "client", "levels": "kinds", "no_subjects": "subjects"}
MODELS = {
    "expxorcist": ("expx", "Expxorcist"),
    "nodewise": ("expx", "NodewiseExpxorcist"),
    "gaussian": ("expx", "Gaussian"),
    "nonparanormal": ("expx", "Nonparanormal"),
    "glasso": ("expx", "GraphicalLasso"),
    "poisson": ("expx", "Poisson"),
    "ising": ("expx", "Ising"),
    "red": ("red", "RED"),
}


def _kinds(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    if malformed := [entry for entry in entries if "=" not in entry]:
        raise click.BadParameter(f"{malformed[0]!r} must be COLUMN=KIND, such as region=categorical.")
    return dict(entry.rpartition("=")[::2] for entry in entries)


def _levels(_: click.Context, __: click.Parameter, entries: tuple[str, ...]) -> dict[str, list[str]]:
    if malformed := [entry for entry in entries if "=" not in entry]:
        raise click.BadParameter(f"{malformed[0]!r} must be COLUMN=LEVELS, such as size=small,medium,large.")
    named = (entry.partition("=") for entry in entries)
    return {name: next(csv.reader([levels], skipinitialspace=True), []) for name, _, levels in named}


def _factors(text: str) -> str | int:
    if text != "auto" and not text.isdecimal():
        raise ValueError(f"{text!r} is neither a whole number nor auto.")
    return text if text == "auto" else int(text)


def _noise(text: str) -> str | float:
    return text if text in ("auto", "dequantise") else float(text)


def _pairs(flag: str, name: str, help: str) -> Any:
    return click.option(flag, name, nargs=2, multiple=True, metavar="A B", help=f"{help} Repeatable.")


kind = click.option(
    "--kind",
    "kinds",
    multiple=True,
    callback=_kinds,
    metavar="COLUMN=KIND",
    help="Declare a column continuous, zero_inflated, binary, ordinal, count or categorical. Repeatable.",
)
fdr = click.option("--fdr", type=float, metavar="RATE", help="The false discovery rate to aim for. Default: 0.1.")
max_time = click.option("--max-time", type=float, metavar="SECONDS", help="red: a limit on the time spent training.")

# None of these has a default here: the estimator's own applies.
row_options = together(
    click.option(
        "--covariate", "covariates", multiple=True, metavar="COLUMN", help="Adjust every node for this. Repeatable."
    ),
    click.option("--lags", type=COUNT, metavar="K", help="Model each column given the last K rows."),
    click.option("--factors", "n_factors", type=_factors, metavar="K", help="Adjust for K hidden factors, or auto."),
    kind,
    click.option(
        "--levels",
        multiple=True,
        callback=_levels,
        metavar="COLUMN=LOW,MID,HIGH",
        help="Declare a column's levels in order. Repeatable.",
    ),
    click.option("--subjects", metavar="COLUMN", help="The column that says which rows belong together."),
    click.option("--no-subjects", is_flag=True, help="Take no identifier for the subjects."),
    click.option(
        "--repeats",
        type=click.Choice(["auto", "count", "ignore"]),
        help="Whether repeated rows and whole weights are evidence. Default: where rows can be equal by chance.",
    ),
)
model_options = together(
    click.option("--selection", type=click.Choice(["fdr", "cv", "ebic", "stability"]), help="Default: fdr."),
    fdr,
    click.option("--min-weight", type=float, metavar="WEIGHT", help="Keep only edges shown to be stronger than this."),
    click.option("--alpha", type=float, help="Select the edges at this penalty instead."),
    click.option("--n-edges", type=click.IntRange(min=0), metavar="N", help="Select the N best edges instead."),
    click.option("--cv", type=click.IntRange(min=2), metavar="FOLDS", help="Select by cross-validation instead."),
    click.option("--rule", type=click.Choice(["or", "and"]), help="Need an edge from either end, or from both."),
    _pairs("--require", "required", "Two columns that must be joined."),
    _pairs("--forbid", "forbidden", "Two columns that must not be joined."),
    row_options,
    click.option("--n-basis", type=COUNT, metavar="N", help="nodewise: the number of cosines."),
    click.option("--base-measure", type=click.Choice(["uniform", "gaussian", "laplace"]), help="nodewise: its base."),
    click.option("--domain", type=float, nargs=2, metavar="LOW HIGH", help="nodewise: one range for all columns."),
    click.option("--noise", type=_noise, metavar="NOISE", help="red: auto, dequantise, or standard deviations."),
    click.option("--trim", type=float, metavar="SHARE", help="red: leave out this share of most isolated rows."),
    click.option("--contamination", type=float, metavar="SHARE", help="red: the share of rows to call anomalies."),
    click.option("--max-steps", type=COUNT, metavar="N", help="red: a limit on the steps of training."),
    max_time,
)


def _package(name: str) -> Any:
    if name == "red":
        keep_compiled_programs()
    return import_module(name)


def new_estimator(model: str) -> Any:
    package, name = MODELS[model]
    return getattr(_package(package), name)()


def configure(estimator: Any, options: dict[str, Any], *, refuse_as: str | None) -> Any:
    """Set the options that the estimator takes. If the user gave any other, refuse it in the name of `refuse_as`."""
    ctx, accepted = click.get_current_context(), estimator.get_params()
    if options.get("no_subjects") and options["subjects"] is not None:
        raise click.UsageError("--subjects and --no-subjects contradict each other.")
    kinds = options.get("kinds", {}) | options.get("levels", {})
    spelled = {"kinds": kinds, "levels": kinds, "no_subjects": None}
    for option in ctx.command.params:
        if option.name not in options:
            continue
        name = PARAMETERS.get(str(option.name), str(option.name))
        is_given = ctx.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
        if name in accepted and (is_given or name == "random_state"):
            estimator.set_params(**{name: spelled.get(option.name, options[option.name])})
        elif is_given and refuse_as:
            raise click.UsageError(f"{option.opts[0]} does not apply to {refuse_as}.")
    return estimator


def model_path(path: Path) -> Path:
    """The saved model, given itself or the folder that `expx fit` wrote."""
    return path / MODEL_FILE if path.is_dir() else path


def load_model(path: Path, **placement: Any) -> Any:
    """A saved expx or RED model. `placement` holds `n_jobs` and `device`, which files do not keep."""
    from expx.io import archive_kind

    package = "red" if archive_kind(path) == "red" else "expx"
    return configure(_package(package).load(path), placement, refuse_as=None)
