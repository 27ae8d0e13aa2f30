"""The report of differences between groups, as a reader uses it, in headless Chromium."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from pages import cells, edge_spot, picture, saved, spot, texts

import expx
import graphs
from graphs.plot._edges import HIGHLIGHT

WARDS = ["</script><b>east", '=west, "old"']


@pytest.fixture(scope="module")
def wards(run, tmp_path_factory):
    """The command's folder for two groups, between which x – y turns over, and z – next stays as it is."""
    x, y, z, noise, age = np.random.default_rng(0).standard_normal((5, 800))
    folder, turn = tmp_path_factory.mktemp("wards"), np.repeat([1, -0.4], 400)
    columns = {"x": x, "<i>y</i>": y + turn * x, "z": z, "next": z + noise, "age": age, "w": 1 + np.arange(800) % 2}
    pd.DataFrame({**columns, "<b>ward": np.repeat(WARDS, 400)}).to_csv(folder / "wards.csv", index=False)
    options = ["--by", "<b>ward", "--covariate", "age", "--weights", "w", "--fdr", 0.05]
    run("diff", folder / "wards.csv", *options, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def periods(tmp_path_factory):
    """A chain of 200 columns in three periods, in the last of which column 50 is turned over; and its report."""
    rows = expx.simulate(graphs.chain(200), 900, statistic="gaussian", edge_weight=0.4, random_state=0)
    rows[600:, 50] *= -1
    days, path = pd.date_range("2020-01-01", periods=900), tmp_path_factory.mktemp("periods") / "report.html"
    result = expx.differences(pd.DataFrame(rows, days), [days[300], days[600]], random_state=0)
    expx.report.write_differences(result, path, labels=["near"] * 100 + ["far"] * 100)
    return result, path


def test_the_page_gives_the_test_the_method_and_the_commands_numbers(visit, wards):
    page, written = visit(wards / "report.html"), pd.read_csv(wards / "differences.csv")
    assert re.match(r"The graphs differ \(p [=<] [\d.]+e-\d+\)\. 1 of 2 edges differs\.", page.inner_text("#verdict"))
    assert all(f"{ward} (400 rows)" in page.inner_text("#groups") for ward in WARDS)
    assert all(part in page.inner_text("#methods") for part in ("at most 5%", "adjusted for age", "w holds the row"))
    weights = [f"{weight:.3f}".replace("-", "−") for weight in written.iloc[0, 2:4]]
    assert [row[:4] for row in cells(page, "#differences")] == [["x", "<i>y</i>", *weights]]
    assert [row[-1] for row in cells(page, "#all_edges")] == ["differs", ""]
    assert ["<b>ward", "left out", "Says which group a row is in"] in cells(page, "#columns")
    assert page.locator("b, i").count() == 0
    for name in ("differences", "all_edges"):
        found = pd.read_csv(saved(page, f"#{name} .save"))
        pd.testing.assert_frame_equal(found, pd.read_csv(wards / f"{name}.csv"), rtol=1e-5, check_dtype=False)


def test_an_edge_is_chosen_in_any_panel_and_all_panels_move_together(visit, wards):
    page = visit(wards / "report.html")
    aside = np.array(page.evaluate("network.sheet.cell")) * np.eye(2)[2 - page.evaluate("network.sheet.across")]
    page.mouse.click(*edge_spot(page, "x", "<i>y</i>") + aside)
    assert texts(page, "#detail h3 .name") == ["x", "<i>y</i>"]
    assert texts(page, "#detail .bars span")[1::2] == cells(page, "#differences")[0][2:4]
    start = spot(page, "z")
    page.mouse.move(*start + aside)
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => network.view.zoom > 1")
    assert spot(page, "z") == pytest.approx(start, abs=3)
    page.press("canvas", "0")
    page.fill("#search", "z")
    for key in ("Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#detail h3:focus") == "z – next"


def test_a_saved_picture_has_each_groups_own_edges_on_one_layout(visit, wards):
    page = visit(wards / "report.html")
    svg = ElementTree.parse(saved(page, "#save-svg")).getroot()
    east, west = (panel.findall("{*}path") for panel in svg.findall("{*}svg"))
    assert [path.get("d") for path in east] == [path.get("d") for path in west]
    halo, *drawn = east
    at = 1 + [path.get("d") for path in drawn].index(halo.get("d"))
    assert [path.get("stroke") == HIGHLIGHT for path in east] == [True, False, False]
    assert (east[at].get("stroke-dasharray"), bool(west[at].get("stroke-dasharray"))) == (None, True)
    assert float(east[at].get("stroke-width")) > float(west[at].get("stroke-width"))
    key = {text.text for text in svg.findall("{*}text")}
    assert key >= {"differs", "positive", "negative", *(f"<b>ward: {ward} (400 rows)" for ward in WARDS)}
    page.select_option("#panels", index=2)
    assert len(ElementTree.parse(saved(page, "#save-svg")).findall("{*}svg")) == 1


def test_a_few_differences_stand_out_among_hundreds_of_columns(visit, periods):
    result, page = periods[0], visit(periods[1])
    assert {(49, 50), (50, 51)} <= set(zip(result.edges["source"], result.edges["target"], strict=True))
    assert texts(page, "#differences th")[2:5] == ["before 2020-10-27", "from 2020-10-27", "from 2021-08-23"]
    for panel in ElementTree.parse(saved(page, "#save-svg")).findall("{*}svg"):
        assert "50" in (names := [text.text for text in panel.findall("{*}text")])
        assert len(names) <= 2 * len(result.edges)
    image = imread(saved(page, "#save-png"), format="png")[:1680, :1680, :3]  # The first panel.
    assert (abs(image - to_rgb(HIGHLIGHT)).max(axis=2) < 0.01).sum() > 100 * 3**2
    assert cells(page, "#nodes")[0] == ["50", "near", "2", "2"]


def test_the_table_sorts_searches_filters_and_prints_whole(visit, periods):
    result, page = periods[0], visit(periods[1])
    page.click("#all_edges th:has-text('from 2021-08-23')")
    lowest = float(cells(page, "#all_edges")[0][4].replace("−", "-"))
    assert lowest == pytest.approx(result.all_edges["weight_from 2021-08-23"].min(), abs=1e-3)
    page.fill("#search", "50")
    assert {tuple(row[:2]) for row in cells(page, "#all_edges")} == {("49", "50"), ("50", "51")}
    page.fill("#search", "")
    whole = picture(page)
    page.uncheck("#kinds [value='no clear difference']")
    assert len(cells(page, "#all_edges")) == len(result.edges) and picture(page) != whole
    page.check("#kinds [value='no clear difference']")
    page.emulate_media(media="print")
    measure = "window.printed = [find('#printed > svg').textContent, find('#all_edges tbody').rows.length]"
    page.evaluate(f"() => addEventListener('beforeprint', () => {{ {measure}; }})")
    page.pdf()
    words, rows = page.evaluate("printed")
    assert all(word in words for word in ("differs", "near", *result.sizes.index))
    assert rows == len(result.all_edges) > 150


@pytest.mark.parametrize("n_groups", [2, 20])
def test_a_phone_shows_long_names_and_no_difference(visit, tmp_path, n_groups):
    x, a = np.random.default_rng(0).normal(size=(2, 2000))
    names = [f"how_satisfied_were_you_with_the_{thing}_that_you_received_last_year" for thing in ("care", "cure")]
    sites = [f"The_outpatient_clinic_of_the_northern_district_{at % n_groups}" for at in range(2000)]
    result = expx.differences(dict(zip(names, (x, x + a), strict=True)), sites)
    expx.report.write_differences(result, tmp_path / "report.html")
    page = visit(tmp_path / "report.html", width=360)
    assert "No single edge is shown to differ" in page.inner_text("#verdict")
    assert page.inner_text("#differences").endswith("None.")
    page.tap("#all_edges .shape")
    assert len(set(texts(page, "#detail .bars span")[::2])) == n_groups
    assert page.eval_on_selector_all("html, .rows, #detail", "all => all.every(e => e.scrollWidth === e.clientWidth)")
    page.set_viewport_size({"width": 680, "height": 900})  # About the width of a sheet of paper.
    page.emulate_media(media="print")
    assert page.eval_on_selector("html", "e => e.scrollWidth === e.clientWidth")


def test_groups_with_no_edge_at_all(visit, tmp_path):
    result = expx.differences(np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2)
    expx.report.write_differences(result, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.inner_text("#all_edges").endswith("None.")
    assert not re.search("undefined|NaN|null", page.inner_text("body"))


def test_each_writer_refuses_the_others_result(periods, tmp_path):
    with pytest.raises(TypeError, match="write_differences"):
        expx.report.write_report(periods[0], None, tmp_path / "report.html")
    with pytest.raises(TypeError, match="not a Gaussian"):
        expx.report.write_differences(expx.Gaussian(), tmp_path / "report.html")
