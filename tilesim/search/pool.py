"""A Pool runs functions in child processes, so that a crash or a hang costs one call and no more.

Each child has a loky executor to itself, as an executor loses all its calls when one child dies. Unlike
`multiprocessing`, loky doesn't run the user's script again in the child.
"""

import os
import re
import signal
import sys
import time
from collections.abc import Callable
from threading import Lock, Thread
from typing import TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

T = TypeVar("T")

_WATCH_SECONDS = 0.2


class Lost(Exception):
    """A call gave no answer. The message says why."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Each thread that calls at once gets a child. Children are kept, as starting one outlasts a short call."""

    def __init__(self) -> None:
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: set[ProcessPoolExecutor] = set()
        self._closed = False
        self._lock = Lock()

    def call(self, function: Callable[[], T], timeout: float | None = None) -> T:
        """Raises Lost if the child dies or runs out of time."""
        with self._lock:
            if self._closed:
                raise Lost("the search has ended")
            try:
                child = self._idle.pop() if self._idle else _start()
                future = child.submit(function)
            except (OSError, BrokenProcessPool) as error:
                raise Lost(f"cannot start a process: {error}") from None
            self._busy.add(child)
        try:
            answer: T = future.result(timeout)
        except (TimeoutError, BrokenProcessPool) as error:
            self._give_back(child, _kill)
            raise Lost(_reason(error, timeout)) from None
        self._give_back(child, self._idle.append)
        return answer

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                _kill(self._idle.pop())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._idle += self._busy
            self._busy.clear()
        self.release_idle()

    def _give_back(self, child: ProcessPoolExecutor, then: Callable[[ProcessPoolExecutor], None]) -> None:
        with self._lock:
            if child in self._busy:
                self._busy.remove(child)
                then(child)


def _start() -> ProcessPoolExecutor:
    threads = {"OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1")}  # every core has a child
    return ProcessPoolExecutor(1, initializer=_settle, initargs=(os.getpid(),), env=threads)


def _kill(child: ProcessPoolExecutor) -> None:
    child.shutdown(kill_workers=True)


def _reason(error: Exception, timeout: float | None) -> str:
    if isinstance(error, TimeoutError):
        return f"it ran past the --timeout of {timeout:g} s"
    if not (code := re.search(r"\((-?\d+)\)}", str(error))):  # loky gives the exit code only in words
        return "its process died"
    return (
        f"its process was ended by signal {code[1][1:]}"
        if "-" in code[1]
        else f"its process exited with {code[1]}"
    )


def _settle(parent: int) -> None:
    """The child leaves Ctrl-C and standard output to its parent, and ends when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(0)

    Thread(target=watch, daemon=True).start()
