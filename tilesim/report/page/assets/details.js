// The memory maps and the kernels' schedules.

// Each bar is a tile's whole memory, unless the reader asks for only the part in use.
function drawMemory(view) {
  const tiles = data.tiles.filter((tile) => tile.memories.length);
  const show = () => {
    view.replaceChildren(...tiles.map((tile) => memoryRow(tile, $("#magnify").checked)));
    placeTabStops();
  };
  $("#memory .tools").hidden = !tiles.length;
  if (!tiles.length) return view.append(note("No memory of this design is on a tile."));
  $("#magnify").onchange = show;
  show();
}

function memoryRow(tile, magnified) {
  let next = 0;
  const placed = tile.memories.map((memory) => {
    const start = memory.address ?? next;
    next = start + memory.bytes;
    return { ...memory, start, end: next };
  });
  const [banked, extent] = [tile.kind === "compute" && data.bankPair, most(placed, (memory) => memory.end)];
  const size = magnified ? extent : Math.max(extent, tile.capacity ?? 0);
  const at = (address) => `${(100 * address) / size}%`;
  const blocks = placed.toSorted((a, b) => a.start - b.start).map(({ name, node, address, start, bytes: length }) => {
    const label = banked && tile.nodes.length === 1 && name.startsWith(`${tile.nodes[0]}.`) ? name.slice(node.length + 1) : name;
    const block = html("span", { class: "block", style: `left: ${at(start)}; width: ${at(length)}` }, elastic(label));
    return pickable(block, [node], `${name}\n${bytes(length)}${address === null ? "" : ` at 0x${address.toString(16)}`}`);
  });
  for (let edge = banked || size; edge < size; edge += banked) {
    blocks.push(html("span", { class: "tick", style: `left: ${at(edge)}` }));
  }
  const whole = tile.capacity ? `${bytes(tile.used)} of ${bytes(tile.capacity)}` : bytes(size);
  const title = [html("span", {}, `(${tile.at.join(", ")})`), elastic(banked ? tile.nodes.join(", ") : "")];
  const figure = html("span", {}, magnified ? `the first ${bytes(extent)}` : whole);
  return html("div", { class: "row" }, title, html("span", { class: "bar" }, blocks), figure);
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
  const label = ({ kernels }) => folded(kernels);
  chooser(view, data.schedules, label, ({ text, slots, pieces }) => {
    if (!pieces.length) return [html("pre", {}, text)];
    // Beside a loop, the straight code that leads in and out is a detail for the listing.
    const loops = pieces.filter((piece) => piece.trips);
    const tables = (loops.length ? loops : pieces).map((piece, n, all) => slotTable(piece, `${n + 1} of ${all.length}`, slots));
    return [
      note(text.slice(0, text.indexOf("\n"))),
      html("div", { class: "scroll pieces", tabindex: 0 }, tables),
      html("details", {}, html("summary", {}, "The whole listing"), html("pre", {}, text)),
    ];
  });
}

// One line may be compiled several times, so each piece has its place in the program too.
function slotTable({ where, around, trips, cycles, bundles }, place, slots) {
  const rows = slots.map((slot) => {
    const cells = bundles.map((bundle, cycle) =>
      html("td", bundle[slot] ? { class: "used", title: `cycle ${cycle}: ${bundle[slot]}` } : {}),
    );
    const share = sum(bundles, (bundle) => slot in bundle) / bundles.length;
    return html("tr", {}, html("th", {}, slot), html("th", {}, `${Math.round(100 * share)}%`), cells);
  });
  const what = trips ? `Loop ${place}, at ${where}: ${count(trips)} passes, one every` : `Straight code ${place}:`;
  const heading = `${what} ${plural(cycles, "cycle")}${cycles > bundles.length ? `, of which the first ${bundles.length}` : ""}`;
  const width = Math.max(5, Math.min(14, Math.floor(520 / bundles.length)));
  return html("div", {}, html("h3", {}, heading), note(around.length ? `In ${around.toReversed().join(", in ")}` : ""), html("table", { style: `--cell: ${width}px` }, rows));
}
