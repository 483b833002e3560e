// The timeline and the levels. Only the rows in sight are drawn, each summed into columns of pixels.

const ROW = 20, BAR = ROW - 5, LABELS = 210, AXIS = 20, MIN_CYCLES = 16;
const ENDING = data.finished ? 0 : 76; // A run that didn't finish has a last column, for how it was left.

const zoom = {
  start: data.window[0],
  end: Math.max(data.window[1], data.window[0] + 1),
  panes: [],
  get length() {
    return this.end - this.start;
  },
  show(start, length) {
    const [first, last] = data.window;
    length = Math.max(1, clamp(length, Math.min(MIN_CYCLES, last - first), last - first));
    this.start = clamp(start, first, last - length);
    this.end = this.start + length;
    const range = [this.start, this.end].map(Math.round);
    $("#range").textContent = `cycles ${range.map(count).join(" to ")}`;
    saved.set("cycles", ...(length < last - first ? [range.join("-")] : []));
    for (const pane of this.panes) pane.redraw();
  },
  // `at` is the place, from 0 to 1, that stays put.
  by(factor, at = 0.5) {
    const next = Math.max(MIN_CYCLES, this.length / factor);
    this.show(this.start + at * (this.length - next), next);
  },
  pan(share) {
    this.show(this.start + share * this.length, this.length);
  },
};

function sized(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}

function paint(context, hue, ...rectangle) {
  context.fillStyle = colour(hue);
  context.fillRect(...rectangle);
}

function write(context, hue, text, x, y, style = font(11)) {
  Object.assign(context, { fillStyle: colour(hue), font: style });
  context.fillText(text, x, y);
}

class Tracks {
  constructor(view, all, rows, title) {
    Object.assign(this, { all, rows, row: 0, cycle: data.window[0] }); // The keyboard's cursor is on a row, at a cycle.
    this.axis = html("canvas", { class: "axis" });
    this.canvas = html("canvas", { role: "application", tabindex: 0, "aria-label": title, "aria-describedby": "timeline-keys" });
    this.pane = html("div", { class: "tracks", tabindex: -1 }, html("div", {}, this.canvas));
    this.readout = html("p", { class: "readout", "aria-live": "polite" });
    view.append(this.axis, this.pane, this.readout);
    this.fold();
    this.listenToPointer();
    this.listenToKeys();
    this.pane.addEventListener("scroll", () => this.redraw());
    zoom.panes.push(this);
    pick.listeners.push((source) => this.follow(source));
    $("#copies").addEventListener("change", () => this.follow());
  }

  get width() {
    return Math.max(1, this.pane.clientWidth - LABELS - ENDING);
  }

  x(cycle) {
    return LABELS + clamp((cycle - zoom.start) / zoom.length, 0, 1) * this.width;
  }

  fold() {
    this.tracks = representatives(this.all);
    this.row = clamp(this.row, 0, this.tracks.length - 1);
    this.height = ROW * Math.min(this.rows, this.tracks.length);
    this.pane.hidden = !this.tracks.length;
    this.pane.style.height = `${this.height}px`;
    this.pane.firstChild.style.height = `${ROW * this.tracks.length}px`;
  }

  follow(source) {
    if (source !== this.canvas) {
      this.fold(); // Rows must not change under the pointer.
      const first = this.tracks.findIndex((track) => pick.has(track.names));
      if (first >= 0) [this.row, this.pane.scrollTop] = [first, ROW * (first - 1)];
    }
    this.redraw();
  }

