"""Checks what was asked before any point runs, so that a slip costs a moment and not a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tilesim import api
from tilesim.frontends.workload.entries import Iterations
from tilesim.machine.load import load_device
from tilesim.pipeline import Settings, Source
from tilesim.search.sweep.grid import Values, points_of
from tilesim.search.sweep.point import Job, Outcome
from tilesim.sim.engine import check_engine
from tilesim.spec import document
from tilesim.spec.bundled import locate
from tilesim.spec.diagnostics import Invalid, Location, invalid, suggest
from tilesim.spec.document import Table, Text
from tilesim.spec.schema import read
from tilesim.spec.scope import Scope

_MACHINE = "machine."


@dataclass(frozen=True)
class Plan:
    base: Job  # with nothing varied
    grid: list[Values]
    params: dict[str, Text]  # as the workload has them

    def job(self, values: Values) -> Job:
        return replace(self.base, settings=self.base.settings | values)

    def scope(self, values: Values) -> Scope:
        given = {
            name: Text(text, Location(f"--set {name}")) for name, text in self.job(values).settings.items()
        }
        return Scope(self.params | given)

    def check_not_all_broken(self, outcomes: list[Outcome]) -> None:
        """A fault that every point has, and the files have with nothing varied, is the sweep's own."""
        if all(outcome.status == "invalid" for outcome in outcomes):
            base = self.base
            faults = api.check(base.machine, base.workload, set=base.settings)._findings.diagnostics
            everywhere = set.intersection(*({error["message"] for error in o.errors} for o in outcomes))
            if shared := [fault for fault in faults if fault.message in everywhere]:
                raise Invalid(*shared)


def make_plan(
    machine: Source,
    workload: Source,
    vary: Mapping[str, object],
    settings: Settings,
    iterations: object,
    timing_only: bool,
    engine: str,
) -> Plan:
    grid = points_of(vary)
    for path in locate(machine, "configs"), locate(workload, "workloads"):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise invalid("file", f"every point reads {path}, so it must be a file and not a pipe")
    load_device(machine)
    written = document.load(locate(workload, "workloads")).get("params")
    params = {k: v for k, v in written.items() if isinstance(v, Text)} if isinstance(written, Table) else {}
    for option, names in ("--vary", vary), ("--set", settings):
        for name in names:
            _check_name(name, machine, params, Location(f"{option} {name}"))
    if both := [name for name in vary if name in settings]:
        raise invalid("option", f"`{both[0]}` is given to both --vary and --set")
    count = None if iterations is None else read(Iterations, Text(str(iterations), Location("--iterations")))
    fixed = {name: str(value).strip() for name, value in settings.items()}
    check_engine(engine)
    job = Job(str(Path.cwd()), str(machine), str(workload), fixed, count, timing_only, engine)
    return Plan(job, grid, params)


def _check_name(name: str, machine: Source, params: Mapping[str, Text], where: Location) -> None:
    if name.startswith(_MACHINE):
        try:
            load_device(machine, {name.removeprefix(_MACHINE): Text("1", where)})
        except Invalid as rejection:  # whether the value suits is each point's own question
            if rejection.diagnostics[0].message.startswith("`machine"):
                raise
    elif name not in params:
        raise invalid("unknown-name", f"the workload has no param `{name}`{suggest(name, params)}", where)
