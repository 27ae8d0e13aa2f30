// What the reader has chosen and is looking at, kept drawn on a canvas, which stays quick with thousands of nodes.
// Each node has `links`: [other node, edge]. `hovered` and `pinned` are each a node, an edge or null.
class Network {
  constructor(canvas, nodes, edges, onFocus, panels = [{ look: (edge) => edge }]) {
    Object.assign(this, { canvas, nodes, edges, onFocus, panels, shown: edges, hovered: null, pinned: null, matches: null });
    this.byDegree = [...nodes].sort((a, b) => b.links.length - a.links.length);
    this.reach = ["x", "y"].map((axis) => nodes.reduce((far, node) => Math.max(far, Math.abs(node[axis])), 0.3));
    // A node's radius in the layout's units. In a large graph, neighbours leave room for the edge between them.
    this.girth = Math.min(0.42 / Math.sqrt(nodes.length), nodes.length > 120 ? 0.34 * data.spacing : 1);
    this.view = { x: 0, y: 0, zoom: 1 };
    this.measure();
    new ResizeObserver(() => this.measure()).observe(canvas);
  }

  measure() {
    const { clientWidth, clientHeight } = this.canvas;
    if (this.sheet && !clientWidth) return; // It is hidden in a print.
    this.sheet = new Sheet(this, clientWidth, clientHeight);
    this.draw();
  }

  draw() {
    const { canvas, sheet } = this;
    canvas.classList.toggle("zoomed", this.view.zoom > 1);
    sheet.draw(new CanvasPen(canvas, sheet.width, sheet.height, devicePixelRatio));
  }

  get picture() { return this.sheet.picture; }

  // A passing pointer never takes the place of what was chosen.
  get focus() { return this.pinned ?? (this.hovered?.links ? this.hovered : null); }

  get litEdges() {
    const { focus } = this;
    if (!focus?.links) return focus ? [focus] : [];
    return this.shown.filter((edge) => edge.source === focus || edge.target === focus);
  }

  get litNodes() {
    const { focus } = this;
    if (!focus) return this.matches;
    return new Set([...(focus.links ? [focus] : []), ...this.litEdges.flatMap((edge) => [edge.source, edge.target])]);
  }

  place(node) { return this.picture.place(node); }

  itemAt(left, top, slack) {
    const [{ picture }, [x, y]] = [this, this.sheet.local(left, top)];
    // Crowded nodes leave no room between them, so a lit edge goes before all but a direct hit.
    return picture.nodeAt(x, y, 2) ?? picture.edgeAt(x, y, this.pinned ? this.litEdges : [], slack)
      ?? picture.nodeAt(x, y, slack) ?? picture.edgeAt(x, y, this.shown, slack);
  }

  pan(right, down) {
    const { view, reach, picture } = this;
    view.x = clamp(view.x - right / picture.scale, -reach[0], reach[0]);
    view.y = clamp(view.y + down / picture.scale, -reach[1], reach[1]);
    this.update();
  }

  // What lies under the point of the canvas, or else in the middle, stays where it is.
  zoomBy(factor, ...point) {
    const [x, y] = point.length ? this.sheet.local(...point) : [this.picture.width / 2, this.picture.height / 2];
    const [[left, top], before] = [this.place(this.view), this.picture.scale];
    this.view.zoom = clamp(this.view.zoom * factor, 1, 80);
    const growth = this.picture.scale / before - 1;
    this.pan((left - x) * growth, (top - y) * growth);
  }

  reset() {
    this.update({ view: { x: 0, y: 0, zoom: 1 }, pinned: null });
  }

  // Pin a node or an edge, and come as close as leaves its neighbours in view.
  reveal(item) {
    const { width, height, unit } = this.picture;
    const group = item.links ? [item, ...item.links.map(([other]) => other)] : [item.source, item.target];
    const [[x, wide], [y, high]] = ["x", "y"].map((axis) => {
      const [low, top] = [Math.min, Math.max].map((end) => end(...group.map((member) => member[axis])));
      return [(low + top) / 2, (top - low) * unit];
    });
    const zoom = Math.min(this.nodes.length > 120 ? 10 / (this.girth * unit) : 1, (width - 90) / wide, (height - 100) / high);
    this.update({ view: zoom > 1 ? { x, y, zoom } : { x: 0, y: 0, zoom: 1 }, pinned: item, hovered: null });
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
}
