"""Runs points in child processes, on this computer or on a cluster's worker.

`multiprocessing` doesn't serve: it runs the user's script again, loses every running point when one
crashes, and can't be used from a Dask worker, which is a daemon.
"""

import json
import os
import subprocess
import sys
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from threading import Event, Lock, Timer

from tilesim.search.sweep.point import Job, Outcome, lost

Finished = Generator[tuple[int, Outcome], None, None]  # points by their number, as each ends

_START = "import sys; sys.path[:] = sys.argv[1:]; from tilesim.search.sweep.child import serve; serve()"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_this_computer(jobs: Mapping[int, Job], workers: int, timeout: float | None) -> Finished:
    threads = ThreadPoolExecutor(workers)
    with closing(Processes()) as processes:
        try:
            numbers = {threads.submit(processes.run, job, timeout): number for number, job in jobs.items()}
            for future in as_completed(numbers):
                yield numbers[future], future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


class Processes:
    """A child for each thread that asks at once. They are kept, as starting one outlasts a short point."""

    def __init__(self) -> None:
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()
        self._closed = False
        self._lock = Lock()

    def run(
        self, job: Job, timeout: float | None, *, load_only: bool = False, mirror: str | None = None
    ) -> Outcome:
        try:
            child = self._take()
        except OSError as error:
            return lost(f"cannot start a process: {error}")
        outcome = child.ask({"job": asdict(job), "load_only": load_only, "mirror": mirror}, timeout)
        with self._lock:
            self._busy.remove(child)
            if outcome.status == "error" or self._closed:
                child.close()
            else:
                self._idle.append(child)
        return outcome

    def release_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._busy:
                child.kill()
        self.release_idle()

    def _take(self) -> "_Child":
        with self._lock:
            if self._closed:
                raise OSError("the sweep has ended")
            child = self._idle.pop() if self._idle else _Child()
            self._busy.add(child)
            return child


class _Child:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *(str(Path(entry).absolute()) for entry in sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},  # every core has a child of its own
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )

    def ask(self, request: dict[str, object], timeout: float | None) -> Outcome:
        process, late = self._process, Event()
        assert process.stdin and process.stdout

        def give_up() -> None:
            late.set()
            self.kill()

        timer = Timer(timeout or 0, give_up)
        if timeout:
            timer.start()
        with suppress(OSError):
            print(json.dumps(request), file=process.stdin, flush=True)
        reply = process.stdout.readline()
        timer.cancel()
        if late.is_set():
            return lost(f"it ran past the --timeout of {timeout:g} s")
        if reply.endswith("\n"):
            return Outcome(**json.loads(reply))
        code = process.wait()
        return lost(
            f"its process was ended by signal {-code}" if code < 0 else f"its process exited with {code}"
        )

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()
