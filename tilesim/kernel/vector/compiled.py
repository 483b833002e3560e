"""A kernel as native code, run on the simulator's own memories."""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tilesim.kernel.ir import Program
from tilesim.kernel.vector.cache import native
from tilesim.kernel.vector.source import BAD_INDEX, CORE, CORE_WORDS, DONE, HOME, Source
from tilesim.spec.diagnostics import Invalid

Bytes = NDArray[np.uint8]
Words = NDArray[np.int64]
Counts = Sequence[int] | None


class Compiled:
    """`memories` are the regions of the memory operands, in order. A check that fails raises Invalid.

    `core` is the state that the kernels on one core share: `CORE_WORDS` words, which start as zeros.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._source = Source(program)
        self._function = native(self._source.text)
        self._core = np.zeros(CORE_WORDS, np.int64)  # for a kernel that runs by itself

    def bind(self, memories: Sequence[Bytes], core: Words | None = None) -> Callable[[], Counts]:
        """A function that runs one call, and returns its counts if its time depends on its data."""
        if not all(operand.in_memory for operand in self._program.operands):
            raise ValueError(f"`{self._program.name}` has stream or cascade ports, so it needs `start`")
        frame = _Frame(self._program, self._source, memories, self._core if core is None else core)
        function, pointer, has_counts = self._function, frame.pointer, bool(self._source.counts)

        def call() -> Counts:
            if status := function(pointer):
                raise frame.fault(status)
            return frame.counts() if has_counts else None

        return call

    def start(self, memories: Sequence[Bytes], core: Words | None = None) -> "Resumable":
        """Begin one call of a kernel that has stream or cascade ports."""
        frame = _Frame(self._program, self._source, memories, self._core if core is None else core)
        return Resumable(frame, self._function)


class _Frame:
    """The words through which the native function finds its data. It keeps that data alive."""

    def __init__(self, program: Program, source: Source, memories: Sequence[Bytes], core: Words) -> None:
        self.program, self.source, self.core = program, source, core
        self.words = np.zeros(source.frame_words, np.int64)
        self.words[HOME], self.words[CORE] = self.words.ctypes.data, core.ctypes.data
        self.pointer = ctypes.byref(ctypes.c_int64.from_buffer(self.words.data))
        self.data = {o.name: np.zeros(o.nbytes, np.uint8) for o in program.operands if not o.in_memory}
        for operand, memory in zip([o for o in program.operands if o.in_memory], memories, strict=True):
            if not memory.flags.c_contiguous or memory.nbytes < operand.reach:
                raise ValueError(f"`{operand.name}` needs {operand.reach} contiguous bytes")
            self.data[operand.name] = memory
        self.origin = {name: array.ctypes.data for name, array in self.data.items()}
        for words in (source.address, source.fed_until):
            for name, word in words.items():
                self.words[word] = self.origin[name]

    def counts(self) -> Counts:
        return self.words[self.source.counts.start : self.source.counts.stop].tolist() or None

    def fault(self, status: int) -> Invalid:
        return self.source.checks[status - 1](int(self.words[BAD_INDEX]))


class Resumable:
    """One call in progress. It runs only when asked for output that it hasn't yet made."""

    def __init__(self, frame: _Frame, function: Callable[[object], int]) -> None:
        self._frame, self._function = frame, function
        self._moved = dict.fromkeys(frame.data, 0)  # bytes fed or taken

    def feed(self, port: str, data: Bytes) -> None:
        frame, start = self._frame, self._moved[port]
        if start + len(data) > len(frame.data[port]):
            raise ValueError(f"`{port}` takes only {len(frame.data[port])} bytes in a call")
        self._moved[port] = stop = start + len(data)
        frame.data[port][start:stop] = data
        frame.words[frame.source.fed_until[port]] = frame.origin[port] + stop

    def take(self, port: str, nbytes: int) -> Bytes:
        start = self._moved[port]
        if self._made(port) < start + nbytes:
            self._resume()
            if self._made(port) < start + nbytes:
                raise ValueError(f"the data fed so far doesn't give {nbytes} more bytes on `{port}`")
        self._moved[port] = start + nbytes
        return self._frame.data[port][start : start + nbytes]

    def finish(self) -> Counts:
        """Run to the end of the call, and return its counts if its time depends on its data."""
        if self._resume() != DONE:
            raise ValueError("the call is still waiting to be fed")
        return self._frame.counts()

    def _made(self, port: str) -> int:
        frame = self._frame
        return int(frame.words[frame.source.address[port]] - frame.origin[port])

    def _resume(self) -> int:
        status = self._function(self._frame.pointer)
        if status > DONE:
            raise self._frame.fault(status)
        return status


def load(program: Program) -> Compiled:
    return Compiled(program)
