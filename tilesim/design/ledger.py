"""A ledger records who uses what on each tile. Taking never fails: all that is overdrawn is reported at the end."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tilesim.design.ops import Descriptor, Ops, Task, walk
from tilesim.design.tables import Actor, Lock, Memory, Part, Usage
from tilesim.machine.model import STEPS, DmaDirection, Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Location


class Resource(NamedTuple):
    code: str  # of the diagnostic when it runs out
    noun: str
    unit: str
    advice: str
    listed: bool = True  # whether reports show its use


MEMORY = Resource("memory", "memory", "bytes", "use smaller blocks")
PROGRAM = Resource("program", "program memory", "bytes", "give the kernels a core each")
LOCKS = Resource("locks", "locks", "locks", "use fewer ports on this tile")
_PORTS = "merge ports, or pass the data through another buffer or kernel"
CHANNELS: dict[DmaDirection, Resource] = {
    "mm2s": Resource("channels", "output (MM2S) DMA channels", "channels", _PORTS),
    "s2mm": Resource("channels", "input (S2MM) DMA channels", "channels", _PORTS),
}
CORE_STREAMS = {
    "stream_in": Resource("streams", "core input streams", "streams", "make the other ports buffers"),
    "stream_out": Resource("streams", "core output streams", "streams", "make the other ports buffers"),
}
_COLUMNS = "use narrower or fewer ports, or other columns"
PLIOS = {
    "mm2s": Resource("port", "PLIO inputs", "ports", _COLUMNS),
    "s2mm": Resource("port", "PLIO outputs", "ports", _COLUMNS),
}
SOUTH_PORTS = {
    way: Resource("port", f"{side} ports for its PLIOs and DMA channels", "ports", _COLUMNS, listed=False)
    for way, side in (("mm2s", "inbound"), ("s2mm", "outbound"))
}
ROUTES = {
    direction: Resource(
        "route", f"streams going {direction}", "streams", "spread the nodes out, or use fewer links"
    )
    for direction in STEPS
}


def descriptor_pool(pool: int, pools: int) -> Resource:
    which = (
        "" if pools == 1 else f" for {('even', 'odd')[pool]} channels" if pools == 2 else f" in pool {pool}"
    )
    other = "" if pools == 1 else ", or move a channel to the other pool"
    return Resource("descriptors", f"descriptors{which}", "descriptors", f"use simpler patterns{other}")


def _channel(way: DmaDirection, number: int) -> Resource:
    return Resource(
        "channels", f"{way.upper()} channel {number}", "uses", "give each its own `number`", False
    )


def _reaching(way: DmaDirection) -> Resource:
    return Resource("channels", f"{way.upper()} channels that reach a neighbour", "channels", _PORTS)


class Claim(NamedTuple):
    tile: Tile
    resource: Resource
    amount: int
    user: str
    location: Location
    depth: int  # copies that the amount is proportional to


class Ledger:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.tiles: dict[Part, Tile] = {}
        self.numbers: dict[Part, int] = {}  # of DMA channels
        self._claims: list[Claim] = []
        self._used: Counter[tuple[Tile, Resource]] = Counter()
        self._capacities = [_capacities(machine, Tile(0, row)) for row in range(machine.rows)]

    def capacity(self, tile: Tile, resource: Resource) -> int:
        return self._capacities[tile.row].get(resource, 0)

    def used(self, tile: Tile, resource: Resource) -> int:
        return self._used[tile, resource]

    def free(self, tile: Tile, resource: Resource) -> int:
        return self.capacity(tile, resource) - self.used(tile, resource)

    def take(
        self, tile: Tile, resource: Resource, amount: int, user: str, where: Location, depth: int = 1
    ) -> None:
        self._claims.append(Claim(tile, resource, amount, user, where, depth))
        self._used[tile, resource] += amount

    def put(self, part: Part, tile: Tile, resource: Resource, amount: int = 1, depth: int = 1) -> None:
        self.tiles[part] = tile
        self.take(tile, resource, amount, part.owner, part.location, depth)

    def put_memory(self, memory: Memory, tile: Tile, depth: int = 1) -> None:
        self.put(memory, tile, MEMORY, self.machine.aligned(memory.nbytes, tile), depth)

    def put_lock(self, lock: Lock, tile: Tile) -> None:
        self.put(lock, tile, LOCKS, hardware_locks(lock), hardware_locks(lock) or 1)

    def put_plio(self, actor: Actor, tile: Tile, bits: int) -> None:
        assert actor.way and self.machine.interface.plio
        ports = -(-bits // self.machine.interface.plio.width)
        self.put(actor, tile, PLIOS[actor.way], ports)
        self.put(actor, tile, SOUTH_PORTS[actor.way], ports)

    def put_channel(
        self,
        actor: Actor,
        tile: Tile,
        reaching: bool = False,
        depth: int = 1,
        pushed: int = 0,
        number: int | None = None,
    ) -> None:
        """Gives the channel a number, unless it has or is given one, and descriptors for its own and `pushed` tasks."""
        assert actor.way
        self.tiles[actor] = tile
        if actor.kind != "dma":
            return  # the host writes a run-time parameter itself
        way, dma = actor.way, self.machine.kind(tile).dma
        user = actor.name, actor.location
        needed = descriptors_used(actor.program)
        if tile.row == 0:  # the host rewrites an interface tile's descriptors as they finish
            needed = min(needed, self.machine.host.task_queue)
        if number is None:
            number = self._best_number(tile, way, reaching) if actor.number is None else actor.number
        self.take(tile, CHANNELS[way], 1, *user)
        if tile.row == 0 and tile.column in self.machine.columns_with("plio"):
            self.take(tile, SOUTH_PORTS[way], 1, *user)
        if reaching or (number is not None and number < dma.reaching):
            self.take(tile, _reaching(way), 1, *user)
        if number is not None:
            self.numbers[actor] = number
            self.take(tile, _channel(way, number), 1, *user)
            self.take(tile, descriptor_pool(number % dma.pools, dma.pools), needed + pushed, *user, depth)

    def free_numbers(self, tile: Tile, way: DmaDirection) -> list[int]:
        count = self.machine.kind(tile).dma.channels(way)
        return [number for number in range(count) if self.free(tile, _channel(way, number)) > 0]

    def _best_number(self, tile: Tile, way: DmaDirection, reaching: bool) -> int | None:
        dma = self.machine.kind(tile).dma

        def rank(number: int) -> tuple[bool, int, bool, int]:
            room = self.free(tile, descriptor_pool(number % dma.pools, dma.pools))
            return reaching and number >= dma.reaching, -room, number < dma.reaching, number

        return min(self.free_numbers(tile, way), key=rank, default=None)

    def mark(self) -> int:
        return len(self._claims)

    def fits_since(self, mark: int) -> bool:
        return all(self.free(claim.tile, claim.resource) >= 0 for claim in self._claims[mark:])

    def keep_if_fits(self, mark: int) -> bool:
        if not (fits := self.fits_since(mark)):
            self.undo(mark)
        return fits

    def undo(self, mark: int) -> list[Claim]:
        """Returns the claims that it takes back."""
        undone = self._claims[mark:]
        del self._claims[mark:]
        for claim in undone:
            self._used[claim.tile, claim.resource] -= claim.amount
        return undone

    def overdrawn(self) -> list[tuple[Tile, Resource]]:
        return [key for key, used in self._used.items() if used > self.capacity(*key)]

    def _accounts(self) -> dict[tuple[Tile, Resource], list[Claim]]:
        accounts: dict[tuple[Tile, Resource], list[Claim]] = {}
        for claim in self._claims:
            accounts.setdefault((claim.tile, claim.resource), []).append(claim)
        return accounts

    def usage(self) -> Iterator[Usage]:
        for (tile, resource), claims in self._accounts().items():
            if resource.listed:
                users = tuple(dict.fromkeys(claim.user for claim in claims))
                used, available = self.used(tile, resource), self.capacity(tile, resource)
                yield Usage(tile, resource.noun, used, available, users, resource in ROUTES.values())

    def overdrafts(self) -> list[Diagnostic]:
        short = {key: claims for key, claims in self._accounts().items() if self.free(*key) < 0}
        for way, ports in SOUTH_PORTS.items():  # too many PLIOs are reported once
            short = {
                key: c for key, c in short.items() if key[1] != ports or (key[0], PLIOS[way]) not in short
            }
        return [self._overdraft(*key, claims) for key, claims in short.items()]

    def _overdraft(self, tile: Tile, resource: Resource, claims: list[Claim]) -> Diagnostic:
        needed, available = self.used(tile, resource), self.capacity(tile, resource)
        amounts: Counter[str] = Counter()
        for claim in claims:
            amounts[claim.user] += claim.amount
        users = [f"`{user}`" + (f" ({n:,})" if n > 1 else "") for user, n in amounts.most_common(12)]
        more = f" and {len(amounts) - 12} more" if len(amounts) > 12 else ""
        what = resource.noun if resource.unit in resource.noun else f"{resource.unit} of {resource.noun}"
        message = (
            f"{self.machine.kind_name(tile)} tile {tile} needs {needed:,} {what} and has {available:,}: "
            f"{', '.join(users)}{more}; {_shallower(claims, amounts, needed - available) or resource.advice}"
        )
        return Diagnostic(resource.code, message, claims[-1].location, needed, available, resource.unit)


def descriptors_used(program: Ops) -> int:
    """Each place in a chain takes a descriptor, but a later task can reuse an earlier one's, or its ID."""
    used: Counter[Descriptor] = Counter()
    for op, _ in walk(program):
        if isinstance(op, Task):
            used |= Counter(op.chain[:: op.iterations])
    return sum(n for bd, n in used.items() if bd.id is None) + len({bd.id for bd in used} - {None})


