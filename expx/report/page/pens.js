// Two pens with one set of strokes, so that the screen, a saved file and a print show the same picture.
const textWidth = (() => {
  const [context, widths] = [element("canvas", {}).getContext("2d"), new Map()];
  context.font = `100px ${FONT}`;
  return (text, size) => {
    if (!widths.has(text)) widths.set(text, context.measureText(text).width / 100);
    return size * widths.get(text);
  };
})();

// The control point of the parabola whose middle stands aside by `bend` times its length.
const control = ([x, y], [toX, toY], bend) => [(x + toX) / 2 + 2 * bend * (toY - y), (y + toY) / 2 - 2 * bend * (toX - x)];

class CanvasPen {
  constructor(canvas, width, height, density) {
    [canvas.width, canvas.height] = [Math.round(width * density), Math.round(height * density)];
    this.context = canvas.getContext("2d");
    this.context.scale(density, density);
    this.context.lineJoin = "round";
    this.blank(0, 0, width, height);
  }

  blank(x, y, width, height) {
    Object.assign(this.context, { fillStyle: "#fff", globalAlpha: 1 }).fillRect(x, y, width, height);
  }

  line(from, to, { colour, dashes, bend }, width, opacity) {
    const pen = Object.assign(this.context, { strokeStyle: colour, lineWidth: width, globalAlpha: opacity });
    pen.setLineDash(dashes.map((dash) => dash * Math.max(width, 1)));
    pen.beginPath();
    pen.moveTo(...from);
    if (bend) pen.quadraticCurveTo(...control(from, to, bend), ...to);
    else pen.lineTo(...to);
    pen.stroke();
  }

  disc(centre, radius, colour, opacity) {
    const pen = Object.assign(this.context, { fillStyle: colour, globalAlpha: opacity });
    pen.beginPath();
    pen.arc(...centre, radius, 0, 2 * Math.PI);
    pen.fill();
  }

  polygon(corners, colour, opacity) {
    const pen = Object.assign(this.context, { fillStyle: colour, globalAlpha: opacity });
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    pen.fill();
  }

  // Run `draw` with the origin at (x, y), and cut off what falls outside the frame.
  within(x, y, width, height, draw) {
    const [pen, frame] = [this.context, new Path2D()];
    frame.rect(0, 0, width, height);
    pen.save();
    pen.translate(x, y);
    pen.clip(frame);
    draw();
    pen.restore();
  }

  // (x, y) is the left end of the baseline.
  text(words, x, y, size, { isBare } = {}) {
    const pen = Object.assign(this.context, { font: `${size}px ${FONT}`, globalAlpha: 1, lineWidth: 3.5 });
    Object.assign(pen, { strokeStyle: "#fff", fillStyle: INK }).setLineDash([]);
    if (!isBare) pen.strokeText(words, x, y);
    pen.fillText(words, x, y);
  }
}

class SvgPen {
  constructor(width, height) {
    this.svg = drawing("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT });
  }

  blank(x, y, width, height) {
    this.svg.append(drawing("rect", { x, y, width, height, fill: "#fff" }));
  }

  line(from, to, { colour, dashes, bend }, width, opacity) {
    const [start, middle, end] = [from, control(from, to, bend), to].map((point) => point.map((at) => at.toFixed(1)));
    const look = { fill: "none", stroke: colour, "stroke-width": width, "stroke-opacity": opacity };
    if (dashes.length) look["stroke-dasharray"] = dashes.map((dash) => (dash * Math.max(width, 1)).toFixed(1));
    this.svg.append(drawing("path", { d: bend ? `M${start}Q${middle} ${end}` : `M${start}L${end}`, ...look }));
  }

  disc([cx, cy], r, fill, opacity) {
    this.svg.append(drawing("circle", { cx, cy, r, fill, "fill-opacity": opacity }));
  }

  polygon(corners, fill, opacity) {
    this.svg.append(drawing("polygon", { points: corners.flat().map((at) => at.toFixed(1)), fill, "fill-opacity": opacity }));
  }

  within(x, y, width, height, draw) {
    const outer = this.svg;
    this.svg = outer.appendChild(drawing("svg", { x, y, width, height }));
    draw();
    this.svg = outer;
  }

  // A patch behind the words, since editors of SVG differ in how they draw an outline.
  text(words, x, y, size, { isBare } = {}) {
    const patch = { x: x - 1, y: y - 0.85 * size, width: textWidth(words, size) + 2, height: 1.1 * size, rx: 3 };
    if (!isBare) this.svg.append(drawing("rect", { ...patch, fill: "#fff", "fill-opacity": 0.8 }));
    this.svg.append(drawing("text", { x, y, fill: INK, "font-size": size }, words));
  }
}

// A line that ends in a head of some `size`, whose tip stops `gap` short of `to`.
function drawArrow(pen, from, to, style, width, opacity, size, gap) {
  const [x, y] = control(from, to, style.bend);
  const angle = Math.atan2(to[1] - y, to[0] - x);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const at = (back, aside) => [to[0] - (gap + back) * cos - aside * sin, to[1] - (gap + back) * sin + aside * cos];
  pen.line(from, at(size, 0), style, width, opacity);
  pen.polygon([at(0, 0), at(size, 0.42 * size), at(size, -0.42 * size)], style.colour, opacity);
}

// `kind` is one of the styles, or a mark.
function drawSample(pen, kind, x, y) {
  if (kind === DIFFERS) return pen.line([x, y], [x + 24, y], { colour: data.highlight, dashes: [], bend: 0 }, 8, 1);
  if (kind === "leads") return drawArrow(pen, [x, y], [x + 24, y], data.styles.positive, 2, 1, 10, 0);
  const style = data.styles[kind];
  const level = style.bend ? y + 2.5 : y;
  pen.line([x, level], [x + 24, level], { ...style, bend: 1.7 * style.bend }, 2, 1);
}

function sample(kind) {
  if (kind === ALIKE) return "";
  const pen = new SvgPen(24, 12);
  drawSample(pen, kind, 0, 6);
  pen.svg.setAttribute("class", "sample");
  return pen.svg;
}