  listenToPointer() {
    const { canvas } = this;
    const place = (event) => clamp((event.offsetX - LABELS) / this.width, 0, 1);
    const cycleAt = (event) => (event.offsetX > LABELS + this.width ? Infinity : zoom.start + place(event) * zoom.length);
    const rowAt = (event) => clamp(Math.floor((event.offsetY + this.pane.scrollTop) / ROW), 0, this.tracks.length - 1);
    let drag = null;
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
      if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) {
        zoom.show(drag.start - ((event.clientX - drag.x) * zoom.length) / this.width, zoom.length);
      }
      showTip(!drag && lines(this.describe(rowAt(event), cycleAt(event))), event.clientX, event.clientY + 4);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag && !drag.moved) {
        this.point(rowAt(event), cycleAt(event));
        pick.set(this.tracks[this.row].names, canvas);
      }
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => (drag = null));
    canvas.addEventListener("pointerleave", () => showTip(""));
  }

  listenToKeys() {
    const toRow = (step) => () => this.point(this.row + step, this.cycle);
    const zoomBy = (factor) => () => zoom.by(factor, (this.x(this.cycle) - LABELS) / this.width);
    const pan = (share) => {
      zoom.pan(share);
      this.point(this.row, clamp(this.cycle, zoom.start, zoom.end - 1));
    };
    const choose = () => pick.set(this.tracks[this.row].names, this.canvas);
    const actions = {
      ArrowUp: toRow(-1),
      ArrowDown: toRow(1),
      PageUp: toRow(-this.rows),
      PageDown: toRow(this.rows),
      ArrowLeft: (event) => (event.shiftKey ? pan(-1 / 4) : this.step(-1)),
      ArrowRight: (event) => (event.shiftKey ? pan(1 / 4) : this.step(1)),
      Home: () => this.point(this.row, data.window[0]),
      End: () => this.point(this.row, ENDING ? Infinity : data.window[1] - 1),
      "+": zoomBy(2),
      "=": zoomBy(2),
      "-": zoomBy(1 / 2),
      0: () => zoom.show(0, Infinity),
      Enter: choose,
      " ": choose,
    };
    this.canvas.addEventListener("keydown", (event) => {
      if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key](event);
    });
    this.canvas.addEventListener("focus", () => {
      const inSight = this.cycle === Infinity ? this.cycle : clamp(this.cycle, zoom.start, zoom.end - 1);
      if (this.canvas.matches(":focus-visible")) this.point(this.row, inSight);
    });
    this.canvas.addEventListener("blur", () => this.redraw());
  }

  // Moves the cursor to the next stretch or the one before. The last column lies at infinity.
  step(by) {
    const at = edges(this.tracks[this.row]);
    const n = (this.cycle === Infinity ? at.length - 1 : stretchAt(this.tracks[this.row], this.cycle)) + by;
    this.point(this.row, ENDING && n >= at.length - 1 ? Infinity : at[clamp(n, 0, at.length - 2)]);
  }

  point(row, cycle) {
    Object.assign(this, { row: clamp(row, 0, this.tracks.length - 1), cycle });
    if (cycle < zoom.start || cycle >= zoom.end) zoom.show(cycle - zoom.length / 2, zoom.length);
    this.pane.scrollTop = clamp(this.pane.scrollTop, ROW * (this.row + 1) - this.height, ROW * this.row);
    this.readout.textContent = this.describe(this.row, cycle).join(" · ");
    this.redraw();
  }

  describe(row, cycle) {
    return ENDING && cycle === Infinity ? describeEnd(this.tracks[row]) : describeAt(this.tracks[row], cycle);
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    if (!this.tracks.length) return;
    this.drawAxis();
    const [context, top] = [sized(this.canvas, LABELS + this.width + ENDING, this.height), this.pane.scrollTop];
    const last = Math.min(this.tracks.length, Math.ceil((top + this.height) / ROW));
    for (let n = Math.floor(top / ROW); n < last; n++) this.drawRow(context, this.tracks[n], n * ROW - top + 1);
    if (document.activeElement === this.canvas) this.drawCursor(context, this.row * ROW - top + 1);
  }

  drawAxis() {
    const context = sized(this.axis, LABELS + this.width + ENDING, AXIS);
    const room = Math.max(100, textWidth(count(zoom.end), font(11)) + 30);
    const finest = Math.max(1, (room * zoom.length) / this.width);
    const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(finest))).find((s) => s >= finest);
    for (let cycle = Math.ceil(zoom.start / step) * step; cycle < zoom.end; cycle += step) {
      const [x, label] = [Math.round(this.x(cycle)), count(cycle)];
      paint(context, "faint", x, 4, 1, AXIS - 4);
      if (x + 4 + textWidth(label, font(11)) <= LABELS + this.width) write(context, "faint", label, x + 4, AXIS / 2);
    }
    if (ENDING) write(context, "text", "in the end", LABELS + this.width + 8, AXIS / 2);
  }

  drawRow(context, track, y) {
    const [picked, main] = [pick.has(track.names), track.kind === "core" || track.kind === "buffer"];
    if (picked) paint(context, "pick", 0, y - 1, LABELS + this.width + ENDING, ROW);
    const label = fitted(track.label, LABELS - 22, font(11, main)) + (track.bin ? " ≈" : "");
    write(context, main || picked ? "text" : "faint", label, 4, y + BAR / 2, font(11, main));
    paint(context, "idle", LABELS, y, this.width, BAR);
    const waiters = waitersOf(track);
    const band = track.kind === "lock" ? 5 : 0; // A lock's waits lie above its value.
    this.drawColumns(context, columns(track, zoom.start, zoom.end, this.width), main ? "busy" : "stream", y + band, BAR - band);
    for (const waiter of waiters) {
      const waits = columns(waiter, zoom.start, zoom.end, this.width, (state) => state.lock === track.label);
      this.drawColumns(context, waits, null, y, band - 1);
    }
    this.drawCalls(context, track, y);
    for (const [start, end] of track.critical ?? []) {
      if (start < zoom.end && end > zoom.start) paint(context, "text", this.x(start), y + BAR + 0.5, Math.max(1, this.x(end) - this.x(start)), 2.5);
    }
    for (const { cycle } of (track.states && FAULTS.get(track.label)) || []) {
      if (cycle >= zoom.start && cycle <= zoom.end) paint(context, "fault", this.x(cycle) - 2, y - 1, 4, BAR + 2);
    }
    if (ENDING) this.drawEnd(context, track, LABELS + this.width + 6, y);
  }

  drawColumns(context, filled, levelHue, y, height) {
    const stacked = new Float32Array(this.width);
    for (const reason of [...Object.keys(REASONS), "level"].filter((key) => key !== "idle" && filled[key])) {
      context.fillStyle = colour(REASONS[reason]?.[1] ?? levelHue);
      filled[reason].forEach((share, x) => {
        stacked[x] += share;
        if (share) context.fillRect(LABELS + x, y + height * (1 - stacked[x]), 1, height * share);
      });
    }
  }

  // A call that is wide enough shows its number, and its kernel if the track has another name.
  drawCalls(context, track, y) {
    for (const { kernel, number, start, length } of callsIn(track, zoom.start, zoom.end, this.width / 24)) {
      const [left, right] = [this.x(start), this.x(start + length)];
      const texts = [...(kernel === track.label ? [] : [`${kernel} #${count(number)}`]), `#${count(number)}`];
      const text = texts.find((each) => textWidth(each, font(10)) + 8 <= right - left);
      if (right - left > 6) paint(context, "card", left, y, 1, BAR);
      if (!text) continue;
      paint(context, "busy", left + 1, y + 2, textWidth(text, font(10)) + 5, BAR - 4);
      write(context, "card", text, left + 3, y + BAR / 2 + 0.5, font(10));
    }
  }

  drawEnd(context, track, x, y) {
    const hop = track.states && STUCK.get(track.label);
    const isCause = data.stuck?.cause.includes(hop);
    const full = track.kind === "buffer" && track.last >= track.top;
    const level = track.kind === "buffer" ? `${track.last} of ${track.top} full` : `${track.last}`;
    const text = !track.states ? level : hop?.waits ? "stuck" : hop ? "finished" : "";
    paint(context, isCause ? "fault" : full ? "busy" : "idle", x, y, ENDING - 6, BAR);
    write(context, isCause || full ? "card" : "text", text, x + 3, y + BAR / 2 + 0.5, font(10, isCause));
  }

  drawCursor(context, y) {
    const track = this.tracks[this.row];
    const stretch = edges(track).subarray(stretchAt(track, this.cycle));
    const atEnd = ENDING && this.cycle === Infinity;
    const [left, right] = atEnd ? [LABELS + this.width + 6, LABELS + this.width + ENDING - 1] : [this.x(stretch[0]), this.x(stretch[1])];
    Object.assign(context, { strokeStyle: colour("text"), lineWidth: 2 });
    context.strokeRect(left, y, Math.max(2, right - left), BAR);
  }
}

