"""A fitted graph, or the differences between groups, as one HTML page that works offline."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.utils.validation import check_is_fitted

from expx.changes.differences import Differences
from expx.io import FilePath
from expx.plot.relations import Relations
from expx.report.contents import contents
from expx.report.groups import group_contents
from expx.report.methods import WEIGHTED, comparison_methods, methods
from expx.report.rendering import write_page
from expx.runtime.blas import single_threaded_blas
from graphs.plot.positions import joined_clusters, layout

__all__ = ["write_differences", "write_report"]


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
    if isinstance(model, Differences):
        raise TypeError("write_report takes a fitted estimator. For differences, call write_differences(result, path).")
    check_is_fitted(model)
    if clusters is None or not len(model.edges_):
        clusters = joined_clusters(model)
    positions = layout(model, clusters) if positions is None else positions
    relations = Relations(model, X, sample_weight)
    with single_threaded_blas():
        data = contents(relations, clusters, labels, positions)
    write_page(
        "fit",
        path,
        data,
        title=title,
        model=type(model).__name__,
        n_edges=len(model.edges_),
        rows=relations.n_rows,
        methods=[*preparation, *[WEIGHTED] * (sample_weight is not None), *methods(model)],
        notes=list(notes),
    )


def write_differences(
    result: Differences,
    path: FilePath,
    *,
    title: str = "a table",
    labels: Any = None,
    preparation: Iterable[str] = (),
    notes: Iterable[str] = (),
) -> None:
    """Write the overall test, the groups' networks and the edges of a result of `expx.differences`.

    The options are those of `write_report`.
    """
    if not isinstance(result, Differences):
        raise TypeError(f"write_differences takes a result of expx.differences, not a {type(result).__name__}.")
    write_page(
        "differences",
        path,
        group_contents(result, labels),
        title=title,
        by=result.sizes.index.name,
        p_value=result.p_value,
        n_differing=len(result.edges),
        methods=[*preparation, *comparison_methods(result)],
        notes=list(notes),
    )
