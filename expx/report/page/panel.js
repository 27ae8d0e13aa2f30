// The panel that describes the chosen node or edge. A report defines `introduction`, `aboutNode` and `aboutEdge`.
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

function edgeButton(edge, ...children) {
  return element("button", { className: "name shape", title: `Show ${edge.name}`, onclick: () => choose(edge) }, ...children);
}

const howToMove = () => paragraph("Scroll, pinch or press + and − to zoom. Drag or use the arrow keys to move.");

function describe(item) {
  const panel = find("#detail");
  panel.className = item ? "" : "idle";
  panel.replaceChildren(...(!item ? introduction() : item.links ? aboutNode(item) : aboutEdge(item)));
  panel.scrollTop = 0;
}
