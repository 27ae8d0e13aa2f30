"""The report, as a reader uses it, in headless Chromium."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from pages import cells, edge_spot, picture, saved, spot, texts

import expx
import graphs

WORDY = [f"How satisfied were you with the {thing} that you received in the last year" for thing in ("care", "cure")]
WORDY += ["agreement_with_the_statement_about_the_service_as_a_whole", "year"]


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """A model with more edges than a table shows at first, and its report."""
    table = expx.simulate(graphs.chain(150), 400, statistic="gaussian", edge_weight=0.4, random_state=0)
    table[:, ::10] *= -1
    model, path = expx.Gaussian(n_edges=70).fit(table), tmp_path_factory.mktemp("long") / "report.html"
    expx.report.write_report(model, table, path)
    return model, path


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    """The report of a survey whose names and levels are long, and alike but for a few letters."""
    rng = np.random.default_rng(0)
    x, a, b, c = rng.normal(size=(4, 600))
    levels = np.array([f"Neither agree nor disagree with part {part}" for part in "ABC"])
    answers = [x, x + a, levels[np.digitize(x + b, [-0.6, 0.6])], 2002.5 + 1.5 * np.tanh(x + c)]
    table = pd.DataFrame(dict(zip(WORDY, answers, strict=True)))
    path = tmp_path_factory.mktemp("wordy") / "report.html"
    expx.report.write_report(expx.Expxorcist(random_state=0).fit(table), table, path)
    return path


def drawn_curve(page, mark):
    """The first curve of the panel in the columns' own units, as a reader would take it from the ticks."""
    chart = page.locator("#detail figure").first
    points = np.array(re.findall(r"[\d.]+", chart.locator(mark).first.get_attribute("d")), float).reshape(-1, 2)
    for axis, (side, coordinate, offset) in enumerate([("across", "x", 0), ("up", "y", 4)]):
        ticks = chart.locator(f".{side}").all()
        values = [float(tick.text_content().replace("−", "-")) for tick in ticks]
        places = [float(tick.get_attribute(coordinate)) - offset for tick in ticks]
        points[:, axis] = np.polyval(np.polyfit(places, values, 1), points[:, axis])
    return points.T


def test_hover_zoom_drag_and_search(visit, fitted):
    page, graph = visit(fitted / "report.html"), expx.load(fitted / "model.npz").graph_
    whole, start = picture(page), spot(page, "x")
    page.mouse.move(*start)
    assert page.inner_text("#detail h3") == "x"
    assert set(page.locator("#detail .name:not(.shape)").all_inner_texts()) == set(graph["x"])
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


def test_choosing_an_edge_shows_its_shape_and_numbers(visit, fitted):
    page, edge = visit(fitted / "report.html"), expx.load(fitted / "model.npz").graph_.edges["x", "bowl"]
    page.mouse.click(*edge_spot(page, "x", "bowl"))
    assert texts(page, "#detail h3 .name") == texts(page, "#detail .title")[:2] == ["x", "bowl"]
    assert f"curved, weight {edge['weight']:.3f} (95%: {edge['lower']:.3f} to {edge['upper']:.3f})" in page.inner_text(
        "#detail"
    )
    assert "q-value" in page.inner_text("#detail")
    x, y = drawn_curve(page, ".expected")
    assert np.median(abs(y - x**2)) < 0.25
    assert 0.4 < np.median(y - drawn_curve(page, ".spread")[1]) < 0.9  # 1.28 times the noise of 0.5

    page.click("#edges tr:has-text('next') td:nth-child(3)")
    assert set(texts(page, "#detail h3 .name")) == {"line", "next"}
    assert np.polyfit(*drawn_curve(page, ".expected"), 1)[0] < -0.5


def test_the_node_table_is_the_models(visit, fitted):
    page, written = visit(fitted / "report.html"), pd.read_csv(fitted / "nodes.csv", index_col="node")
    written = written.sort_values("strength", ascending=False, kind="stable")
    assert [(row[0], row[2]) for row in cells(page, "#nodes")] == list(written["strength"].map("{:.3f}".format).items())
    found = pd.read_csv(saved(page, "#nodes .save"), index_col="node")
    pd.testing.assert_frame_equal(found[list(written)], written, rtol=1e-5)


