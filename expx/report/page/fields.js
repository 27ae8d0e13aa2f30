// Columns for tables, and the tables that every report has.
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

function nodeTable(columns, sortedBy) {
  const first = [nameColumn("Node", (node) => node), textColumn("Group", "group"), numberColumn("Edges", "degree", String)];
  const items = () => nodes.filter((node) => wanted(node.name));
  return new Table("#nodes", { pageSize: 20, all: nodes, items, columns: [...first, ...columns], onChoice: choose, sortedBy });
}

function edgeTable(section, belongs, columns, order) {
  const items = () => network.shown.filter(belongs).filter((edge) => wanted(edge.source.name) || wanted(edge.target.name));
  const ends = [nameColumn("Source", (edge) => edge.source), nameColumn("Target", (edge) => edge.target)];
  return new Table(section, { pageSize: 20, all: edges.filter(belongs), items, columns: [...ends, ...columns], onChoice: choose, ...order });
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
