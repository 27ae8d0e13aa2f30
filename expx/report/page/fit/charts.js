// The charts of a column's statistics and of an edge's shape. Places run from 0 to 1 along an axis.
const [TICK_TEXT, TITLE_TEXT, LANE, LANE_NAME] = [11, 12, 30, 58];

const unpacked = (text) => Array.from(atob(text), (byte) => (byte === "\xff" ? null : byte.charCodeAt(0) / 254));

function tickText(value, step) {
  const size = Math.abs(value);
  if (size < step / 1e6) return "0";
  const digits = clamp(Math.floor(Math.log10(size) + 1e-9) - Math.floor(Math.log10(step) + 1e-9), 0, 15);
  const isLong = (size >= 1e6 && digits < 4) || size < 1e-4;
  return (isLong ? value.toExponential(digits).replace("+", "") : String(+value.toPrecision(digits + 1))).replaceAll("-", "−");
}

// At most `most` ticks, as [place, text].
function ticks({ levels, ends, log, whole }, most) {
  if (levels) {
    const stride = Math.ceil(levels.length / most);
    return levels.map((text, at) => [(at + 0.5) / levels.length, text]).filter((_, at) => at % stride === 0);
  }
  const [low, high] = log ? ends.map(Math.log10) : ends;
  const multiples = (step) => {
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
  };
  const placed = (at) => (at - low) / (high - low);
  if (log && high - low < most / 2) {
    const powers = Array.from({ length: Math.ceil(high - low) + 1 }, (_, at) => 10 ** (Math.floor(low) + at));
    const marks = powers.flatMap((power) => [1, 3].map((times) => [placed(Math.log10(times * power)), tickText(times * power, power)]));
    return marks.filter(([place]) => place >= 0 && place <= 1);
  }
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const sizes = [0.5, 1, 2, 5, 10].map((times) => times * power);
  const roomy = sizes.findIndex((size) => (high - low) / size <= most);
  const step = Math.max(whole || log ? 1 : 0, sizes[roomy - (multiples(sizes[roomy]).length < 2)]); // One tick gives no scale.
  return multiples(step).map((at) => [placed(at), log ? tickText(10 ** at, 10 ** at) : tickText(at, step)]);
}

const widest = (marks) => Math.max(0, ...marks.map(([, text]) => textWidth(text, TICK_TEXT)));
const words = (text, x, y, more) => drawing("text", { x, y, "font-size": TICK_TEXT, fill: FAINT_INK, "text-anchor": "middle", ...more }, text);

// A frame with ticks. It has titles, and a vertical axis, only if it is given a node to run `up`.
function frame(across, up, width, plotHeight) {
  const title = (node, room) => {
    const lines = `${node.label}${node.chart.log ? " (log scale)" : ""}`.split("\n");
    return textWidth(lines.join(" "), TITLE_TEXT) < room && node.name.includes(" ") ? [lines.join(" ")] : lines;
  };
  const [upTicks, upTitle] = up ? [ticks(up.chart, up.chart.levels ? 13 : 6), title(up, plotHeight)] : [[], []];
  let left = up ? 13 * upTitle.length + widest(upTicks) + 12 : LANE_NAME;
  let acrossTicks = ticks(across.chart, across.chart.levels ? 16 : up ? 6 : 5);
  const isCrowded = () => (widest(acrossTicks) + 5) * acrossTicks.length > width - left - 8;
  if (!across.chart.levels && isCrowded()) acrossTicks = ticks(across.chart, 3);
  const slants = isCrowded();
  if (slants) left = Math.max(left, 0.72 * textWidth(acrossTicks[0][1], TICK_TEXT) - acrossTicks[0][0] * (width / 2) + 6);
  const [plotWidth, floor] = [width - left - 8, plotHeight + 6];
  const [x, y] = [(place) => left + place * plotWidth, (place) => floor - place * plotHeight];
  const base = floor + (slants ? 0.72 * widest(acrossTicks) + 16 : 18);
  const acrossTitle = up ? title(across, plotWidth) : across.chart.log ? ["log scale"] : [];
  const svg = drawing("svg", { viewBox: `0 0 ${width} ${base + 13 * acrossTitle.length + 3}`, "font-family": FONT });

  const marks = [...acrossTicks.map(([at]) => `M${x(at)} ${floor}v4`), ...upTicks.map(([at]) => `M${left} ${y(at)}h-4`)];
  svg.append(drawing("path", { d: `M${left} ${up ? y(1) : floor}V${floor}H${x(1)}${marks.join("")}`, fill: "none", stroke: "#8b939c" }));
  for (const [at, text] of acrossTicks) {
    const half = textWidth(text, TICK_TEXT) / 2;
    const slant = { "text-anchor": "end", transform: `translate(${x(at) + 3} ${floor + 11}) rotate(-45)`, class: "across" };
    svg.append(slants ? words(text, 0, 0, slant) : words(text, clamp(x(at), half, width - half), floor + 15, { class: "across" }));
  }
  svg.append(...upTicks.map(([at, text]) => words(text, left - 6, y(at) + 4, { "text-anchor": "end", class: "up" })));
  const heading = up ? { "font-size": TITLE_TEXT, fill: INK, class: "title" } : {};
  svg.append(...acrossTitle.map((line, at) => words(line, x(0.5), base + 12 + 13 * at, heading)));
  svg.append(...upTitle.map((line, at) => words(line, -y(0.5), 11 + 13 * at, { ...heading, transform: "rotate(-90)" })));
  return { svg, x, y };
}

