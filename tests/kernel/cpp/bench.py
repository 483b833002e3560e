"""Runs one C++ function by itself."""

import hashlib
import tempfile
from functools import cache
from pathlib import Path

from llvmlite import binding

from tests.kernel.bench import USED_AT, Bench, core
from tilesim.kernel import cpp
from tilesim.kernel.cpp import clang
from tilesim.kernel.ir import Loop, Operand, walk
from tilesim.native.cache import SYMBOL, linked


def port(role, dtype, size=0):
    return lambda name: Operand(name, role, dtype, size, size * dtype.bytes)


@cache
def saved(text):
    """A file of this text. Its path is the same in every run, so that the cache serves the next."""
    path = Path(
        tempfile.gettempdir(), "tilesim-tests", hashlib.sha256(text.encode()).hexdigest()[:16], "kernel.cc"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


class CppBench(Bench):
    """`source` is a path or the text of a file. Each argument is a number or a `port`, by its parameter's name."""

    def __init__(self, source, function="kernel", on="aie", /, defines=(), constructor=(), **arguments):
        self.core = core(on)
        sources = cpp.Sources(
            (source if isinstance(source, Path) else saved(source),), defines=tuple(defines)
        )
        given = [each(name) if callable(each) else each for name, each in arguments.items()]
        self.program = cpp.translate(sources, function, given, self.core, USED_AT, constructor)
        self.operands = {operand.name: operand for operand in self.program.operands}
        self.counts = None

    @property
    def loops(self):
        return [each for each in walk(self.program.body) if isinstance(each, Loop)]

    @property
    def last_cycles(self):
        """Of the last call, with its data."""
        apart = {name: range(place, place + 1) for place, name in enumerate(self.operands)}
        return self.schedule.cost(apart, 1, self.counts).busy


def on_host(text, *arrays):
    """Runs the text's `kernel` on these arrays, as clang compiles it for this machine with no optimisation."""
    text = f'#include <stdint.h>\n#define kernel {SYMBOL}\nextern "C" {{\n{text}\n}}'
    flags = ["-target", binding.get_process_triple(), "-march=native", "-fPIC", "-O0", "-ffp-contract=off"]
    flags += ["-ffreestanding", "-fno-stack-protector", f"-I{clang.package(USED_AT) / 'lib/include'}"]

    def build():
        return clang.run([*flags, "-c", "-x", "c++", "-"], USED_AT, text.encode())

    function = linked(text.encode(), build, len(arrays))
    function(*(array.ctypes.data for array in arrays))
