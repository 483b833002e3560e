"""The grid's memories, locks, channels and routes are the same for every layer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tilesim.design.builder import Builder
from tilesim.design.tables import Endpoint, Lock, Memory
from tilesim.machine.dtypes import bfloat16, uint8
from tilesim.machine.model import DmaDirection, Tile
from tilesim.mapping.layers.network import ELEMENT
from tilesim.mapping.layers.plan import Setup, Target
from tilesim.spec.diagnostics import Location

Flow = Literal["row", "column", "result"]

COPIES = 2  # of each block, so that one is filled while the other is used


class Fifo(NamedTuple):
    """A writer and a reader hand the copies of a block to each other through two locks."""

    name: str
    memories: tuple[str, ...]  # a core's copies all lie in one memory

    @property
    def free(self) -> str:
        return f"{self.name}.free"

    @property
    def full(self) -> str:
        return f"{self.name}.full"

    @property
    def writer(self) -> str:
        return f"{self.name}.write"

    @property
    def reader(self) -> str:
        return f"{self.name}.read"


class Grid:
    """Row r's broadcast enters the array in column r. Making the grid adds its parts to the builder."""

    def __init__(self, builder: Builder, target: Target, setups: Sequence[Setup], where: Location) -> None:
        self._builder, self._target, self._where = builder, target, where
        self._numbers: Counter[tuple[Tile, DmaDirection]] = Counter()
        self.families: dict[str, str] = {}
        self.streams: dict[str, tuple[str, int]] = {}  # each channel's stream, and its end of it
        self.columns = max(each.columns for setup in setups for each in setup.rounds)
        self.rows = max(each.rows for setup in setups for each in setup.rounds)
        self.cores = [(c, r) for c in range(self.columns) for r in range(self.rows)]
        self.staged: dict[tuple[Flow, int, int], Fifo] = {}  # in memory tiles; the row is 0 but for results
        self.local: dict[tuple[Flow, int, int], Fifo] = {}  # in cores
        for c, r in self.cores:
            self._memory(self.arena(c, r), "arena", self.core(c, r), target.room)
        for c in range(self.columns):
            size = max(setup.column.size for setup in setups)
            self._broadcast("column", c, size, [(c, r) for r in range(self.rows)])
        for r in range(self.rows if any(setup.row for setup in setups) else 0):
            size = max(setup.row.size for setup in setups if setup.row)
            self._broadcast("row", r, size, [(c, r) for c in range(self.columns)])
        for c in range(self.columns):
            self._gather(c, max(setup.result.size for setup in setups))

    def core(self, column: int, row: int) -> Tile:
        return Tile(self._target.places[column], 1 + self._target.memory_rows + row)

    def arena(self, column: int, row: int) -> str:
        """Each layer divides this memory up in its own way."""
        return f"arena[{column},{row}]"

    def port(self, flow: Flow, number: int) -> str:
        """This channel reads or writes DRAM."""
        return f"{flow}[{number}].dram"

    def collector(self, column: int) -> str:
        """This channel of the memory tile sends each core's result on in turn."""
        return f"result[{column}].read"

    def _broadcast(self, flow: Flow, number: int, size: int, cores: list[tuple[int, int]]) -> None:
        place, name = self._target.places[number], f"{flow}[{number}]"
        tile, memories = Tile(place, 1), tuple(f"{name}.copy{n}" for n in range(COPIES))
        for memory in memories:
            self._memory(memory, flow, tile, size)
        self.staged[flow, number, 0] = staged = self._fifo(name, flow, tile, memories, COPIES)
        self._channel(self.port(flow, number), f"{flow}.dram", Tile(place, 0), "mm2s")
        self._channel(staged.writer, f"{flow}.write", tile, "s2mm")
        self._channel(staged.reader, f"{flow}.read", tile, "mm2s")
        self._connect(self.port(flow, number), [staged.writer])
        self._connect(staged.reader, [fifo.writer for fifo in self._in_cores(flow, cores, "s2mm")])

    def _gather(self, column: int, size: int) -> None:
        place = self._target.places[column]
        tile, cores = Tile(place, 1), [(column, r) for r in range(self.rows)]
        for r, local in enumerate(self._in_cores("result", cores, "mm2s")):
            name = f"result[{column},{r}]"
            self._memory(f"{name}.copy", "result", tile, size)
            self.staged["result", column, r] = staged = self._fifo(name, "result", tile, (f"{name}.copy",), 1)
            self._channel(staged.writer, "result.write", tile, "s2mm")
            self._connect(local.reader, [staged.writer])
        self._channel(self.collector(column), "result.read", tile, "mm2s")
        self._channel(self.port("result", column), "result.dram", Tile(place, 0), "s2mm")
        self._connect(self.collector(column), [self.port("result", column)])

    def _in_cores(self, flow: Flow, cores: list[tuple[int, int]], way: DmaDirection) -> Iterator[Fifo]:
        for c, r in cores:
            tile, family = self.core(c, r), f"core.{flow}"
            fifo = self._fifo(f"core[{c},{r}].{flow}", family, tile, (self.arena(c, r),) * COPIES, COPIES)
            self._channel(fifo.writer if way == "s2mm" else fifo.reader, family, tile, way)
            self.local[flow, c, r] = fifo
            yield fifo

    def _memory(self, name: str, family: str, tile: Tile, size: int) -> None:
        self.families[name] = family
        nbytes = self._target.aligned(size) * ELEMENT
        self._builder.add(
            Memory(
                name=name,
                owner=name,
                location=self._where,
                tile=tile,
                dtype=uint8,
                nbytes=nbytes,
                trackable=False,
            )
        )

    def _fifo(self, name: str, family: str, tile: Tile, memories: tuple[str, ...], credits: int) -> Fifo:
        fifo, where = Fifo(name, memories), self._where
        self._builder.add(
            Lock(name=fifo.free, owner=name, location=where, tile=tile, kind="free", initial=credits),
            Lock(name=fifo.full, owner=name, location=where, tile=tile, kind="full", initial=0),
        )
        self.families |= {name: family, fifo.free: f"{family}.free", fifo.full: f"{family}.full"}
        return fifo

    def _channel(self, name: str, family: str, tile: Tile, way: DmaDirection) -> None:
        self.families[name] = family
        self._builder.channel(name, self._where, tile, way, self._numbers[tile, way])
        self._numbers[tile, way] += 1

    def _connect(self, source: str, targets: list[str]) -> None:
        made = self._builder.connect(
            source, self._where, Endpoint(source), [*map(Endpoint, targets)], bfloat16
        )
        self.streams |= {name: (made.stream, end) for end, name in enumerate([source, *targets])}
