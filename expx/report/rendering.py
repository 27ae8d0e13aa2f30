"""Filling in the templates of the folder `page`."""

from importlib.resources import files
from typing import Any

import jinja2

from expx.io import FilePath, atomic_path


def write_page(page: str, path: FilePath, data: dict[str, Any], **fields: Any) -> None:
    """Write the template of the subfolder `page`. Its scripts read `data`, and its text the `fields`."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    kinds = {kind for _, kind, *_ in data["columns"]}
    text = environment.get_template(f"{page}/page.html").render(
        page=page, data=data, kinds=kinds, counted=_counted, source=_source, **fields
    )
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def _source(name: str) -> str:
    """A file of the page. Styles and scripts go in as they are, since compiling them as templates is slow."""
    return (files("expx.report") / "page" / name).read_text(encoding="utf-8")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
