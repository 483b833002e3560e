"""`tilesim.tune` is defined here."""

from dataclasses import replace
from math import inf
from os import PathLike
from pathlib import Path
from typing import Unpack

from tilesim.api.result import Result, saving
from tilesim.frontends.source import Options
from tilesim.search.candidate import Candidate, Settings
from tilesim.search.evaluate import FAILURES, Progress, findings_of
from tilesim.search.sweep.ranking import frame_rate
from tilesim.search.sweep.running import launcher
from tilesim.search.tune import tables, tuning
from tilesim.search.tune.saving import Folder
from tilesim.search.tune.tuning import SECONDS, Request, Unsound
from tilesim.spec.diagnostics import invalid
from tilesim.spec.document import Document


def tune(
    machine: Document,
    workload: Document,
    out: str | PathLike[str],
    *,
    set: Settings | None = None,
    tiles: int | None = None,
    ports: int | None = None,
    rate: str | float | None = None,
    seconds: float = SECONDS,
    frames: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """Searches for a better design with the same outputs, and writes it as `out`/workload.yaml.

    The arguments are those of `tilesim tune`. Bad input doesn't raise: it gives the status `invalid`.
    """
    try:
        for flag, limit in ("tiles", tiles), ("ports", ports), ("seconds", seconds), ("frames", frames):
            if limit is not None and not 0 < limit < inf:
                raise invalid("option", f"--{flag} is a number above 0")
        request = Request(tiles, ports, None if rate is None else frame_rate(rate), seconds, frames)
        candidate, launch = Candidate.of(machine, workload, set, None, options), launcher(jobs, scheduler)
        folder = Folder(Path(out), candidate, force)
        found = tuning.tune(candidate, request, launch, folder.candidate, progress)
    except Unsound as unsound:
        return Result(unsound.findings)
    except FAILURES as failure:
        return Result(findings_of(failure))
    # The proof's notes are about a draft; `run` gives them again, at the lines of the real file.
    findings = replace(found.proof.findings, diagnostics=tuple(tables.remarks(found)))
    result = Result(
        findings, text=tables.as_text(found, folder.workload), extra=tables.as_data(found, folder.workload)
    )
    text = folder.text(found.winner.draft, tables.comment(found, candidate.source.path.name))
    return saving(result, lambda: folder.save(text))
