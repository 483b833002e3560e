"""Each finished point has a file on disk, so that a sweep can stop at any moment and go on later."""

import json
from dataclasses import asdict, is_dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from tilesim.formats.files import replacing
from tilesim.search.sweep.point import Job, Outcome
from tilesim.search.sweep.sources import Disk, build
from tilesim.spec.diagnostics import Diagnostic, Invalid


class _Record(BaseModel):
    format: Literal[1]
    build: str
    outcome: Outcome


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder, self._disk = folder, Disk()
        self.failure: Diagnostic | None = None

    def find(self, job: Job) -> Outcome | None:
        """Returns the job's outcome, if one is stored and every file that it read is unchanged."""
        try:
            record = _Record.model_validate_json(self._path(job).read_bytes())
        except (OSError, ValueError):
            return None
        return None if self._disk.changed(record.outcome.files) else record.outcome

    def keep(self, job: Job, outcome: Outcome) -> None:
        """A store that can't be written is worth a warning, but not the loss of the sweep."""
        if not outcome.repeatable:
            return
        record = {"format": 1, "build": build(), "job": _described(job), "outcome": asdict(outcome)}
        try:
            with replacing(self._path(job)) as file:
                file.write(json.dumps(record, indent=1).encode())
        except Invalid as error:
            (cause,) = error.diagnostics
            message = f"{cause.message}; this sweep can't be resumed. Choose another folder with --store"
            self.failure = replace(cause, message=message, severity="warning")

    def _path(self, job: Job) -> Path:
        # A bare name means another file once one of that name appears in the folder.
        identity = json.dumps([build(), list(map(str, job.candidate.files())), _described(job)])
        return self._folder / f"{sha256(identity.encode()).hexdigest()[:32]}.json"


def _described(job: Job) -> Any:
    """Describes a job in JSON's own types. An array stands as its digest."""

    def plain(value: Any) -> object:
        if is_dataclass(value):
            return vars(value)
        array = np.ascontiguousarray(value)
        return [array.dtype.name, array.shape, sha256(array.tobytes()).hexdigest()]

    settings = dict(sorted(job.candidate.settings.items()))
    return json.loads(
        json.dumps(replace(job, candidate=replace(job.candidate, settings=settings)), default=plain)
    )