def hardware_locks(lock: Lock) -> int:
    """Each credit of a pair that stands for binary locks is one of them."""
    return lock.initial if lock.binary else 1


def _shallower(claims: list[Claim], amounts: Counter[str], excess: int) -> str | None:
    """Names the least loss of depth that would make room."""
    depths = {claim.user: claim.depth for claim in claims}
    for user, amount in amounts.most_common():
        fitting = (amount - excess) * depths[user] // amount if amount else 0
        if fitting >= 1:
            return f"it would fit if `{user}` had `depth: {fitting}`"
    return None


def _capacities(machine: Machine, tile: Tile) -> dict[Resource, int]:
    kind, plio = machine.kind(tile), machine.interface.plio
    dma = kind.dma
    limits = {LOCKS: kind.locks, **{ROUTES[way]: getattr(kind.switch, way) for way in STEPS}}
    limits |= {descriptor_pool(pool, dma.pools): dma.descriptors // dma.pools for pool in range(dma.pools)}
    ways: tuple[DmaDirection, ...] = "mm2s", "s2mm"
    for way in ways:
        limits |= {CHANNELS[way]: dma.channels(way), _reaching(way): dma.reaching}
        limits |= {_channel(way, number): 1 for number in range(dma.channels(way))}
    if tile.row in machine.compute_rows:
        compute = machine.compute
        limits |= {MEMORY: compute.memory, PROGRAM: machine.core.program_memory}
        limits |= {
            CORE_STREAMS["stream_in"]: compute.streams_in,
            CORE_STREAMS["stream_out"]: compute.streams_out,
        }
    elif tile.row in machine.memory_rows:
        limits[MEMORY] = machine.memory_tile.memory
    elif plio:
        for ports in PLIOS, SOUTH_PORTS:
            limits |= {ports["mm2s"]: plio.inputs, ports["s2mm"]: plio.outputs}
    return limits
