"""A kernel that needs a whole block can still have stream ports. It copies the block in, and its result out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from tilesim.dsl import Buffer, Builder, DType
from tilesim.kernel.library.common import dealt, interleaved, load, store, strips

__tracebackhide__ = True  # listings give the lines that call these helpers

Io = Literal["buffer", "stream"]


def inlet(k: Builder, io: Io, dtype: DType, size: int, streams: int = 1) -> Buffer:
    """Returns the block of the port `in`. Several streams take its elements in turn."""
    if io == "buffer":
        return k.input("in", dtype, size)
    ports, block = (
        [k.stream_in(name, dtype) for name in _names("in", streams)],
        k.scratch("received", dtype, size),
    )
    for at, count in strips(k, size, k.lanes(dtype)):
        store(block, at, interleaved([port.get(count // streams) for port in ports]))
    return block


@contextmanager
def outlet(k: Builder, io: Io, dtype: DType, size: int, streams: int = 1) -> Iterator[Buffer]:
    """Gives the block of the port `out`, which is sent once the body has filled it."""
    if io == "buffer":
        yield k.output("out", dtype, size)
        return
    ports, block = (
        [k.stream_out(name, dtype) for name in _names("out", streams)],
        k.scratch("to_send", dtype, size),
    )
    yield block
    for at, count in strips(k, size, k.lanes(dtype)):
        for port, piece in zip(ports, dealt(load(block, at, count), streams), strict=True):
            port.put(piece)


def _names(port: str, streams: int) -> list[str]:
    return [f"{port}_{n}" for n in range(streams)] if streams > 1 else [port]
