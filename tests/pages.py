"""Reading and using a report in a browser."""


def cells(page, section):
    return page.eval_on_selector_all(
        f"{section} tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )


def spot(page, name):
    """Where a node of the first panel is in the window."""
    box = page.locator("canvas").bounding_box()
    x, y = page.evaluate("name => network.place(nodes.find(node => node.name === name))", name)
    return box["x"] + x, box["y"] + y + page.evaluate("network.sheet.heading")


def edge_spot(page, one, other):
    """Where the middle of an edge is in the window."""
    box = page.locator("canvas").bounding_box()
    find = "edges.find(edge => ends.includes(edge.source.name) && ends.includes(edge.target.name))"
    x, y = page.evaluate(f"ends => network.picture.along({find}, 0.5)", [one, other])
    return box["x"] + x, box["y"] + y + page.evaluate("network.sheet.heading")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def picture(page):
    return page.evaluate("new Promise(done => requestAnimationFrame(() => done(network.canvas.toDataURL())))")
