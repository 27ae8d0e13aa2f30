// The network on a canvas, which stays quick with thousands of nodes. Each node has `links`: [other node, edge].
class Network {
  constructor(canvas, nodes, edges, onFocus) {
    Object.assign(this, { canvas, nodes, edges, onFocus, hovered: null, pinned: null, matches: null });
    this.byDegree = [...nodes].sort((a, b) => b.links.length - a.links.length);
    this.heavy = edges.length ? edges[Math.floor(0.05 * edges.length)].weight || 1 : 1;
    this.reach = ["x", "y"].map((axis) => nodes.reduce((far, node) => Math.max(far, Math.abs(node[axis])), 0.3));
    this.view = { x: 0, y: 0, zoom: 1 };
    this.measure();
    new ResizeObserver(() => this.measure()).observe(canvas);
    this.listen();
  }

  measure() {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    this.unit = Math.min((this.width / 2 - 45) / this.reach[0], (this.height / 2 - 35) / this.reach[1]);
    this.draw();
  }

  get scale() { return this.unit * this.view.zoom; }
  get radius() { return Math.min(8, Math.max(1.5, (0.42 * this.scale) / Math.sqrt(this.nodes.length))); }
  get focus() { return this.hovered ?? this.pinned; }

  place(node) {
    return [this.width / 2 + (node.x - this.view.x) * this.scale, this.height / 2 - (node.y - this.view.y) * this.scale];
  }

  nodeAt(x, y) {
    let [nearest, least] = [null, this.radius + 6];
    for (const node of this.nodes) {
      const [left, top] = this.place(node);
      const distance = Math.hypot(left - x, top - y);
      if (distance < least) [nearest, least] = [node, distance];
    }
    return nearest;
  }

  pan(right, down) {
    this.view.x -= right / this.scale;
    this.view.y += down / this.scale;
  }

  // The point under (x, y) stays where it is.
  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.view.zoom = Math.min(80, Math.max(1, this.view.zoom * factor));
    this.pan(x - this.width / 2, y - this.height / 2);
    this.update();
  }

  reset() {
    this.view = { x: 0, y: 0, zoom: 1 };
    this.update({ pinned: null });
  }

  // Pin a node, and come as close as leaves its neighbours in view.
  reveal(node) {
    const group = [node, ...node.links.map(([other]) => other)];
    const [[x, wide], [y, high]] = ["x", "y"].map((axis) => {
      const [low, top] = [Math.min, Math.max].map((end) => end(...group.map((member) => member[axis])));
      return [(low + top) / 2, (top - low) * this.unit];
    });
    const zoom = Math.min(Math.sqrt(this.nodes.length / 150), (this.width - 90) / wide, (this.height - 70) / high);
    this.view = zoom > 1 ? { x, y, zoom } : { x: 0, y: 0, zoom: 1 };
    this.update({ pinned: node, hovered: null });
  }

  update(changes = {}) {
    const before = this.focus;
    Object.assign(this, changes);
    if (this.focus !== before) this.onFocus(this.focus);
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  listen() {
    const { canvas } = this;
    let drag = null;
    canvas.onpointerdown = (event) => {
      drag = { x: event.clientX, y: event.clientY, travel: 0 };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (drag) {
        const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
        drag = { x: event.clientX, y: event.clientY, travel: drag.travel + Math.hypot(right, down) };
        this.pan(right, down);
        return this.update();
      }
      const hovered = this.nodeAt(event.offsetX, event.offsetY);
      canvas.style.cursor = hovered ? "pointer" : "";
      if (hovered !== this.hovered) this.update({ hovered });
    };
    canvas.onpointerup = (event) => {
      if (drag && drag.travel < 4) this.update({ pinned: this.nodeAt(event.offsetX, event.offsetY) });
      drag = null;
    };
    canvas.onpointerleave = canvas.onpointercancel = () => {
      drag = null;
      this.update({ hovered: null });
    };
    canvas.addEventListener("wheel", (event) => {
      if (event.deltaY > 0 && this.view.zoom === 1) return; // Fully zoomed out, the wheel scrolls the page.
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoomBy(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
    }, { passive: false });
  }

  draw() {
    const pen = this.canvas.getContext("2d");
    const { focus, radius } = this;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    const lit = focus ? new Set([focus, ...focus.links.map(([other]) => other)]) : this.matches;
    const crowding = Math.min(1, Math.max(0.25, (14 * this.view.zoom) / Math.sqrt(this.edges.length)));
    this.drawEdges(pen, this.edges, lit ? 0.22 * crowding : crowding);
    if (focus) this.drawEdges(pen, focus.links.map(([, edge]) => edge), 1.8);
    pen.setLineDash([]);
    for (const node of this.nodes) {
      const isLit = lit?.has(node);
      pen.globalAlpha = !lit || isLit ? 1 : 0.2;
      pen.beginPath();
      pen.arc(...this.place(node), (isLit ? Math.max(radius, 3.5) : radius) + (node === focus ? 2 : 0), 0, 2 * Math.PI);
      pen.fillStyle = node.colour;
      pen.fill();
    }
    pen.globalAlpha = 1;
    this.drawNames(pen, lit ? [...lit] : this.byDegree, !lit && radius < 7);
  }

  drawEdges(pen, edges, opacity) {
    for (const edge of edges) {
      const strength = Math.min(1, edge.weight / this.heavy);
      pen.globalAlpha = Math.min(1, opacity * (0.25 + 0.55 * strength));
      pen.lineWidth = (0.7 + 1.8 * strength) * Math.max(0.5, this.radius / 8);
      pen.strokeStyle = ["#c2451e", "#7b4fc0", "#56606b"][edge.sign + 1];
      pen.setLineDash(edge.sign < 0 ? [5, 3] : []);
      pen.beginPath();
      pen.moveTo(...this.place(edge.source));
      pen.lineTo(...this.place(edge.target));
      pen.stroke();
    }
  }

  // Earlier nodes have first claim on the room. Among crowded nodes, names keep apart so as to hide few of them.
  drawNames(pen, nodes, sparingly) {
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    Object.assign(pen, { lineWidth: 3.5, lineJoin: "round", strokeStyle: "#fff", fillStyle: "#22262a" });
    const [taken, gap, lift] = [[], sparingly ? 42 : 2, this.radius + 9];
    for (const node of nodes) {
      const [left, top] = this.place(node);
      if (left < 0 || left > this.width || top < 0 || top > this.height) continue;
      const text = node.name.length > 28 ? `${node.name.slice(0, 13)}…${node.name.slice(-14)}` : node.name;
      const half = (node.textWidth ??= pen.measureText(text).width) / 2;
      const x = Math.min(this.width - half, Math.max(half, left));
      const isFree = (y) => !taken.some((box) => Math.abs(box.x - x) < box.half + half + gap && Math.abs(box.y - y) < 12 + gap);
      const y = (sparingly ? [top - lift] : [top - lift, top + lift]).find(isFree);
      if (y === undefined) continue;
      taken.push({ x, y, half });
      if (sparingly) {
        pen.clearRect(x - half - 2, y - 7, 2 * half + 4, 14);
      } else {
        pen.strokeText(text, x, y);
      }
      pen.fillText(text, x, y);
    }
  }
}
