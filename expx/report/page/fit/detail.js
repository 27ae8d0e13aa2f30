// What the panel says of a fit's nodes and edges.
const shapeButton = (edge) => edgeButton(edge, sample(edge.kind), edge.kind);

function introduction() {
  const drawn = edges.filter((edge) => edge.chart);
  const example = drawn.find((edge) => edge.kind === "curved") ?? drawn[0];
  const caption = example && edgeButton(example, `The strongest ${example.kind === "curved" ? "curved " : ""}edge: ${example.name}`,
    example.chart.length > 2 ? `, with ${heldFixed(example)} held fixed` : "");
  return [
    paragraph("Choose an edge, in the network or the table, to see its shape. Choose a node to see its neighbours."),
    paragraph("Heavy edges are strong. Bent ones are curved: a steady rise or fall describes them badly."),
    howToMove(),
    example ? edgeFigure(example, ...axesOf(example), example.chart.at(-1), caption) : "",
  ];
}

function axesOf({ chart: [sourceRunsAcross], source, target, lag }) {
  if (lag) return [{ ...source, label: `${source.label}, ${counted(lag, "row")} earlier` }, target];
  return sourceRunsAcross ? [source, target] : [target, source];
}

function aboutNode(node) {
  const facts = [node.group, node.cluster === null ? "in no cluster" : `cluster ${node.cluster}`, counted(node.degree, "edge")];
  if (node.degree) facts.push(`strength ${number(node.strength)}`);
  if (node.predictability !== null) facts.push(`predictability ${number(node.predictability)}`);
  facts.push(...data.factors.map((factor, at) => `factor ${at + 1}: ${number(node[factor])}`));
  const neighbours = node.links.map(([other, edge]) => element("tr", {},
    element("td", {}, !edge.lag ? "" : edge.source === node ? "leads " : "follows ", nameButton(other), edge.lag ? ` by ${edge.lag}` : ""),
    element("td", { className: "whole" }, number(edge.weight)),
    element("td", { className: "whole" }, shapeButton(edge))));
  const hasCurves = node.chart?.curves.length > 0;
  return [
    panelHeading(dot(node.colour), ...breakable(node.name)),
    paragraph([node.chart?.kind.replace("_", "-"), ...facts].filter(Boolean).join(", ")),
    element("table", {}, ...neighbours),
    hasCurves ? element("p", { style: "margin-top: 0.8rem" }, "The curves through which it can act on a neighbour:") : "",
    hasCurves ? statisticsFigure(node, 350) : "",
  ];
}

function aboutEdge(edge) {
  const facts = [edge.kind, `weight ${number(edge.weight)}${edge.lower == null ? "" : ` (95%: ${interval(edge)})`}`];
  if (edge.monotone != null) facts.push(`${percent(edge.monotone)} monotone`);
  if (edge.q_value !== null) facts.push(`q-value ${chance(edge.q_value)}`);
  return [
    panelHeading(nameButton(edge.source), edge.lag ? " → " : " – ", nameButton(edge.target)),
    paragraph(sample(edge.kind), facts.join(", "), edge.required ? ". It was required, not chosen." : "."),
    edge.contrast ? paragraph(`The sign is that of ${edge.contrast}.`) : "",
    ...(edge.chart ? edgeViews(edge) : [paragraph("To stay small, this page leaves out the shapes of its weakest edges. expx.plot.edge draws any.")]),
  ];
}

function heldFixed({ lag }) {
  const others = lag ? ["its own past", "its other leads"] : [data.lags && "the past", data.factors.length && "the factors", "the other neighbours"];
  return new Intl.ListFormat("en-GB").format([data.has_subjects && "the subject", ...others].filter(Boolean));
}

function edgeViews(edge) {
  const [[, plain, held], [across, up]] = [edge.chart, axesOf(edge)];
  const figures = [edgeFigure(edge, across, up, plain, "As in the table")];
  if (held) figures.push(edgeFigure(edge, across, up, held, `With ${heldFixed(edge)} held fixed`));
  const has = (mark) => figures[0].querySelector(mark);
  const average = up.chart.kind === "binary" ? "share, between the two levels" : "average";
  const key = [
    up.chart.kind !== "categorical" ? "Shading: where the rows are."
      : "Blue: more rows than if the two were unrelated. Orange: fewer. Full colour is three times as many, or a third.",
    has(".share") && `Numbers: each level's share of its column${has(".model-share") ? ", with the model's in brackets" : ""}.`,
    has(".observed") && `Dots: their ${average}.`,
    has(".expected") && `Line: the model's${has(".spread") ? ", with 80% of its rows between the dashes" : ""}.`,
    `Bins of fewer than ${data.fewest_rows} rows are left out.`,
  ];
  return [...figures, paragraph(key.filter(Boolean).join(" "))];
}
