// The access patterns.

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

// The picture has a cursor, which the pointer and the arrows move, and which says what lies under it.
function withCursor(canvas, describe) {
  const [cursor, readout] = [html("i", { class: "cursor", hidden: "" }), html("p", { class: "readout", "aria-live": "polite" })];
  let [column, row] = [0, 0];
  const point = (x, y) => {
    [column, row] = [clamp(x, 0, canvas.width - 1), clamp(y, 0, canvas.height - 1)];
    const [width, height] = [100 / canvas.width, 100 / canvas.height];
    cursor.style = `left: ${column * width}%; top: ${row * height}%; width: ${width}%; height: ${height}%`;
    cursor.hidden = false;
    readout.textContent = describe(row * canvas.width + column);
  };
  canvas.onfocus = () => point(column, row);
  canvas.onpointermove = ({ offsetX, offsetY }) =>
    point(Math.floor((offsetX * canvas.width) / canvas.clientWidth), Math.floor((offsetY * canvas.height) / canvas.clientHeight));
  canvas.onkeydown = (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const [across, down] = move.map((step) => step * (event.shiftKey ? 10 : 1));
    point(column + across, row + down);
  };
  return [html("div", { class: "plot" }, canvas, cursor), readout];
}

// Each label lies at the start of its cell.
function patternAxis(side, cells, wordsInCell) {
  const places = new Set([0, 1, 2, 3].map((quarter) => Math.floor((quarter * cells) / 4)));
  const label = (cell) => html("span", { style: `${side}: ${(100 * cell) / cells}%` }, `${side === "left" ? "+" : ""}${count(cell * wordsInCell)}`);
  return html("div", { class: `ticks from-${side}` }, [...places].map(label));
}

function patternView(pattern) {
  const { buffer, words, word, writes, descriptors, accesses } = pattern;
  const wordsInCell = 2 ** Math.max(0, Math.ceil(Math.log2(words / MAX_CELLS)));
  const [turns, total] = firstVisits(pattern, wordsInCell);
  const width = rowLength(pattern, turns.length, wordsInCell);
  const height = Math.ceil(turns.length / width);
  const canvas = html("canvas", { width, height, role: "application", tabindex: 0, "aria-label": `The words of ${buffer}` });
  const [plot, readout] = withCursor(canvas, (cell) => {
    const visit = turns[cell] < 0 ? "never visited" : `visit ${count(turns[cell] + 1)} of ${count(total)}`;
    return cell < turns.length ? `Word ${count(cell * wordsInCell)}, byte ${count(cell * wordsInCell * word)}: ${visit}` : "Past the end";
  });
  const slider = html("input", { type: "range", min: 0, max: total, value: total, "aria-label": "Words so far" });
  slider.oninput = () => paintVisits(canvas, turns, total, slider.valueAsNumber);
  slider.oninput();
  const ramp = html("i", { class: "ramp", style: `background: linear-gradient(to right, ${RAMP.map((c) => `rgb(${c})`)})` });
  const loops = accesses[0][1].map(([wrap, step]) => `${count(wrap)} at step ${count(step)}`).join("; ");
  const partial = descriptors > accesses.length || total >= MAX_VISITS ? " Only the start is drawn." : "";
  const axes = [patternAxis("left", width, wordsInCell), patternAxis("top", height, width * wordsInCell)];
  return [
    html("div", { class: "chart" }, html("span", { class: "ticks" }, "word"), axes, plot),
    readout,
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
