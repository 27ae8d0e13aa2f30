import os
import shutil

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from expx.cli import main

mpl.use("Agg")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def run():
    """Run the command in this process, and check that it succeeded or failed as expected."""

    def invoke(*arguments, stdin=None, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        result.messages = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
        return result

    return invoke


@pytest.fixture(scope="session")
def frame():
    """A chain x - line - next, with a bowl that hangs on x, and a column of noise."""
    x, a, b, c, d = np.random.default_rng(0).normal(size=(5, 600))
    return pd.DataFrame({"x": x, "line": x + a, "next": b - (x + a), "bowl": x**2 + 0.5 * c, "noise": d}).round(5)


@pytest.fixture(scope="session")
def table(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "table.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def fitted(run, table, tmp_path_factory):
    """The folder of a default fit. Tests must not change it."""
    folder = tmp_path_factory.mktemp("fitted")
    run("fit", table, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def awkward():
    """A table with every kind of column, under names that a spreadsheet, a browser or a plot would act on."""
    rng = np.random.default_rng(1)
    x, a, b, c = rng.normal(size=(4, 400))
    return pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=400),
            "=SUM(A1)": x,
            "<b>x</b>": np.where(np.arange(400) % 10 == 0, np.nan, x + 0.5 * a),
            "$a_b_c$": np.exp(2 * (x + b)),
            "</script><!--": np.maximum(x + c, 0),
            "高さ": np.array(["<i>low</i>", "$m^^$", ">=high"])[np.digitize(x + rng.normal(0, 0.5, 400), [-0.5, 0.5])],
            "count": rng.poisson(np.exp(1.5 + 0.4 * x)),
            "flat": 1.0,
        }
    )


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH.")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to run as root.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS, chromium_sandbox=not is_root)


@pytest.fixture
def visit(browser):
    """Open a report. It must raise no error and ask for nothing but itself."""
    page, problems, requests = browser.new_page(viewport={"width": 1200, "height": 900}, has_touch=True), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(path, width=1200):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        return page

    yield open_report
    assert not problems
    assert requests == [page.url.partition("#")[0]]
    page.close()


@pytest.fixture(scope="session")
def trades():
    """Two categories. Each town has a trade of its own, and nobody in Ash is a weaver."""
    counts = np.array([[211, 89, 0], [59, 187, 61], [47, 53, 199]])
    town, trade = np.divmod(np.random.default_rng(0).permutation(np.repeat(np.arange(9), counts.ravel())), 3)
    towns, names = np.array(["Ash", "Birch", "Cedar"]), np.array(["baker", "smith", "weaver"])
    return pd.DataFrame({"town": towns[town], "trade": names[trade]})
