"""Finds the C++ source of each external function, and translates it for a call's arguments."""

import re
from collections.abc import Sequence
from os.path import isfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tilesim.frontends.mlir.model import Core, Function
from tilesim.frontends.source import Source
from tilesim.kernel.cpp import Argument, Sources, functions, translate
from tilesim.kernel.ir import Program
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, invalid, listing, suggest
from tilesim.spec.schema import Natural, read

_SUFFIXES = ".cc", ".cpp", ".c"
_DIGEST = re.compile(r"^[0-9a-f]{8}_")  # IRON renames a library kernel for each set of flags
_AS_PEANO = "TILESIM_IGNORE_CHESS_COUNTS"  # IRON's usual compiler ignores `chess_loop_range`


class Definition(NamedTuple):
    sources: Sources
    name: str
    parameters: tuple[str, ...]  # their names; one may have none


class Functions:
    def __init__(self, source: Source, declared: Sequence[str], machine: Machine, faults: Faults) -> None:
        self._source, self._core, self._faults = source, machine.core, faults
        self._given = tuple(map(Path, source.kernels))
        self._definitions: dict[tuple[Function, tuple[str, ...]], Definition | None] = {}
        for key in source.cycles.keys() - set(declared):
            message = f"the design declares no function `{key}`{suggest(key, declared)}"
            raise invalid("unknown-name", message, Location(f"--cycles {key}"))
        for file in (file for file in self._given if not file.is_file()):
            raise invalid("file", f"there is no file `{file}`", Location("--kernel"))
        self.cycles: dict[str, int] = {key: read(Natural, node) for key, node in source.cycles.items()}

    def definition(self, function: Function, core: Core) -> Definition | None:
        """Returns None for a function that no file defines, which then runs as a sketch."""
        objects = (function.link_with,) if function.link_with else core.objects
        if (function, objects) not in self._definitions:
            found = self._search(function, objects)
            for (other, _), earlier in self._definitions.items():
                if found and found == earlier and other is not function:
                    self._warn(
                        function,
                        f"and `{other.name}` are builds of one function; here both get the same `-D`",
                    )
            self._definitions[function, objects] = found
        return self._definitions[function, objects]

    def _search(self, function: Function, objects: tuple[str, ...]) -> Definition | None:
        """`k.o` and `k.cc.o` come from `k.cc`. Any file of `--kernel` may define the function too.

        IRON's cache keeps a source under the name of its function.
        """
        stems = [PurePosixPath(name).name.partition(".")[0] for name in objects]
        stems += [_DIGEST.sub("", function.name)] if _DIGEST.match(function.name) else []
        beside = [self._source.path.parent / f"{stem}{suffix}" for stem in stems for suffix in _SUFFIXES]
        named = [file for file in self._given if file.stem in stems]
        files = list(dict.fromkeys([*named, *filter(isfile, beside), *self._given]))
        includes = tuple(map(Path, self._source.include))
        defines = _AS_PEANO, *(f"{key}={value}" for key, value in self._source.defines.items())
        for file in files:
            sources = Sources((file, *(other for other in files if other != file)), includes, defines)
            defined = functions(sources, self._core)
            for name in function.name, _DIGEST.sub("", function.name):
                if name in defined:
                    return Definition(sources, name, tuple(each.name for each in defined[name].parameters))
        reason = f"`{stems[0]}.cc` is not beside the design" if stems else "it has no `link_with`"
        reason = f"it is not in {listing(map(str, files))}" if files else reason
        self._warn(
            function,
            f"runs as a sketch, as {reason}; `--kernel FILE` gives its source. What it writes is not computed",
            ""
            if function.name in self.cycles
            else f", and without `--cycles {function.name}=N` the time is a lower bound",
        )
        return None

    def _warn(self, function: Function, *text: str) -> None:
        message = f"`{function.name}` {''.join(text)}"
        self._faults.add(Diagnostic("sketch", message, function.op.location, severity="warning"))

    def translate(self, found: Definition, function: Function, arguments: Sequence[Argument]) -> Program:
        return translate(found.sources, found.name, arguments, self._core, function.op.location)
