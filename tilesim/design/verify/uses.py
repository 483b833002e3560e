"""The verifier walks every program once, and keeps what each actor uses."""

from collections import defaultdict
from collections.abc import Iterator

from tilesim.design.ops import Binding, Call, Descriptor, Load, LockOp, Store, Task, Transfer
from tilesim.design.tables import Actor, Design, Kernel, Memory
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Location


class Uses:
    """Each use is kept once, with the line where it first stands."""

    def __init__(self, design: Design) -> None:
        self.descriptors: dict[Actor, dict[Descriptor, Location]] = defaultdict(dict)
        self.locks: dict[Actor, dict[LockOp, Location]] = defaultdict(dict)
        self.elements: dict[Actor, dict[str, Location]] = defaultdict(
            dict
        )  # memories that it loads or stores
        self.bindings: dict[tuple[Kernel, Binding], Location] = {}
        for name, op, _ in design.operations():
            actor = design.actors[name]
            if isinstance(op, Task):
                for descriptor in op.chain:
                    where = descriptor.location or actor.location
                    self.descriptors[actor].setdefault(descriptor, where)
                    for lock_op in filter(None, (descriptor.acquire, descriptor.release)):
                        self.locks[actor].setdefault(lock_op, where)
            elif isinstance(op, LockOp):
                self.locks[actor].setdefault(op, op.location or actor.location)
            elif isinstance(op, Load | Store):
                self.elements[actor].setdefault(op.memory, op.location or actor.location)
            elif isinstance(op, Call):
                kernel = design.kernels[op.kernel]
                self.bindings |= {(kernel, binding): kernel.location for binding in kernel.bindings}
                self.bindings |= {
                    (kernel, binding): op.location or kernel.location for binding in op.operands
                }

    def transfers(self, actor: Actor) -> Iterator[tuple[Transfer, Location]]:
        return ((bd.transfer, where) for bd, where in self.descriptors[actor].items() if bd.transfer)


def pieces(memory: Memory, machine: Machine) -> dict[Tile, int]:
    """Returns the bytes that a memory takes of each tile. The last tile of its window takes what is left."""
    assert memory.tile
    tile, start, left = memory.tile, memory.address or 0, machine.aligned(memory.nbytes, memory.tile)
    found: dict[Tile, int] = {}
    while memory.spans and len(found) < machine.memory_window - 1 and machine.holds(tile.toward("east")):
        if left <= (room := max(0, machine.memory_of(tile) - start)):
            break
        found[tile] = room
        tile, start, left = tile.toward("east"), 0, left - room
    return found | {tile: left}


def reach(actor: Actor, machine: Machine) -> list[Tile]:
    """Returns the tiles whose memory and locks a core or a channel can use."""
    assert actor.tile
    tile = actor.tile
    if actor.kind == "core":
        return machine.reach(tile)
    reaching = machine.kind(tile).dma.reaching > (actor.number or 0)
    return [tile, tile.toward("west"), tile.toward("east")] if reaching else [tile]


def out_of_reach(
    user: str, tiles: list[Tile], name: str, tile: Tile, where: Location
) -> Iterator[Diagnostic]:
    if tile not in tiles:
        message = f"`{user}` can't reach `{name}` on tile {tile}; it reaches {', '.join(map(str, tiles))}"
        yield Diagnostic("reach", message, where)
