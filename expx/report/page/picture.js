// The network in a frame of some size: where things stand in it, and how they are drawn.
const [TEXT, MOST_MARKS_NAMED] = [12, 30];
const SIDES = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];

class Picture {
  // `rim` is kept clear above and below, for names and buttons.
  constructor(network, width, height, rim) {
    Object.assign(this, { network, width, height, rim });
    const { reach, nodes } = network;
    const margin = nodes.length <= 120 ? Math.min(width / 9, 70) : 15;
    this.unit = Math.max(1, Math.min((width / 2 - margin) / reach[0], (height / 2 - rim) / reach[1]));
  }

  get scale() { return this.unit * this.network.view.zoom; }
  get radius() { return clamp(this.network.girth * this.scale, 1.5, this.width < 480 ? 6 : 8); }

  place(node) {
    const { view } = this.network;
    return [this.width / 2 + (node.x - view.x) * this.scale, this.height / 2 - Math.max(0, this.rim - 34) - (node.y - view.y) * this.scale];
  }

  // An arrow stands a little to one side, more for a longer lag, so that it hides no other line of its pair.
  ends(edge) {
    const [from, to] = [this.place(edge.source), this.place(edge.target)];
    const aside = (0.6 * this.radius * edge.lag) / (Math.hypot(to[0] - from[0], to[1] - from[1]) || 1);
    return [from, to].map(([x, y]) => [x + aside * (to[1] - from[1]), y - aside * (to[0] - from[0])]);
  }

  // The point at a share `t` of the way along an edge.
  along(edge, t) {
    const [from, to] = this.ends(edge);
    const middle = control(from, to, data.styles[edge.kind].bend);
    return [0, 1].map((axis) => (1 - t) ** 2 * from[axis] + 2 * t * (1 - t) * middle[axis] + t ** 2 * to[axis]);
  }

  nodeAt(x, y, slack) {
    return nearest(this.network.nodes, this.radius + slack, (node) => {
      const [left, top] = this.place(node);
      return Math.hypot(left - x, top - y);
    });
  }

  // Where edges cross, the one that is easier to see is more likely to be meant.
  edgeAt(x, y, edges, slack) {
    return nearest(edges, slack + 3, (edge) => {
      const [[fromX, fromY], [toX, toY]] = this.ends(edge);
      const t = ((x - fromX) * (toX - fromX) + (y - fromY) * (toY - fromY)) / ((toX - fromX) ** 2 + (toY - fromY) ** 2);
      const [left, top] = this.along(edge, clamp(t, 0, 1));
      return Math.hypot(left - x, top - y) + 3 * (1 - edge.strength);
    });
  }

  draw(pen, look) {
    const { network, radius } = this;
    const [lit, litEdges] = [network.litNodes, network.litEdges];
    const isSmall = network.nodes.length <= 40;
    const marked = network.shown.filter(({ mark }) => mark === DIFFERS);
    const dimmed = !lit ? 1 : isSmall && network.focus?.source ? 0.65 : 0.3; // One heavy edge stands out in a small graph.
    const closeness = Math.sqrt(network.view.zoom * network.edges.length / (network.shown.length || 1));
    const glow = marked.length > network.edges.length / 4 ? 0.45 : 1; // Many halos would outshine the edges in them.
    for (const edge of marked) this.drawHalo(pen, edge, glow * (!lit || litEdges.includes(edge) ? 1 : dimmed));
    const stroke = (edge, extra, opacity) => this.drawEdge(pen, edge, look(edge), extra, opacity);
    for (const edge of [...network.shown].reverse()) stroke(edge, 0, Math.min(0.9, look(edge).opacity * closeness) * dimmed);
    // Between panels the widths are what is compared, so they stay true.
    const emphasis = network.panels[0].title ? 0.3 : litEdges.length === 1 ? 1.5 : 0.5;
    for (const edge of litEdges) stroke(edge, emphasis, 0.6 + 0.4 * look(edge).strength);
    if (network.hovered?.source) stroke(network.hovered, 2, 1);
    for (const node of network.nodes) {
      const size = (lit?.has(node) ? Math.max(radius, 3.5) : radius) + (node === network.focus ? 2 : 0);
      if (this.holds(node, size)) pen.disc(this.place(node), size, node.colour, lit?.has(node) ? 1 : dimmed);
    }
    // In a crowd, other names would hide the few edges that are marked.
    const isCrowded = !lit && !isSmall && radius < 7;
    const first = lit ?? new Set(marked.flatMap(({ source, target }) => [source, target]));
    const rest = isSmall || (!lit && !(isCrowded && first.size)) ? network.byDegree : [];
    this.drawNames(pen, new Set([...first, ...rest]), isCrowded && (!first.size || first.size > MOST_MARKS_NAMED));
  }

