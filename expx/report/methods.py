"""How a fit or a comparison was made, in sentences."""

from collections.abc import Container, Iterable
from typing import Any

from expx.changes.differences import Differences
from expx.data import Schema
from expx.rows.intake import SUBJECTS

MOST_LISTED = 12
WEIGHTED = "The rows are weighted."


def selection(model: Any) -> str:
    """How the edges were chosen, as the end of a sentence."""
    options = model.get_params(deep=False)
    if options["alpha"] is not None:
        return f"at the penalty {options['alpha']:g}"
    if options.get("n_edges") is not None:
        return "as the best-scored pairs"
    method = "cv" if options["cv"] is not None else options.get("selection", "cv")
    if method == "fdr":
        return _by_tests(options["fdr"])
    return {"cv": "by cross-validation", "ebic": "by extended BIC", "stability": "by stability selection"}[method]


def constrained(model: Any, option: str) -> list[tuple[Any, Any]]:
    """The pairs of the option `required` or `forbidden`, once each and under the model's own names."""
    schema, pairs = model.schema_, getattr(model, option, None)
    positions = {tuple(sorted(map(schema.index, pair))) for pair in (() if pairs is None else pairs)}
    return [(schema.columns[s].name, schema.columns[t].name) for s, t in sorted(positions)]


def methods(model: Any) -> list[str]:
    """What the options did to the fit, a sentence each."""
    schema, n_edges = model.schema_, len(model.edges_)
    required = [pair for pair in constrained(model, "required") if model.graph_.has_edge(*pair)]
    subject = "The other edges" if required else "The edges"
    said = [f"{subject} were chosen {selection(model)}." if n_edges else f"No edge was chosen {selection(model)}."]
    if required:
        said[:0] = [f"Required, and so in the graph whatever the data say: {_pairs(required)}."]
        del said[1 + (n_edges > len(required)) :]
    if least := getattr(model, "min_weight", None):
        said.append(f"An edge had to be shown to weigh more than {least:g}.")
    if forbidden := constrained(model, "forbidden"):
        said.append(f"Forbidden, and so left out whatever the data say: {_pairs(forbidden)}.")
    said += _covariates(schema, model.graph_)
    if lags := getattr(model, "lags", None):
        before = "the row before it" if lags == 1 else f"the {lags} rows before it"
        said.append(f"Each column is taken given {before} and its running volatility: edges join what is new in a row.")
        if leading := list(dict.fromkeys(name for name in model.lagged_edges_["source"] if name not in model.graph_)):
            said.append(f"Covariates that lead a node, and are not drawn: {_listed(leading)}.")
    if getattr(model, "n_factors", None):
        count = model.factors_.shape[1]
        given = f"The edges are those given {count} hidden factor{'s' * (count != 1)}."
        said.append(given if count else "No hidden factor was found.")
    return said + _rows(schema, getattr(model, "repeats", "auto"))


def comparison_methods(result: Differences) -> list[str]:
    """How the groups were compared, a sentence each."""
    setup = result.setup
    return [
        *[WEIGHTED] * setup.is_weighted,
        "Each column is ranked within each group, so its units and its own distribution do not count.",
        f"Differences were sought {_by_tests(setup.fdr)}.",
        *_covariates(setup.schema, set(result.nodes)),
        *_rows(setup.schema, setup.repeats),
        *["Rows resemble the ones before them, and the tests allow for that."] * setup.is_serial,
    ]


def _by_tests(fdr: float) -> str:
    return f"by tests that aim at a false discovery rate of at most {100 * fdr:g}%"


def _covariates(schema: Schema, nodes: Container[Any]) -> list[str]:
    covariates = [name for name in schema.names if name not in nodes]
    return [f"Every node is adjusted for {_listed(covariates)}."] if covariates else []


def _rows(schema: Schema, repeats: str) -> list[str]:
    subjects = [name for name, reason in schema.ignored.items() if reason == SUBJECTS]
    said = [f"Rows with the same {name} belong to one subject, and the tests allow for that." for name in subjects]
    return said + [f"The tests {repeats} repeats of a row."] * (repeats != "auto")


def _pairs(pairs: Iterable[tuple[Any, Any]]) -> str:
    return _listed([f"{one} – {other}" for one, other in pairs])


def _listed(names: list[Any]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(map(str, names[:MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")
