// The network's panels in a grid. They share one picture, and so a layout, a scale and a zoom.
// A panel has a `look` that gives an edge's kind, strength and opacity there, and perhaps a `title` and a `note`.
const [HEADING, TITLE_SIZE] = [24, 13];

class Sheet {
  constructor(network, width, height, across = Sheet.bestAcross(network, width, height)) {
    const { panels } = network;
    const [cell, heading] = [[width / across, height / Math.ceil(panels.length / across)], panels[0].title ? HEADING : 0];
    Object.assign(this, { panels, width, height, across, cell, heading });
    this.picture = new Picture(network, cell[0], cell[1] - heading, heading ? 24 : 42);
  }

  static bestAcross(network, width, height) {
    const sheets = network.panels.map((_, at) => new Sheet(network, width, height, at + 1));
    return sheets.reduce((best, sheet) => (sheet.picture.unit > best.picture.unit ? sheet : best)).across;
  }

  // A point of the sheet as one of the picture in whose panel it lies.
  local(x, y) { return [x % this.cell[0], (y % this.cell[1]) - this.heading]; }

  draw(pen) {
    const { panels, picture, across, heading, cell: [width, height] } = this;
    if (!heading) return picture.draw(pen, panels[0].look);
    panels.forEach(({ title, note, look }, at) => {
      const [left, top] = [(at % across) * width, Math.floor(at / across) * height];
      pen.within(left + 1, top + heading, width - 2, picture.height, () => picture.draw(pen, look));
      pen.polygon([[left + 2, top], [left + width - 2, top], [left + width - 2, top + heading], [left + 2, top + heading]], "#eef0f3", 1);
      if (left) pen.line([left, top], [left, top + height], { colour: "#dde1e5", dashes: [], bend: 0 }, 1, 1);
      const words = [`${title} (${note})`, title].find((text) => textWidth(text, TITLE_SIZE) < width - 12) ?? title;
      const size = Math.min(TITLE_SIZE, (width - 12) / textWidth(words, 1));
      pen.text(words, left + (width - textWidth(words, size)) / 2, top + 16.5, size, { isBare: true });
    });
  }
}
