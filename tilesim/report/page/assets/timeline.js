// The timeline and the levels. Only the rows in sight are drawn, each summed into columns of pixels.

const ROW = 18, LABELS = 210, AXIS = 20, MIN_CYCLES = 16;

const zoom = {
  start: data.window[0],
  end: Math.max(data.window[1], data.window[0] + 1),
  panes: [],
  show(start, length) {
    const [first, last] = data.window;
    length = Math.max(1, Math.min(Math.max(length, MIN_CYCLES), last - first));
    this.start = Math.max(first, Math.min(start, last - length));
    this.end = this.start + length;
    $("#range").textContent = `cycles ${count(Math.round(this.start))} to ${count(Math.round(this.end))}`;
    for (const pane of this.panes) pane.redraw();
  },
  // `at` is the place, from 0 to 1, that stays put.
  by(factor, at = 0.5) {
    const length = this.end - this.start;
    const next = Math.max(MIN_CYCLES, length / factor);
    this.show(this.start + at * (length - next), next);
  },
};

// The cycle at which each of a track's stretches or bins begins, and the last ends.
function edges(track) {
  if (!track.edges) {
    const [first, last] = data.window;
    track.edges = new Float64Array(1 + (track.lengths?.length ?? Math.ceil((last - first) / track.bin)));
    track.edges[0] = first;
    for (let n = 1; n < track.edges.length; n++) {
      track.edges[n] = Math.min(last, track.edges[n - 1] + (track.bin ?? track.lengths[n - 1]));
    }
  }
  return track.edges;
}

function stretchAt(track, cycle) {
  const at = edges(track);
  let [low, high] = [0, at.length - 2];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (at[middle] <= cycle) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Calls `add(key, weight)` for what stretch n holds: reasons and their shares, or a level.
function contents(track, n, add) {
  if (track.sums) {
    const length = track.edges[n + 1] - track.edges[n];
    for (const reason in track.sums) add(reason, track.sums[reason][n] / length);
  } else if (track.reasons) add(track.reasons[track.values[n]], 1);
  else add("level", track.values[n] / track.top);
}

// For each key, how much of each column it fills.
function columns(track, width) {
  const [at, scale, filled] = [edges(track), width / (zoom.end - zoom.start), {}];
  let left, right;
  const add = (key, weight) => {
    if (!weight) return;
    const column = (filled[key] ??= new Float32Array(width));
    for (let x = Math.floor(left); x < right; x++) column[x] += weight * (Math.min(right, x + 1) - Math.max(left, x));
  };
  for (let n = stretchAt(track, zoom.start); n < at.length - 1 && at[n] < zoom.end; n++) {
    left = Math.max(0, (at[n] - zoom.start) * scale);
    right = Math.min(width, (at[n + 1] - zoom.start) * scale);
    contents(track, n, add);
  }
  return filled;
}

function describeAt(track, cycle) {
  const n = stretchAt(track, cycle);
  const lines = [track.label, `cycles ${count(track.edges[n])} to ${count(track.edges[n + 1])}`];
  contents(track, n, (key, weight) => {
    if (key === "level") lines.push(`${track.bin ? "on average " : ""}${count(track.values[n])}`);
    else if (weight) lines.push(REASONS[key][0] + (track.bin ? `: ${percent(weight)}` : ""));
  });
  return lines.join("\n");
}

function sized(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

class Tracks {
  constructor(view, all, rows) {
    Object.assign(this, { all, rows });
    this.axis = html("canvas", { class: "axis" });
    this.canvas = html("canvas", { role: "img" });
    this.pane = html("div", { class: "tracks" }, html("div", {}, this.canvas));
    view.append(this.axis, this.pane);
    this.fold();
    this.listen();
    zoom.panes.push(this);
    pick.listeners.push((source) => this.follow(source));
    $("#copies").addEventListener("change", () => this.follow());
  }

  fold() {
    this.tracks = representatives(this.all);
    this.height = ROW * Math.min(this.rows, this.tracks.length);
    this.pane.style.height = `${this.height}px`;
    this.pane.firstChild.style.height = `${ROW * this.tracks.length}px`;
    this.canvas.setAttribute("aria-label", `${plural(this.tracks.length, "track")} over time`);
  }

  get width() {
    return Math.max(1, this.pane.clientWidth - LABELS);
  }

  listen() {
    const { canvas } = this;
    const place = (event) => Math.max(0, event.offsetX - LABELS) / this.width;
    const trackAt = (event) => this.tracks[Math.floor((event.offsetY + this.pane.scrollTop) / ROW)];
    let drag = null;
    this.pane.addEventListener("scroll", () => this.redraw());
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom.by(Math.exp(-event.deltaY / 200), place(event));
    });
    canvas.addEventListener("dblclick", (event) => zoom.by(event.shiftKey ? 1 / 4 : 4, place(event)));
    canvas.addEventListener("pointerdown", (event) => {
      drag = { x: event.clientX, start: zoom.start, moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      const [length, track] = [zoom.end - zoom.start, trackAt(event)];
      if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) {
        zoom.show(drag.start - ((event.clientX - drag.x) * length) / this.width, length);
      }
      showTip(event, track && !drag ? describeAt(track, zoom.start + place(event) * length) : "");
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag && !drag.moved && trackAt(event)) pick.set(trackAt(event).names, canvas);
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => (drag = null));
    canvas.addEventListener("pointerleave", (event) => showTip(event, ""));
  }

  follow(source) {
    if (source !== this.canvas) this.fold(); // rows must not change under the pointer
    const first = this.tracks.findIndex((track) => pick.has(track.names));
    if (first >= 0 && source !== this.canvas) this.pane.scrollTop = ROW * (first - 1);
    this.redraw();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    this.drawAxis();
    const [context, top] = [sized(this.canvas, LABELS + this.width, this.height), this.pane.scrollTop];
    const last = Math.min(this.tracks.length, Math.ceil((top + this.height) / ROW));
    for (let n = Math.floor(top / ROW); n < last; n++) this.drawRow(context, this.tracks[n], n * ROW - top);
  }

  drawAxis() {
    const context = sized(this.axis, LABELS + this.width, AXIS);
    const length = zoom.end - zoom.start;
    const least = Math.max(1, (110 * length) / this.width);
    const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
    context.fillStyle = colour("faint");
    for (let cycle = Math.ceil(zoom.start / step) * step; cycle < zoom.end; cycle += step) {
      const x = LABELS + Math.round(((cycle - zoom.start) * this.width) / length);
      context.fillRect(x, 4, 1, AXIS - 4);
      context.fillText(count(cycle), x + 4, AXIS / 2);
    }
  }

  drawRow(context, track, y) {
    const { width } = this;
    const [picked, height] = [pick.has(track.names), ROW - 5];
    const paint = (hue, ...rectangle) => {
      context.fillStyle = colour(hue);
      context.fillRect(...rectangle);
    };
    if (picked) paint("pick", 0, y, LABELS + width, ROW);
    const main = track.kind === "core" || track.kind === "buffer";
    context.font = `${main ? "600 " : ""}11px system-ui, sans-serif`;
    context.fillStyle = colour(main || picked ? "text" : "faint");
    context.fillText(clipped(track.label, 30) + (track.bin ? " ≈" : ""), 4, y + ROW / 2, LABELS - 8);
    paint("idle", LABELS, y + 1, width, height);
    const [filled, stacked] = [columns(track, width), new Float32Array(width)];
    for (const key of [...Object.keys(REASONS), "level"].filter((key) => key !== "idle" && filled[key])) {
      context.fillStyle = colour(REASONS[key]?.[1] ?? (main ? "busy" : "stream"));
      filled[key].forEach((share, x) => {
        stacked[x] += share;
        if (share) context.fillRect(LABELS + x, y + 1 + height * (1 - stacked[x]), 1, height * share);
      });
    }
    const scale = width / (zoom.end - zoom.start);
    for (const [start, end] of track.critical ?? []) {
      const [left, right] = [Math.max(start, zoom.start), Math.min(end, zoom.end)];
      const length = Math.max(1, (right - left) * scale);
      if (left < right) paint("text", LABELS + (left - zoom.start) * scale, y + height + 1.5, length, 2.5);
    }
  }
}

