// The memory maps, the kernels' schedules and the access patterns.

const SPARSE = 8; // a memory without bank pairs that is emptier than one part in this is drawn only as far as it is used

function drawMemory(view) {
  for (const tile of data.tiles.filter((tile) => tile.memories.length)) {
    let next = 0;
    const placed = tile.memories.map((memory) => {
      const start = memory.address ?? next;
      next = start + memory.bytes;
      return { ...memory, start, end: next };
    });
    const [banked, extent] = [tile.kind === "compute" && data.bankPair, most(placed, (memory) => memory.end)];
    const size = !banked && extent * SPARSE < tile.capacity ? extent : Math.max(extent, tile.capacity ?? 0);
    const at = (address) => `${(100 * address) / size}%`;
    const blocks = placed.map(({ name, node, address, start, bytes: length }) => {
      const label = tile.nodes.includes(node) && banked ? name.slice(node.length + 1) : name;
      const block = html("span", { class: "block", style: `left: ${at(start)}; width: ${at(length)}` }, label);
      return pickable(block, [node], `${name}\n${bytes(length)}${address === null ? "" : ` at 0x${address.toString(16)}`}`);
    });
    for (let edge = banked || size; edge < size; edge += banked) {
      blocks.push(html("span", { class: "tick", style: `left: ${at(edge)}` }));
    }
    const use = tile.capacity ? `${bytes(tile.used)} of ${bytes(tile.capacity)}` : bytes(size);
    const cells = [`(${tile.at.join(", ")}) ${banked ? (tile.nodes[0] ?? "") : size < tile.capacity ? "used part" : ""}`, blocks, use];
    view.append(html("div", { class: "row" }, cells.map((cell, n) => html("span", { class: n === 1 ? "bar" : "" }, cell))));
  }
  if (!view.children.length) view.append(note("No memory of this design is on a tile."));
}

// Shows one of `items` at a time: the one chosen from a list, or the first that the pick names.
function chooser(view, items, label, draw, first = 0) {
  const select = html("select", { "aria-label": "What to show" }, items.map((item) => html("option", {}, label(item))));
  const body = html("div");
  const show = (index) => {
    select.selectedIndex = index;
    body.replaceChildren(...draw(items[index]));
  };
  select.onchange = () => {
    show(select.selectedIndex);
    pick.names.clear();
    pick.set(items[select.selectedIndex].names, select);
  };
  pick.listeners.push((source) => {
    const matches = items.map((item) => item.names.filter((name) => pick.names.has(name)).length);
    const best = most(matches, (n) => n);
    if (source !== select && best > matches[select.selectedIndex]) show(matches.indexOf(best));
  });
  view.append(select, body);
  show(first);
}

function drawSchedules(view) {
  if (!data.schedules.length) return view.append(note("No kernel here has code to schedule."));
  const label = ({ names }) => [...grouped(names, family).values()].map(copies).join(", ");
  chooser(view, data.schedules, label, ({ text, slots, pieces }) => {
    if (!pieces.length) return [html("pre", {}, text)];
    // Beside a loop, the straight code that leads in and out is a detail for the listing.
    const loops = pieces.filter((piece) => piece.trips);
    return [
      note(text.slice(0, text.indexOf("\n"))),
      html("div", { class: "scroll pieces" }, (loops.length ? loops : pieces).map((piece) => slotTable(piece, slots))),
      html("details", {}, html("summary", {}, "The whole listing"), html("pre", {}, text)),
    ];
  });
}

function slotTable({ line, trips, cycles, bundles }, slots) {
  const rows = slots.map((slot) => {
    const cells = bundles.map((bundle, cycle) =>
      html("td", bundle[slot] ? { class: "used", title: `cycle ${cycle}: ${bundle[slot]}` } : {}),
    );
    const share = sum(bundles, (bundle) => slot in bundle) / bundles.length;
    return html("tr", {}, html("th", {}, slot), html("th", {}, `${Math.round(100 * share)}%`), cells);
  });
  const what = trips ? `Line ${line}: ${count(trips)} passes, one every` : "Straight code:";
  const heading = `${what} ${plural(cycles, "cycle")}${cycles > bundles.length ? `, of which the first ${bundles.length}` : ""}`;
  const width = Math.max(5, Math.min(14, Math.floor(520 / bundles.length)));
  return html("div", {}, html("h3", {}, heading), html("table", { style: `--cell: ${width}px` }, rows));
}

