// A track is a row of the timeline: an actor's stretches and calls, or a level. These functions read one.

// Returns the cycle at which each of a track's stretches or bins begins, and the last ends.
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

// Returns the last of the first `length` places whose start isn't after the cycle, or else 0.
function placeAt(starts, length, cycle) {
  let [low, high] = [0, length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (starts[middle] <= cycle) low = middle;
    else high = middle - 1;
  }
  return low;
}
const stretchAt = (track, cycle) => placeAt(edges(track), track.edges.length - 1, cycle);

// Calls `add(state, share)` for what stretch n holds. A level's share is its height.
const [WORKING, LEVEL] = [{ reason: "busy", text: "busy" }, { reason: "level" }];
function contents(track, n, add) {
  const length = track.edges[n + 1] - track.edges[n];
  if (track.sums) for (const place in track.sums) add(track.states[place], track.sums[place][n] / length);
  else if (!track.states) add(LEVEL, track.values[n] / track.top);
  else {
    const working = (track.busy?.[n] ?? 0) / length;
    add(WORKING, working);
    add(track.states[track.values[n]], 1 - working);
  }
}

// Returns, for each reason, how much of each column of pixels it fills.
function columns(track, start, end, width, wanted = () => true) {
  const [at, scale, filled] = [edges(track), width / (end - start), {}];
  let left, right;
  const add = (state, share) => {
    if (!share || !wanted(state)) return;
    const column = (filled[state.reason] ??= new Float32Array(width));
    for (let x = Math.floor(left); x < right; x++) column[x] += share * (Math.min(right, x + 1) - Math.max(left, x));
  };
  for (let n = stretchAt(track, start); n < at.length - 1 && at[n] < end; n++) {
    left = Math.max(0, (at[n] - start) * scale);
    right = Math.min(width, (at[n + 1] - start) * scale);
    contents(track, n, add);
  }
  return filled;
}

// Returns the track's calls that lie between two cycles, or none if there are more than `limit`.
function callsIn({ calls }, start, end, limit = Infinity) {
  if (!calls?.lengths.length) return [];
  const { kernels, firsts, totals, places, gaps, lengths } = calls;
  if (!calls.starts) {
    let [cycle, next] = [0, [...firsts]];
    calls.starts = gaps.map((gap, n) => (cycle += gap + (lengths[n - 1] ?? 0)));
    calls.numbers = gaps.map((_, n) => next[places?.[n] ?? 0]++);
  }
  const [first, last] = [start, end].map((cycle) => placeAt(calls.starts, lengths.length, cycle));
  const call = (n, place = places?.[n] ?? 0) =>
    ({ kernel: kernels[place], number: calls.numbers[n], total: totals[place], start: calls.starts[n], length: lengths[n] });
  const found = last - first < limit ? Array.from({ length: last - first + 1 }, (_, n) => call(first + n)) : [];
  return found.filter((each) => each.start <= end && each.start + each.length > start);
}

const STUCK = new Map(data.stuck && [...data.stuck.cause, ...data.stuck.victims].map((hop) => [hop.label, hop]));
const FAULTS = grouped(data.faults, (fault) => fault.label);
const WAITERS = grouped(data.actors.flatMap((track) => [...new Set(track.states.map((state) => state.lock))].map((lock) => [lock, track])), ([lock]) => lock);
const waitersOf = (track) => (track.kind === "lock" ? (WAITERS.get(track.label) ?? []).map(([, waiter]) => waiter) : []);

const levelText = (track, value) => (track.kind === "buffer" ? `${count(value)} of ${track.top} copies full` : plural(value, "credit"));

// Says what a track shows in one cycle, as a list of lines.
function describeAt(track, cycle) {
  const n = stretchAt(track, cycle);
  if (track.edges.length < 2) return [track.label];
  const [start, end] = track.edges.subarray(n);
  const found = [track.label, `cycles ${count(start)} to ${count(end)} (${count(end - start)})`];
  contents(track, n, (state, share) => {
    if (state === LEVEL) found.push(`${track.bin ? "on average " : ""}${levelText(track, track.values[n])}`);
    else if (share) found.push(bare(state.text) + (share < 1 ? `: ${plural(Math.round(share * (end - start)), "cycle")}` : ""));
  });
  if (track.busy?.[n]) found.push("The two are mixed through this time.");
  for (const { kernel, number, total, length } of callsIn(track, cycle, cycle)) {
    found.push(`call ${count(number)} of ${count(total)} to ${kernel}, ${plural(length, "cycle")} in all`);
  }
  for (const waiter of waitersOf(track)) {
    contents(waiter, stretchAt(waiter, cycle), ({ lock }, share) => share && lock === track.label && found.push(`${waiter.label} waits`));
  }
  const faults = track.states ? (FAULTS.get(track.label) ?? []) : [];
  for (const fault of faults.filter((each) => start <= each.cycle && each.cycle <= end)) {
    found.push(`Fault in cycle ${count(fault.cycle)}: ${bare(fault.text)}`);
  }
  return found;
}

// Says how a run that didn't finish left a track.
function describeEnd(track) {
  if (!track.states) return [track.label, `In the end: ${levelText(track, track.last)}`];
  return [track.label, `In the end: ${bare(STUCK.get(track.label)?.text ?? "not waiting")}`];
}
