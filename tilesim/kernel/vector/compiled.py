"""A compiled kernel is native code, which runs on the simulator's own memories."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.kernel.ir import Program
from tilesim.kernel.vector.building import native
from tilesim.kernel.vector.prepared import copy_of
from tilesim.kernel.vector.source import BAD_INDEX, CORE, CORE_WORDS, DONE, HOME, Source
from tilesim.spec.diagnostics import Invalid

Bytes = NDArray[np.uint8]
Counts = Sequence[int] | None


class CoreState:
    """The kernels on one core share these words, which hold its modes."""

    def __init__(self) -> None:
        self.words = np.zeros(CORE_WORDS, np.int64)


class Compiled:
    """`function` takes the address of a frame, and returns DONE, WAITING or the number of a failed check."""

    def __init__(self, program: Program) -> None:
        self.program, self.source = program, Source(program)
        self.function = native(self.source.text)
        self._core = CoreState()  # for a kernel that runs by itself

    def frame(
        self, regions: Mapping[str, Bytes | memoryview], core: CoreState, fixed: Container[str]
    ) -> "Frame":
        """`regions` has one for each memory operand. Those that `fixed` names will never change."""
        frame = Frame(self.program, self.source, regions, core)
        for operand, layout in self.source.prepared.operands.items():
            if operand.name in fixed:
                frame.copies.append(copy_of(frame.data[operand.name][: operand.reach].tobytes(), layout))
                frame.words[self.source.copies[operand.name]] = frame.copies[-1].ctypes.data
        return frame

    def bind(self, memories: Sequence[Bytes], core: CoreState | None = None) -> Callable[[], Counts]:
        """Returns a function that runs one call, and gives its counts if its time depends on its data."""
        if not all(operand.in_memory for operand in self.program.operands):
            raise ValueError(f"`{self.program.name}` has stream or cascade ports, so it needs `start`")
        return self.start(memories, core).finish

    def start(self, memories: Sequence[Bytes], core: CoreState | None = None) -> "Resumable":
        """Begins one call outside a simulation. `memories` are the regions of the memory operands, in order."""
        names = [operand.name for operand in self.program.operands if operand.in_memory]
        constants = [operand.name for operand in self.program.operands if operand.role == "constant"]
        frame = self.frame(dict(zip(names, memories, strict=True)), core or self._core, constants)
        return Resumable(frame, self.function)


class Frame:
    """The native function finds its data through these words. The frame keeps that data alive."""

    def __init__(
        self, program: Program, source: Source, regions: Mapping[str, Bytes | memoryview], core: CoreState
    ) -> None:
        self.source, self.core = source, core
        self.copies: list[NDArray[Any]] = []  # of the operands that are prepared once for all calls
        self.words = np.zeros(source.frame_words, np.int64)
        self.words[HOME] = self.address = self.words.ctypes.data
        self.words[CORE] = core.words.ctypes.data
        self.data = {o.name: np.zeros(o.nbytes, np.uint8) for o in program.operands if not o.in_memory}
        for operand in (each for each in program.operands if each.in_memory):
            memory = self.data[operand.name] = np.asarray(regions[operand.name])
            if not memory.flags.c_contiguous or memory.nbytes < operand.reach:
                raise ValueError(f"`{operand.name}` needs {operand.reach} contiguous bytes")
        self.origin = {name: array.ctypes.data for name, array in self.data.items()}
        for words in (source.address, source.fed_until):
            for name, word in words.items():
                self.words[word] = self.origin[name]

    def counts(self) -> Counts:
        return self.words[self.source.counts.start : self.source.counts.stop].tolist() or None

    def fault(self, status: int) -> Invalid:
        return self.source.checks[status - 1](int(self.words[BAD_INDEX]))


class Resumable:
    """This is one call in progress. It runs only when asked for output that it hasn't yet made."""

    def __init__(self, frame: Frame, function: Callable[..., int]) -> None:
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
        """Runs to the end of the call, and returns its counts if its time depends on its data."""
        if self._resume() != DONE:
            raise ValueError("the call is still waiting to be fed")
        return self._frame.counts()

    def _made(self, port: str) -> int:
        frame = self._frame
        return int(frame.words[frame.source.address[port]] - frame.origin[port])

    def _resume(self) -> int:
        status = self._function(self._frame.address)
        if status > DONE:
            raise self._frame.fault(status)
        return status


def load(program: Program) -> Compiled:
    return Compiled(program)
