"""This module writes the files of `--trace`, and reads the options that cut them."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from tilesim.analysis.findings import Findings
from tilesim.analysis.recording import Recording
from tilesim.analysis.timelines import Cut, Timelines
from tilesim.analysis.topology import Topology
from tilesim.design.tables import Design
from tilesim.formats.files import replacing
from tilesim.kernel.ir import Program
from tilesim.machine.device import Device
from tilesim.report.page import write_page
from tilesim.report.perfetto import write_perfetto
from tilesim.report.sheets import locks_csv, stalls_csv
from tilesim.report.vcd import write_vcd
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import Location, invalid, suggest

Window = str | tuple[int | None, int | None]

_WINDOW = re.compile(r"\s*([0-9]{0,18})\s*:\s*([0-9]{0,18})\s*")


class Traces:
    """Made before the run, so that a bad option costs no simulation. `sink` is for the simulator."""

    def __init__(
        self,
        design: Design,
        out: str | PathLike[str] | None,
        window: Window | None,
        nodes: str | Iterable[str] | None,
    ) -> None:
        if out is None:
            raise invalid("option", "a trace needs a folder to go to; add --out DIR", Location("--trace"))
        self._out = Path(out)
        self._cut = Cut(*_cycles(window), _names(design, [nodes] if isinstance(nodes, str) else nodes or ()))
        self.sink = Recording(design)

    def write(self, run: Run, findings: Findings, machine: Device, listings: Mapping[Program, str]) -> None:
        """`listings` has the text for each kernel of an accelerator."""
        assert findings.timing
        if self._cut.start and self._cut.start >= run.cycles:
            message = f"the window starts in cycle {self._cut.start:,}, and the run ended in {run.cycles:,}"
            raise invalid("option", message, Location("--trace-window"))
        timelines = Timelines(run, self.sink, Topology(run.design), self._cut)
        for name, sheet in ("stalls.csv", stalls_csv), ("locks.csv", locks_csv):
            with replacing(self._out / name) as file:
                file.write(sheet(findings.timing).encode())
        with replacing(self._out / "report.html") as file:
            write_page(file, timelines, findings, machine, listings)
        with replacing(self._out / "trace.json") as file:
            write_perfetto(file, timelines)
        with replacing(self._out / "trace.vcd") as file:
            write_vcd(file, timelines)


def _cycles(window: Window | None) -> tuple[int, int | None]:
    if isinstance(window, tuple | list):
        window = ":".join("" if cycle is None else str(cycle) for cycle in window)
    where = Location("--trace-window")
    match = _WINDOW.fullmatch(":" if window is None else re.sub("[,_]", "", str(window)))
    if not match:
        raise invalid("option", f"`{window}` is not START:END in cycles, such as 1000:5000 or 1000:", where)
    start, end = int(match[1] or 0), int(match[2]) if match[2] else None
    if end is not None and end <= start:
        raise invalid("option", f"the window `{window}` must end after it starts", where)
    return start, end


def _names(design: Design, wanted: Iterable[str]) -> frozenset[str]:
    parts = *design.actors.values(), *design.locks.values()
    nodes = dict.fromkeys([*(design.node(part.owner) for part in parts), *design.kernels])
    families = dict.fromkeys(map(design.family, nodes))
    # A comma separates names, except inside an index.
    names = [name for text in wanted for name in re.split(r",(?![^\[]*\])", str(text).replace(" ", ""))]
    for name in names:
        if name not in nodes and name not in families:
            hint = suggest(name, nodes if "[" in name else families)
            raise invalid(
                "unknown-name", f"there is no node `{name}` to trace{hint}", Location("--trace-nodes")
            )
    return frozenset(names)
