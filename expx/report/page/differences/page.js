// The report of differences between groups: its panels and sections.
const edges = linked(({ weights, kinds, strengths, opacities, differs }) => {
  const looks = kinds.map((kind, at) => ({ kind, strength: strengths[at], opacity: opacities[at] }));
  const weight = Math.max(...weights.map(Math.abs));
  const heaviest = looks[weights.findIndex((each) => Math.abs(each) === weight)];
  return { ...heaviest, looks, weight, gap: Math.max(...weights) - Math.min(...weights), mark: differs ? DIFFERS : ALIKE };
});
for (const node of nodes) node.differing = node.links.filter(([, edge]) => edge.differs).length;
const panels = data.groups.map(({ title, rows }, at) => ({ title, note: counted(rows, "row"), look: (edge) => edge.looks[at] }));
const network = new Network(find("canvas"), nodes, edges, describe, panels);

function showPanels() {
  const { value } = find("#panels");
  network.panels = value ? [panels[value]] : panels;
  find("#network").style.setProperty("--panels", network.panels.length);
  network.measure();
}
find("#panels").append(...panels.map(({ title }, at) => new Option(title, at)));
find("#panels").onchange = showPanels;
showPanels();

const weightColumns = data.groups.map(({ name, title }, at) => {
  const value = (edge) => edge.weights[at];
  return { title, prefix: `${title} =`, value, cell: (edge) => number(value(edge)), look: "whole figure", saved: { [`weight_${name}`]: value } };
});
const edgeColumns = [
  ...weightColumns,
  { ...numberColumn("Gap", "gap"), saved: {} },
  numberColumn("q-value", "q_value", chance),
  { ...textColumn("Kind", "shape", (edge) => edgeButton(edge, edge.shape)), look: "whole", saved: { kind: (edge) => edge.shape } },
];
const verdictColumn = {
  ...textColumn("Differs", "differs", (edge) => (edge.differs ? element("mark", {}, "differs") : "")),
  value: (edge) => edge.differs || null,
  look: "whole",
  saved: { differs: (edge) => (edge.differs ? "True" : "False") },
};
const surestFirst = { sortedBy: "q-value", direction: 1 };
const lists = [
  edgeTable("#differences", (edge) => edge.differs, edgeColumns, surestFirst),
  edgeTable("#all_edges", () => true, [...edgeColumns, verdictColumn], surestFirst),
  nodeTable([numberColumn("Edges that differ", "differing", String)], "Edges that differ"),
  columnTable(),
];
start();
