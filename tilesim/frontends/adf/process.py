"""The graph's program runs as a process of its own, which sends messages and waits for some to be answered."""

import json
import os
import select
import signal
import struct
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from tilesim.frontends.adf.compiler import Executable
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid

MOST_SECONDS = 30  # that the program may spend on its own work, in all
MOST_MESSAGES = 500_000
MOST_BYTES = 2**30  # of its messages, and of what it prints

_SHOWN_LINES, _SHOWN_BYTES = 40, 2**13
_POLL_SECONDS = 0.2


class Message(NamedTuple):
    name: str
    location: Location | None
    arguments: list[Any]


class Process:
    def __init__(
        self, child: "subprocess.Popen[bytes]", messages: int, answers: BinaryIO, log: Path, source: Path
    ) -> None:
        self._child, self._messages, self._answers, self._log = child, messages, answers, log
        self._seconds = 0.0
        self.location = Location(str(source))  # of its latest call of ADF

    def messages(self) -> Iterator[Message]:
        """Yields each message until the program ends. Raises Invalid if it crashes or goes on too long."""
        for count, line in enumerate(self._lines()):
            if count == MOST_MESSAGES:
                raise self._endless(f"has made {MOST_MESSAGES:,} calls of ADF", MOST_MESSAGES, "calls")
            name, file, number, *arguments = json.loads(line.decode(errors="surrogateescape"))
            self.location = Location(file, number) if number else self.location
            yield Message(name, self.location if number else None, arguments)
        while self._child.poll() is None:
            with self._timed(), suppress(subprocess.TimeoutExpired):
                self._child.wait(_POLL_SECONDS)
        if (code := self._child.returncode) < 0:
            cause = signal.strsignal(-code) or f"signal {-code}"
            message = f"the graph's program crashed ({cause}){self._since()}{self._last_words()}"
            raise invalid("adf-crash", message, self.location)

    def answer(self, result: int, writes: Iterable[tuple[int, bytes]]) -> None:
        """Each write is an address in the program and its new bytes."""
        with suppress(BrokenPipeError):  # It has crashed, which `messages` reports.
            for address, data in writes:
                self._answers.write(struct.pack("Qq", address, len(data)) + data)
            self._answers.write(struct.pack("Qq", 0, result))
            self._answers.flush()

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode

    def printed(self) -> str:
        """Returns the last lines that the program printed."""
        with self._log.open("rb") as log:
            skipped = log.seek(max(0, log.seek(0, os.SEEK_END) - _SHOWN_BYTES))
            lines = log.read().decode(errors="replace").rstrip().splitlines()
        is_cut = skipped or len(lines) > _SHOWN_LINES
        return "\n".join(f"  {line}" for line in (["...", *lines[1:][-_SHOWN_LINES:]] if is_cut else lines))

    def _lines(self) -> Iterator[bytes]:
        pieces: list[bytes] = []
        total = 0
        while chunk := self._read():
            if (total := total + len(chunk)) > MOST_BYTES:
                raise self._endless(f"has sent {MOST_BYTES:,} bytes", MOST_BYTES, "bytes")
            *ended, rest = chunk.split(b"\n")
            for end in ended:
                yield b"".join([*pieces, end])
                pieces.clear()
            pieces.append(rest)

    def _read(self) -> bytes:
        while True:
            with self._timed():
                if select.select([self._messages], [], [], _POLL_SECONDS)[0]:
                    return os.read(self._messages, 2**16)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        if self._seconds > MOST_SECONDS:
            raise self._endless(f"has run for {MOST_SECONDS} s", MOST_SECONDS, "seconds")
        if self._log.stat().st_size > MOST_BYTES:
            raise self._endless(f"has printed {MOST_BYTES:,} bytes", MOST_BYTES, "bytes")
        began = time.monotonic()
        yield
        self._seconds += time.monotonic() - began

    def _endless(self, what: str, limit: int, unit: str) -> Invalid:
        message = f"the graph's program {what} without ending, and was stopped{self._since()}"
        return Invalid(Diagnostic("adf-endless", message, self.location, None, limit, unit))

    def _since(self) -> str:
        return "; its last call of ADF was on this line" if self.location.line else ""

    def _last_words(self) -> str:
        return f". It printed:\n{printed}" if (printed := self.printed()) else ""


@contextmanager
def started(executable: Executable, source: Path, scratch: Path, folder: Path) -> Iterator[Process]:
    """The program works in `folder`. Whatever is left of it is stopped when the block ends."""
    program, log = scratch / "graph", scratch / "printed"
    program.write_bytes(executable.content)
    program.chmod(0o700)
    (messages, its_messages), (its_answers, answers) = os.pipe(), os.pipe()
    pipes = {"TILESIM_MESSAGES": its_messages, "TILESIM_ANSWERS": its_answers}
    with ExitStack() as stack:
        stack.callback(os.close, messages)
        stack.enter_context(suppress(BrokenPipeError))
        answering = stack.enter_context(os.fdopen(answers, "wb"))
        try:
            child = subprocess.Popen(
                [program],
                cwd=folder,
                env=os.environ | {name: str(pipe) for name, pipe in pipes.items()},
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context(log.open("wb")),
                stderr=subprocess.STDOUT,
                pass_fds=list(pipes.values()),
                start_new_session=True,
            )
        except OSError as error:
            raise invalid("adf-program", f"cannot start {program}: {error.strerror}") from None
        finally:
            for pipe in pipes.values():
                os.close(pipe)
        stack.callback(_stop, child)
        yield Process(child, messages, answering, log, source)


def _stop(child: "subprocess.Popen[bytes]") -> None:
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