// In the order of the graph, each node with its own channels or locks.
function byNode(tracks) {
  const nodes = [...grouped(tracks, (track) => track.names[0]).values()];
  const rank = ([track]) => track.names.map((name) => downstream.get(family(name))).find(Boolean) ?? 0;
  const coreFirst = (a, b) => (b.kind === "core") - (a.kind === "core");
  return nodes.sort((a, b) => rank(a) - rank(b)).flatMap((node) => node.sort(coreFirst));
}

function aggregation() {
  const tracks = [...data.actors, ...data.levels];
  const binned = tracks.filter((track) => track.bin);
  const cut = data.cut.length ? ` Only these nodes were traced: ${data.cut.join(", ")}.` : "";
  if (!binned.length) return `${count(data.events)} events; nothing was aggregated.${cut}`;
  return (
    `${count(data.events)} events. ${binned.length} of ${tracks.length} tracks, marked ≈, were aggregated into bins ` +
    `of up to ${count(most(binned, (track) => track.bin))} cycles, which keep each reason's total and each level's ` +
    `mean. --trace-window or --trace-nodes shows a part in full.${cut}`
  );
}

function drawTimelines() {
  for (const track of data.levels) track.top = Math.max(1, track.top, most(track.values, (value) => value));
  new Tracks($("#timeline .view"), byNode(data.actors), 22);
  const changing = data.levels.filter((track) => track.kind === "buffer" || track.values.some(Boolean));
  new Tracks($("#levels .view"), byNode(changing), 14);
  const empty = data.levels.length - changing.length;
  if (empty) $("#levels").append(note(`Left out: ${plural(empty, "lock")} whose value is 0 at the end of every cycle.`));
  $("#aggregated").textContent = aggregation();
  $("#zoom-in").onclick = () => zoom.by(3);
  $("#zoom-out").onclick = () => zoom.by(1 / 3);
  $("#zoom-all").onclick = () => zoom.show(0, Infinity);
  addEventListener("resize", () => zoom.by(1));
  zoom.show(0, Infinity);
  for (const pane of zoom.panes) pane.draw();
}