def test_a_model_from_an_older_file_has_a_report(visit, tmp_path):
    folder = Path(__file__).parents[1] / "fixtures"
    model = expx.load(folder / "expxorcist-v1.npz")
    expx.report.write_report(model, model.sample(200, random_state=1), tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.click("#edges .shape >> nth=0")
    assert page.locator("#detail .expected").count() > 0
    assert not re.search("undefined|NaN|null|95%", page.inner_text("main"))


def test_leads_are_arrows_with_a_table_and_a_shape(visit, run, tmp_path):
    a, b, c = np.random.default_rng(0).normal(size=(3, 1000))
    days = pd.date_range("2020-01-01", periods=1000)
    table = pd.DataFrame({"day": days, "a": a, "b": 0.5 * b + np.roll(a, 1) ** 2, "c": c + a})
    table[::-1].to_csv(tmp_path / "table.csv", index=False)
    run("fit", tmp_path / "table.csv", "--lags", 1, "--out", tmp_path)
    page, leads = visit(tmp_path / "report.html"), pd.read_csv(tmp_path / "lagged_edges.csv")
    assert [row[:3] for row in cells(page, "#leads")] == leads.iloc[:, :3].astype(str).to_numpy().tolist()
    assert len(cells(page, "#edges")) == len(pd.read_csv(tmp_path / "edges.csv"))
    assert len(ElementTree.parse(saved(page, "#save-svg")).findall("{*}polygon")) == len(leads) + 1
    page.mouse.click(*edge_spot(page, "a", "b"))
    assert texts(page, "#detail .title")[:2] == ["a, 1 row earlier", "b"]
    x, y = drawn_curve(page, ".expected")
    assert np.median(abs(y - x**2)) < 0.25
    heights = page.eval_on_selector_all("#detail .observed", "all => all.map(dot => dot.cy.baseVal.value)")
    assert np.ptp(heights) > 80  # The table's rows were put in the order of their days.


def test_statistics_are_upright_and_named(visit, fitted):
    page = visit(fitted / "report.html")
    page.fill("#search", "x")
    assert {"rising", "U shape"} <= set(texts(page, "#detail .trend"))
    for trend, line in zip(texts(page, "#detail .trend"), page.locator("#detail polyline").all(), strict=True):
        depths = np.array(re.split("[ ,]", line.get_attribute("points")), float)[1::2]
        assert trend != "rising" or depths[-1] < depths[0]
        assert trend != "U shape" or depths[len(depths) // 2] > max(depths[0], depths[-1])


def test_saved_files_hold_the_picture_and_keep_names_as_text(visit, awkward, tmp_path):
    table = awkward.drop(columns=["day", "flat", "高さ"]).rename(columns={"count": 'a,"b"\x01'})
    model = expx.Nonparanormal().fit(table)
    expx.report.write_report(model, table, tmp_path / "report.html", labels=["<g>", "<g>", "&h", "&h", "&h"])
    page = visit(tmp_path / "report.html")
    svg = ElementTree.parse(saved(page, "#save-svg")).getroot()
    assert {text.text for text in svg.findall("{*}text")} >= {*list(table)[:4], 'a,"b"?', "<g>", "&h", "positive"}
    assert len(svg.findall("{*}path")) == len(model.edges_) + model.edges_["sign"].nunique()
    image = imread(saved(page, "#save-png"), format="png")
    assert image.shape[:2] == (3 * int(svg.get("height")), 3 * int(svg.get("width")))
    assert image[..., 3].min() == 1 and image[..., :3].std() > 0.02
    expx.io.write_csv(model.edges_, tmp_path / "edges.csv")
    found, written = pd.read_csv(saved(page, "#edges .save")), pd.read_csv(tmp_path / "edges.csv")
    assert "'=SUM(A1)" in set(found["source"])
    pd.testing.assert_frame_equal(found[list(written)], written, check_dtype=False, rtol=1e-5)


def test_a_print_has_the_picture_in_proportion_its_key_and_every_row(visit, long):
    page = visit(long[1])
    page.emulate_media(media="print")
    measure = """() => { const svg = find('#printed svg'), {width, height} = svg.getBoundingClientRect();
        window.printed = [width / height * svg.viewBox.baseVal.height / svg.viewBox.baseVal.width, svg.textContent,
            ...['#edges', '#columns'].map(section => find(`${section} tbody`).rows.length)]; }"""
    page.evaluate(f"() => addEventListener('beforeprint', {measure})")
    page.pdf()
    stretch, words, n_edges, n_columns = page.evaluate("printed")
    assert stretch == pytest.approx(1, abs=0.01)
    assert all(word in words for word in ("positive", "negative", "cluster 0"))
    assert (n_edges, n_columns) == (70, 150)
    assert len(cells(page, "#edges")) == 20


def test_long_names_stay_apart_and_years_keep_their_digits(visit, wordy):
    page = visit(wordy)
    assert texts(page, "#statistics figcaption") == WORDY
    assert page.eval_on_selector_all("#statistics figcaption", "all => all.every(e => e.scrollWidth <= e.clientWidth)")
    labels = page.evaluate("nodes.map(node => node.label)")
    assert "care" in labels[0] and "cure" in labels[1]
    levels, years = (page.locator("#statistics figure").nth(at).locator(".across").all_text_contents() for at in (2, 3))
    assert [level[-6:] for level in levels] == ["part A", "part B", "part C"]
    assert {"2002", "2003"} <= set(years)


def test_a_phone_shows_the_page_whole_with_no_broken_number(visit, wordy):
    page = visit(wordy, width=360)
    page.tap("#edges .shape >> nth=0")
    assert page.eval_on_selector_all("html, .rows", "all => all.every(e => e.scrollWidth === e.clientWidth)")
    reset, save = (page.locator(button).bounding_box() for button in ("#zoom-reset", "#save-svg"))
    assert reset["x"] + reset["width"] < save["x"]
    assert 0 < page.locator("#detail figure").first.bounding_box()["y"] < 700
    most_lines = """all => Math.max(...all.map(cell => { const range = new Range();
        range.selectNodeContents(cell.lastChild); return range.getClientRects().length; }))"""
    assert page.eval_on_selector_all("#edges td.figure:not(:empty)", most_lines) == 1


def test_fingers_pinch_and_swipe_the_network(visit, fitted):
    page = visit(fitted / "report.html", width=360)
    box, session = page.locator("canvas").bounding_box(), page.context.new_cdp_session(page)

    def touch(*moves):
        for step, fingers in enumerate(moves):
            points = [{"x": 180, "y": box["y"] + 200 + down} for down in fingers]
            session.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            )
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    touch((-20, 20), (-40, 40), (-60, 60))
    page.wait_for_function("() => Math.abs(network.view.zoom - 3) < 0.1 && find('canvas.zoomed')")
    x, y = spot(page, "x")
    touch((0,), (-30,), (-60,))
    picture(page)
    assert spot(page, "x") == pytest.approx((x, y - 60), abs=2)
    assert page.evaluate("scrollY") == 0


def test_the_keyboard_moves_the_network_and_keeps_its_place(visit, fitted):
    page = visit(fitted / "report.html")
    page.press("canvas", "+")
    x, y = spot(page, "x")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowLeft")
    assert spot(page, "x") == pytest.approx((x + 60, y - 60))
    page.fill("#search", "bowl")
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#detail h3:focus") == "x"
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#detail h3:focus").startswith("x – ")


def test_search_and_filters_narrow_the_table_and_leave_the_page_in_place(visit, long):
    model, page = long[0], visit(long[1])
    page.click("#links >> text=Statistics")
    page.focus("#search")
    before = page.locator("#statistics").bounding_box()["y"]
    page.keyboard.type("14")
    assert page.locator("#statistics").bounding_box()["y"] == pytest.approx(before, abs=15)
    page.fill("#search", "1")
    assert len(cells(page, "#edges")) == model.graph_.degree(1)
    page.click("#widen")
    assert page.inner_text("#found") == f"{sum('1' in str(node) for node in model.graph_)} nodes found"
    page.fill("#search", "")
    page.uncheck("#kinds [value=positive]")
    negative = int((model.edges_["sign"] < 0).sum())
    assert [row[4] for row in cells(page, "#edges")] == ["negative"] * negative
    assert page.inner_text("#edges .tally") == f"{negative} of {negative} that match, out of 70"
    copied = page.eval_on_selector(".cluster div", "e => (getSelection().selectAllChildren(e), `${getSelection()}`)")
    assert re.fullmatch(r"\d+(, \d+)+", copied.strip())


def test_the_page_says_how_the_fit_was_made(visit, run, frame, tmp_path):
    np.exp(frame.cumsum() / 100).assign(w=1 + np.arange(600) % 2).to_csv(tmp_path / "prices.csv", index=False)
    (tmp_path / "groups.csv").write_text("name,group\nx,first\nline,first\nnext,second\nnoise,second\n")
    options = "-m gaussian --returns log --weights w --covariate bowl --require noise x --forbid x line"
    run("fit", tmp_path / "prices.csv", *options.split(), "--labels", tmp_path / "groups.csv", "--out", tmp_path)
    page = visit(tmp_path / "report.html")
    said = page.inner_text("#methods")
    assert all(part in said for part in ("log returns", "w holds the row weights", "adjusted for bowl"))
    assert re.search(r"Required[^.]*x – noise\. The other edges were chosen by tests.*Forbidden[^.]*x – line", said)
    assert [row[:2] for row in cells(page, "#edges") if row[-1] == "yes"] == [["x", "noise"]]
    assert texts(page, "#key > span") == ["first", "second"]


def test_a_long_edge_table_pages_and_sorts(visit, long):
    model, page = long[0], visit(long[1])
    assert len(cells(page, "#edges")) == 20
    page.click("#edges .more")
    assert [row[:2] for row in cells(page, "#edges")] == model.edges_.iloc[:, :2].astype(str).to_numpy().tolist()
    assert page.is_hidden("#edges .more")
    page.click("#edges th:has-text('Weight')")
    assert float(cells(page, "#edges")[0][2]) == pytest.approx(model.edges_["weight"].min(), abs=1e-3)
    assert len(cells(page, "#edges")) == 70


def test_a_graph_with_no_edges(visit, frame, tmp_path):
    expx.report.write_report(expx.Gaussian(n_edges=0).fit(frame), frame, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert "0 edges" in page.inner_text("header")
    assert page.inner_text("#edges").endswith("None.")
    assert page.inner_text("#clusters").endswith("None.")
    page.mouse.click(*spot(page, "noise"))
    page.mouse.move(0, 0)
    assert page.inner_text("#detail h3") == "noise"


def test_two_categories_have_a_table_of_shares_beside_the_models(visit, trades, tmp_path):
    model = expx.Expxorcist(random_state=0).fit(trades)
    expx.report.write_report(model, trades, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.click("#edges .shape")
    assert texts(page, "#detail .title") == ["town", "trade"]
    counts = pd.crosstab(trades["town"], trades["trade"]).to_numpy()
    shares = (100 * counts / counts.sum(axis=1, keepdims=True)).ravel()
    assert texts(page, "#detail .share") == [f"{share:.0f}%" if share else "–" for share in shares]
    drawn = model.sample(20_000, random_state=1)
    shares = 100 * pd.crosstab(drawn["town"], drawn["trade"], normalize="index").to_numpy().ravel()
    assert [int(text.strip("()")) for text in texts(page, "#detail .model-share")] == pytest.approx(shares, abs=3)
    fills = page.eval_on_selector_all("#detail .cells rect", "all => all.map(cell => cell.getAttribute('fill'))")
    assert fills[0] == fills[4] == fills[8] != fills[2]
