"""Checks what was asked before any point runs, so that a slip costs a moment and not a sweep."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tilesim.machine.load import load_device, machine_table
from tilesim.search.candidate import MACHINE, Candidate, build, written_params
from tilesim.search.evaluate import verify
from tilesim.search.sweep.grid import Values, points_of
from tilesim.search.sweep.point import Job, Outcome
from tilesim.sim.engine import check_engine
from tilesim.spec.diagnostics import Invalid, Location, Rejected, invalid, suggest
from tilesim.spec.document import Text
from tilesim.spec.frozen import frozen
from tilesim.spec.scope import Scope


@frozen
class Plan:
    base: Job  # with nothing varied
    grid: list[Values]
    params: dict[str, Text]  # as the workload has them

    def job(self, values: Values) -> Job:
        return replace(self.base, candidate=self.base.candidate.setting(values))

    def scope(self, values: Values) -> Scope:
        return Scope(self.params | self.job(values).candidate.params)

    def check_not_all_broken(self, outcomes: list[Outcome]) -> None:
        """A fault that every point has, and the files have with nothing varied, is the sweep's own."""
        if all(outcome.status == "invalid" for outcome in outcomes):
            everywhere = set.intersection(*({error["message"] for error in o.errors} for o in outcomes))
            try:
                verify(build(self.base.candidate))
            except Rejected as rejection:
                if shared := [fault for fault in rejection.diagnostics if fault.message in everywhere]:
                    raise Invalid(*shared) from None


def make_plan(candidate: Candidate, vary: Mapping[str, object], values: bool | None, engine: str) -> Plan:
    grid = points_of(vary)
    for path in candidate.files():
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise invalid("file", f"every point reads {path}, so it must be a file and not a pipe")
    load_device(candidate.machine)
    params = written_params(candidate.source)
    for option, names in ("--vary", vary), ("--set", candidate.settings):
        for name in names:
            _check_name(name, candidate, params, Location(f"{option} {name}"))
    if both := [name for name in vary if name in candidate.settings]:
        raise invalid("option", f"`{both[0]}` is given to both --vary and --set")
    check_engine(engine)
    return Plan(Job(str(Path.cwd()), candidate, values, engine), grid, params)


def _check_name(name: str, candidate: Candidate, params: Mapping[str, Text], where: Location) -> None:
    if name.startswith(MACHINE):
        # Whether a value suits is each point's own question, so the machine is not read.
        machine_table(candidate.machine, {name.removeprefix(MACHINE): Text("", where)})
    elif name not in params:
        raise invalid("unknown-name", f"the workload has no param `{name}`{suggest(name, params)}", where)