  // Small nodes may touch and so hide their edge, and then the halo surrounds them too.
  drawHalo(pen, edge, opacity) {
    const [ends, style] = [this.ends(edge), { ...data.styles[edge.kind], colour: data.highlight, dashes: [] }];
    pen.line(...ends, style, 9, opacity);
    if (this.radius < 7 && this.network.nodes.length > 40) for (const end of ends) pen.disc(end, this.radius + 4, data.highlight, opacity);
  }

  holds(node, margin) {
    const [left, top] = this.place(node);
    return left > -margin && left < this.width + margin && top > -margin && top < this.height + margin;
  }

  drawEdge(pen, edge, { kind, strength }, extra, opacity) {
    const width = (0.7 + 2.5 * strength) * Math.max(0.45, this.radius / 8) + extra;
    const stroke = [...this.ends(edge), data.styles[kind], width, opacity];
    if (edge.lag) drawArrow(pen, ...stroke, this.radius + 2 * width, this.radius);
    else pen.line(...stroke);
  }

  // Earlier nodes have first claim on the room. Among crowded nodes, names keep apart so as to hide few of them.
  drawNames(pen, nodes, sparingly) {
    const [gap, visible] = [sparingly ? 36 : 1, [...nodes].filter((node) => this.holds(node, 0))];
    const size = this.width < 480 ? TEXT - 2 : TEXT;
    const overlap = (a, b, room) => Math.abs(a.x - b.x) < a.wide + b.wide + room && Math.abs(a.y - b.y) < a.high + b.high + room;
    const discs = (sparingly || visible.length > 300 ? [] : visible).map((node) => {
      const [x, y] = this.place(node);
      return { x, y, wide: 0.7 * this.radius, high: 0.7 * this.radius };
    });
    const taken = [];
    for (const node of visible) {
      const [[left, top], lines] = [this.place(node), node.label.split("\n")];
      const [wide, high] = [Math.max(...lines.map((line) => textWidth(line, size))) / 2, (lines.length * (size + 1)) / 2];
      const free = (sparingly ? SIDES.slice(0, 1) : clearSides(node)).map(([right, down]) => {
        const apart = (this.radius + 2) / Math.hypot(right, down);
        const x = clamp(left + right * (wide + apart), wide + 1, this.width - wide - 1);
        return { x, y: clamp(top + down * (high + apart), high, this.height - high), wide, high };
      }).filter((box) => !taken.some((other) => overlap(box, other, gap)));
      const box = free.find((spot) => !discs.some((disc) => overlap(spot, disc, 0))) ?? (this.width < 480 ? null : free[0]);
      if (!box) continue;
      taken.push(box);
      if (sparingly) pen.blank(box.x - wide - 2, box.y - high, 2 * wide + 4, 2 * high);
      lines.forEach((line, at) => {
        pen.text(line, box.x - textWidth(line, size) / 2, box.y - high + (at + 0.8) * (size + 1), size);
      });
    }
  }
}

// The sides of a node, starting with the one where a name would cover the least of its edges.
function clearSides(node) {
  const cover = ([right, down]) => node.links.reduce((sum, [other, edge]) => {
    const turn = Math.atan2(node.y - other.y, other.x - node.x) - Math.atan2(down, right);
    return sum + edge.strength ** 2 * Math.max(0, Math.cos(turn) - 0.2) ** 2;
  }, right && down ? 0.05 : 0);
  return (node.sides ??= [...SIDES].sort((a, b) => cover(a) - cover(b)));
}

function nearest(items, within, distanceTo) {
  let [found, least] = [null, within];
  for (const item of items) {
    const distance = distanceTo(item);
    if (distance < least) [found, least] = [item, distance];
  }
  return found;
}
