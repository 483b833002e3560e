// What is picked in one view is lit in all. The pointer and the keyboard both pick, and both show details.

// The pick is a set of names of nodes and links. A thing is lit if any of its own names is in the set.
const pick = {
  names: new Set(saved.values.getAll("pick")),
  elements: [],
  listeners: [],
  has(names) {
    return names.some((name) => this.names.has(name));
  },
  set(names, source) {
    this.names = new Set(names);
    saved.set("pick", ...this.names);
    distances = null;
    this.elements = this.elements.filter(([element]) => element.isConnected);
    for (const [element, own] of this.elements) element.classList.toggle("picked", this.has(own));
    for (const listener of this.listeners) listener(source);
    for (const pane of document.querySelectorAll(".scroll")) {
      const first = pane.querySelector(".picked:not([hidden])");
      if (first && !pane.contains(source ?? null)) reveal(first, pane);
    }
    placeTabStops();
  },
};

function reveal(element, pane) {
  const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (inner.top < outer.top + 24 || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - 48;
  if (inner.left < outer.left || inner.right > outer.right) pane.scrollLeft += inner.left - outer.left - 24;
}

// These are the steps along the graph to each name: from the pick, or else from the cause of a deadlock or the bottleneck.
let distances = null;
function measureDistances() {
  const pairs = data.flows.flatMap(({ source, link, target }) => (link ? [[source, link], [link, target]] : [[source, target]]));
  const neighbours = grouped(pairs.flatMap(([a, b]) => [[a, b], [b, a]]), ([from]) => from);
  const path = data.steady.length ? data.steady : data.firstFrame;
  // Of tied copies, the timeline marks the path on the one that the first frame goes through.
  const first = new Set(data.firstFrame.map((blame) => blame.name));
  const bottleneck = path.length ? [least(path, (blame) => -blame.share - 1e-6 * first.has(blame.name)).name] : [];
  const otherwise = data.stuck?.cause.flatMap((hop) => hop.names) ?? bottleneck;
  const found = new Map([...(pick.names.size ? pick.names : otherwise)].map((name) => [name, 0]));
  for (const [name, steps] of found) {
    for (const [, next] of neighbours.get(name) ?? []) if (!found.has(next)) found.set(next, steps + 1);
  }
  return found;
}

// Unless every copy is asked for, the nearest one stands for its family. In a ranking with no pick, the first does.
function representatives(rows, ranked = false) {
  if ($("#copies").checked) return rows;
  distances ??= measureDistances();
  const distance = (row) => (ranked && !pick.names.size ? 0 : 1) * sum(row.names, (name) => distances.get(name) ?? distances.size);
  return [...grouped(rows, (row) => family(row.label)).values()].map((kin) => least(kin, distance));
}

// Each row has a `label`, `names` and an `element`, which is hidden unless it stands for its family.
function keepFolded(rows, { ranked, wanted = () => true } = {}) {
  const fold = () => {
    const shown = new Set(representatives(rows.filter(wanted), ranked));
    for (const row of rows) row.element.hidden = !shown.has(row);
    placeTabStops();
  };
  pick.listeners.push(fold);
  $("#copies").addEventListener("change", fold);
  fold();
  return fold;
}

function showTip(text, x, top, bottom = top) {
  const tip = $("#tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const below = bottom + 12 + tip.offsetHeight < innerHeight;
  tip.style.left = `${clamp(x + 12, 0, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${below ? bottom + 12 : top - 8 - tip.offsetHeight}px`;
}

// A click, Enter or Space picks `names`. The element is lit by those, and by `related`.
function pickable(element, names, tip, related = []) {
  element.classList.add("pickable");
  filled(element, { tabindex: -1, "aria-label": tip, ...(element.tagName === "TR" ? {} : { role: "button" }) }, []);
  element.addEventListener("click", () => pick.set(names, element));
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") pick.set(names, element);
    else if (!moveFocus(element, event)) return;
    event.preventDefault();
  });
  element.addEventListener("pointermove", (event) => showTip(tip, event.clientX, event.clientY + 4));
  for (const type of ["pointerleave", "blur"]) element.addEventListener(type, () => showTip(""));
  element.addEventListener("focus", () => makeTabStop(element));
  pick.elements.push([element, [...names, ...related]]);
  element.classList.toggle("picked", pick.has([...names, ...related]));
  return element;
}

// The details of what the keyboard has reached follow it as the page scrolls.
function showFocusedTip() {
  const element = document.activeElement;
  if (!element?.matches(".pickable:focus-visible")) return;
  const box = element.getBoundingClientRect();
  showTip(box.bottom > 0 && box.top < innerHeight && element.getAttribute("aria-label"), box.left, box.top, box.bottom);
}
addEventListener("focusin", showFocusedTip);
addEventListener("scroll", showFocusedTip, true);

// A section is one stop for the Tab key, and the arrows move within it. Boxes come before the lines between them.
const reachable = (section) =>
  [":not(.edge, .route)", ":is(.edge, .route)"].flatMap((kind) => [...section.querySelectorAll(`.pickable${kind}:not([hidden])`)]);

function makeTabStop(element) {
  for (const old of element.closest("section").querySelectorAll('.pickable[tabindex="0"]')) old.tabIndex = -1;
  element.tabIndex = 0;
}

function placeTabStops() {
  for (const section of document.querySelectorAll("section")) {
    const first = !section.querySelector('.pickable[tabindex="0"]:not([hidden])') && reachable(section)[0];
    if (first) makeTabStop(first);
  }
}

function moveFocus(element, { key, altKey, ctrlKey, metaKey }) {
  const all = reachable(element.closest("section"));
  const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -all.length, End: all.length }[key];
  const down = { ArrowUp: -1, ArrowDown: 1 }[key];
  if ((!step && !down) || altKey || ctrlKey || metaKey) return false;
  const inOrder = all[clamp(all.indexOf(element) + (step ?? down), 0, all.length - 1)];
  ((down && nearestAboveOrBelow(element, all, down)) || inOrder).focus();
  return true;
}

function nearestAboveOrBelow(element, all, down) {
  const centre = ({ x, y, width, height }) => [x + width / 2, y + height / 2];
  const [x, y] = centre(element.getBoundingClientRect());
  const others = all.filter((other) => !other.matches(".edge, .route")).map((other) => [other, ...centre(other.getBoundingClientRect())]);
  const beyond = others.filter(([, , top]) => down * (top - y) > 4);
  return beyond.length && least(beyond, ([, left, top]) => Math.abs(top - y) + Math.abs(left - x) / 4)[0];
}