// Each curve has a lane of its own, under a word for its shape, since their heights cannot be compared.
function statisticsFigure(node, width, ...caption) {
  const { levels, span: [first, last], curves, jumps, atoms, trends, kind } = node.chart;
  const { svg, x, y } = frame(node, null, width, LANE * curves.length);
  const colour = "#0072b2";
  curves.map(unpacked).forEach((curve, k) => {
    const height = (value) => y(1) + LANE * (k + 1) - 6 - value * (LANE - 10);
    const points = curve.map((value, at) => [x(first + ((last - first) * at) / (curve.length - 1 || 1)), height(value)]);
    const marks = levels ? points : unpacked(atoms).map((place, at) => [x(place), height(unpacked(jumps[k])[at])]);
    svg.append(
      drawing("rect", { x: x(0), y: y(1) + LANE * k, width: x(1) - x(0), height: LANE - 2, fill: "#f2f4f6" }),
      words(trends[k], x(0) - 5, height(0.35), { "text-anchor": "end", class: "trend" }),
      kind === "categorical" ? "" : drawing("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 1.6 }),
      ...marks.map(([cx, cy]) => drawing("circle", { cx, cy, r: 2.3, fill: colour })),
    );
  });
  return element("figure", {}, ...caption, svg);
}

function edgeFigure(edge, across, up, view, caption) {
  const isTable = up.chart.kind === "categorical";
  const chart = frame(across, up, 350, isTable ? clamp(32 * up.chart.bins, 150, 320) : 180);
  const [wide, high, { svg, x, y }] = [across.chart.bins, up.chart.bins, chart];
  const box = (at) => ({ x: x(Math.floor(at / high) / wide), y: y(((at % high) + 1) / high), width: x(1 / wide) - x(0), height: y(0) - y(1 / high) });
  (isTable ? drawShares : drawCurves)({ ...chart, box, colour: data.styles[edge.kind].colour }, view, across);
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", `${up.name} against ${across.name}`);
  return element("figure", {}, element("figcaption", {}, caption), svg);
}

// A table of shares, shaded by how far each is from what no dependence would give. Numbers go where they fit.
function drawShares({ svg, box }, [shades, packed]) {
  const [shares, cells] = [unpacked(packed), drawing("g", { class: "cells" })];
  [...shades].forEach((shade, at) => {
    const [cell, excess] = [box(at), shade / 4 - 1];
    cells.append(drawing("rect", { ...cell, fill: data.excess_colours[+(excess > 0)], "fill-opacity": Math.abs(excess), stroke: "#fff" }));
    if (cell.width < 24 || cell.height < 11) return;
    const [observed, expected] = [shares[at], cell.height < 24 ? null : shares[shades.length + at]];
    const [middle, level] = [cell.x + cell.width / 2, cell.y + cell.height / 2 + (expected === null ? 4 : -1.5)];
    svg.append(words(percent(observed) || "–", middle, level, { fill: INK, class: "share" }));
    if (expected !== null) svg.append(words(`(${Math.round(100 * expected)})`, middle, level + 11, { "font-size": 10, fill: INK, class: "model-share" }));
  });
  svg.prepend(cells);
}

function drawCurves({ svg, x, y, box, colour }, [shades, curves], across) {
  const cells = drawing("g", { fill: "#5b84a8", class: "cells", "shape-rendering": "crispEdges" });
  [...shades].forEach((shade, at) => {
    if (shade > 0) cells.append(drawing("rect", { ...box(at), "fill-opacity": 0.075 * shade }));
  });
  svg.prepend(cells);

  const [steps, heights] = [unpacked(across.chart.steps), unpacked(curves)];
  const [observed, expected, lower, upper] = [0, 1, 2, 3].map((k) => steps
    .map((step, at) => [step, heights[k * steps.length + at]])
    .filter((point) => !point.includes(null))
    .map(([step, height]) => [x(step), y(height)]));
  const isJoined = !["categorical", "binary"].includes(across.chart.kind);
  const trace = (points, half, look) => points.length && svg.append(drawing("path", {
    d: isJoined && points.length > 1 ? `M${points.join("L")}` : points.map(([left, top]) => `M${left - half} ${top}h${2 * half}`).join(""),
    fill: "none", stroke: colour, "stroke-linejoin": "round", ...look,
  }));
  const half = Math.min(22, 0.4 * box(0).width);
  for (const side of [lower, upper]) trace(side, half, { "stroke-dasharray": "4 3", class: "spread" });
  trace(expected, half, { "stroke-width": 2.4, class: "expected" });
  svg.append(...observed.map(([cx, cy]) => drawing("circle", { cx, cy, r: 2.4, fill: "#fff", stroke: INK, class: "observed" })));
}
