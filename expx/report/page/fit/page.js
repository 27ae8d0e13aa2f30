// The report of a fit: its sections.
const edges = linked((edge) => ({ kinds: [edge.kind], mark: edge.lag ? "leads" : null }));
const network = new Network(find("canvas"), nodes, edges, describe);

const signColumn = (cell) => (
  { ...textColumn("Sign", "kind", cell), look: "whole", saved: { sign: (edge) => edge.sign, kind: (edge) => edge.kind } }
);

function weightTable(section, belongs) {
  const bounds = { lower: (edge) => edge.lower, upper: (edge) => edge.upper };
  const columns = [
    ...(section === "#leads" ? [numberColumn("Lag", "lag", String)] : []),
    numberColumn("Weight", "weight"),
    { ...numberColumn("95% interval", "lower"), cell: interval, saved: bounds },
    signColumn(shapeButton),
    numberColumn("Monotone", "monotone", percent),
    numberColumn("q-value", "q_value", chance),
    textColumn("Contrast", "contrast"),
    ...(edges.some((edge) => belongs(edge) && edge.required) ? [numberColumn("Required", "required", (is) => (is ? "yes" : ""))] : []),
  ];
  return edgeTable(section, belongs, columns, { sortedBy: "Weight" });
}

const measures = [
  numberColumn("Strength", "strength"),
  numberColumn("Expected influence", "expected_influence"),
  numberColumn("Predictability", "predictability"),
  ...data.factors.map((factor, at) => numberColumn(`Factor ${at + 1}`, factor)),
];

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

const lists = [weightTable("#edges", (edge) => !edge.lag), nodeTable(measures, "Strength"), clusterList(), statisticsList(), columnTable()];
if (data.lags) lists.push(weightTable("#leads", (edge) => edge.lag));
start();
