// The graph, the floor plan, and the bars of blame and of stalls.

const MAX_COPIES_LAID_OUT = 100; // in a larger graph, the copies of a node are always drawn as one
const MAX_LAID_OUT = 400;
const MAX_NARROW_COLUMNS = 8; // a wider floor plan takes the whole width of the page
const MAX_BOUNDS = 6;
const MINOR_BLAME = 0.005; // a smaller share is only a hand-over on the way

function pathClass(names) {
  const share = (path) => sum(path, (blame) => (names.includes(blame.name) ? blame.share : 0));
  return share(data.steady) >= MINOR_BLAME ? "steady" : share(data.firstFrame) > 0 ? "first" : "";
}

function nodeDetail(nodes) {
  const [{ kind, calls, copies, bytes: size }] = nodes;
  if (calls === undefined) return copies ? `${copies} × ${bytes(size)}` : kind;
  return `${plural(calls, "call")}, ${Math.round((100 * sum(nodes, (node) => node.busy)) / nodes.length)}% busy`;
}

// How far along the graph each family of nodes lies. The other views list them in that order.
const downstream = new Map();

function drawGraph(view) {
  view.replaceChildren();
  const keyOf = $("#copies").checked && data.nodes.length <= MAX_COPIES_LAID_OUT ? (name) => name : family;
  const groups = grouped(data.nodes, (node) => keyOf(node.name));
  if (groups.size > MAX_LAID_OUT) return view.append(note(`${count(groups.size)} nodes are too many to lay out.`));
  // The layout gets numbers for names, as it keeps them as keys of plain objects.
  const ids = new Map([...groups.keys()].map((key, n) => [key, `n${n}`]));
  const id = (name) => ids.get(keyOf(name));
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", ranksep: 22, nodesep: 12, marginx: 6, marginy: 10 });
  for (const nodes of groups.values()) {
    const names = nodes.map((node) => node.name);
    const [label, detail] = [clipped(copies(names), 28), nodeDetail(nodes)];
    const width = 14 + Math.max(8 * label.length, 5.6 * detail.length);
    graph.setNode(id(names[0]), { names, label, detail, kind: nodes[0].kind, width, height: 44 });
  }
  for (const flows of grouped(data.flows, (flow) => `${id(flow.source)} ${id(flow.target)}`).values()) {
    const links = grouped(flows, (flow) => flow.link ?? flow.source); // a broadcast counts once
    const total = sum([...links.values()], ([flow]) => flow.nbytes ?? 0);
    const label = total ? bytes(total) + (flows[0].once ? " once" : "") : "";
    const edge = { names: [...links.keys()], shared: !flows[0].link, label, width: 5.6 * label.length, height: 12 };
    graph.setEdge(id(flows[0].source), id(flows[0].target), { ...edge, labelpos: "c" });
  }
  dagre.layout(graph);
  for (const { names, x } of graph.nodes().map((node) => graph.node(node))) downstream.set(family(names[0]), x);
  for (const { names, shared, x, points } of graph.edges().map((edge) => graph.edge(edge))) {
    if (!shared) downstream.set(family(names[0]), x ?? points[0].x);
  }
  const { width, height } = graph.graph();
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, orient: "auto", markerUnits: "userSpaceOnUse" };
  view.append(
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, style: `width: clamp(${0.7 * width}px, 100%, ${1.15 * width}px)` },
      svg("marker", { ...arrow, markerWidth: 8, markerHeight: 8 }, svg("path", { d: "M0 0L8 4L0 8z" })),
      graph.edges().map((edge) => graphEdge(graph.edge(edge))),
      graph.nodes().map((node) => graphNode(graph.node(node))),
    ),
  );
}

function graphNode({ names, label, detail, kind, x, y, width, height }) {
  const rx = kind === "input" || kind === "output" ? height / 2 : kind === "kernel" ? 6 : 0;
  const group = svg(
    "g",
    { class: `node ${kind} ${pathClass(names)}`, transform: `translate(${x} ${y})` },
    svg("rect", { class: "box", x: -width / 2, y: -height / 2, width, height, rx }),
    svg("text", { class: "name", y: -3 }, label),
    svg("text", { class: "faint", y: 12 }, detail),
  );
  return pickable(group, names, `${copies(names)}\n${detail}`);
}

