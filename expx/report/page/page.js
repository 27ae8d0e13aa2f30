// The page: its sections, the search and the filters.
const nodes = records(data.nodes).map((node) => ({ ...node, links: [] }));
const edges = records(data.edges).map((edge) => {
  const [source, target] = [nodes[edge.source], nodes[edge.target]];
  return { ...edge, source, target, name: `${source.name} ${edge.lag ? "→" : "–"} ${target.name}` };
});
for (const edge of edges) {
  edge.source.links.push([edge.target, edge]);
  edge.target.links.push([edge.source, edge]);
}
for (const node of nodes) node.degree = node.links.filter(([, edge]) => !edge.lag).length;
const network = new Network(find("canvas"), nodes, edges, describe);
let wanted = () => true;

const nameColumn = (title, nodeOf) => {
  const value = (item) => nodeOf(item).name;
  return { title, value, cell: (item) => nameButton(nodeOf(item)), saved: { [title.toLowerCase()]: value } };
};
const textColumn = (title, field, cell = (item) => item[field] ?? "") => {
  const value = (item) => item[field] ?? null;
  return { title, value, cell, saved: { [field]: value } };
};
const numberColumn = (title, field, format = number) => (
  { ...textColumn(title, field, (item) => format(item[field] ?? null)), look: "whole figure" }
);
const signColumn = (cell) => (
  { ...textColumn("Sign", "kind", cell), look: "whole", saved: { sign: (edge) => edge.sign, kind: (edge) => edge.kind } }
);

function edgeTable(section, belongs) {
  const bounds = { lower: (edge) => edge.lower, upper: (edge) => edge.upper };
  const columns = [
    nameColumn("Source", (edge) => edge.source),
    nameColumn("Target", (edge) => edge.target),
    ...(section === "#leads" ? [numberColumn("Lag", "lag", String)] : []),
    numberColumn("Weight", "weight"),
    { ...numberColumn("95% interval", "lower"), cell: interval, saved: bounds },
    signColumn(shapeButton),
    numberColumn("Monotone", "monotone", percent),
    numberColumn("q-value", "q_value", chance),
    textColumn("Contrast", "contrast"),
    ...(edges.some((edge) => belongs(edge) && edge.required) ? [numberColumn("Required", "required", (is) => (is ? "yes" : ""))] : []),
  ];
  const items = () => network.shown.filter(belongs).filter((edge) => wanted(edge.source.name) || wanted(edge.target.name));
  return new Table(section, { pageSize: 20, all: edges.filter(belongs), items, columns, onChoice: choose, sortedBy: "Weight" });
}

function nodeTable() {
  const columns = [
    nameColumn("Node", (node) => node),
    textColumn("Group", "group"),
    numberColumn("Edges", "degree", String),
    numberColumn("Strength", "strength"),
    numberColumn("Expected influence", "expected_influence"),
    numberColumn("Predictability", "predictability"),
    ...data.factors.map((factor, at) => numberColumn(`Factor ${at + 1}`, factor)),
  ];
  const items = () => nodes.filter((node) => wanted(node.name));
  return new Table("#nodes", { pageSize: 20, all: nodes, items, columns, onChoice: choose, sortedBy: "Strength" });
}

function clusterList() {
  const members = new Map();
  for (const node of nodes.some((node) => node.degree) ? network.byDegree : []) {
    if (!members.has(node.cluster)) members.set(node.cluster, []);
    members.get(node.cluster).push(node);
  }
  const size = (group) => (group[0].cluster === null ? 0 : group.length);
  const byLabel = (a, b) => String(a[0].cluster).localeCompare(String(b[0].cluster), "en", { numeric: true });
  const clusters = [...members.values()].sort((a, b) => size(b) - size(a) || byLabel(a, b));
  const render = (group) => {
    const title = group[0].cluster === null ? "In no cluster" : `Cluster ${group[0].cluster}`;
    const mark = nodes.some((node) => node.group !== null) ? "" : dot(group[0].colour);
    const names = group.flatMap((node, at) => [at ? ", " : "", nameButton(node)]);
    return element("div", { className: "cluster" }, element("h3", {}, mark, `${title} (${group.length})`), element("div", {}, ...names));
  };
  const items = () => clusters.filter((group) => group.some((node) => wanted(node.name)));
  return new List("#clusters", { pageSize: 20, total: clusters.length, items, render });
}

function statisticsList() {
  const drawn = nodes.filter((node) => node.chart?.curves.length);
  const render = (node) => statisticsFigure(node, 230, element("figcaption", {}, nameButton(node)));
  return new List("#statistics", { pageSize: 15, total: drawn.length, items: () => drawn.filter((node) => wanted(node.name)), render });
}

