// Fills in the page.

function drawHeader() {
  document.title = $("#title").textContent = data.title;
  $("#verdict").textContent = (data.verdict ?? "").replaceAll("`", "");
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
  system.addEventListener("change", () => zoom.by(1));
  $("#theme").onclick = () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = dark ? "light" : "dark";
    zoom.by(1);
  };
}

drawHeader();
followTheme();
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
