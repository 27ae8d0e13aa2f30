// The page's lists. Text from the table only ever enters as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const CURVE_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c613c"];

const nodes = data.nodes.map((node) => ({ ...node, links: [] }));
const edges = data.edges.map(([source, target, weight, sign, q]) => (
  { source: nodes[source], target: nodes[target], weight, sign, q }
));
for (const edge of edges) {
  edge.source.links.push([edge.target, edge]);
  edge.target.links.push([edge.source, edge]);
}
const network = new Network(find("canvas"), nodes, edges, describe);
let query = "";
const wanted = (name) => name.toLowerCase().includes(query);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function drawing(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
const dot = (node) => element("span", { className: "dot", style: `background: ${node.colour}` });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const number = (value) => (value === null ? "" : value === 0 ? "0" : value < 0.001 ? value.toExponential(1) : value.toFixed(3));

function nameButton(node) {
  const onclick = () => {
    network.reveal(node);
    find("#network").scrollIntoView({ block: "nearest" });
  };
  return element("button", { className: "name", onclick }, node.name);
}

function shapeFigure({ shape }, ...caption) {
  const [width, height, margin] = [180, 96, 7];
  const svg = drawing("svg", { viewBox: `0 0 ${width} ${height}` });
  const across = (share) => margin + share * (width - 2 * margin);
  const up = (value) => height - margin - (value / data.height) * (height - 2 * margin);
  shape.curves.forEach((curve, k) => {
    const colour = CURVE_COLOURS[k % CURVE_COLOURS.length];
    const x = (at) => (shape.levels ? (width * (at + 0.5)) / curve.length : across(at / (curve.length - 1)));
    const points = curve.map((value, at) => [x(at), up(value)]);
    const line = { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": k ? 1 : 2.2, opacity: k ? 0.5 : 1 };
    if (shape.ordered) svg.prepend(drawing("polyline", line));
    const marks = shape.levels ? points : shape.atoms.map((share, at) => [across(share), up(shape.jumps[k][at])]);
    svg.prepend(...marks.map(([cx, cy]) => drawing("circle", { cx, cy, r: 3, fill: colour })));
  });
  const [first, last] = shape.levels ? [shape.levels[0], shape.levels.at(-1)] : shape.ends;
  const allFit = shape.levels?.length <= 7;
  const ticks = allFit ? shape.levels : [first, shape.levels ? "…" : shape.log ? "log scale" : "", last];
  const spans = ticks.map((tick) => element("span", { title: tick }, tick));
  return element("figure", {}, ...caption, svg, element("div", { className: allFit ? "ticks levels" : "ticks" }, ...spans));
}

function describe(node) {
  if (!node) {
    return find("#detail").replaceChildren(
      element("p", {}, "Point at a node to see its neighbours, and click to keep them. Scroll to zoom and drag to move."),
      element("p", {}, "Colours are clusters, and heavy edges are strong. Grey edges are positive, dashed red ones " +
        "negative, and purple ones not monotone."),
    );
  }
  const cluster = node.cluster === null ? "In no cluster" : `Cluster ${node.cluster}`;
  const neighbours = node.links.map(([other, edge]) => row(nameButton(other), number(edge.weight), data.signs[edge.sign]));
  find("#detail").replaceChildren(
    element("h3", {}, dot(node), node.name),
    element("p", {}, `${cluster}, ${counted(node.links.length, "edge")}`),
    node.shape ? shapeFigure(node) : "",
    element("table", {}, ...neighbours),
  );
}

// A section that shows its first items and adds more on request. Returns the function that refills it.
function paged(section, pageSize, items, render) {
  const list = find(`${section} .items`);
  const [more, nothing] = [element("button", { className: "more" }), element("p", {}, "None.")];
  find(section).append(more, nothing);
  return () => {
    const all = items();
    list.replaceChildren();
    nothing.hidden = all.length > 0;
    more.onclick = () => {
      const shown = list.childElementCount;
      list.append(...all.slice(shown, Math.max(pageSize, 4 * shown)).map(render));
      more.textContent = `Show more (${list.childElementCount} of ${all.length.toLocaleString("en")} shown)`;
      more.hidden = list.childElementCount === all.length;
    };
    more.onclick();
  };
}

const members = new Map();
for (const node of network.byDegree) {
  if (!members.has(node.cluster)) members.set(node.cluster, []);
  members.get(node.cluster).push(node);
}
const size = (group) => (group[0].cluster === null ? 0 : group.length);
const byLabel = (a, b) => String(a[0].cluster).localeCompare(String(b[0].cluster), "en", { numeric: true });
const clusters = [...members.values()].sort((a, b) => size(b) - size(a) || byLabel(a, b));
const listClusters = paged("#clusters", 20, () => clusters.filter((group) => group.some((node) => wanted(node.name))), (group) => {
  const title = group[0].cluster === null ? "In no cluster" : `Cluster ${group[0].cluster}`;
  const heading = element("h3", {}, dot(group[0]), `${title} (${group.length})`);
  return element("div", { className: "cluster" }, heading, element("div", {}, ...group.map(nameButton)));
});

const sortedEdges = [...edges];
const listEdges = paged("#edges", 20, () => sortedEdges.filter((edge) => wanted(edge.source.name) || wanted(edge.target.name)),
  (edge) => row(nameButton(edge.source), nameButton(edge.target), number(edge.weight), data.signs[edge.sign], number(edge.q)));
const sortKeys = [(e) => e.source.name, (e) => e.target.name, (e) => e.weight, (e) => e.sign, (e) => e.q];
document.querySelectorAll("#edges th").forEach((heading, at, headings) => {
  heading.onclick = () => {
    const [key, direction] = [sortKeys[at], heading.getAttribute("aria-sort") === "ascending" ? -1 : 1];
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    sortedEdges.sort((a, b) => direction * ((key(a) > key(b)) - (key(a) < key(b))));
    listEdges();
  };
});

const listShapes = paged("#statistics", 24, () => nodes.filter((node) => node.shape && wanted(node.name)),
  (node) => shapeFigure(node, element("figcaption", { title: node.name }, dot(node), nameButton(node))));

// Columns that did not become ordinary nodes come first, so that a wide table cannot hide them.
const isOrdinary = ([, , use]) => use === "A node";
const columns = [...data.columns].sort((a, b) => isOrdinary(a) - isOrdinary(b));
const listColumns = paged("#columns", 30, () => columns.filter(([name]) => wanted(name)),
  ([name, kind, use, missing]) => row(name, kind, use, missing ? `${+(100 * missing).toPrecision(2)}%` : ""));

function search() {
  query = find("#search").value.trim().toLowerCase();
  const matches = network.byDegree.filter((node) => wanted(node.name));
  find("#found").textContent = query ? `${counted(matches.length, "node")} found` : "";
  network.update({ matches: query ? new Set(matches) : null, pinned: null });
  if (query && matches.length === 1) network.reveal(matches[0]);
  for (const refill of [listClusters, listEdges, listShapes, listColumns]) refill();
  return matches;
}

find("#search").oninput = search;
find("#search").onkeydown = (event) => {
  if (event.key !== "Enter" || !query) return;
  const matches = search();
  if (matches.length) network.reveal(matches.find((node) => node.name.toLowerCase() === query) ?? matches[0]);
};
find("#zoom-in").onclick = () => network.zoomBy(1.5);
find("#zoom-out").onclick = () => network.zoomBy(1 / 1.5);
find("#zoom-reset").onclick = () => network.reset();
describe(null);
search();
