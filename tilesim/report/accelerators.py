"""This is what `tilesim kernel` shows of a slice's kernel and of an FPGA's, as text and as JSON."""

from pathlib import Path
from typing import Any

from tilesim.offload.devices import LoneCall
from tilesim.offload.fpga.hls import Pipeline
from tilesim.offload.torq.ndl import Ndl
from tilesim.offload.torq.rules import SliceKernel
from tilesim.offload.torq.streams import SliceTime
from tilesim.report.layout import number, table
from tilesim.spec.diagnostics import Location

Json = dict[str, Any]


def kernel_listing(call: LoneCall, machine: str) -> tuple[str, Json]:
    lines, data = _pipeline(call.time) if isinstance(call.time, Pipeline) else _slice(*call.time)
    title = f"{call.program.name}: {data['cycles']:,} cycles a call, with the rest of `{machine}` idle"
    return "\n".join([title, *lines]), {"kernel": call.program.name, **data}


def _line(location: Location) -> str:
    return f"{Path(location.file).name}:{location.line}"


def _slice(kernel: SliceKernel, time: SliceTime) -> tuple[list[str], Json]:
    rows = [
        [
            ndl.name,
            " ".join(map(str, ndl.lanes)),
            ", ".join(map(str, ndl.time)) or "-",
            number(ndl.steps),
            f"{ndl.operand}+{ndl.base}" if ndl.operand else "",
            _line(ndl.location),
        ]
        for ndl in kernel.ndls.values()
    ]
    lines = [
        f"It is {time}.",
        f"The vendor's estimate, which is the longest NDL, is {kernel.estimate:,} cycles.",
        "",
        *table(["NDL", "L", "H", "steps", "LRAM base", "from"], rows, left=(0, 1, 2, 4, 5)),
        "",
        "L dimensions move in one step; H dimensions take a cycle each, as count:stride in bytes, innermost first.",
    ]
    ndls = {name: _ndl(ndl) for name, ndl in kernel.ndls.items()}
    return lines, {"cycles": time.cycles, **time._asdict(), "macs": kernel.macs, "ndls": ndls}


def _ndl(ndl: Ndl) -> Json:
    lanes, time = (
        [{"tag": each.tag or None, "count": each.length, "stride": each.stride} for each in dimensions]
        for dimensions in (ndl.lanes, ndl.time)
    )
    return {"l": lanes, "h": time, "steps": ndl.steps, "operand": ndl.operand, "base": ndl.base}


def _pipeline(pipeline: Pipeline) -> tuple[list[str], Json]:
    header = ["Loop", "runs", "depth", "interval", "trips", "cycles", "the interval is set by"]
    rows = [
        [
            _line(stage.location),
            *map(
                number, (stage.runs, stage.depth, stage.interval or None, stage.trips or None, stage.cycles)
            ),
            stage.bound or "(straight code)",
        ]
        for stage in pipeline.stages
    ]
    lines = [
        f"It makes {pipeline.macs:,} MACs, at most {pipeline.multipliers:,} a cycle."
        if pipeline.macs
        else "",
        *[""] * bool(pipeline.macs),
        *table(header, rows, left=(0, 6)),
        "",
        "cycles = runs x (depth + interval x trips)",
    ]
    stages = [
        {"file": stage.location.file, "line": stage.location.line, "cycles": stage.cycles}
        | {key: getattr(stage, key) for key in ("runs", "depth", "interval", "trips", "bound")}
        for stage in pipeline.stages
    ]
    return lines, {"cycles": pipeline.cycles, "macs": pipeline.macs, "stages": stages}