function graphEdge({ names, shared, label, points, x, y }) {
  const group = svg(
    "g",
    { class: `edge ${shared ? "" : pathClass(names)}` },
    svg("path", { d: `M${points.map((p) => `${p.x} ${p.y}`).join("L")}`, "marker-end": "url(#arrow)" }),
    label ? svg("text", { class: "faint", x, y: y - 7 }, label) : [],
  );
  return pickable(group, names, `${shared ? "in shared memory" : copies(names)}\n${label}`);
}

const TILE = { width: 76, height: 50, pitchX: 88, pitchY: 62, margin: 22 };

// Only the part of the array that is in use, whatever its shape.
function drawFloor(view) {
  const spots = [...data.tiles.map((tile) => tile.at), ...data.routes.flatMap((route) => route.hops.flat())];
  if (!spots.length) return view.append(note("This design is not placed on tiles."));
  const [left, bottom] = [0, 1].map((axis) => -most(spots, (at) => -at[axis]));
  const [right, top] = [0, 1].map((axis) => most(spots, (at) => at[axis]));
  for (const id of ["#floor", "#blame"]) $(id).classList.toggle("wide", right - left >= MAX_NARROW_COLUMNS);
  const centre = ([column, row]) => [
    TILE.margin + (column - left + 0.5) * TILE.pitchX,
    (top - row + 0.5) * TILE.pitchY,
  ];
  const [width, height] = [centre([right + 0.5, 0])[0], centre([0, bottom - 0.5])[1] + 14];
  const grid = [];
  for (let column = left; column <= right; column++) {
    grid.push(svg("text", { class: "faint", x: centre([column, 0])[0], y: height - 3 }, `${column}`));
    for (let row = bottom; row <= top; row++) grid.push(tileBox("vacant", centre([column, row])));
  }
  for (let row = bottom; row <= top; row++) {
    grid.push(svg("text", { class: "faint", x: TILE.margin / 2, y: centre([0, row])[1] + 4 }, `${row}`));
  }
  const fitted = Math.min(width, (376 * width) / height);
  const style = `width: clamp(${0.42 * width}px, 100%, ${fitted}px)`;
  const tiles = data.tiles.map((tile) => floorTile(tile, centre(tile.at)));
  view.append(svg("svg", { viewBox: `0 0 ${width} ${height}`, style }, grid, floorRoutes(centre), tiles));
}

function tileBox(kind, [x, y]) {
  const { width, height } = TILE;
  return svg("rect", { class: kind, x: x - width / 2, y: y - height / 2, width, height, rx: 4 });
}

function floorTile(tile, [x, y]) {
  const held = [...new Set(tile.memories.map((memory) => memory.node))];
  const names = tile.nodes.length ? tile.nodes : held;
  const meter = (share, dy, hue) =>
    [[1, "line"], [Math.min(1, share), hue]].map(([part, fill]) =>
      svg("rect", { x: x - 32, y: y + dy, width: 64 * part, height: 5, style: `fill: var(--${fill})` }),
    );
  const label = names.length ? clipped(names[0].length > 11 || names.length > 1 ? family(names[0]) : names[0], 11) : "";
  const [busy, memory] = [tile.busy !== null, tile.capacity > 0];
  const second = busy ? `${Math.round(100 * tile.busy)}%` : names.length > 1 ? `and ${names.length - 1} more` : "";
  const group = svg(
    "g",
    { class: `tile ${tile.kind}`, style: `--load: ${45 * Math.min(1, tile.busy ?? 0)}%` },
    tileBox("box", [x, y]),
    svg("text", { class: tile.nodes.length ? "" : "faint", x, y: y - 11 }, label),
    svg("text", { class: "faint", x, y: y + 2 }, second),
    busy ? meter(tile.busy, 7, "busy") : [],
    memory ? meter(tile.used / tile.capacity, 15, "empty") : [],
  );
  const tip = [
    `${tile.kind} tile (${tile.at.join(", ")}): ${tile.nodes.join(", ")}`,
    busy && `${percent(tile.busy)} busy`,
    memory && `${bytes(tile.used)} of ${bytes(tile.capacity)}: ${tile.users.join(", ")}`,
  ];
  return pickable(group, names, tip.filter(Boolean).join("\n"), held);
}

