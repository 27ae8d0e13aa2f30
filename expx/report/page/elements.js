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

const KINDS = [...Object.keys(data.styles), "leads"];
const isOfKind = (edge, kind) => (kind === "leads" ? edge.lag > 0 : edge.kind === kind);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const dot = (colour) => element("span", { className: "dot", style: `background: ${colour}` });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const number = (value) => (value === null ? "" : value.toFixed(3).replace("-", "−"));
const percent = (share) => (share === null ? "" : `${Math.round(100 * share)}%`);
const interval = ({ lower, upper }) => (lower == null ? "" : `${number(lower)} to ${number(upper)}`);
const chance = (value) => (value === null || value >= 0.001 ? number(value) : value < 1e-99 ? "<1e-99" : value.toExponential(1));

// Lines may break after the marks that join the words of a name such as body_mass_g.
const breakable = (name) => name.split(/(?<=[_./])(?=\D)/).flatMap((part, at) => (at ? [element("wbr", {}), part] : [part]));
