"""These graphs crowd an array. Each is a workload as a dict."""

from collections import Counter
from random import Random
from typing import Any, NamedTuple

from tilesim.machine.model import Machine, Tile

Workload = dict[str, Any]

_PRODUCT = {"m": 32, "k": 32, "n": 32, "dtype": "int8"}
_BLOCK = 32 * 32  # bytes at each port of that product


def mesh(columns: int, rows: int) -> Workload:
    """Each kernel adds what its west and south neighbours send. The edges get the input."""
    kernels, links = {}, []
    for c in range(columns):
        for r in range(rows):
            kernels[f"k{c}_{r}"] = {"use": "add", "with": {"dtype": "int32", "size": 256}}
            links.append((f"k{c - 1}_{r}.out" if c else "x") + f" -> k{c}_{r}.a")
            links.append((f"k{c}_{r - 1}.out" if r else "x") + f" -> k{c}_{r}.b")
    links.append(f"k{columns - 1}_{rows - 1}.out -> y")
    inputs = {"x": {"dtype": "int32", "size": 256, "data": "ramp"}}
    return {"inputs": inputs, "kernels": kernels, "outputs": {"y": {}}, "links": links}


def cascades(rows: int, columns: int, m: int = 32, k: int = 32, n: int = 32) -> Workload:
    """A product runs on `rows` x `columns` cascades of four. A's blocks go to a row of them, and B's to a column."""
    product = {"m": m, "k": k, "n": n, "dtype": "int8"}
    grid, stages = {"r": rows, "c": columns}, ["first", "middle", "middle", "last"]
    links: list[Any] = [{"for": grid, "from": "mm3[r, c].c", "to": "y[r, c]"}]
    for s in range(4):
        links.append({"for": {"r": rows}, "from": f"a[r, {s}]", "to": f"mm{s}[r, *].a"})
        links.append({"for": {"c": columns}, "from": f"b[c, {s}]", "to": f"mm{s}[*, c].b"})
    for s in range(3):
        links.append({"for": grid, "from": f"mm{s}[r, c].cascade_out", "to": f"mm{s + 1}[r, c].cascade_in"})
    return {
        "inputs": {
            "a": {"for": {"r": rows, "s": 4}, "dtype": "int8", "size": m * k},
            "b": {"for": {"c": columns, "s": 4}, "dtype": "int8", "size": k * n},
        },
        "kernels": {
            f"mm{s}": {"for": grid, "use": "matmul", "with": {**product, "cascade": stage}}
            for s, stage in enumerate(stages)
        },
        "outputs": {"y": {"for": grid}},
        "links": links,
    }


class Style(NamedTuple):
    radius: int  # within which a kernel looks for another to read
    fan_in: int  # at most
    largest: int  # bytes in a block
    # These are the chances of each, wherever there could be one.
    broadcasts: float
    cascades: float
    buffers: float
    ports: float


