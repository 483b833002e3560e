"""Reads back the parts of a JSON report that can be compared."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tilesim.report.data import FORMAT
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.text import read_text

MAX_REPORT_BYTES = 2**28

Figure = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None


class _Part(BaseModel):
    """Unknown keys are ignored, as a later tilesim may add some."""

    model_config = ConfigDict(frozen=True, strict=True)


class Time(_Part):
    """This is the time of a kernel or a channel."""

    cycles_per_call: Figure = None
    busy: Figure = None
    stalls: dict[str, Figure] = {}


class Lock(_Part):
    wait_cycles: Figure = None
    utilisation: Figure = None


class Output(_Part):
    elements: Figure = None
    sha256: str | None = None


class Report(_Part):
    format: int
    status: str
    machine: str | None = None
    workload: str | None = None
    clock_hz: Figure = None
    iterations: Figure = None
    cycles: Figure = None
    latency_cycles: Figure = None
    period_cycles: Figure = None
    resources: dict[str, object] | None = None
    kernels: dict[str, Time] = {}
    channels: dict[str, Time] = {}
    locks: dict[str, Lock] = {}
    outputs: dict[str, Output] = {}


def read_report(path: Path) -> Report:
    """`path` is a report, or a folder that `--out` filled."""
    path = path / "report.json" if path.is_dir() else path
    where = Location(str(path))
    try:
        data = json.loads(read_text(path, MAX_REPORT_BYTES))
    except (ValueError, RecursionError) as error:
        problem, line = getattr(error, "msg", "it is past a limit"), getattr(error, "lineno", None)
        message = f"not valid JSON: {problem}; `tilesim run --json FILE` writes a report"
        raise invalid("syntax", message, Location(where.file, line)) from None
    if not isinstance(data, dict) or not {"format", "status"} <= data.keys():
        raise invalid("file", "this is not a report; `tilesim run --json FILE` writes one", where)
    if isinstance(data["format"], int) and data["format"] > FORMAT:
        message = f"this tilesim reads format {FORMAT}; format {data['format']} needs a newer one"
        raise invalid("value", message, where)
    try:
        return Report.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise invalid("value", f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}", where) from None
