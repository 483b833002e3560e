"""A graph's source is compiled for this computer, against the `adf.h` that records it."""

import re
from base64 import b64decode, b64encode
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tilesim.frontends.adf import linker
from tilesim.kernel.cpp import Sources, clang
from tilesim.kernel.cpp.llvm.reader import NAME
from tilesim.kernel.cpp.sources import Unit
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Location, invalid

HEADERS = Path(__file__).parent / "include"

_LANGUAGE = (
    "-std=gnu++20",
    "-fdeclspec",
    "-fbracket-depth=4096",
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-reorder-init-list",
)

_DECLARED = re.compile(rf"^declare [^@\n]*(@{NAME})\(.*$", re.MULTILINE)
_FUNCTION = re.compile(rf"^(?:declare|define) [^@\n]*(@{NAME})\(", re.MULTILINE)
_CREATED = re.compile(rf"^ +(?:call|invoke) .*@_ZN3adf6kernel6create\S*\(.*?(@{NAME})", re.MULTILINE)
_OBJECT = re.compile(rf'^(@{NAME}) = (?:(?!external)\w+ )*global %"?(?:class|struct)\.', re.MULTILINE)
_USERS_EXTERNAL = re.compile(r"^(@(?!_ZN?St|_ZT|__)\S+) = external ", re.MULTILINE)
_TABLE = re.compile(r"^@tilesim_symbols = .*$", re.MULTILINE)
_SEES_FILES = re.compile(
    r"@(f?open\w*|freopen\w*|popen|system|exec\w+|\w*spawn\w*|\w*(fstream|filebuf|filesystem)\w*)"
)


class Executable(NamedTuple):
    content: bytes
    opens_files: bool  # If it doesn't, it can't tell whether the output files have been written.


def compiled(sources: Sources, core: Core) -> Executable:
    """Builds the program, unless the cache has it."""
    where = Location(str(sources.files[0]))
    ours = replace(sources, includes=(HEADERS, *sources.includes), defines=("__AIESIM__",))
    unit = Unit(replace(ours, defines=ours.defines + sources.defines), core, where)
    recorder = [
        file.read_bytes()
        for file in sorted([Path(__file__), *HEADERS.rglob("*.h*"), *linker.LIBRARY.iterdir()])
    ]

    def built() -> str:
        executable = _build(Unit(ours, core, where), sources.defines)
        return f"{executable.opens_files:d}{b64encode(executable.content).decode()}"

    stored = unit.cached(recorder, built)
    return Executable(b64decode(stored[1:]), stored[0] == "1")


def _build(unit: Unit, defines: tuple[str, ...]) -> Executable:
    """The user's macros come after adf.h, so that one called `N` or `T` leaves it alone."""
    with TemporaryDirectory() as scratch:
        module, program = Path(scratch, "graph.ll"), Path(scratch, "graph")
        lines = (macro.partition("\n")[0].replace("=", " ", 1) for macro in defines)
        (macros := Path(scratch, "macros.h")).write_text(
            "".join(f"#define {line}\n" for line in lines), "utf-8"
        )
        first = "-idirafter", str(clang.HEADERS), "-include", str(HEADERS / "adf.h"), "-include", str(macros)
        flags = [*linker.UNOPTIMISED, *_LANGUAGE, *first, *unit.flags]
        clang.run_natively([*flags, "-S", "-emit-llvm", "-o", str(module)], unit.where)
        text = module.read_text("latin-1")
        functions = _FUNCTION.findall(text)
        if "@main" not in functions or not _TABLE.search(text):
            message = (
                "this is not an ADF graph, as it has no `main` that runs one, even with __AIESIM__ defined"
            )
            raise invalid("adf-program", message, unit.where)
        module.write_text(_self_contained(text, functions), "latin-1")
        linker.link(module, program, unit.where)
        return Executable(program.read_bytes(), any(map(_SEES_FILES.fullmatch, functions)))


def _self_contained(text: str, functions: list[str]) -> str:
    """Kernels are not linked in, so each gets a stub. A table names them and the graphs by their addresses."""
    kernels = {name for name in functions if "7tilesim4port" in name} | set(_CREATED.findall(text))

    def stubbed(declaration: re.Match[str]) -> str:
        name = declaration[1]
        is_stub = name in kernels or name.startswith("@_ZN7tilesim")
        return (
            f'define void {name}() {{ call void @"llvm.trap"() unreachable }}' if is_stub else declaration[0]
        )

    named = [*sorted(kernels), *_OBJECT.findall(text)]
    spellings = [name[1:].strip('"') for name in named]
    rows = [f"{{ptr, ptr}} {{ptr {name}, ptr @tilesim_name{n}}}" for n, name in enumerate(named)]
    rows.append("{ptr, ptr} zeroinitializer")
    table = [
        f"@tilesim_symbols = global [{len(rows)} x {{ptr, ptr}}] [{', '.join(rows)}]",
        *(f'@tilesim_name{n} = constant [{len(s) + 1} x i8] c"{s}\\00"' for n, s in enumerate(spellings)),
    ]
    text = _TABLE.sub(lambda _: "\n".join(table), _DECLARED.sub(stubbed, text))
    return _USERS_EXTERNAL.sub(r"\1 = extern_weak ", text.replace("= external dso_local ", "= external "))
