// The graph of nodes and links, with the critical paths or the stuck state.

const MAX_COPIES_LAID_OUT = 100; // In a larger graph, the copies of a node are always drawn as one.
const MAX_LAID_OUT = 400;
const MAX_NAME_WIDTH = 200;
const MINOR_BLAME = 0.005; // A smaller share is only a hand-over on the way.

const stuckAt = (names) => data.stuck?.cause.filter((hop) => hop.names.some((name) => names.includes(name))) ?? [];

function pathClass(names) {
  if (data.stuck) return stuckAt(names).length ? "stuck" : "";
  const share = (path) => sum(path, (blame) => (names.includes(blame.name) ? blame.share : 0));
  const limiting = share(data.steady) >= MINOR_BLAME || names.some((name) => data.limits.includes(name));
  return limiting ? "steady" : share(data.firstFrame) > 0 ? "first" : "";
}

function nodeDetail(nodes) {
  const [{ name, kind, calls, called, copies, bytes: size }] = nodes;
  if (calls !== undefined) {
    const range = [-most(nodes, (node) => -node.busy), most(nodes, (node) => node.busy)];
    const busy = [...new Set(range.map((share) => Math.round(100 * share)))].join("–");
    const made = plural(calls, "call") + (called.length ? ` to ${fitted(called.join(", "), MAX_NAME_WIDTH, font(11))}` : "");
    return data.finished ? `${made}, ${busy}% busy` : `${made} so far`;
  }
  if (!copies) return kind;
  const level = data.levels.find((track) => track.kind === "buffer" && track.label === name);
  return level && !data.finished ? `${level.last} of ${copies} full` : `${copies} × ${bytes(size)}`;
}

function edgeLabel(flows) {
  const links = grouped(flows, (flow) => flow.link ?? flow.source); // A broadcast counts once.
  const total = sum([...links.values()], ([flow]) => flow.nbytes ?? 0);
  if (total) return bytes(total) + (flows[0].once ? " once" : "");
  const isFull = ({ link, source, target }) =>
    data.stuck?.cause.some(({ full, names }) => full && (link ? names[0] === target && names[1] === link : names[0] === source));
  return flows.some(isFull) ? "full" : "";
}

// This is how far along the graph each family of nodes lies. The other views list them in that order.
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
    const [label, detail] = [fitted(copies(names), MAX_NAME_WIDTH, font(12, true)), nodeDetail(nodes)];
    const width = 18 + Math.max(textWidth(label, font(12, true)), textWidth(detail, font(11)));
    graph.setNode(id(names[0]), { names, label, detail, kind: nodes[0].kind, width, height: 44 });
  }
  for (const flows of grouped(data.flows, (flow) => `${id(flow.source)} ${id(flow.target)}`).values()) {
    const label = edgeLabel(flows);
    const edge = { flows, label, width: textWidth(label, font(11)), height: 12, labelpos: "c" };
    graph.setEdge(id(flows[0].source), id(flows[0].target), edge);
  }
  dagre.layout(graph);
  const nodes = graph.nodes().map((node) => graph.node(node)).sort((a, b) => a.x - b.x || a.y - b.y);
  const edges = graph.edges().map((edge) => graph.edge(edge)).sort((a, b) => a.points[0].x - b.points[0].x);
  for (const { flows, x, points } of edges) if (flows[0].link) downstream.set(family(flows[0].link), x ?? points[0].x);
  for (const { names, x } of nodes) downstream.set(family(names[0]), x);
  const { width, height } = graph.graph();
  // A wide graph scrolls before its text gets too small to read.
  const style = `width: clamp(${0.92 * width}px, 100%, ${1.15 * width}px)`;
  view.append(svg("svg", { viewBox: `0 0 ${width} ${height}`, style }, edges.map(graphEdge), nodes.map(graphNode)));
  placeTabStops();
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
  const whole = kind === "kernel" && data.finished && `Busy is its calls' share of the ${data.period ? "period" : "run"}.`;
  return pickable(group, names, lines(copies(names), detail, whole, stuckAt(names).map((hop) => bare(hop.text))));
}

function graphEdge({ flows, label, points, x, y }) {
  const [{ link, source, target }] = flows;
  const names = [...new Set(flows.map((flow) => flow.link ?? flow.source))];
  const between = [source, target].every((name) => stuckAt([name]).length);
  const group = svg(
    "g",
    { class: `edge ${link ? pathClass(names) : between ? "stuck" : ""}` },
    svg("path", { d: `M${points.map((p) => `${p.x} ${p.y}`).join("L")}`, "marker-end": "url(#arrow)" }),
    label ? svg("text", { class: "faint", x, y: y - 7 }, label) : [],
  );
  return pickable(group, names, lines(link ? copies(names) : `${source} to ${target}, in shared memory`, label));
}
