// Every view shares the data, and these ways to make text and elements. Names are only ever set as text.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);

// Each reason has its words and its colour. They stack in this order.
const REASONS = {
  busy: ["busy", "busy"],
  memory: ["bank conflict", "bank"],
  overhead: ["overhead", "overhead"],
  data: ["no input", "empty"],
  starved: ["starved", "empty"],
  room: ["no room", "full"],
  backpressure: ["back-pressured", "full"],
  turn: ["waits its turn", "lock"],
  stream: ["stream", "stream"],
  cascade: ["cascade", "stream"],
  idle: ["idle", "idle"],
};

const count = (n) => n.toLocaleString("en-US", { maximumFractionDigits: n < 100 ? 2 : 0 });
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const ofRun = (cycles) => percent(cycles / Math.max(1, data.cycles));
function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${count(n / 1024 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}
const FAMILIES = new Map(Object.entries(data.families));
const family = (name) => FAMILIES.get(name) ?? name;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((top, item) => Math.max(top, of(item)), -Infinity);
const least = (items, of) => items.reduce((best, item) => (of(item) < of(best) ? item : best));
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const copies = (names) => (names.length > 1 ? `${family(names[0])} ×${names.length}` : names[0]);
const grouped = Map.groupBy;
const folded = (names) => [...grouped(names, family).values()].map(copies).join(", ");
const bare = (text) => text.replaceAll("`", "");
const lines = (...texts) => texts.flat().filter(Boolean).join("\n");

const font = (size, bold) => `${bold ? 600 : 400} ${size}px system-ui, sans-serif`;
const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text, style) {
  ruler.font = style;
  return ruler.measureText(text).width;
}

// Names tend to differ at their ends, so a long one loses its middle.
function fitted(text, width, style) {
  const letters = [...text];
  const index = text.match(/\[[\d,]+]$/)?.[0].length ?? 0; // Part of an index would read as another.
  const shortened = (kept, end = Math.max((kept + 1) >> 1, index)) =>
    `${letters.slice(0, Math.max(0, kept - end)).join("")}…${letters.slice(-end).join("")}`;
  if (textWidth(text, style) <= width) return text;
  let kept = Math.min(letters.length - 1, Math.ceil(width / 4));
  while (kept > 1 && textWidth(shortened(kept), style) > width) kept--;
  return shortened(kept);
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
const marked = (text) => text.split("`").map((part, n) => (n % 2 ? html("code", {}, part) : part));

// A name that is too long for its place is cut short before its last letters, so that those stay in sight.
function elastic(text) {
  const letters = [...text];
  const cut = Math.max(letters.length - 10, letters.length >> 1);
  const [head, tail] = [letters.slice(0, cut).join(""), letters.slice(cut).join("")];
  const style = `max-width: calc(100% - ${Math.ceil(textWidth(tail, font(13)))}px)`;
  return html("span", { class: "elastic" }, html("span", { style }, head), html("span", {}, tail));
}

// A bar has [share, colour] parts.
function bar(parts) {
  const part = ([share, hue]) => html("span", { style: `width: ${100 * share}%; background: var(--${hue})` });
  return html("span", { class: "bar" }, parts.map(part));
}
const barRow = (label, parts, figure) => html("div", { class: "row" }, elastic(label), bar(parts), html("span", {}, figure));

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

// The address keeps what the reader has chosen, so that a reload or a link shows the same.
const saved = {
  values: new URLSearchParams(location.hash.slice(1)),
  set(key, ...values) {
    this.values.delete(key);
    for (const value of values) this.values.append(key, value);
    clearTimeout(this.timer); // Browsers limit how often the address may change.
    this.timer = setTimeout(() => history.replaceState(null, "", `#${this.values}`), 100);
  },
};
