"""A graph's program is linked with a C++ library that is built here, and that Zig's cache then keeps.

Zig would build its own, optimised and file by file, which takes eight times as long.
"""

import re
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from tilesim.kernel.cpp import clang
from tilesim.spec.diagnostics import Location, invalid, listing

LIBRARY = Path(__file__).parent / "library"
UNOPTIMISED = "-O0", "-g0", "-fno-sanitize=all"

_QUIET_SECONDS = 4  # A link that takes longer is building the library.


def link(module: Path, program: Path, where: Location) -> None:
    """Objects go beside the program."""
    with ThreadPoolExecutor() as pool:
        linking = pool.submit(_link, module, program, where)
        if wait([linking], _QUIET_SECONDS).not_done:
            _show_progress(linking)
        linking.result()


def _link(module: Path, program: Path, where: Location) -> None:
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


def _show_progress(linking: Future[None]) -> None:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    console.print("Linking the graph. The first time, this builds the C++ library, in about 15 s.")
    columns = SpinnerColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        progress.add_task("")
        wait([linking])
