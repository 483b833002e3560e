"""Kernels that take turns on a core share its DMA channels and its blocks, if it has too few for each to have its own.

A channel has one stream. So the links end in a memory tile, which passes their blocks on in the order of the turns.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest
from math import gcd, lcm
from typing import NamedTuple

from tilesim.design.addresses import covers_once
from tilesim.design.builder import bind, dma_channel, transfers_on
from tilesim.design.ops import Access, Acquire, Descriptor, Loop, Ops, Release, Task, Transfer, contiguous
from tilesim.design.tables import Actor, Connection, Design, Endpoint, Lock, Memory
from tilesim.graph.model import Buffer, End, Kernel, Link, Node
from tilesim.machine.dtypes import uint8
from tilesim.machine.model import DmaDirection, Tile
from tilesim.mapping.blocks import Handle, can_share, is_shared, private_operands
from tilesim.mapping.turns import take_turns
from tilesim.mapping.wiring import Group, Wiring, copy_names, is_rtp, locked, way_of

Chain = tuple[Descriptor, ...]

_WAYS: tuple[DmaDirection, ...] = "s2mm", "mm2s"


class _Port(NamedTuple):
    kernel: Kernel
    link: Link
    end: End


class _Copies(NamedTuple):
    names: list[str]
    free: str
    full: str


@dataclass
class Sharing:
    """These parts have their tiles already. A shared port's channel keeps its name, and lies in the memory tile."""

    handles: dict[tuple[Kernel, str], Handle] = field(default_factory=dict)
    memories: list[Memory] = field(default_factory=list)
    locks: list[Lock] = field(default_factory=list)
    channels: list[Actor] = field(default_factory=list)
    connections: list[Connection] = field(default_factory=list)

    def has_own_blocks(self, end: End) -> bool:
        return (
            end.operand is not None
            and end.role in ("in", "out")
            and (end.node, end.operand.name) not in self.handles
        )

    def added_to(self, taken: Design) -> Design:
        return replace(
            taken,
            memories={**taken.memories, **{memory.name: memory for memory in self.memories}},
            locks={**taken.locks, **{lock.name: lock for lock in self.locks}},
            actors={**taken.actors, **{channel.name: channel for channel in self.channels}},
        )


def share_channels(wiring: Wiring) -> Sharing:
    sharing, cores = Sharing(), dict[Tile, list[Kernel]]()
    for kernel in wiring.graph.every(Kernel):
        if kernel.at and not kernel.by_hand:
            cores.setdefault(kernel.at, []).append(kernel)
    for tile, kernels in cores.items():
        for ports in _groups(kernels, tile, wiring) if kernels[1:] and wiring.machine.memory_rows else ():
            _SharedChannel(ports, kernels, tile, wiring, sharing).wire()
    return sharing


def _groups(kernels: list[Kernel], tile: Tile, wiring: Wiring) -> Iterator[list[_Port]]:
    """Each group shares a channel, and has one port of each kernel at most."""
    graph, machine = wiring.graph, wiring.machine
    ports = [
        _Port(kernel, link, end)
        for kernel in kernels
        for link, end in graph.attached[kernel]
        if end.role in ("in", "out") and _needs_dma(link, wiring)
    ]
    tiles = len(machine.reach(tile)) if graph.borrow_neighbours else 1
    nbytes = sum(operand.nbytes for kernel in kernels for operand in private_operands(kernel, wiring.taken))
    nbytes += sum(_nbytes(port) * _depth(port, wiring) for port in ports)
    for way in _WAYS:
        own = [port for port in ports if way_of(port.link, port.end) == way]
        if (
            len(own) > tiles * machine.compute.dma.channels(way)
            or nbytes > tiles * machine.compute.memory - machine.compute.stack
        ):
            # Blocks of like size and lifetime are paired, as they waste the least memory together.
            own.sort(key=lambda port: (not _is_brief(port), -_nbytes(port)))
            rows = ([p for p in own if p.kernel is kernel and _is_regular(p, wiring)] for kernel in kernels)
            groups = ([port for port in column if port] for column in zip_longest(*rows))
            yield from (group for group in groups if group[1:])


def _needs_dma(link: Link, wiring: Wiring) -> bool:
    """The placer puts a kernel that has no `at` beside its partner, so that they pass blocks in place."""
    if is_rtp(link) or not can_share(link):
        return not is_rtp(link)
    cores: dict[Node, Tile] = {end.node: end.node.at for end in link.ends if end.node.at}
    return all(end.node in cores for end in link.ends) and not is_shared(link, cores, wiring.machine)


def _is_regular(port: _Port, wiring: Wiring) -> bool:
    """The order of such a port's blocks follows from the order of the turns."""
    kernel, link, end = port
    is_own = end.operand and end.operand.name in kernel.pinned
    return not (is_own or kernel.steps or end.restart or link.packet is not None) and (
        kernel not in wiring.graph.rates.once
    )


