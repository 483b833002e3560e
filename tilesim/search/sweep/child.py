"""The process that simulates points: a line of JSON comes in, and a line of JSON goes out."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib import invalidate_caches
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TextIO

from tilesim.search.sweep.point import Job, Outcome, evaluate, lost
from tilesim.search.sweep.sources import Reads
from tilesim.spec.paths import MIRROR, joined


def serve() -> None:
    # A user's kernel may print or read, so it gets other streams than these.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    lines: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(requests, lines), daemon=True).start()
    reads = Reads()
    while True:
        request = json.loads(lines.get())
        outcome = _answer(Job(**request["job"]), request["load_only"], request["mirror"], reads)
        try:
            print(json.dumps(asdict(outcome)), file=replies, flush=True)
        except OSError:
            os._exit(0)


def _listen(requests: TextIO, lines: SimpleQueue[str]) -> None:
    """Ends the process with its parent, even one that was killed, and even in the middle of a point."""
    for line in requests:
        lines.put(line)
    os._exit(0)


def _answer(job: Job, load_only: bool, mirror: str | None, reads: Reads) -> Outcome:
    MIRROR.set(Path(mirror) if mirror else None)
    try:
        with _apart(joined(Path(), job.folder), reads):
            files = reads.start()
            return replace(evaluate(job, load_only), files=files)
    except Exception as error:
        if os.environ.get("TILESIM_DEBUG"):
            raise
        return lost(f"internal error: {error!r}. Please report it; TILESIM_DEBUG=1 shows where")
    finally:
        reads.stop()


@contextmanager
def _apart(folder: Path, reads: Reads) -> Iterator[None]:
    """Forgets the user's modules after a point, so that the next one is seen to read them too."""
    home, imported, search_path = Path.cwd(), set(sys.modules), sys.path.copy()
    os.chdir(folder)
    invalidate_caches()
    try:
        yield
    finally:
        for name in sys.modules.keys() - imported:
            file = getattr(sys.modules[name], "__file__", None)
            if file and reads.is_users(Path(file).absolute()):
                del sys.modules[name]
        sys.path[:] = search_path
        os.chdir(home)
