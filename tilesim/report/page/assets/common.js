// What every view shares: the data, making elements, and the pick. Names are only ever set as text.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);

// Each reason's words and colour, in the order in which they stack.
const REASONS = {
  busy: ["busy", "busy"],
  memory: ["bank conflict", "bank"],
  lock_input: ["no input", "empty"],
  starved: ["starved", "empty"],
  lock_output: ["no room", "full"],
  backpressure: ["back-pressured", "full"],
  lock: ["channel's lock", "lock"],
  stream: ["stream", "stream"],
  cascade: ["cascade", "stream"],
  idle: ["idle", "idle"],
};

const count = (n) => n.toLocaleString("en-US", { maximumFractionDigits: n < 100 ? 2 : 0 });
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${count(n / 1024 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}
const FAMILIES = new Map(Object.entries(data.families));
const family = (name) => FAMILIES.get(name) ?? name;
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((top, item) => Math.max(top, of(item)), -Infinity);
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const copies = (names) => (names.length > 1 ? `${family(names[0])} ×${names.length}` : names[0]);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (text) => html("p", { class: "note" }, text);

// A canvas can't read `light-dark()`, so ask the page what it came to. A change of theme empties the palette.
const palette = new Map();
function colour(name) {
  if (!palette.has(name)) {
    const probe = document.body.appendChild(html("i", { style: `color: var(--${name})` }));
    palette.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return palette.get(name);
}

function showTip(event, text) {
  const tip = $("#tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${below ? event.clientY + 16 : event.clientY - 8 - tip.offsetHeight}px`;
}

// The pick is a set of names of nodes and links. A thing is lit if any of its own names is in the set.
const pick = {
  names: new Set(),
  elements: [],
  listeners: [],
  has(names) {
    return names.some((name) => this.names.has(name));
  },
  set(names, source) {
    const same = names.length === this.names.size && names.every((name) => this.names.has(name));
    this.names = new Set(same ? [] : names);
    this.elements = this.elements.filter(([element]) => element.isConnected);
    const shown = new Set([source?.closest(".scroll")]);
    for (const [element, own] of this.elements) {
      const pane = element.classList.toggle("picked", this.has(own)) && element.closest(".scroll");
      if (pane && !shown.has(pane)) reveal(element, pane);
      shown.add(pane);
    }
    for (const listener of this.listeners) listener(source);
  },
};

// Unless every copy is asked for, one stands for its family: the picked one, or else the one on the critical path.
const critical = new Set(data.firstFrame.map((blame) => blame.name));
function representatives(rows) {
  if ($("#copies").checked) return rows;
  const weight = (row) => sum(row.names, (name) => 4 * pick.names.has(name) + critical.has(name));
  const heavier = (best, row) => (weight(row) > weight(best) ? row : best);
  return [...grouped(rows, (row) => family(row.label)).values()].map((kin) => kin.reduce(heavier));
}

function reveal(element, pane) {
  const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - 24;
  if (inner.left < outer.left || inner.right > outer.right) pane.scrollLeft += inner.left - outer.left - 24;
}

// A click picks `names`. The element is lit by those, and by `related`.
function pickable(element, names, tip, related = []) {
  element.classList.add("pickable");
  filled(element, { tabindex: 0, role: "button", "aria-label": tip }, []);
  element.addEventListener("click", () => pick.set(names, element));
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    pick.set(names, element);
  });
  element.addEventListener("pointermove", (event) => showTip(event, tip));
  element.addEventListener("pointerleave", (event) => showTip(event, ""));
  pick.elements.push([element, [...names, ...related]]);
  element.classList.toggle("picked", pick.has([...names, ...related]));
  return element;
}

// A label, a bar of [share, colour] parts, and a figure.
function barRow(label, parts, figure) {
  const part = ([share, hue]) => html("span", { style: `width: ${100 * share}%; background: var(--${hue})` });
  const bar = html("span", { class: "bar" }, parts.map(part));
  return html("div", { class: "row" }, html("span", {}, label), bar, html("span", {}, figure));
}
