// The panel that describes the chosen node or edge.
const paragraph = (...children) => element("p", {}, ...children);
const panelHeading = (...children) => element("h3", { tabIndex: -1 }, ...children);

// The control that was used may be replaced by the description, so the focus goes to that.
function choose(item) {
  network.reveal(item);
  find("#network").scrollIntoView({ block: "nearest" });
  showPanel();
  find("#detail h3").focus({ preventScroll: true });
}

// On a narrow screen the panel lies below the network.
function showPanel() {
  const { top, height } = find("#detail").getBoundingClientRect();
  if (top > find("#stage").getBoundingClientRect().top) scrollBy(0, Math.max(0, top + Math.min(height, 340) - innerHeight));
}

const nameButton = (node) => element("button", { className: "name", onclick: () => choose(node) }, ...breakable(node.name));

function shapeButton(edge) {
  const properties = { className: "name shape", title: `Show the shape of ${edge.name}`, onclick: () => choose(edge) };
  return element("button", properties, sample(edge.kind), edge.kind);
}

function describe(item) {
  const panel = find("#detail");
  panel.className = item ? "" : "idle";
  panel.replaceChildren(...(!item ? introduction() : item.links ? aboutNode(item) : aboutEdge(item)));
  panel.scrollTop = 0;
}

function introduction() {
  const drawn = edges.filter((edge) => edge.chart);
  const example = drawn.find((edge) => edge.kind === "curved") ?? drawn[0];
  const caption = example && element("button", { className: "name shape", onclick: () => choose(example) },
    `The strongest ${example.kind === "curved" ? "curved " : ""}edge: ${example.name}`);
  return [
    paragraph("Choose an edge, in the network or the table, to see its shape. Choose a node to see its neighbours."),
    paragraph("Heavy edges are strong. Bent ones are curved: a steady rise or fall describes them badly."),
    paragraph("Scroll, pinch or press + and − to zoom. Drag or use the arrow keys to move."),
    example ? edgeFigure(example, ...axesOf(example), example.chart[1], caption) : "",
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
    up.chart.kind === "categorical" ? "Shading: each level's share of its column." : "Shading: where the rows are.",
    has(".observed") && `Dots: their ${average}.`,
    has(".expected") && `Line: the model's${has(".spread") ? ", with 80% of its rows between the dashes" : ""}.`,
    `Bins of fewer than ${find("#detail").dataset.fewestRows} rows are left out.`,
  ];
  return [...figures, paragraph(key.filter(Boolean).join(" "))];
}