// Columns that did not become ordinary nodes come first, so that a wide table cannot hide them.
function columnTable() {
  const all = data.columns.map(([column, kind, use, missing]) => ({ column, kind, use, missing }));
  all.sort((a, b) => (a.use === "A node") - (b.use === "A node"));
  const columns = [
    textColumn("Column", "column", ({ column }) => element("span", {}, ...breakable(column))),
    { ...textColumn("Kind", "kind"), look: "whole" },
    textColumn("Used as", "use"),
    numberColumn("Missing", "missing", (share) => (share ? `${+(100 * share).toPrecision(2)}%` : "")),
  ];
  return new Table("#columns", { pageSize: 30, all, items: () => all.filter(({ column }) => wanted(column)), columns });
}

const lists = [edgeTable("#edges", (edge) => !edge.lag), nodeTable(), clusterList(), statisticsList(), columnTable()];
if (data.lags) lists.push(edgeTable("#leads", (edge) => edge.lag));
const sections = [...document.querySelectorAll("section")];

// Lists change in length, and the section that is being read must stay in view.
function refill() {
  const below = find("nav").getBoundingClientRect().bottom;
  const section = sections.findLast((each) => each.getBoundingClientRect().top < innerHeight / 3) ?? sections[0];
  const before = section.getBoundingClientRect().top;
  for (const list of lists) list.fill();
  if (section !== sections[0]) scrollBy(0, section.getBoundingClientRect().top - Math.max(before, below));
}

// A whole name finds that column alone, unless the reader asks for the `longer` ones that contain it too.
function search(longer = false) {
  const typed = find("#search").value.trim();
  const query = typed.toLowerCase();
  const tests = [(name) => name === typed, (name) => name.toLowerCase() === query, (name) => name.toLowerCase().includes(query)];
  wanted = tests.find((test) => query && !longer && data.columns.some(([name]) => test(name))) ?? tests[2];
  const matches = network.byDegree.filter((node) => wanted(node.name));
  const others = nodes.filter((node) => tests[2](node.name)).length - matches.length;
  find("#found").textContent = query ? `${counted(matches.length, "node")} found` : "";
  Object.assign(find("#widen"), { hidden: !others, textContent: `Also show ${others.toLocaleString("en")} that contain it` });
  document.body.classList.toggle("searching", query !== "");
  network.update({ matches: query ? new Set(matches) : null, pinned: null });
  if (query && matches.length === 1) network.reveal(matches[0]);
  refill();
  return matches;
}

function filter() {
  const [hidden, weakest] = [[...document.querySelectorAll("#kinds input:not(:checked)")].map((box) => box.value), +find("#weakest").value];
  find("#threshold output").textContent = weakest.toFixed(2);
  network.update({ shown: edges.filter((edge) => !hidden.some((kind) => isOfKind(edge, kind)) && edge.weight >= weakest) });
  for (const list of lists) list.fill();
}

for (const kind of KINDS) {
  const count = edges.filter((edge) => isOfKind(edge, kind)).length;
  const box = element("input", { type: "checkbox", checked: true, value: kind, onchange: filter });
  if (count) find("#kinds").append(element("label", {}, box, sample(kind), `${kind} (${count.toLocaleString("en")})`));
}
Object.assign(find("#weakest"), { step: 0.01, max: edges[0]?.weight ?? 0, value: 0, oninput: filter });
find("#filters").hidden = !edges.length;
find("#key").append(...nodeKey().map(([name, colour]) => element("span", {}, dot(colour), name)));
find("#links").append(...sections.map((section) => element("a", { href: `#${section.id}` }, section.dataset.title)));

find("#search").oninput = () => search();
find("#search").onkeydown = (event) => {
  if (event.key !== "Enter" || !network.matches?.size) return;
  event.preventDefault();
  choose([...network.matches][0]);
};
find("#widen").onclick = () => {
  search(true);
  find("#search").focus();
};
find("#save-svg").onclick = () => saveSvg(network);
find("#save-png").onclick = () => savePng(network);
followPointers(network, showPanel);
followKeys(network, find("#stage"));

addEventListener("beforeprint", () => {
  find("#printed").replaceChildren(svgPlate(network));
  for (const list of lists) list.fill(Infinity);
});
addEventListener("afterprint", () => {
  find("#printed").replaceChildren();
  for (const list of lists) list.fill();
});
describe(null);
filter();
