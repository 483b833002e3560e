"""A kernel that needs a whole block can still have stream ports. It copies the block in, and its result out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from tilesim.dsl import Buffer, Builder, DType
from tilesim.kernel.library.common import load, store, strips

__tracebackhide__ = True  # listings give the lines that call these helpers

Io = Literal["buffer", "stream"]


def inlet(k: Builder, io: Io, dtype: DType, size: int) -> Buffer:
    """Returns the block of the port `in`."""
    if io == "buffer":
        return k.input("in", dtype, size)
    port, block = k.stream_in("in", dtype), k.scratch("received", dtype, size)
    for at, count in strips(k, size, k.lanes(dtype)):
        store(block, at, port.get(count))
    return block


@contextmanager
def outlet(k: Builder, io: Io, dtype: DType, size: int) -> Iterator[Buffer]:
    """Gives the block of the port `out`, which is sent once the body has filled it."""
    if io == "buffer":
        yield k.output("out", dtype, size)
        return
    port, block = k.stream_out("out", dtype), k.scratch("to_send", dtype, size)
    yield block
    for at, count in strips(k, size, k.lanes(dtype)):
        port.put(load(block, at, count))
