// This script fills in the page.

const FEW_ACTORS = 22; // They all fit the timeline, so copies needn't be folded.

// A run that went wrong leads with its cause.
function drawHeader() {
  document.title = $("#title").textContent = data.title;
  for (const [id, text] of Object.entries({ failure: data.failure, verdict: data.verdict })) {
    if (text) $(`#${id}`).append(...marked(text));
  }
  if (data.unsteady) $("#unsteady").append(...marked(`The rate is not steady: ${data.unsteady}.`));
  $("#diagnostics").textContent = data.diagnostics;
  Object.assign($("#messages"), { hidden: !data.diagnostics, open: !data.stuck });
  for (const [label, value] of Object.entries(data.figures)) {
    $("#figures").append(html("div", {}, html("dt", {}, label), html("dd", {}, value)));
  }
}

function followPick() {
  const show = () => {
    $("#picked").textContent = pick.names.size ? `Picked: ${folded([...pick.names])}` : "Click or Enter picks a thing in every view.";
    $("#clear").hidden = !pick.names.size;
  };
  pick.listeners.push(show);
  $("#clear").onclick = () => pick.set([]);
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    showTip("");
    pick.set([]);
  });
  pick.set([...pick.names]);
}

function followTheme() {
  const [system, { style }] = [matchMedia("(prefers-color-scheme: dark)"), document.documentElement];
  const repaint = () => {
    palette.clear();
    zoom.by(1);
  };
  style.colorScheme = ["light", "dark"].find((theme) => theme === saved.values.get("theme")) ?? "";
  system.addEventListener("change", repaint);
  $("#theme").onclick = () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    saved.set("theme", (style.colorScheme = dark ? "light" : "dark"));
    repaint();
  };
}

function followCopies() {
  const box = $("#copies");
  box.checked = saved.values.has("copies") ? saved.values.get("copies") === "true" : data.actors.length <= FEW_ACTORS;
  box.addEventListener("change", () => {
    saved.set("copies", box.checked);
    drawGraph($("#graph .view"));
  });
}

// The address holds the reader's choices, so a link moves the focus and leaves it alone.
function drawContents() {
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const link = html("a", { href: `#${section.id}` }, section.querySelector("h2").firstChild.data.trim());
    link.onclick = (event) => {
      event.preventDefault();
      section.focus({ preventScroll: true });
      section.scrollIntoView();
    };
    section.tabIndex = -1;
    $("#contents").append(link);
  }
  // A pane follows the focus within it, so it needs no stop of its own.
  for (const pane of document.querySelectorAll(".scroll:has(.pickable)")) pane.tabIndex = -1;
}

drawHeader();
followTheme();
followCopies();
drawStuck($("#stuck"));
drawLayers($("#layers"));
drawGraph($("#graph .view"));
drawFloor($("#floor .view"));
drawBlame($("#blame .view"));
drawTimelines();
drawLocks($("#locks .view"));
drawStalls($("#stalls .view"));
document.querySelectorAll(".legend").forEach(drawLegend);
drawMemory($("#memory .view"));
drawSchedules($("#schedule .view"));
drawPatterns($("#pattern .view"));
drawContents();
followPick();
document.body.dataset.ready = "";
