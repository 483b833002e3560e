"""`tilesim.import_model` is defined here."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack, cast

from tilesim.api.result import Result
from tilesim.frontends import adf
from tilesim.frontends.onnx.folder import WORKLOAD
from tilesim.frontends.source import CppOptions, Options
from tilesim.search.candidate import Candidate, Settings
from tilesim.search.evaluate import FAILURES, findings_of
from tilesim.search.importer.tables import as_data, as_text
from tilesim.spec import document
from tilesim.spec.diagnostics import invalid, suggest
from tilesim.spec.document import Document

SCHEDULES = "auto", "pipeline", "layers"


def import_model(
    model: str | PathLike[str],
    out: str | PathLike[str],
    *,
    machine: Document = "aie",
    inputs: Iterable[str | PathLike[str]] = (),
    tiles: int | None = None,
    rate: float | None = None,
    force: bool = False,
    dims: Mapping[str, int] | None = None,
    random_weights: int | None = None,
    schedule: Literal["auto", "pipeline", "layers"] = "auto",
    set: Settings | None = None,
    **options: Unpack[CppOptions],
) -> Result:
    """Writes an ONNX model or an ADF graph as a workload in `out`. The arguments are those of `tilesim import`."""
    inputs = list(inputs)
    for_onnx = inputs, tiles, rate, dims, random_weights is not None, schedule != "auto"
    try:
        if Path(model).suffix.lower() in adf.SUFFIXES:
            if any(for_onnx):
                raise invalid(
                    "option", "an ADF graph takes only --machine, --set, --kernel, -I, -D and --force"
                )
            return _import_graph(
                Candidate.of(machine, model, set, None, cast(Options, options)), Path(out), force
            )
        if set or any(options.values()):
            raise invalid("option", "--set, --kernel, -I and -D are for an ADF graph")
        if not find_spec("onnx"):
            raise invalid("option", "`tilesim import` needs the onnx package: pip install 'tilesim[onnx]'")
        if schedule not in SCHEDULES:
            raise invalid("option", f"there is no schedule `{schedule}`{suggest(str(schedule), SCHEDULES)}")
        from tilesim.search.importer.convert import convert
        from tilesim.search.importer.turns import Turns

        device = document.given(machine, "machine")
        fit = convert(
            Path(model),
            device,
            Path(out),
            list(map(Path, inputs)),
            tiles,
            rate,
            force,
            dims,
            random_weights,
            schedule,
        )
    except FAILURES as failure:
        return Result(findings_of(failure))
    path = Path(out, WORKLOAD)
    command = _command(device, path)
    if isinstance(fit, Turns):
        return Result(fit.findings, text=f"{fit.as_text(path)}\nRun it with: {command}", extra=fit.as_data())
    # The notes are about a draft; `run` gives them again, at the lines of the real file.
    findings = replace(fit.findings, diagnostics=())
    return Result(
        findings,
        text=f"{as_text(fit, path)}\nRun it with: {command}",
        extra=as_data(fit) | {"schedule": "pipeline"},
    )


def _import_graph(candidate: Candidate, out: Path, force: bool) -> Result:
    from tilesim.search.adf.importer import write_workload

    findings, path = write_workload(candidate, out, force), out / WORKLOAD
    machine = [
        f"--set={name}={value}" for name, value in candidate.settings.items() if name not in candidate.params
    ]
    return Result(findings, text=f"Wrote {path}\nRun it with: {_command(candidate.machine, path, *machine)}")


def _command(machine: object, workload: Path, *flags: str) -> str:
    return shlex.join(
        ["tilesim", "run", machine if isinstance(machine, str) else "MACHINE", str(workload), *flags]
    )
