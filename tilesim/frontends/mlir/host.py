"""Lowers the host's commands to the Design's operations."""

from collections.abc import Container, Iterator
from dataclasses import replace

from tilesim.design import ops
from tilesim.design.ops import Op, Ops
from tilesim.frontends.mlir.channels import Channels
from tilesim.frontends.mlir.model import Await, Command, Overwrite, Start, Write
from tilesim.frontends.mlir.registers import ALL_BITS
from tilesim.machine.dtypes import uint32

_WORD = ops.Register("word")


def lower_command(command: Command, channels: Channels) -> Iterator[Op]:
    """A push waits for room in the queue, since the chip's host is far slower than its channels."""
    where = command.location
    match command:
        case Start(channel, chain, token):
            *first, last = channels.tasks(channel, chain)
            yield from (
                ops.Push(channels.name(channel), task, where, token=False, polls=True) for task in first
            )
            yield ops.Push(channels.name(channel), last, where, token, polls=True)
        case Await(channel):
            yield ops.Wait(channels.name(channel), location=where)
        case Overwrite(lock, value):
            yield ops.SetLock(lock.name, value, location=where)
        case Write(buffer, offset, value, mask) if mask == ALL_BITS:
            yield ops.Store(value, buffer.name, offset, uint32, location=where)
        case Write(buffer, offset, value, mask):
            yield ops.Load(_WORD, buffer.name, offset, uint32, location=where)
            yield ops.Compute(_WORD, "&", _WORD, ALL_BITS & ~mask)
            yield ops.Compute(_WORD, "|", _WORD, value)
            yield ops.Store(_WORD, buffer.name, offset, uint32, location=where)


def signalling(program: Ops, written: Container[str], signal: Op, touched: bool = False) -> Ops | None:
    """Puts `signal` where a core first has to wait, if it has by then used memory that the host writes.

    On the chip the cores start long before the sequence does, so here the host waits for that signal.
    """
    for n, op in enumerate(program):
        if isinstance(op, ops.Loop) and any(isinstance(inner, ops.LockOp) for inner, _ in ops.walk(op.body)):
            body = signalling(op.body, written, signal, touched)
            return body and (*program[:n], replace(op, body=body), *program[n + 1 :])
        if any(isinstance(inner, ops.LockOp | ops.While | ops.Move) for inner, _ in ops.walk((op,))):
            return (*program[:n], signal, *program[n:]) if touched else None
        touched = touched or any(name in written for inner, _ in ops.walk((op,)) for name in _memories(inner))
    return None


def _memories(op: Op) -> list[str]:
    if isinstance(op, ops.Call):
        return [name for binding in op.operands for name in binding.copies]
    return [op.memory] if isinstance(op, ops.Load) else []
