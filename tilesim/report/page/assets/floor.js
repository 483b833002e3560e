// The floor plan shows the part of the array that is in use. Its tiles change size, and its text doesn't.

const MAX_NARROW_COLUMNS = 5; // A wider floor plan takes the whole width of the page.
const PITCH = { least: 30, named: 64, usual: 100, most: 240 }; // from one column to the next
const MARGIN = 22;

function drawFloor(view) {
  const spots = [...data.tiles.map((tile) => tile.at), ...data.routes.flatMap((route) => route.hops.flat())];
  $("#floor .tools").hidden = !spots.length;
  if (!spots.length) return view.append(note("This design is not placed on tiles."));
  const [left, bottom] = [0, 1].map((axis) => -most(spots, (at) => -at[axis]));
  const [right, top] = [0, 1].map((axis) => most(spots, (at) => at[axis]));
  for (const id of ["#floor", "#blame"]) $(id).classList.toggle("wide", right - left >= MAX_NARROW_COLUMNS);
  const whole = () => Math.min(PITCH.usual, Math.floor((view.clientWidth - MARGIN - 16) / (right - left + 1)));
  let pitch;
  const show = (wanted) => {
    pitch = clamp(wanted || whole(), PITCH.least, PITCH.most);
    view.replaceChildren(new Floor({ left, right, bottom, top }, pitch).picture());
    placeTabStops();
  };
  const choose = (wanted) => {
    show(wanted);
    saved.set("tile", ...(wanted ? [pitch] : []));
    const first = view.querySelector(".tile.picked");
    if (first) reveal(first, view);
  };
  $("#floor-in").onclick = () => choose(Math.round(pitch * 1.6));
  $("#floor-out").onclick = () => choose(Math.round(pitch / 1.6));
  $("#floor-all").onclick = () => choose();
  show(Number(saved.values.get("tile")));
}

class Floor {
  constructor(area, pitch) {
    this.named = pitch >= PITCH.named;
    this.gap = this.named ? 16 : 6;
    Object.assign(this, area, { pitch, width: pitch - this.gap, height: this.named ? 56 : 28 });
  }

  centre([column, row]) {
    return [MARGIN + (column - this.left + 0.5) * this.pitch, (this.top - row + 0.5) * (this.height + this.gap)];
  }

  picture() {
    const { left, right, bottom, top } = this;
    const [width, floor] = this.centre([right + 0.5, bottom - 0.5]);
    const grid = [];
    for (let column = left; column <= right; column++) {
      grid.push(svg("text", { class: "faint", x: this.centre([column, 0])[0], y: floor + 11 }, `${column}`));
      for (let row = bottom; row <= top; row++) grid.push(this.box("vacant", this.centre([column, row])));
    }
    for (let row = bottom; row <= top; row++) {
      grid.push(svg("text", { class: "faint", x: MARGIN / 2, y: this.centre([0, row])[1] + 4 }, `${row}`));
    }
    const tiles = data.tiles.toSorted((a, b) => b.at[1] - a.at[1] || a.at[0] - b.at[0]).map((tile) => this.tile(tile));
    return svg("svg", { width, height: floor + 14 }, grid, this.routes(), tiles, this.feeds());
  }

  box(kind, [x, y]) {
    const { width, height } = this;
    return svg("rect", { class: kind, x: x - width / 2, y: y - height / 2, width, height, rx: 4 });
  }

  // A tile has room for three lines: its nodes, and a core's load.
  labels(names, load) {
    if (!this.named) return load === null ? [] : [`${load}`];
    const room = load === null ? 3 : 2;
    const words = names.length > room ? [...grouped(names, family).values()].map(copies) : names;
    const shown = words.length > room ? [...words.slice(0, room - 1), `and ${words.length - room + 1} more`] : words;
    return [...shown.map((word) => fitted(word, this.width - 6, font(11))), ...(load === null ? [] : [`${load}%`])];
  }

