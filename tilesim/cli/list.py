"""`tilesim list` shows the bundled machines, workloads and kernels."""

import inspect
import shutil
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping

from tilesim.analysis.findings import Findings
from tilesim.api.result import Result
from tilesim.cli.examples import first_sentence, machine_of, summary
from tilesim.dsl import Kernel
from tilesim.kernel.library import LIBRARY
from tilesim.kernel.library.accelerators import LIBRARIES
from tilesim.spec.bundled import bundled

_KINDS = "machines", "workloads", "kernels"

Section = tuple[str, dict[str, list[str]]]  # a title, and the paragraphs about each name


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "kind", nargs="?", choices=_KINDS, help="only these; kernels then show their arguments"
    )


def execute(options: Namespace) -> Result:
    text = "\n\n".join(_laid_out(*section) for section in _sections(options.kind))
    return Result(Findings("ok", ()), text=text)


def _sections(kind: str | None) -> Iterator[Section]:
    if kind in (None, "machines"):
        yield "Machines", {name: [summary(path)] for name, path in bundled("configs").items()}
    if kind in (None, "workloads"):
        paths = bundled("workloads")
        for machine in sorted({machine_of(path) for path in paths.values()}):
            rows = {name: [summary(path)] for name, path in paths.items() if machine_of(path) == machine}
            yield f"Workloads for {machine}", rows
    if kind in (None, "kernels"):
        for device, library in {"tile arrays": LIBRARY, **LIBRARIES}.items():
            yield f"Kernels for {device}", _kernels(library, with_arguments=kind is not None)


def _kernels(library: Mapping[str, Kernel], with_arguments: bool) -> dict[str, list[str]]:
    rows = {name: [first_sentence(inspect.getdoc(library[name].function) or "")] for name in sorted(library)}
    for name, paragraphs in rows.items() if with_arguments else ():
        _, *parameters = inspect.signature(library[name].function).parameters.values()
        paragraphs.append("with: " + ", ".join(map(_argument, parameters)))
    return rows


def _argument(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return parameter.name
    if parameter.default is None:
        return f"[{parameter.name}]"
    return f"[{parameter.name}={str(parameter.default).lower()}]"


def _laid_out(title: str, rows: dict[str, list[str]]) -> str:
    indent = max(map(len, rows)) + 4
    width = max(40, shutil.get_terminal_size((120, 0)).columns - indent)
    lines = [title]
    for name, paragraphs in rows.items():
        wrapped = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, width)] or [""]
        lines += [f"  {'' if n else name}".ljust(indent) + line for n, line in enumerate(wrapped)]
    return "\n".join(line.rstrip() for line in lines)
