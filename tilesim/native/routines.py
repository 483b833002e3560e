"""A routine is one of tilesim's own functions as native code, which comes from the cache of object files."""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from llvmlite import binding

from tilesim.native.cache import SYMBOL, host_machine, linked
from tilesim.native.structs import Routine

# Native code that calls back takes a context of these words. A callback's arguments follow them.
CALLBACK, FAILED, ARGUMENTS = range(3)


@cache
def routine(function: Callable[..., Any], calls_back: bool = False) -> Routine:
    """If it `calls_back`, the routine takes the address of a context after the function's own arguments."""
    arguments = function.__code__.co_argcount + calls_back
    top, package, *_ = function.__module__.split(".")
    name = f"{function.__module__}.{function.__qualname__}"
    key = name.encode() + _sources(f"{top}.{package}") + _sources(__package__)
    return linked(key, partial(_compile, function, calls_back), arguments, "a part of tilesim")


@cache
def _sources(package: str) -> bytes:
    """A function may call any other in its package, so all their text is in its key."""
    folder = next(iter(sys.modules[package].__path__))
    return b"".join(file.read_bytes() for file in sorted(Path(folder).rglob("*.py")))


def _compile(function: Callable[..., Any], calls_back: bool) -> bytes:
    from tilesim.native.compiler import Compiler

    compiler, machine = Compiler(), host_machine()
    compiler.export(function, SYMBOL, calls_back)
    module = binding.parse_assembly(str(compiler.module))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = False  # The loops are short.
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)  # type: ignore[no-any-return]
