// These views are lists: who is stuck, the critical path, the locks and the stalls.

const MAX_BOUNDS = 6;
const MAX_VICTIMS = 100;
const MAX_NAMED = 8; // actors or waits in one tip
const WANTED = { data: "data", room: "room", turn: "its turn" };

function drawStuck(section) {
  section.hidden = !data.stuck;
  if (!data.stuck) return;
  const { isCycle, cause, victims } = data.stuck;
  const item = ({ names, text }) => html("li", {}, pickable(html("div", {}, marked(text)), names, bare(text)));
  const list = (heading, tag, hops) => (hops.length ? html("div", {}, html("h3", {}, heading), html(tag, {}, hops.map(item))) : "");
  const more = victims.length > MAX_VICTIMS ? `, the first ${MAX_VICTIMS} of ${count(victims.length)}` : "";
  section.querySelector(".view").append(
    list(isCycle ? "Each waits for the next, and the last for the first" : "The waits end here", "ol", cause),
    list(`Stuck behind that${more}`, "ul", victims.slice(0, MAX_VICTIMS)),
  );
}

function drawBlame(view) {
  const list = (heading, rows) => rows.length && view.append(html("div", {}, html("h3", {}, heading), rows));
  const sharesCore = ({ kind, users }) => kind === "kernel" && users?.length;
  const families = (items) => [...grouped(items, (item) => `${item.kind} ${(sharesCore(item) ? item.users : [item.name]).map(family)}`).values()];
  const row = (kin, share, cycles, hue, detail) => {
    const names = kin.map((item) => item.name);
    const label = folded(names) + (sharesCore(kin[0]) ? " (one core)" : ({ dram: " (DRAM)", buffer: " (buffer)" }[kin[0].kind] ?? ""));
    return pickable(barRow(label, [[share, hue]], count(cycles)), names, `${label}\n${percent(share)}${detail}`);
  };
  const blameRow = (kin) =>
    row(kin, sum(kin, (b) => b.share), sum(kin, (b) => b.cycles), "critical", `: ${Object.keys(kin[0].causes).join(", ")}`);
  const boundRow = (kin) => {
    const [{ cycles, users }] = kin;
    return row(kin, cycles / data.period, cycles, "busy", ` of the period${users.length ? `, for ${folded(users)} in turn` : ""}`);
  };
  list("Steady state: cycles of the period", families(data.steady).map(blameRow));
  list("First frame, in order: cycles of the latency", families(data.firstFrame).map(blameRow));
  const bounds = data.period ? families(data.bounds.toSorted((a, b) => b.cycles - a.cycles)) : [];
  list("The least period that each allows", bounds.slice(0, MAX_BOUNDS).map(boundRow));
  if (!view.children.length) view.append(note("The run didn't finish, so it has no critical path."));
}

function lockTip({ label, rank, waiters, holders, releasers }) {
  const each = (pairs, words) => pairs.slice(0, MAX_NAMED).map(([name, n]) => `${name} ${words(n)}`);
  return lines(
    `${label}, rank ${count(rank)}`,
    each(waiters, (cycles) => `waits ${plural(cycles, "cycle")}`),
    each(releasers, (credits) => `releases ${plural(credits, "credit")}`),
    each(holders, (cycles) => `holds its credits for ${plural(cycles, "cycle")}`),
  );
}

function drawLocks(view) {
  if (!data.locks.length) return view.append(note("This design has no locks."));
  const who = (pairs) => elastic(folded(pairs.map(([name]) => name)) || "-");
  const columns = {
    Rank: (lock) => count(lock.rank),
    Lock: (lock) => elastic(lock.label),
    "": (lock) => bar([[lock.waiting / Math.max(1, data.cycles, data.locks[0].waiting), "critical"]]),
    Waiting: (lock) => ofRun(lock.waiting),
    "Who waits": (lock) => who(lock.waiters),
    "Who holds": (lock) => who(lock.releasers),
    Held: (lock) => percent(lock.utilisation),
    Acquires: (lock) => count(lock.acquires),
    Blocked: (lock) => percent(lock.blocked_acquires / Math.max(1, lock.acquires)),
    Longest: (lock) => count(lock.max_wait),
  };
  const rows = data.locks.map((lock) => {
    const row = html("tr", {}, Object.values(columns).map((cell) => html("td", {}, cell(lock))));
    return { ...lock, element: pickable(row, lock.names, lockTip(lock), lock.waiters.map(([name]) => name)) };
  });
  const heads = Object.keys(columns).map((head) => html("th", { scope: "col" }, head));
  const body = html("tbody", {}, rows.map((row) => row.element));
  view.append(html("table", {}, html("thead", {}, html("tr", {}, heads)), body));
  $("#core-locks").onchange = keepFolded(rows, { ranked: true, wanted: (lock) => lock.cores || !$("#core-locks").checked });
}

function drawStalls(view) {
  const rows = data.stalls.map(({ label, names, cycles, waits }) => {
    const reasons = Object.keys(REASONS).filter((reason) => cycles[reason]);
    const parts = reasons.map((reason) => [cycles[reason] / Math.max(1, data.cycles), REASONS[reason][1]]);
    const wait = ({ wants, port, lock, cycles }) =>
      `${ofRun(cycles)} waiting for ${WANTED[wants]}${port ? ` at ${port}` : ""}, on the lock ${lock}`;
    const shares = reasons.map((reason) => `${REASONS[reason][0]}: ${ofRun(cycles[reason])}`);
    const tip = lines(label, shares, waits.slice(0, MAX_NAMED).map(wait));
    return { label, names, element: pickable(barRow(label, parts, `${ofRun(cycles.busy)} busy`), names, tip) };
  });
  for (const { element } of rows) view.append(element);
  keepFolded(rows);
}

function drawLegend(legend) {
  const used = Object.keys(REASONS).filter((reason) => data.stalls.some((row) => row.cycles[reason]));
  for (const [hue, reasons] of grouped(used, (reason) => REASONS[reason][1])) {
    const words = reasons.map((reason) => REASONS[reason][0]).join(", ");
    legend.append(html("span", {}, html("i", { style: `background: var(--${hue})` }), words));
  }
}