def _is_brief(port: _Port) -> bool:
    """Such a block is needed for one call, so the next turn can have its memory."""
    return port.end.hold == 1 and not port.end.overlap


def _nbytes(port: _Port) -> int:
    assert port.end.operand
    return port.end.operand.nbytes


def _depth(port: _Port, wiring: Wiring) -> int:
    return wiring.depths.get(port.end.name, 1 if port.end.hold is None else port.end.depth)


class _SharedChannel:
    def __init__(
        self, ports: list[_Port], kernels: list[Kernel], core: Tile, wiring: Wiring, sharing: Sharing
    ) -> None:
        self._ports, self._core, self._wiring, self._sharing = ports, core, wiring, sharing
        self._name = "+".join(port.end.name for port in ports)
        self._way = way_of(ports[0].link, ports[0].end)
        self._tile = self._memory_tile()
        graph = wiring.graph
        self._order, rounds = take_turns([k for k in kernels if k not in graph.rates.once], graph)
        self._rounds = rounds * graph.iterations
        self._relays = {port: self._relay(port) for port in ports}
        brief = [*filter(_is_brief, ports)]
        self._blocks = {port: self._in_core([port]) for port in ports if port not in brief}
        self._blocks |= dict.fromkeys(brief, self._in_core(brief)) if brief else {}

    def wire(self) -> None:
        wiring, sharing, first, inward = self._wiring, self._sharing, self._ports[0], self._way == "s2mm"
        names = self._name, f"{self._name}.relay"
        source, target = map(Endpoint, names[::-1] if inward else names)
        link = f"{source.name} -> {target.name}"
        stream = wiring.new_builder().connect(link, first.end.location, source, [target], uint8)
        sharing.connections.append(stream)

        def at_core(port: _Port, slot: int) -> Chain:
            copies = self._blocks[port]
            return _block(copies, transfers_on(stream, int(inward), copies.names[slot], self._pattern(port)))

        def at_relay(port: _Port, slot: int) -> Chain:
            copies = self._relays[port]
            return _block(
                copies, transfers_on(stream, int(not inward), copies.names[slot], self._whole(port))
            )

        other: DmaDirection = "mm2s" if inward else "s2mm"
        self._channel(names[0], first, self._core, self._way, self._program(self._blocks, at_core))
        self._channel(names[1], first, self._tile, other, self._program(self._relays, at_relay))
        slots = [each for round_ in self._slots(self._blocks) for each in round_]
        for port in self._ports:
            self._attach(port, [slot for owner, slot in slots if owner is port] or [0])

    def _attach(self, port: _Port, slots: list[int]) -> None:
        """The link reaches the port's relay, and the kernel finds its blocks in these copies."""
        wiring, (kernel, link, end), relay, blocks = (
            self._wiring,
            port,
            self._relays[port],
            self._blocks[port],
        )
        rotation = [
            _block(relay, wiring.transfers(link, end, name, self._whole(port))) for name in relay.names
        ]
        task = _task(rotation, wiring.blocks(link, end))
        self._channel(wiring.name(link, end), port, self._tile, self._way, (task,))
        assert end.operand
        copies = tuple(blocks.names[slot] for slot in slots)
        binding = bind(end.operand, copies, end.hold, end.overlap, 0, wiring.machine)
        locks = (blocks.full, blocks.free) if self._way == "s2mm" else (blocks.free, blocks.full)
        self._sharing.handles[kernel, end.operand.name] = Handle(binding, *locks)

    def _slots(self, copies: dict[_Port, _Copies]) -> list[list[tuple[_Port, int]]]:
        """Each round moves these ports' blocks, in these copies. After the last round the copies start again."""
        ports = {port.kernel: port for port in self._ports if port.end.hold}
        turns, fired, moved = Counter(self._order), Counter[Kernel](), Counter[str]()
        cycles = {kernel: (port.end.hold or 1) * len(copies[port].names) for kernel, port in ports.items()}
        period = lcm(*(cycle // gcd(cycle, turns[kernel]) for kernel, cycle in cycles.items()))
        rounds: list[list[tuple[_Port, int]]] = []
        for _ in range(min(period, self._rounds)):
            rounds.append([])
            for port in (ports[kernel] for kernel in self._order if kernel in ports):
                if fired[port.kernel] % (port.end.hold or 1) == 0:
                    rounds[-1].append((port, moved[copies[port].free] % len(copies[port].names)))
                    moved[copies[port].free] += 1
                fired[port.kernel] += 1
        return rounds

    def _program(self, copies: dict[_Port, _Copies], block: Callable[[_Port, int], Chain]) -> Ops:
        """Blocks that are held for the whole run come first, as the core waits for them first."""
        held = tuple(_task([block(port, 0)], 1) for port in self._ports if port.end.hold is None)
        rounds = self._slots(copies)
        periods, rest = divmod(self._rounds, len(rounds))
        whole, part = ([each for round_ in rounds[:count] for each in round_] for count in (None, rest))
        if not whole:
            return held
        blocks = [block(*each) for each in whole]
        rotation = next(blocks[:n] for n in range(1, len(blocks) + 1) if blocks[n:] + blocks[:n] == blocks)
        if len(set(rotation)) == len(rotation):
            return *held, _task(rotation, periods * len(whole) + len(part))

        def tasks(moves: list[tuple[_Port, int]]) -> Iterator[Task]:
            for _, group in groupby(moves, key=lambda move: move[0]):
                run = [block(*each) for each in group]
                yield _task([*dict.fromkeys(run)], len(run))

        return *held, Loop(periods, tuple(tasks(whole))), *tasks(part)

    def _memory_tile(self) -> Tile:
        """The nearest one is chosen that has enough channels left, and two descriptors for each copy in a relay."""
        wiring, machine, dma = self._wiring, self._wiring.machine, self._wiring.machine.memory_tile.dma
        used = Counter(
            (each.tile, each.way) for each in (*wiring.taken.actors.values(), *self._sharing.channels)
        )
        used.update(
            (b.at, way_of(*each)) for b in wiring.graph.every(Buffer) for each in wiring.graph.attached[b]
        )
        needs = {way: len(self._ports) if way == self._way else 1 for way in _WAYS}

        def rank(tile: Tile) -> tuple[int, bool, int]:
            lack = sum(max(0, used[tile, way] + count - dma.channels(way)) for way, count in needs.items())
            copies = sum(memory.tile == tile for memory in self._sharing.memories)
            copies += sum(_depth(port, wiring) for port in self._ports)
            return lack, 2 * copies > len(dma.pool(0)), self._core.distance(tile)

        return min(machine.tiles(machine.memory_rows), key=rank)

    def _pattern(self, port: _Port) -> tuple[Access, ...]:
        assert port.end.pattern
        return self._wiring.chain(port.link, port.end, port.end.pattern, self._wiring.machine.compute.dma)

    def _whole(self, port: _Port) -> list[Access]:
        """A relay holds a block as the stream carries it."""
        return [contiguous(sum(access.words for access in self._pattern(port)))]

    def _relay(self, port: _Port) -> _Copies:
        nbytes = self._whole(port)[0].words * self._wiring.word(port.link)
        return self._copies(f"{port.end.name}.relay", [port], self._tile, nbytes)

    def _in_core(self, ports: list[_Port]) -> _Copies:
        name, word = "+".join(port.end.name for port in ports), self._wiring.machine.dma.word
        written = [port for port in ports if port.end.shaped and self._way == "s2mm"]
        gaps = not all(covers_once([*self._pattern(port)], _nbytes(port) // word) for port in written)
        return self._copies(name, ports, self._core, max(map(_nbytes, ports)), gaps)

    def _copies(
        self, owner: str, ports: list[_Port], tile: Tile, nbytes: int, watched: bool = False
    ) -> _Copies:
        depth, (_, link, end) = max(_depth(port, self._wiring) for port in ports), ports[0]
        dtype = link.dtype if all(port.link.dtype == link.dtype for port in ports) else uint8
        memory = Memory(
            name="",
            owner=owner,
            location=end.location,
            tile=tile,
            dtype=dtype,
            nbytes=nbytes,
            watched=watched,
        )
        group = Group([replace(memory, name=name) for name in copy_names(owner, depth)])
        locks = group.lock("free", "free", depth), group.lock("full", "full", 0)
        self._sharing.memories += group.memories
        self._sharing.locks += (replace(lock, tile=tile) for lock in group.locks)
        return _Copies([memory.name for memory in group.memories], *locks)

    def _channel(self, name: str, port: _Port, tile: Tile, way: DmaDirection, program: Ops) -> None:
        row = dma_channel(self._wiring.machine, name, port.kernel.name, port.end.location, way, False)
        self._sharing.channels.append(replace(row, tile=tile, program=program))


def _block(copies: _Copies, transfers: list[Transfer]) -> Chain:
    takes, gives = (copies.free, copies.full) if transfers[0].end else (copies.full, copies.free)
    return tuple(locked(Acquire(takes), transfers, Release(gives, ends=(takes, 1))))


def _task(rotation: list[Chain], blocks: int) -> Task:
    """The task moves so many blocks, going round these."""
    laps, rest = divmod(blocks, len(rotation))
    return Task(sum(rotation, ()), laps * sum(map(len, rotation)) + sum(map(len, rotation[:rest])))
