// Layers that take turns: each one's share of the time, and its place under the roofline.

// The words and the colour of what bounds a layer.
const LAYER_BOUNDS = {
  compute: ["the cores", "busy"],
  dram: ["DRAM", "empty"],
  stream: ["a stream", "stream"],
  changeover: ["changing over", "full"],
  latency: ["latency", "lock"],
};
const ROOF = { width: 560, height: 340, left: 58, right: 14, top: 14, bottom: 38 };

function drawLayers(section) {
  section.hidden = !data.roofline;
  if (!data.roofline) return;
  $("#graph").hidden = true; // every layer has the same streams, so their totals would say nothing about any
  const { layers, clock } = data.roofline;
  const total = sum(layers, (layer) => layer.cycles);
  const rows = [...grouped(layers, (layer) => layer.family).values()].map((kin) => {
    const [cycles, macs, moved] = ["cycles", "macs", "dram_bytes"].map((key) => sum(kin, (layer) => layer[key]));
    const longest = kin.reduce((best, layer) => (layer.cycles > best.cycles ? layer : best));
    const label = kin.length > 1 ? `${longest.family} ×${kin.length}` : longest.name;
    const [words, hue] = LAYER_BOUNDS[longest.bound];
    const use = macs ? `${percent(macs / cycles / data.roofline.macs_per_cycle)} of the peak MACs, ` : "";
    const tip =
      `${label}: ${longest.kind}, ${longest.shape.join("×")}\n` +
      `${count((1e6 * cycles) / clock)} µs, bound by ${words}\n${use}${bytes(moved)} of DRAM traffic`;
    return { label, names: [longest.family], cycles, macs, moved, hue, tip, share: cycles / total };
  });
  const widest = most(rows, (row) => row.share);
  for (const row of rows) {
    const bar = barRow(row.label, [[row.share / widest, row.hue]], percent(row.share));
    section.querySelector(".scroll").append(pickable(bar, row.names, row.tip));
  }
  const products = rows.filter((row) => row.macs).sort((a, b) => b.share - a.share);
  section.querySelector(".plot").append(products.length ? roofline(products) : note("No layer multiplies."));
  for (const [words, hue] of Object.values(LAYER_BOUNDS)) {
    section.querySelector(".bounds").append(html("span", {}, html("i", { style: `background: var(--${hue})` }), words));
  }
}

// A logarithmic axis covers the values in whole powers of ten, and runs between two pixels.
function decades(values, from, to) {
  const low = Math.floor(-most(values, (value) => -Math.log10(value)) - 0.05);
  const high = Math.ceil(most(values, Math.log10) + 0.05);
  const ticks = Array.from({ length: high - low + 1 }, (_, n) => 10 ** (low + n));
  return [(value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low), ticks];
}

function roofline(rows) {
  const { macs_per_cycle: peak, dram_bytes_per_cycle: bandwidth, clock } = data.roofline;
  const { width, height, left, right, top, bottom } = ROOF;
  const [intensity, rate] = [(row) => row.macs / row.moved, (row) => (row.macs / row.cycles) * (clock / 1e9)];
  const [ridge, roof, floor] = [peak / bandwidth, (peak * clock) / 1e9, height - bottom];
  const [x, across] = decades([ridge, ...rows.map(intensity)], left, width - right);
  const [y, up] = decades([roof, ...rows.map(rate)], floor, top);
  const start = Math.max(across[0], (ridge * up[0]) / roof);
  const text = (at, words, more = {}) => svg("text", { x: at[0], y: at[1], class: "faint", ...more }, words);
  const figure = (tick) => tick.toLocaleString("en-US", { maximumSignificantDigits: 1 });
  const ending = { style: "text-anchor: end" };
  const dot = (row) => {
    const place = { cx: x(intensity(row)), cy: y(rate(row)), r: 4 + 18 * Math.sqrt(row.share) };
    return pickable(svg("circle", { ...place, class: "dot", fill: `var(--${row.hue})` }), row.names, row.tip);
  };
  const corners = [[start, (roof * start) / ridge], [ridge, roof], [across.at(-1), roof]];
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Roofline" },
    across.map((tick) => svg("path", { class: "rule", d: `M${x(tick)} ${top}V${floor}` })),
    up.map((tick) => svg("path", { class: "rule", d: `M${left} ${y(tick)}H${width - right}` })),
    across.map((tick) => text([x(tick), floor + 14], figure(tick))),
    up.map((tick) => text([left - 5, y(tick) + 3], figure(tick), ending)),
    text([(left + width - right) / 2, height - 4], "MACs for each byte of DRAM traffic"),
    text([-(top + floor) / 2, 11], "GMAC/s", { transform: "rotate(-90)" }),
    svg("polyline", { class: "roof", points: corners.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    text([width - right - 4, y(roof) - 5], `${count(roof)} GMAC/s, ${count((bandwidth * clock) / 1e9)} GB/s`, ending),
    rows.map(dot),
  );
}