// Routes that share a pair of tiles lie side by side.
function floorRoutes(centre) {
  const lanes = new Map();
  const ends = grouped(data.flows, (flow) => flow.link);
  return data.routes.map(({ link, hops }) => {
    const segments = hops.map((hop) => {
      const key = hop.map(String).sort().join();
      const lane = lanes.get(key) ?? 0;
      lanes.set(key, lane + 1);
      const shift = 4 * Math.ceil(lane / 2) * (lane % 2 ? 1 : -1);
      const [[x0, y0], [x1, y1]] = hop.map(centre);
      return x0 === x1 ? `M${x0 + shift} ${y0}V${y1}` : `M${x0} ${y0 + shift}H${x1}`;
    });
    const nodes = (ends.get(link) ?? []).flatMap((flow) => [flow.source, flow.target]);
    return pickable(svg("path", { class: "route", d: segments.join("") }), [link], link, nodes);
  });
}

function drawBlame(view) {
  const list = (heading, rows) => rows.length && view.append(html("div", {}, html("h3", {}, heading), rows));
  const families = (items) => [...grouped(items, (item) => `${item.kind} ${family(item.name)}`).values()];
  const row = (kin, share, cycles, hue, detail) => {
    const names = kin.map((item) => item.name);
    const label = copies(names) + (kin[0].kind === "dram" ? " (DRAM)" : "");
    return pickable(barRow(label, [[share, hue]], count(cycles)), names, `${label}\n${percent(share)}${detail}`);
  };
  const blameRow = (kin) =>
    row(kin, sum(kin, (b) => b.share), sum(kin, (b) => b.cycles), "critical", `: ${Object.keys(kin[0].causes).join(", ")}`);
  const boundRow = (kin) => row(kin, kin[0].cycles / data.period, kin[0].cycles, "busy", " of the period");
  list("Steady state: cycles of the period", families(data.steady).map(blameRow));
  list("First frame, in order: cycles of the latency", families(data.firstFrame).map(blameRow));
  const bounds = data.period ? families(data.bounds.toSorted((a, b) => b.cycles - a.cycles)) : [];
  list("The least period that each allows", bounds.slice(0, MAX_BOUNDS).map(boundRow));
  if (!view.children.length) view.append(note("The run didn't finish, so it has no critical path."));
}

function drawStalls(view) {
  const rows = data.stalls.map(({ label, names, cycles }) => {
    const reasons = Object.keys(REASONS).filter((reason) => cycles[reason]);
    const share = (reason) => cycles[reason] / Math.max(1, data.cycles);
    const parts = reasons.map((reason) => [share(reason), REASONS[reason][1]]);
    const tip = [label, ...reasons.map((reason) => `${REASONS[reason][0]}: ${percent(share(reason))}`)];
    const element = pickable(barRow(label, parts, `${percent(share("busy"))} busy`), names, tip.join("\n"));
    return { label, names, element };
  });
  const fold = () => {
    const shown = new Set(representatives(rows));
    for (const row of rows) row.element.hidden = !shown.has(row);
  };
  for (const { element } of rows) view.append(element);
  pick.listeners.push(fold);
  $("#copies").addEventListener("change", fold);
  fold();
}

function drawLegend(legend) {
  const used = Object.keys(REASONS).filter((reason) => data.stalls.some((row) => row.cycles[reason]));
  for (const [hue, reasons] of grouped(used, (reason) => REASONS[reason][1])) {
    const words = reasons.map((reason) => REASONS[reason][0]).join(", ");
    legend.append(html("span", {}, html("i", { style: `background: var(--${hue})` }), words));
  }
}