  tile(tile) {
    const [x, y] = this.centre(tile.at);
    const held = [...new Set(tile.memories.map((memory) => memory.node))];
    const names = tile.nodes.length ? tile.nodes : held;
    const load = tile.busy === null || !data.finished ? null : Math.round(100 * tile.busy);
    const [length, labels] = [this.width - 8, this.labels(names, load)];
    const meter = (share, hue) =>
      svg("rect", { x: x - length / 2, y: y + this.height / 2 - 8, width: length * share, height: 4, style: `fill: var(--${hue})` });
    const text = (label, n) => svg("text", { class: tile.nodes.length ? "" : "faint", x, y: y + 13 * (n - labels.length / 2) + 6 }, label);
    const group = svg(
      "g",
      { class: `tile ${tile.kind} ${stuckAt(tile.nodes).length ? "stuck" : ""}`, style: `--load: ${0.45 * Math.min(100, load ?? 0)}%` },
      this.box("box", [x, y]),
      labels.map(text),
      tile.capacity > 0 ? [meter(1, "line"), meter(Math.min(1, tile.used / tile.capacity), "empty")] : [],
    );
    const tip = lines(
      `${tile.kind} tile (${tile.at.join(", ")}): ${tile.nodes.join(", ")}`,
      load !== null && `${percent(tile.busy)} of the ${data.period ? "period" : "run"} in calls`,
      tile.capacity > 0 && `${bytes(tile.used)} of ${bytes(tile.capacity)}: ${tile.users.join(", ")}`,
      stuckAt(tile.nodes).map((hop) => bare(hop.text)),
    );
    return pickable(group, names, tip, held);
  }

  // Routes that share a pair of tiles lie side by side.
  routes() {
    const [lanes, ends] = [new Map(), grouped(data.flows, (flow) => flow.link)];
    return data.routes.map(({ link, hops }) => {
      const segments = hops.map((hop) => {
        const key = hop.map(String).sort().join();
        const lane = lanes.get(key) ?? 0;
        lanes.set(key, lane + 1);
        const shift = (this.named ? 4 : 2) * Math.ceil(lane / 2) * (lane % 2 ? 1 : -1);
        const [[x0, y0], [x1, y1]] = hop.map((at) => this.centre(at));
        return x0 === x1 ? `M${x0 + shift} ${y0}V${y1}` : `M${x0} ${y0 + shift}H${x1}`;
      });
      const nodes = (ends.get(link) ?? []).flatMap((flow) => [flow.source, flow.target]);
      const path = svg("path", { class: `route ${stuckAt([link]).length ? "stuck" : ""}`, d: segments.join("") });
      return pickable(path, [link], link, nodes);
    });
  }

  // An arrow joins two cores that hand data over with no route: in shared memory, or along the cascade.
  feeds() {
    const places = new Map(data.tiles.flatMap((tile) => (tile.busy === null ? [] : tile.nodes.map((node) => [node, tile.at]))));
    const direct = data.flows.filter(({ link, cascade, source, target }) => (!link || cascade) && places.has(source) && places.has(target));
    return direct.flatMap(({ link, cascade, source, target }) => {
      const [[x0, y0], [x1, y1]] = [source, target].map((name) => this.centre(places.get(name)));
      if (x0 === x1 && y0 === y1) return [];
      const reach = this.named ? 6 : 2; // into each tile
      const inset = Math.min((this.width / 2 - reach) / Math.abs(x1 - x0), (this.height / 2 - reach) / Math.abs(y1 - y0));
      const aside = cascade ? 0.36 : -0.36; // The routes take the middle.
      const [dx, dy] = y0 === y1 ? [0, aside * this.height] : [aside * this.width, 0];
      const point = (part) => `${x0 + dx + (x1 - x0) * part} ${y0 + dy + (y1 - y0) * part}`;
      const kind = `route feed ${cascade ? "cascade" : ""}`;
      const path = svg("path", { class: kind, d: `M${point(inset)}L${point(1 - inset)}`, "marker-end": "url(#arrow)" });
      const tip = `${source} to ${target}, ${cascade ? "along the cascade" : "in shared memory"}`;
      return pickable(path, link ? [link] : [source, target], tip, [source, target]);
    });
  }
}
