"""A graph's program is linked with a C++ library that is built here, and that Zig's cache then keeps.

Zig would build its own, optimised and file by file, which takes eight times as long.
"""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tilesim.kernel.cpp import clang
from tilesim.native.cache import shown
from tilesim.spec.diagnostics import Location, invalid, listing

LIBRARY = Path(__file__).parent / "library"
UNOPTIMISED = "-O0", "-g0", "-fno-sanitize=all"


@shown("Linking the graph; the first time, this also builds a C++ library")
def link(module: Path, program: Path, where: Location) -> None:
    """Objects go beside the program."""
    zig, sources = clang.package(where) / "zig", clang.package(where) / "lib"

    def built(unit: Path) -> Path:
        target = program.with_name(f"{unit.stem}.o")
        flags = (
            "-std=c++23",
            "-DNDEBUG",
            "-D_LIBCPP_BUILDING_LIBRARY",
            f"-I{sources}",
            f"-I{sources}/libcxx/src",
        )
        _run([zig, "c++", *UNOPTIMISED, "-w", *flags, "-c", unit, "-o", target], where)
        return target

    with ThreadPoolExecutor() as pool:
        objects = list(pool.map(built, sorted(LIBRARY.glob("*.cpp"))))
    _run([zig, "cc", *UNOPTIMISED, "-w", "-s", module, *objects, "-lunwind", "-o", program], where)


def _run(command: list[str | Path], where: Location) -> None:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        text = done.stderr.decode(errors="replace")
        missing = re.findall(r"undefined symbol: (.*)", text)
        reason = f"nothing in it defines {listing(missing)}" if missing else text.strip()[-500:]
        raise invalid("adf-program", f"the graph's program can't be linked: {reason}", where)
