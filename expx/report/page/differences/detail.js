// What the panel says of a node or an edge in several groups.
function introduction() {
  const surest = edges.find((edge) => edge.differs);
  return [
    paragraph("Choose an edge, in a network or a table, to see its weight in each group. Choose a node to see its neighbours."),
    paragraph("The groups share one layout and one scale: heavy edges are strong.", surest ? " Those that differ are marked in yellow." : ""),
    howToMove(),
    ...(surest ? [paragraph(edgeButton(surest, `The surest difference: ${surest.name}`)), weightBars(surest)] : []),
  ];
}

// All edges share one scale, with zero in the middle.
function weightBars(edge) {
  const longest = edges.reduce((most, { weight }) => Math.max(most, weight), 0) || 1;
  return element("div", { className: "bars" }, ...edge.weights.flatMap((weight, at) => {
    const [width, fill] = [(50 * Math.abs(weight)) / longest, data.styles[edge.kinds[at]].colour];
    const bar = drawing("svg", { viewBox: "0 0 100 10", preserveAspectRatio: "none", "aria-hidden": true },
      drawing("rect", { y: 1, width: 100, height: 8, fill: "#f2f4f6" }),
      drawing("rect", { x: weight < 0 ? 50 - width : 50, y: 1, width, height: 8, fill }),
      drawing("rect", { x: 49.8, width: 0.4, height: 10, fill: INK }));
    return [element("span", {}, data.groups[at].title), element("span", {}, number(weight)), bar];
  }));
}

function aboutNode(node) {
  const facts = [node.group, counted(node.degree, "edge"), `${node.differing} shown to differ`];
  const neighbours = node.links.map(([other, edge]) => element("tr", {},
    element("td", {}, nameButton(other)),
    element("td", { className: "whole" }, edgeButton(edge, element(edge.differs ? "mark" : "span", {}, `gap ${number(edge.gap)}`)))));
  return [panelHeading(dot(node.colour), ...breakable(node.name)), paragraph(facts.filter(Boolean).join(", ")), element("table", {}, ...neighbours)];
}

function aboutEdge(edge) {
  return [
    panelHeading(nameButton(edge.source), " – ", nameButton(edge.target)),
    paragraph(sample(edge.mark), `${edge.mark}, q-value ${chance(edge.q_value)}. Its weight in each group:`),
    weightBars(edge),
    paragraph(edge.shape === "monotone" ? "Monotone: above zero, one rises with the other."
      : `${edge.shape === "curved" ? "Curved" : "Categorical"}: opposite signs mean opposite shapes.`),
  ];
}