// Tracks come in the order of the graph, each node with its own channels or locks.
function byNode(tracks) {
  const nodes = [...grouped(tracks, (track) => track.names[0]).values()];
  const rank = ([track]) => track.names.map((name) => downstream.get(family(name))).find(Boolean) ?? 0;
  const coreFirst = (a, b) => (b.kind === "core") - (a.kind === "core");
  return nodes.sort((a, b) => rank(a) - rank(b)).flatMap((node) => node.sort(coreFirst));
}

function aggregation() {
  const tracks = [...data.actors, ...data.levels];
  const binned = tracks.filter((track) => track.bin);
  const unlisted = data.actors.filter((track) => track.kind === "core" && !track.calls).length;
  const sentences = [
    `${count(data.events)} events${binned.length || unlisted ? "." : "; nothing was aggregated."}`,
    binned.length &&
      `${binned.length} of ${tracks.length} tracks, marked ≈, were aggregated into bins of up to ` +
        `${count(most(binned, (track) => track.bin))} cycles, which keep each reason's total and each level's mean.`,
    unlisted && `${plural(unlisted, "core")} made too many calls to number.`,
    (binned.length || unlisted) && "--trace-window or --trace-nodes shows a part in full.",
    data.cut.length && `Only these nodes were traced: ${data.cut.join(", ")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

function drawTimelines() {
  for (const track of data.levels) track.top = Math.max(1, track.top, most(track.values, (value) => value));
  new Tracks($("#timeline .view"), byNode(data.actors), 22, "Timeline");
  new Tracks($("#levels .view"), byNode(data.levels), 14, "Buffers and locks over time");
  $("#aggregated").textContent = aggregation();
  $("#zoom-in").onclick = () => zoom.by(3);
  $("#zoom-out").onclick = () => zoom.by(1 / 3);
  $("#zoom-all").onclick = () => zoom.show(0, Infinity);
  addEventListener("resize", () => zoom.by(1));
  const [start, end] = (saved.values.get("cycles") ?? "").split("-").map(Number);
  zoom.show(start || 0, end - start || Infinity);
  for (const pane of zoom.panes) pane.draw();
}
