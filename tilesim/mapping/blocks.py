"""A kernel's blocks lie in data memory, with their copies, their locks, and the DMA channels that serve them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import gcd

from tilesim.design.addresses import covers_once
from tilesim.design.builder import bind
from tilesim.design.ops import Access, Acquire, Binding, Loop, Ops, Release, Task, Transfer
from tilesim.design.patterns import Pattern, linear
from tilesim.design.tables import Design, Memory
from tilesim.graph.model import End, Kernel, Link, Node
from tilesim.kernel.ir import Operand
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.packets import with_header
from tilesim.mapping.wiring import Group, Wiring, copy_names, locked
from tilesim.spec.frozen import frozen

PRIVATE = ("constant", "scratch", "state")


@frozen
class Handle:
    """A handle says how a core gets at one operand."""

    binding: Binding
    takes: str | None = None  # the lock that it acquires
    gives: str | None = None


@dataclass(eq=False)
class Blocks:
    group: Group
    handles: dict[tuple[Kernel, str], Handle] = field(default_factory=dict)


def can_share(link: Link) -> bool:
    """Tells whether neighbouring cores could pass this link's blocks in place."""
    source, (target, *others) = link.source, link.targets
    if others or link.packet is not None or (source.role, target.role) != ("out", "in"):
        return False
    return source.pattern == target.pattern and not (source.shaped or target.shaped or target.overlap)


def is_shared(link: Link, cores: Mapping[Node, Tile], machine: Machine) -> bool:
    if not can_share(link):
        return False
    producer, consumer = cores[link.source.node], cores[link.targets[0].node]
    homes = {pinned_tile(end.node, end.operand.name, cores) for end in link.ends if end.operand} - {None}
    if homes:
        return len(homes) == 1 and homes <= set(machine.reach(producer)) & set(machine.reach(consumer))
    return producer in machine.reach(consumer) or consumer in machine.reach(producer)


def pinned_tile(kernel: Node, operand: str, cores: Mapping[Node, Tile]) -> Tile | None:
    at = kernel.pinned[operand].at if isinstance(kernel, Kernel) and operand in kernel.pinned else None
    return cores[kernel] if at == "own" else at


def private_operands(kernel: Kernel, taken: Design) -> Iterator[Operand]:
    """Yields the constants, scratch and state that the workload leaves to the mapper."""
    given = [binding.operand for binding in taken.kernels[kernel.name].bindings] if kernel.by_hand else []
    return (o for o in kernel.operands.values() if o.role in PRIVATE and o.name not in given)


def wire_private(kernel: Kernel, operand: Operand) -> Blocks:
    name = f"{kernel.name}.{operand.name}"
    memory = Memory(
        name=name,
        owner=name,
        location=kernel.location,
        dtype=operand.dtype,
        nbytes=operand.nbytes,
        initial=operand.initial,
    )
    return Blocks(
        Group([memory]), {(kernel, operand.name): Handle(Binding(operand.name, operand.role, (name,)))}
    )


def wire_shared(link: Link, wiring: Wiring) -> Blocks:
    depth = 1 if link.targets[0].hold is None else max(end.depth for end in link.ends)
    blocks, free, full = _blocks(link.ends, wiring.depths.get(link.source.name, depth), wiring)
    _add_handle(blocks, link.source, free, full, wiring)
    _add_handle(blocks, link.targets[0], full, free, wiring)
    return blocks


def wire_by_dma(link: Link, end: End, tile: Tile, wiring: Wiring) -> Blocks:
    assert end.pattern and end.operand
    dma, sending = wiring.machine.compute.dma, end is link.source
    chain = wiring.chain(link, end, end.pattern, dma)
    words = end.operand.nbytes // wiring.word(link)
    unsafe = end.shaped and not sending and not covers_once(list(chain), words)
    depth = 1 if link in wiring.graph.rates.once and wiring.blocks(link, end) == 1 else end.depth
    depth = wiring.depths.get(end.name, depth)
    blocks, free, full = _blocks((end,), depth, wiring, unsafe)
    takes, gives = (full, free) if sending else (free, full)
    _add_handle(blocks, end, gives, takes, wiring)

    def transfers(memory: str, accesses: tuple[Access, ...]) -> list[Transfer]:
        return with_header(wiring.transfers(link, end, memory, accesses), link, tile, wiring.machine)

    def task(pattern: Pattern, first: int, count: int) -> Task:
        accesses, release = wiring.chain(link, end, pattern, dma), Release(gives, ends=(takes, 1))
        slots = [blocks.group.memories[(first + n) % depth].name for n in range(min(count, depth))]
        descriptors = [
            bd for slot in slots for bd in locked(Acquire(takes), transfers(slot, accesses), release)
        ]
        return Task(tuple(descriptors), count * len(accesses))

    program: Ops = (task(end.pattern, 0, wiring.blocks(link, end)),)
    if end.restart:
        # Each iteration's first block comes whole from the stream. The copies come round to the first again
        # only after some iterations.
        count, rounds = wiring.graph.rates.blocks.get(end, 1), wiring.graph.rounds(link)
        whole, period = linear(end.operand.size, end.location), depth // gcd(depth, count)
        tasks = [
            t
            for n in range(period)
            for t in (task(whole, n * count, 1), task(end.pattern, n * count + 1, count - 1))
        ]
        program = Loop(rounds // period, tuple(tasks)), *tasks[: 2 * (rounds % period)]
    blocks.group.channels[end] = wiring.channel(link, end, program)
    return blocks


def _blocks(
    users: tuple[End, ...], depth: int, wiring: Wiring, watched: bool = False
) -> tuple[Blocks, str, str]:
    end = users[0]
    assert end.operand
    memory = Memory(
        name="",
        owner=end.name,
        location=end.location,
        dtype=end.operand.dtype,
        nbytes=end.operand.nbytes,
        watched=watched,
        # A sketch's steps say nothing of which copy they touch.
        trackable=not any(isinstance(user.node, Kernel) and user.node.steps for user in users),
    )
    group = Group([replace(memory, name=name) for name in copy_names(end.name, depth)])
    binary = wiring.machine.locks.binary
    return Blocks(group), group.lock("free", "free", depth, binary), group.lock("full", "full", 0, binary)


def _add_handle(blocks: Blocks, end: End, takes: str, gives: str, wiring: Wiring) -> None:
    assert end.operand and isinstance(end.node, Kernel)
    copies = tuple(memory.name for memory in blocks.group.memories)
    restart = wiring.graph.rates.blocks.get(end, 1) if end.restart else 0
    binding = bind(end.operand, copies, end.hold, end.overlap, restart, wiring.machine)
    blocks.handles[end.node, end.operand.name] = Handle(binding, takes, gives)