def laid_out(machine: Machine, seed: int, occupancy: float) -> Workload:
    """Pins kernels to a share of the cores, and links them within each tile's channels and memory."""
    random, memory = Random(seed), machine.compute.memory
    sizes = [_BLOCK, memory // 8, memory // 4]
    choices = [1, 2, 3, 6], [1, 2, 3, 4], sizes, [0, 0.4], [0, 0.15, 0.6], [0, 0.1], [0, 0.15]
    return _Drawing(machine, random, occupancy, Style(*map(random.choice, choices))).workload


def unpinned(workload: Workload) -> Workload:
    return workload | {"kernels": {name: entry | {"at": None} for name, entry in workload["kernels"].items()}}


class _Drawing:
    def __init__(self, machine: Machine, random: Random, occupancy: float, style: Style) -> None:
        self._machine, self._random, self._style = machine, random, style
        cores = machine.tiles(machine.compute_rows)
        tiles = sorted(random.sample(cores, round(occupancy * len(cores))), key=lambda t: (t.column, -t.row))
        self._names = {tile: f"k{n}" for n, tile in enumerate(random.sample(tiles, len(tiles)))}
        self._kernels: dict[Tile, dict[str, Any]] = {}
        self._sources: dict[str, tuple[Tile, int]] = {}  # that are sent by DMA, with their sizes
        self._used: Counter[tuple[Tile, str]] = Counter()
        self._unread: dict[Tile, str] = {}
        self.workload: Workload = {"inputs": {}, "buffers": {}, "kernels": {}, "outputs": {}, "links": []}
        for tile in tiles:
            if tile not in self._kernels and not self._add_cascade(tile):
                self._add_sketch(tile)
        self._add_outputs()
        self.workload["kernels"] = dict(sorted((self._names[t], entry) for t, entry in self._kernels.items()))
        random.shuffle(self.workload["links"])  # Neither order says anything of the layout.

    def _add_cascade(self, tile: Tile) -> bool:
        chain = [tile]
        for _ in range(self._random.randint(1, 4) * (self._random.random() < self._style.cascades)):
            free = [
                t
                for t in self._machine.cascade_targets(chain[-1])
                if t in self._names and t not in self._kernels
            ]
            chain += self._random.sample(free, min(len(free), 1))
        for n, tile in enumerate(chain if chain[1:] else ()):
            stage = "first" if n == 0 else "last" if tile == chain[-1] else "middle"
            self._kernels[tile] = {"at": list(tile), "use": "matmul", "with": _PRODUCT | {"cascade": stage}}
            for port in "ab":
                self._link(self._feed(tile, _BLOCK)[0], f"{self._names[tile]}.{port}")
            if n:
                self._link(f"{self._names[chain[n - 1]]}.cascade_out", f"{self._names[tile]}.cascade_in")
        if chain[1:]:
            self._unread[tile] = port = f"{self._names[tile]}.c"
            self._sources[port] = tile, _BLOCK
        return bool(chain[1:])

    def _add_sketch(self, tile: Tile) -> None:
        ports: dict[str, Any] = {}
        for n in range(self._random.randint(1, self._style.fan_in)):
            size = self._random.choice([_BLOCK, self._style.largest // 2, self._style.largest])
            fed = self._share(tile, size) or (self._has(tile, "s2mm", size) and self._feed(tile, size))
            if fed:
                ports[f"in{n}"] = {"dtype": "int8", "size": fed[1]}
                self._link(fed[0], f"{self._names[tile]}.in{n}")
        self._kernels[tile] = {"at": list(tile), "in": ports, "out": {}, "cycles": 100}
        self._unread[tile] = ""

    def _share(self, tile: Tile, size: int) -> tuple[str, int] | None:
        """Takes blocks that lie in a neighbour's memory, with no DMA."""
        near = [t for t in self._sketches() if t in self._machine.reach(tile) and self._has(t, "", size)]
        if not near or self._random.random() > 1.5 / self._style.radius:
            return None
        return self._new_port(max(near, key=self._urgency), "", size), size

    def _feed(self, tile: Tile, size: int) -> tuple[str, int]:
        """Takes a stream from a kernel nearby, or joins a broadcast, or else takes a new input."""
        self._take(tile, "s2mm", size)
        near = [
            t
            for t in self._sketches()
            if t.distance(tile) <= self._style.radius and self._has(t, "mm2s", size)
        ]
        sent = [name for name, (t, n) in self._sources.items() if n == size and t != tile]
        sent.sort(key=lambda name: (name not in self._unread.values(), self._sources[name][0].distance(tile)))
        is_port = self._random.random() < self._style.ports
        if (
            sent
            and not is_port
            and (
                not near or sent[0] in self._unread.values() or self._random.random() < self._style.broadcasts
            )
        ):
            self._unread = {t: port for t, port in self._unread.items() if port != sent[0]}
            return sent[0], size
        if near and not is_port:
            source = self._new_port(max(near, key=self._urgency), "mm2s", size)
        else:
            source = f"x{len(self._sources)}"
            self.workload["inputs"][source] = {"dtype": "int8", "size": size}
        if self._machine.memory_rows and self._random.random() < self._style.buffers:
            buffer = f"b{len(self._sources)}"
            self.workload["buffers"][buffer] = {"dtype": "int8", "size": size, "depth": 2}
            self._link(source, buffer)
            source = buffer
        self._sources[source] = tile, size
        return source, size

    def _add_outputs(self) -> None:
        """The kernels that nothing reads send an output, if they have room."""
        idle = [tile for tile, port in self._unread.items() if not port and self._has(tile, "mm2s", _BLOCK)]
        ports = [self._new_port(tile, "mm2s", _BLOCK) for tile in idle]
        for n, port in enumerate([*ports, *filter(None, self._unread.values())]):
            self.workload["outputs"][f"y{n}"] = {}
            self._link(port, f"y{n}")

    def _sketches(self) -> list[Tile]:
        return [tile for tile, entry in self._kernels.items() if "out" in entry]

    def _urgency(self, tile: Tile) -> tuple[bool, float]:
        return tile in self._unread, self._random.random()

    def _has(self, tile: Tile, channel: str, size: int) -> bool:
        compute = self._machine.compute
        has_memory = self._used[tile, "memory"] + 2 * size <= compute.memory - compute.stack
        return has_memory and (not channel or self._used[tile, channel] < getattr(compute.dma, channel))

    def _take(self, tile: Tile, channel: str, size: int) -> None:
        self._used[tile, channel] += 1
        self._used[tile, "memory"] += 2 * size

    def _new_port(self, tile: Tile, channel: str, size: int) -> str:
        self._take(tile, channel, size)
        self._unread.pop(tile, None)
        ports = self._kernels[tile]["out"]
        ports[name := f"out{len(ports)}"] = {"dtype": "int8", "size": size}
        return f"{self._names[tile]}.{name}"

    def _link(self, source: str, target: str) -> None:
        self.workload["links"].append(f"{source} -> {target}")
