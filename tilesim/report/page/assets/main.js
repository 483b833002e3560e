// Fills in the page.

const FEW_ACTORS = 22; // which all fit the timeline, so that copies needn't be folded

function drawHeader() {
  document.title = $("#title").textContent = data.title;
  const quoted = (data.verdict ?? "").split("`");
  $("#verdict").append(...quoted.map((text, n) => (n % 2 ? html("code", {}, text) : text)));
  $("#diagnostics").textContent = data.diagnostics;
  for (const [label, value] of Object.entries(data.figures)) {
    $("#figures").append(html("div", {}, html("dt", {}, label), html("dd", {}, value)));
  }
  const showPick = () => {
    const families = [...grouped(pick.names, family).values()].map(copies);
    $("#picked").textContent = families.length ? `Picked: ${families.join(", ")}` : "Click anything to pick it in every view.";
    $("#clear").hidden = !families.length;
  };
  pick.listeners.push(showPick);
  showPick();
  $("#clear").onclick = () => pick.set([]);
  addEventListener("keydown", (event) => event.key === "Escape" && pick.set([]));
}

function followTheme() {
  const [system, { style }] = [matchMedia("(prefers-color-scheme: dark)"), document.documentElement];
  const repaint = () => {
    palette.clear();
    zoom.by(1);
  };
  system.addEventListener("change", repaint);
  $("#theme").onclick = () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = dark ? "light" : "dark";
    repaint();
  };
}

drawHeader();
followTheme();
$("#copies").checked = data.actors.length <= FEW_ACTORS;
$("#copies").addEventListener("change", () => drawGraph($("#graph .view")));
drawLayers($("#layers"));
drawGraph($("#graph .view"));
drawFloor($("#floor .view"));
drawBlame($("#blame .view"));
drawTimelines();
drawStalls($("#stalls .view"));
document.querySelectorAll(".legend").forEach(drawLegend);
drawMemory($("#memory .view"));
drawSchedules($("#schedule .view"));
drawPatterns($("#pattern .view"));
document.body.dataset.ready = "";
