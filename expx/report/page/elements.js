// Building blocks. Text from the table only ever enters as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const [INK, FAINT_INK, FONT] = ["#22262a", "#56606b", "Helvetica, Arial, sans-serif"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function drawing(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, typeof value === "number" ? +value.toFixed(3) : value);
  }
  made.append(...children);
  return made;
}

// The data come as a list for each field, which is smaller than an object for each item.
const records = (fields) => Object.values(fields)[0].map(
  (_, at) => Object.fromEntries(Object.entries(fields).map(([name, values]) => [name, values[at]])),
);

const nodes = records(data.nodes).map((node) => ({ ...node, links: [] }));

// The edges, joined to their nodes. `more` gives each the `kinds` in which it is drawn, and its `mark` if it has one.
function linked(more) {
  const edges = records(data.edges).map((edge) => {
    const [source, target] = [nodes[edge.source], nodes[edge.target]];
    return { lag: 0, ...edge, ...more(edge), source, target, name: `${source.name} ${edge.lag ? "→" : "–"} ${target.name}` };
  });
  for (const edge of edges) {
    edge.source.links.push([edge.target, edge]);
    edge.target.links.push([edge.source, edge]);
  }
  for (const node of nodes) node.degree = node.links.filter(([, edge]) => !edge.lag).length;
  return edges;
}

const [DIFFERS, ALIKE] = ["differs", "no clear difference"];
const KINDS = [DIFFERS, ALIKE, ...Object.keys(data.styles), "leads"];
const isOfKind = (edge, kind) => edge.mark === kind || edge.kinds.includes(kind);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const dot = (colour) => element("span", { className: "dot", style: `background: ${colour}` });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const number = (value) => (value === null ? "" : value.toFixed(3).replace("-", "−"));
const percent = (share) => (share === null ? "" : `${Math.round(100 * share)}%`);
const interval = ({ lower, upper }) => (lower == null ? "" : `${number(lower)} to ${number(upper)}`);
const chance = (value) => (value === null || value >= 0.001 ? number(value) : value < 1e-99 ? "<1e-99" : value.toExponential(1));

// Lines may break after the marks that join the words of a name such as body_mass_g.
const breakable = (name) => name.split(/(?<=[_./])(?=\D)/).flatMap((part, at) => (at ? [element("wbr", {}), part] : [part]));
