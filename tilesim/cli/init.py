"""`tilesim init` starts a project from a bundled example."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tilesim.analysis.findings import Findings
from tilesim.api.result import Result
from tilesim.api.run import check
from tilesim.cli.examples import companions, machine_of
from tilesim.formats.files import replacing
from tilesim.frontends.schemas import PUBLISHED
from tilesim.spec.bundled import bundled
from tilesim.spec.diagnostics import invalid, listing, suggest

_MACHINE = """\
# The bundled `{name}`. A key given here replaces its own, as `clock: 1 GHz` would.
format: 1
name: {name}
extends: {name}
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "example", nargs="?", default="starter", metavar="EXAMPLE", help="one of `tilesim list workloads`"
    )
    parser.add_argument("folder", nargs="?", default=".", metavar="DIR", help="by default, this folder")
    parser.add_argument("--machine", metavar="NAME", help="a bundled machine, instead of the example's own")


def execute(options: Namespace) -> Result:
    workload = _example(options.example)
    machine, machines = options.machine or machine_of(workload), bundled("configs")
    if machine not in machines:
        raise invalid("unknown-name", f"there is no bundled machine `{machine}`{suggest(machine, machines)}")
    folder = Path(options.folder)
    files = {folder / name: content for name, content in _project(workload, machine).items()}
    fresh = {path: content for path, content in files.items() if not os.path.lexists(path)}
    if taken := [str(path) for path in files if path not in fresh and not _holds(path, files[path])]:
        raise invalid("write", f"nothing was written, as {listing(taken)} would be lost; name another folder")
    for path, content in fresh.items():
        with replacing(path) as file:
            file.write(content)
    source = "workload.yaml" if workload.suffix == ".yaml" else workload.name
    command = shlex.join(["tilesim", "run", str(folder / "machine.yaml"), str(folder / source)])
    lines = [f"{'wrote' if path in fresh else 'kept'} {path}" for path in files]
    if options.machine and check(machine, workload).status != "ok":
        lines += ["", f"`{options.example}` needs changes before it runs on `{machine}`; a run says which."]
    return Result(Findings("ok", ()), text="\n".join([*lines, "", f"Next: {command}"]))


def _example(name: str) -> Path:
    known = bundled("workloads")
    if name not in known:
        hint = suggest(name, known)
        if not hint.endswith("?"):
            hint = f"; to start in a folder of that name, use `tilesim init starter {shlex.quote(name)}`"
        raise invalid("unknown-name", f"there is no bundled example `{name}`{hint}")
    return known[name]


def _project(workload: Path, machine: str) -> dict[Path, bytes]:
    files = {}
    texts = {"workload": workload.read_text("utf-8")} if workload.suffix == ".yaml" else {}
    for kind, text in (texts | {"machine": _MACHINE.format(name=machine)}).items():
        comment = f"# yaml-language-server: $schema=schemas/{PUBLISHED[kind].name}\n"
        files[Path(f"{kind}.yaml")] = (comment + text).encode()
    files |= {path.relative_to(workload.parent): path.read_bytes() for path in companions(workload)}
    return files | {Path("schemas", path.name): path.read_bytes() for path in PUBLISHED.values()}


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == content
    except OSError:
        return False
