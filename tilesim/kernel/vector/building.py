"""This module turns a kernel's generated source into a native function. Only a cold cache loads numba."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from tilesim.native.cache import SYMBOL, keep, linked, name_of


@cache
def native(source: str) -> Callable[..., int]:
    """Returns the source's `kernel`, which takes the address of its frame."""

    def build() -> bytes:
        from tilesim.kernel.vector.intrinsics import compile_source

        keep(f"{name_of(key)}.py", source.encode())  # It is only for people to read.
        return compile_source(source, f"{name_of(key)}.py", SYMBOL)

    key = _vector_units() + source.encode()
    return linked(key, build, arguments=1)


@cache
def _vector_units() -> bytes:
    """Returns the text of the modules that make a kernel's machine code from its source."""
    package = Path(__file__).parents[2]
    files = [
        f"kernel/vector/{name}.py"
        for name in (
            "registers",
            "conversions",
            "arithmetic",
            "lanes",
            "pairs",
            "products",
            "subnormals",
            "host",
            "intrinsics",
        )
    ]
    files += ["kernel/elements.py", "kernel/ir.py", "machine/dtypes.py"]
    return b"".join((package / file).read_bytes() for file in files)
