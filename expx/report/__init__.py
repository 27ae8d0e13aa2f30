"""A fitted graph as one HTML page that works offline."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

import jinja2
from sklearn.utils.validation import check_is_fitted

import graphs
from expx.io import FilePath, atomic_path
from expx.report.contents import SIGNS, contents

__all__ = ["SIGNS", "write_report"]


def write_report(
    model: Any,
    X: Any,
    path: FilePath,
    *,
    title: str = "a table",
    clusters: Any = None,
    positions: Mapping[Any, Any] | None = None,
    notes: Iterable[str] = (),
) -> None:
    """Write the network, clusters, edges, statistics and columns of an estimator that was fitted on `X`.

    `clusters` and `positions` replace `graphs.cluster` and `graphs.plot.layout`. `notes` are shown at the top.
    """
    check_is_fitted(model)
    clusters = graphs.cluster(model, random_state=0) if clusters is None else clusters
    positions = graphs.plot.layout(model.graph_, clusters) if positions is None else positions
    data = contents(model, model.schema_.encode(X), clusters, positions)

    folder = files(__name__)
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("page.html").render(title=title, notes=list(notes), data=data)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
