"""A fitted graph as one HTML page that works offline."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

import jinja2
from sklearn.utils.validation import check_is_fitted

from expx.io import FilePath, atomic_path
from expx.plot.relations import FEWEST_ROWS, Relations
from expx.report.contents import contents
from expx.report.methods import methods
from expx.runtime.blas import single_threaded_blas
from graphs.plot.positions import joined_clusters, layout

__all__ = ["write_report"]

WEIGHTED = "The rows are weighted."


def write_report(
    model: Any,
    X: Any,
    path: FilePath,
    *,
    title: str = "a table",
    labels: Any = None,
    clusters: Any = None,
    positions: Mapping[Any, Any] | None = None,
    sample_weight: Any = None,
    preparation: Iterable[str] = (),
    notes: Iterable[str] = (),
) -> None:
    """Write the network, edges, clusters, statistics and columns of an estimator that was fitted on `X`.

    `labels` colours the nodes by known groups. `clusters` and `positions` replace `graphs.cluster` and
    `graphs.plot.layout`. `sample_weight` is that of the fit, and `preparation` says in sentences what was done to the
    table before it. `notes` are shown as warnings.
    """
    check_is_fitted(model)
    if clusters is None or not len(model.edges_):
        clusters = joined_clusters(model)
    positions = layout(model, clusters) if positions is None else positions
    relations = Relations(model, X, sample_weight)
    with single_threaded_blas():
        data = contents(relations, clusters, labels, positions)

    folder = files(__name__) / "page"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("page.html").render(
        title=title,
        model=type(model).__name__,
        n_edges=len(model.edges_),
        rows=relations.n_rows,
        fewest_rows=FEWEST_ROWS,
        methods=[*preparation, *[WEIGHTED] * (sample_weight is not None), *methods(model)],
        notes=list(notes),
        data=data,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
