// Moving about the network by mouse, finger and keyboard.
function followPointers(network, onChoice) {
  const [{ canvas }, held] = [network, new Map()];
  let travel = 0;
  const itemUnder = (event) => network.itemAt(event.offsetX, event.offsetY, event.pointerType === "touch" ? 12 : 5);
  // The middle of the pointers that are down, and how far apart two of them are.
  const grip = () => {
    const [[x, y], [otherX, otherY] = [x, y]] = held.values();
    return { x: (x + otherX) / 2, y: (y + otherY) / 2, span: Math.hypot(x - otherX, y - otherY) };
  };

  canvas.onpointerdown = (event) => {
    held.set(event.pointerId, [event.offsetX, event.offsetY]);
    travel = held.size > 1 ? Infinity : 0;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!held.has(event.pointerId)) {
      const hovered = itemUnder(event);
      canvas.style.cursor = hovered ? "pointer" : "";
      canvas.title = !hovered ? "" : hovered.name;
      return hovered === network.hovered || network.update({ hovered });
    }
    const before = grip();
    held.set(event.pointerId, [event.offsetX, event.offsetY]);
    const { x, y, span } = grip();
    travel += Math.hypot(x - before.x, y - before.y);
    if (event.pointerType !== "touch" || network.view.zoom > 1) network.pan(x - before.x, y - before.y);
    if (span && before.span) network.zoomBy(span / before.span, x, y);
  };
  canvas.onpointerup = (event) => {
    if (held.delete(event.pointerId) && travel < 6) {
      network.update({ pinned: itemUnder(event) });
      if (network.pinned) onChoice();
    }
  };
  canvas.onpointerleave = canvas.onpointercancel = (event) => {
    held.delete(event.pointerId);
    network.update({ hovered: null });
  };
  // One finger scrolls the page past a network that is zoomed out, but two must reach it.
  canvas.addEventListener("touchmove", (event) => {
    if (event.touches.length > 1 && event.cancelable) event.preventDefault();
  }, { passive: false });
  canvas.addEventListener("wheel", (event) => {
    if (event.deltaY > 0 && network.view.zoom === 1) return; // Fully zoomed out, the wheel scrolls the page.
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // A pinch on a pad is a slow wheel.
    network.zoomBy(Math.exp(-clamp(pixels, -400, 400) / 400), event.offsetX, event.offsetY);
  }, { passive: false });
}

function followKeys(network, area) {
  const [step, factor] = [60, 1.5];
  const actions = {
    ArrowLeft: () => network.pan(step, 0),
    ArrowRight: () => network.pan(-step, 0),
    ArrowUp: () => network.pan(0, step),
    ArrowDown: () => network.pan(0, -step),
    "+": () => network.zoomBy(factor),
    "=": () => network.zoomBy(factor),
    "-": () => network.zoomBy(1 / factor),
    0: () => network.reset(),
    Escape: () => network.update({ pinned: null }),
  };
  area.onkeydown = (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.startsWith("Arrow") && network.view.zoom === 1) return;
    event.preventDefault();
    actions[event.key]();
  };
  for (const [button, key] of [["#zoom-in", "+"], ["#zoom-out", "-"], ["#zoom-reset", 0]]) find(button).onclick = actions[key];
}
