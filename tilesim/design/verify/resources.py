"""The account of a Design enters all that it takes of each tile in a ledger."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from tilesim.design.ledger import CORE_STREAMS, MEMORY, PROGRAM, ROUTES, Ledger, descriptors_used
from tilesim.design.ops import Push, Task, Wait, walk
from tilesim.design.tables import Actor, Design, Kernel
from tilesim.design.verify.uses import Uses, pieces
from tilesim.kernel.schedule import Schedule
from tilesim.machine.model import Machine, Tile


def account(design: Design, machine: Machine) -> Ledger:
    """The ledger picks a number for each channel that has none. A part with no tile takes nothing."""
    ledger, uses = Ledger(machine), Uses(design)
    _enter_cores(design, ledger)
    depths = Counter(memory.owner for memory in design.memories.values())
    for memory in design.memories.values():
        for tile, nbytes in pieces(memory, machine).items() if memory.tile else ():
            ledger.take(tile, MEMORY, nbytes, memory.owner, memory.location, depths[memory.owner])
    for lock in design.locks.values():
        if lock.tile:
            ledger.put_lock(lock, lock.tile)
    pushed = _pushed_descriptors(design, machine)
    for actor in sorted(design.actors.values(), key=lambda actor: actor.number is None):
        if actor.tile and actor.kind == "dma":
            served = [design.storage(transfer.memory).owner for transfer, _ in uses.transfers(actor)]
            reaching = _is_reaching(actor, design, machine, uses)
            depth = depths.get(served[0], 1) if served and actor.tile.row else 1
            ledger.put_channel(actor, actor.tile, reaching, depth, pushed[actor.name])
        elif actor.tile and actor.owner in design.arrays:
            ledger.put_plio(actor, actor.tile, design.arrays[actor.owner].port.bits)
    enter_routes(design, ledger)
    return ledger


def spilled(kernels: Iterable[Kernel]) -> int:
    """Returns the most bytes that one of the kernels puts on the stack."""
    return max((k.schedule.stack_bytes for k in kernels if isinstance(k.schedule, Schedule)), default=0)


def stack_size(stated: int | None, spills: int, tile: Tile, machine: Machine) -> int:
    """Unless its size is stated, a stack has room for the spills beside the machine's usual size."""
    return machine.aligned(machine.compute.stack + spills, tile) if stated is None else stated


def kernels_by_tile(design: Design) -> dict[Tile | None, list[Kernel]]:
    found = defaultdict(list)
    for kernel in design.kernels.values():
        found[kernel.tile].append(kernel)
    return found


def _stacks(design: Design, machine: Machine) -> Iterator[tuple[Actor, Tile, int]]:
    kernels = kernels_by_tile(design)
    for core in design.actors_of("core"):
        if tile := core.stack_tile or core.tile:
            yield core, tile, stack_size(core.stack, spilled(kernels[core.tile]), tile, machine)


def stacks(design: Design, machine: Machine) -> Counter[Tile]:
    """Returns the bytes that stacks take at the start of each tile's memory."""
    sizes: Counter[Tile] = Counter()
    for _, tile, nbytes in _stacks(design, machine):
        sizes[tile] += nbytes
    return sizes


def _enter_cores(design: Design, ledger: Ledger) -> None:
    for tile, kernels in kernels_by_tile(design).items():
        sizes = {k: k.schedule.program_bytes for k in kernels if isinstance(k.schedule, Schedule)}
        overlays: Counter[int | None] = Counter()
        for kernel, nbytes in sizes.items():
            overlays[kernel.overlay] += 0 if kernel.overlay is None else nbytes
        resident = {None, *(overlay for overlay, _ in overlays.most_common(1))}
        for kernel, nbytes in sizes.items():
            if tile and kernel.overlay in resident:
                ledger.take(tile, PROGRAM, nbytes, kernel.name, kernel.location)
    switched = (each for each in design.connections.values() if each.kind == "switched")
    for end, sends in dict.fromkeys((end, n == 0) for each in switched for n, end in enumerate(each.ends)):
        part = design.part_at(end)
        if part and part.tile and (isinstance(part, Kernel) or part.kind == "core"):
            port = CORE_STREAMS["stream_out" if sends else "stream_in"]
            ledger.take(part.tile, port, 1, ".".join(filter(None, end)), part.location)
    for core, tile, nbytes in _stacks(design, ledger.machine):
        ledger.take(
            tile, MEMORY, ledger.machine.aligned(nbytes, tile), f"stack of {core.name}", core.location
        )


def enter_routes(design: Design, ledger: Ledger) -> None:
    """Packets that meet at one arbiter share their ports."""
    entered = set()
    for connection in design.connections.values():
        for hop in connection.route:
            if (key := (hop, connection.arbiter or connection)) not in entered:
                entered.add(key)
                ledger.take(
                    hop[0], ROUTES[hop[0].direction(hop[1])], 1, connection.owner, connection.location
                )


def _is_reaching(channel: Actor, design: Design, machine: Machine, uses: Uses) -> bool:
    """Tells whether a channel that could use a neighbour's memory or locks does so."""
    assert channel.tile
    if not machine.kind(channel.tile).dma.reaching:
        return False
    memories = (design.memories.get(transfer.memory) for transfer, _ in uses.transfers(channel))
    tiles = {tile for memory in set(memories) if memory and memory.tile for tile in pieces(memory, machine)}
    return bool((tiles | {design.locks[op.lock].tile for op in uses.locks[channel]}) - {channel.tile, None})


def _pushed_descriptors(design: Design, machine: Machine) -> Counter[str]:
    """Counts each channel's descriptors when a launch has the most in use on its tile.

    A task keeps its descriptors until the host has waited for it, or has pushed a whole queue after it. The
    tasks of a channel that the host never waits for are taken to be done at any wait.
    """
    ops = [each for host in design.actors_of("host") for each in walk(host.launch)]
    awaited = {op.channel for op, _ in ops if isinstance(op, Wait)}
    queues: dict[str, deque[Push]] = defaultdict(lambda: deque(maxlen=machine.host.task_queue))
    in_use: dict[Tile | None, Counter[str]] = defaultdict(Counter)
    peaks: dict[Tile | None, Counter[str]] = defaultdict(Counter)

    def recount(channel: str) -> None:
        tile = design.actors[channel].tile
        in_use[tile][channel] = _distinct([push.task for push in queues[channel]])
        peaks[tile] = max(peaks[tile], in_use[tile].copy(), key=Counter.total)

    for op, times in ops:
        if isinstance(op, Push):
            queues[op.channel].append(op)
            recount(op.channel)
        elif isinstance(op, Wait):
            queue, tokens = queues[op.channel], times or len(queues[op.channel])
            while queue and tokens:
                tokens -= queue.popleft().token
            for channel in [name for name in queues if name not in awaited and queues[name]]:
                queues[channel].clear()
                recount(channel)
            recount(op.channel)
    return sum(peaks.values(), Counter())


def _distinct(tasks: list[Task]) -> int:
    """Descriptors with IDs are the user's to reuse, and the run checks that they do so in time."""
    if any(descriptor.id is not None for task in tasks for descriptor in task.chain):
        return 0
    return descriptors_used(tuple(Task(task.chain, 1, task.iterations) for task in tasks))
