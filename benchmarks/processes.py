"""Times whole processes, as a user would with a stopwatch."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.megabytes:6,.0f} MB"


def measure(command: list[object], expect: int = 0, **environment: str) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
    ) as child:
        complaints = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - began
    if os.waitstatus_to_exitcode(status) != expect:
        sys.exit(f"{command} did not exit with {expect}:\n{complaints}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def tilesim(*arguments: object, expect: int = 0, **environment: str) -> Cost:
    compileall.compile_dir(ROOT / "tilesim", quiet=1)  # as pip does on installing a wheel
    return measure([sys.executable, "-m", "tilesim", *arguments], expect, **environment)


def warm(*arguments: object, expect: int = 0, runs: int = 5) -> Cost:
    """The median, after one run that fills the kernel cache."""
    return in_turns(runs, lambda: tilesim(*arguments, expect=expect))[0]


def in_turns(runs: int, *jobs: Callable[[], Cost]) -> list[Cost]:
    """Each job's median, after one run that fills the caches. They take turns, so that a busy minute slows all."""
    _, *rounds = ([job() for job in jobs] for _ in range(runs + 1))
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def show(name: str, figure: object, target: str, met: bool) -> None:
    print(f"{name:<52}{figure!s:>22}   {target}{'' if met else '   MISSED'}", flush=True)