const MAX_VISITS = 2 ** 22, MAX_CELLS = 2 ** 20;
// Along viridis, which keeps its order in grey and for colour-blind readers.
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

// The turn in which each cell is first visited, or -1. A dimension is [wrap, step, zeros before, zeros after].
function firstVisits({ accesses, words }, wordsInCell) {
  const turns = new Int32Array(Math.ceil(words / wordsInCell)).fill(-1);
  let turn = 0;
  const visit = (dimensions, level, address) => {
    const [wrap, step] = dimensions[level];
    for (let n = 0; n < wrap && turn < MAX_VISITS; n++, address += step) {
      if (level) visit(dimensions, level - 1, address);
      else {
        const cell = Math.floor(address / wordsInCell);
        if (turns[cell] < 0) turns[cell] = turn;
        turn++;
      }
    }
  };
  for (const [offset, dimensions] of accesses) visit(dimensions, dimensions.length - 1, offset);
  return [turns, turn];
}

// A buffer has no shape of its own, so its rows are as long as the stride that makes it squarest.
function rowLength({ accesses }, cells, wordsInCell) {
  const ideal = Math.sqrt(2 * cells);
  const steps = accesses.flatMap(([, dimensions]) => dimensions.map(([, step]) => step / wordsInCell));
  const strides = steps.filter((step) => Number.isInteger(step) && step > 1 && step < cells);
  const misfit = (length) => Math.abs(Math.log(length / ideal));
  let length = strides.sort((a, b) => misfit(a) - misfit(b))[0] ?? 1;
  while (length < ideal / 2) length *= 2;
  return length;
}

function paintVisits(canvas, turns, total, upTo) {
  const image = new ImageData(canvas.width, canvas.height);
  turns.forEach((turn, cell) => {
    if (turn < 0 || turn >= upTo) return;
    const place = (turn / total) * (RAMP.length - 1);
    const [low, high] = RAMP.slice(Math.floor(place));
    for (let n = 0; n < 3; n++) image.data[4 * cell + n] = low[n] + (high[n] - low[n]) * (place % 1);
    image.data[4 * cell + 3] = 255;
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function patternView(pattern) {
  const { buffer, words, word, writes, descriptors, accesses } = pattern;
  const wordsInCell = 2 ** Math.max(0, Math.ceil(Math.log2(words / MAX_CELLS)));
  const [turns, total] = firstVisits(pattern, wordsInCell);
  const width = rowLength(pattern, turns.length, wordsInCell);
  const canvas = html("canvas", { width, height: Math.ceil(turns.length / width), role: "img", "aria-label": buffer });
  const slider = html("input", { type: "range", min: 0, max: total, value: total, "aria-label": "Words so far" });
  slider.oninput = () => paintVisits(canvas, turns, total, slider.valueAsNumber);
  slider.oninput();
  const ramp = html("i", { class: "ramp", style: `background: linear-gradient(to right, ${RAMP.map((c) => `rgb(${c})`)})` });
  const loops = accesses[0][1].map(([wrap, step]) => `${count(wrap)} at step ${count(step)}`).join("; ");
  const partial = descriptors > accesses.length || total >= MAX_VISITS ? " Only the start is drawn." : "";
  return [
    canvas,
    html("div", { class: "tools" }, slider, html("span", {}, "first", ramp, "last")),
    note(
      `${writes ? "Writes" : "Reads"} ${count(total)} words of ${buffer}, which has ${count(words)} of ${word} B, ` +
        `drawn ${count(width * wordsInCell)} to a row. Descriptor 1 of ${descriptors}, innermost first: ${loops}.${partial}`,
    ),
  ];
}

function drawPatterns(view) {
  if (!data.patterns.length) return view.append(note("No DMA channel here moves data."));
  const depths = data.patterns.map((pattern) => pattern.accesses[0][1].length);
  chooser(view, data.patterns, (pattern) => pattern.label, patternView, depths.indexOf(most(depths, (n) => n)));
}
