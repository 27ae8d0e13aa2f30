// Files that the page saves, and the picture that it prints.
const [PLATE_WIDTH, PLATE_HEIGHT, SHEET_WIDTH, PNG_DENSITY, KEY_LEADING, MOST_KEY_ROWS] = [780, 700, 1120, 3, 19, 24];

function saveFile(name, content) {
  const link = element("a", { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// Text that a spreadsheet would run as a formula gets a leading apostrophe.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^'*(\s*[=+\-@]|[\t\r])/.test(value) && !Number.isFinite(Number(value)) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveTable(name, fields, items) {
  const rows = [Object.keys(fields), ...items.map((item) => Object.values(fields).map((field) => field(item)))];
  const lines = rows.map((cells) => `${cells.map(csvCell).join(",")}\n`);
  saveFile(`${name}.csv`, new Blob(["\ufeff", ...lines], { type: "text/csv" })); // The mark tells Excel that it is UTF-8.
}

function nodeKey() {
  const more = data.key.length - MOST_KEY_ROWS;
  return more > 1 ? [...data.key.slice(0, MOST_KEY_ROWS), [`and ${more} more`, "#fff"]] : data.key;
}

// The network as it is now zoomed and filtered, in a frame that does not depend on the window, beside its key.
function drawPlate(network, newPen) {
  const { shown, edges } = network;
  const kinds = KINDS.filter((kind) => kind !== ALIKE && shown.some((edge) => isOfKind(edge, kind)));
  const rows = [
    ...nodeKey().map(([name, colour]) => [name, (pen, x, y) => pen.disc([x + 12, y], 5, colour, 1)]),
    ...kinds.map((kind) => [kind, (pen, x, y) => drawSample(pen, kind, x, y)]),
    ...(shown.length < edges.length ? [[`${shown.length} of ${edges.length} edges`, () => {}]] : []),
  ];
  const keyWidth = Math.ceil(Math.max(0, ...rows.map(([name]) => textWidth(name, TEXT) + 50)));
  const across = Math.ceil(Math.sqrt(network.panels.length));
  const down = Math.ceil(network.panels.length / across);
  // More panels are smaller ones: on a wider sheet the words would print too small.
  const [width, height] = across > 1 ? [SHEET_WIDTH, Math.round((SHEET_WIDTH * down) / across)] : [PLATE_WIDTH, PLATE_HEIGHT];
  const pen = newPen(width + keyWidth, height);
  pen.blank(0, 0, width, height);
  new Sheet(network, width, height, across).draw(pen);
  pen.blank(width, 0, keyWidth, height);
  const leading = Math.min(KEY_LEADING, height / (rows.length + 2));
  rows.forEach(([name, mark], at) => {
    const y = height / 2 + (at - rows.length / 2) * leading;
    mark(pen, width + 8, y);
    pen.text(name, width + 40, y + 4, TEXT);
  });
  return pen;
}

const svgPlate = (network) => drawPlate(network, (width, height) => new SvgPen(width, height)).svg;

function saveSvg(network) {
  saveFile("network.svg", new Blob([new XMLSerializer().serializeToString(svgPlate(network))], { type: "image/svg+xml" }));
}

function savePng(network) {
  const canvas = element("canvas", {});
  drawPlate(network, (width, height) => new CanvasPen(canvas, width, height, PNG_DENSITY));
  canvas.toBlob((content) => saveFile("network.png", content));
}
