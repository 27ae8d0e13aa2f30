// The search, the filters and printing. A report defines its `edges`, `network` and `lists`, and calls `start`.
let wanted = () => true;
const sections = [...document.querySelectorAll("section")];

// Lists change in length, and the section that is being read must stay in view.
function refill() {
  const below = find("nav").getBoundingClientRect().bottom;
  const section = sections.findLast((each) => each.getBoundingClientRect().top < innerHeight / 3) ?? sections[0];
  const before = section.getBoundingClientRect().top;
  for (const list of lists) list.fill();
  if (section !== sections[0]) scrollBy(0, section.getBoundingClientRect().top - Math.max(before, below));
}

// A whole name finds that column alone, unless the reader asks for the `longer` ones that contain it too.
function search(longer = false) {
  const typed = find("#search").value.trim();
  const query = typed.toLowerCase();
  const tests = [(name) => name === typed, (name) => name.toLowerCase() === query, (name) => name.toLowerCase().includes(query)];
  wanted = tests.find((test) => query && !longer && data.columns.some(([name]) => test(name))) ?? tests[2];
  const matches = network.byDegree.filter((node) => wanted(node.name));
  const others = nodes.filter((node) => tests[2](node.name)).length - matches.length;
  find("#found").textContent = query ? `${counted(matches.length, "node")} found` : "";
  Object.assign(find("#widen"), { hidden: !others, textContent: `Also show ${others.toLocaleString("en")} that contain it` });
  document.body.classList.toggle("searching", query !== "");
  network.update({ matches: query ? new Set(matches) : null, pinned: null });
  if (query && matches.length === 1) network.reveal(matches[0]);
  refill();
  return matches;
}

function filter() {
  const [hidden, weakest] = [[...document.querySelectorAll("#kinds input:not(:checked)")].map((box) => box.value), +find("#weakest").value];
  const isTicked = (edge) => !hidden.includes(edge.mark) && edge.kinds.some((kind) => !hidden.includes(kind));
  find("#threshold output").textContent = weakest.toFixed(2);
  network.update({ shown: edges.filter((edge) => isTicked(edge) && edge.weight >= weakest) });
  for (const list of lists) list.fill();
}

function start() {
  for (const kind of KINDS) {
    const count = edges.filter((edge) => isOfKind(edge, kind)).length;
    const box = element("input", { type: "checkbox", checked: true, value: kind, onchange: filter });
    if (count) find("#kinds").append(element("label", {}, box, sample(kind), `${kind} (${count.toLocaleString("en")})`));
  }
  Object.assign(find("#weakest"), { step: 0.01, max: edges.reduce((most, edge) => Math.max(most, edge.weight), 0), value: 0, oninput: filter });
  find("#filters").hidden = !edges.length;
  find("#key").append(...nodeKey().map(([name, colour]) => element("span", {}, dot(colour), name)));
  find("#links").append(...sections.map((section) => element("a", { href: `#${section.id}` }, section.dataset.title)));

  find("#search").oninput = () => search();
  find("#search").onkeydown = (event) => {
    if (event.key !== "Enter" || !network.matches?.size) return;
    event.preventDefault();
    choose([...network.matches][0]);
  };
  find("#widen").onclick = () => {
    search(true);
    find("#search").focus();
  };
  find("#save-svg").onclick = () => saveSvg(network);
  find("#save-png").onclick = () => savePng(network);
  followPointers(network, showPanel);
  followKeys(network, find("#stage"));

  addEventListener("beforeprint", () => {
    find("#printed").replaceChildren(svgPlate(network));
    for (const list of lists) list.fill(Infinity);
  });
  addEventListener("afterprint", () => {
    find("#printed").replaceChildren();
    for (const list of lists) list.fill();
  });
  describe(null);
  filter();
}
