"""The report, as a reader uses it, in headless Chromium."""

import os
import shutil

import pytest

import expx
import graphs

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH.")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to run as root.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS, chromium_sandbox=not is_root)


@pytest.fixture
def visit(browser):
    """Open a report. It must raise no error and ask for nothing but itself."""
    page, problems, requests = browser.new_page(viewport={"width": 1200, "height": 900}), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(path):
        page.goto(path.as_uri())
        return page

    yield open_report
    assert not problems
    assert requests == [page.url]
    page.close()


def cells(page, section):
    return page.eval_on_selector_all(
        f"{section} tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )


def spot(page, name):
    """Where a node is in the window."""
    box = page.locator("canvas").bounding_box()
    x, y = page.evaluate("name => network.place(nodes.find(node => node.name === name))", name)
    return box["x"] + x, box["y"] + y


def picture(page):
    return page.evaluate("new Promise(done => requestAnimationFrame(() => done(network.canvas.toDataURL())))")


def test_hover_zoom_drag_and_search(visit, fitted):
    page, graph = visit(fitted / "report.html"), expx.load(fitted / "model.npz").graph_
    whole, start = picture(page), spot(page, "x")
    page.mouse.move(*start)
    assert page.inner_text("#detail h3") == "x"
    assert set(page.locator("#detail .name").all_inner_texts()) == set(graph["x"])
    assert picture(page) != whole

    gap = abs(spot(page, "bowl")[0] - start[0]) + abs(spot(page, "bowl")[1] - start[1])
    page.mouse.wheel(0, -300)
    page.wait_for_function("() => network.view.zoom > 1")
    assert spot(page, "x") == pytest.approx(start, abs=3)
    assert abs(spot(page, "bowl")[0] - start[0]) + abs(spot(page, "bowl")[1] - start[1]) > 1.5 * gap
    page.mouse.down()
    page.mouse.move(start[0] + 15, start[1] - 10)
    page.mouse.up()
    assert spot(page, "x") == pytest.approx((start[0] + 15, start[1] - 10), abs=3)
    page.click("#zoom-reset")
    assert picture(page) == whole

    page.fill("#search", "BOW")
    assert page.inner_text("#found") == "1 node found"
    assert page.inner_text("#detail h3") == "bowl"
    assert [set(row[:2]) for row in cells(page, "#edges")] == [{"bowl", other} for other in graph["bowl"]]
    assert page.locator("#statistics figcaption").all_inner_texts() == ["bowl"]


def test_names_stay_text_and_every_column_is_accounted_for(visit, run, awkward, tmp_path):
    awkward.to_csv(tmp_path / "a&lt;b.csv", index=False)
    run("fit", tmp_path / "a&lt;b.csv", "--covariate", "count", "--out", tmp_path)
    page = visit(tmp_path / "report.html")
    page.fill("#search", "<b>")
    assert page.inner_text("#detail h3") == "<b>x</b>"
    page.fill("#search", "")
    assert page.locator("b, i").count() == 0
    assert page.inner_text("h1").endswith("a&lt;b.csv")
    columns = {name: rest for name, *rest in cells(page, "#columns")}
    assert set(columns) == set(awkward)
    assert columns["day"][0] == "left out"
    assert columns["<b>x</b>"] == ["continuous", "A node", "10%"]
    assert columns["</script><!--"][0] == "zero-inflated"
    assert "covariate" in columns["count"][1]
    assert "<i>low</i>" in columns["高さ"][1]
    assert "'flat'" in page.inner_text("#notes")
    assert set(page.locator("#clusters .name").all_inner_texts()) == set(awkward) - {"day", "count"}
    assert page.locator("#statistics figure").count() == 5


def test_a_long_edge_table_pages_and_sorts(visit, tmp_path):
    table = expx.simulate(graphs.chain(150), 400, statistic="gaussian", edge_weight=0.4, random_state=0)
    model = expx.Gaussian(n_edges=70).fit(table)
    expx.report.write_report(model, table, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert len(cells(page, "#edges")) == 20
    page.click("#edges .more")
    assert [row[:2] for row in cells(page, "#edges")] == model.edges_.iloc[:, :2].astype(str).to_numpy().tolist()
    assert page.is_hidden("#edges .more")
    page.click("#edges th:has-text('Weight')")
    assert float(cells(page, "#edges")[0][2]) == pytest.approx(model.edges_["weight"].min(), abs=1e-3)


def test_a_graph_with_no_edges(visit, frame, tmp_path):
    expx.report.write_report(expx.Gaussian(n_edges=0).fit(frame), frame, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert "0 edges" in page.inner_text("header")
    assert page.inner_text("#edges").endswith("None.")
    page.mouse.click(*spot(page, "noise"))
    page.mouse.move(0, 0)
    assert page.inner_text("#detail h3") == "noise"
