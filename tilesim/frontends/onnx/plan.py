"""A plan has a split for every layer: the fewest tiles that fit, or the best use of a budget."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from tilesim.frontends.onnx.layers import Layer, Move, Network, Skip, Tensor, Weighted
from tilesim.frontends.onnx.lowering import stages
from tilesim.frontends.onnx.splits import Split, Splitter
from tilesim.machine.model import Machine
from tilesim.mapping.memory_tiles import window
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, Refused

Splits = dict[Layer, Split]

_GAIN = 0.99  # on a layer's period, that is worth another split


@dataclass(frozen=True)
class Plan:
    network: Network
    splits: Splits
    depths: Mapping[Tensor, int]

    @property
    def tiles(self) -> int:
        return sum(split.tiles for split in self.splits.values())

    def carriers(self, skip: Skip) -> int:
        """A skip buffer has a link in for each that empties it, so that it keeps up."""
        return next((s.readers for s in self.splits.values() if skip.output in s.layer.inputs), 1)

    def links(self, tensor: Tensor) -> int:
        """So many links leave the tensor's buffer."""
        readers = (layer for layer in self.network.layers for each in layer.inputs if each is tensor)
        return sum(port.tensor is tensor for port in self.network.outputs) + sum(
            self.carriers(layer)
            if isinstance(layer, Skip)
            else 1
            if isinstance(layer, Move)
            else self.splits[layer].readers
            for layer in readers
        )

    def pitch(self, tensor: Tensor) -> int:
        return next((s.pitch for s in self.splits.values() if s.layer.output is tensor), tensor.channels)


def check_machine(machine: Machine, where: Location) -> None:
    if not machine.memory_tile.rows:
        message = f"an imported network keeps its images in memory tiles, and `{machine.name}` has none"
        raise Refused(Diagnostic("tiles", message, where, 1, 0, "memory tiles"))


def check_weights(network: Network, machine: Machine, where: Location) -> None:
    """Weights stay in the tiles, so no split helps a model that has more than the array holds."""
    layers = [layer for layer in network.layers if isinstance(layer, Weighted)]
    needed = sum(layer.weights.size * layer.inputs[0].dtype.bytes for layer in layers)
    tiles = machine.columns * machine.compute.rows
    if needed > (available := tiles * machine.compute.memory):
        largest = max(layers, key=lambda layer: layer.weights.size)
        message = (
            f"the weights need {needed:,} bytes, and the {tiles:,} compute tiles of `{machine.name}` hold "
            f"{available:,}; the most are in {largest.title}, which has {largest.weights.size:,}"
        )
        raise Refused(Diagnostic("memory", message, where, needed, available, "bytes"))


class Planner:
    def __init__(self, network: Network, machine: Machine, where: Location) -> None:
        """It raises Refused if some layer or tensor can't fit, however it is cut."""
        self._network, self._machine, self._where = network, machine, where
        self._splitters = {
            layer: Splitter(layer, machine, network.grain)
            for layer in network.layers
            if not isinstance(layer, Move)
        }
        self._stages = stages(network)
        self._skips = [layer for layer in network.layers if isinstance(layer, Skip)]
        self._buffer_room = machine.memory_tile.memory * window(machine, True)
        self._measured: dict[Split, float] = {}
        self._cycles: dict[Layer, list[float]] = {}  # for each unit of work, in each simulation
        faults = Faults()
        for fault in (
            *map(self._oversized, self._stages),
            *map(self._unsplittable, self._splitters.values()),
        ):
            if fault:
                faults.add(fault)
        faults.raise_if_failed()

    def _oversized(self, tensor: Tensor) -> Diagnostic | None:
        needed = tensor.nbytes
        if needed <= self._buffer_room:
            return None
        message = (
            f"`{tensor.name}`, {tensor.rows}x{tensor.cols}x{tensor.channels} of {tensor.dtype}, "
            f"needs {needed:,} bytes, and a buffer on `{self._machine.name}` holds at most {self._buffer_room:,}"
        )
        return Diagnostic("memory", message, self._where, needed, self._buffer_room, "bytes")

    def _unsplittable(self, splitter: Splitter) -> Diagnostic | None:
        if splitter.fitting:
            return None
        subject = splitter.layer.title
        needed = min((splitter.memory(replace(cut, depth=1)) for cut in splitter.cuts()), default=0)
        if needed <= splitter.room:
            message = f"{subject} has windows that hold only padding, which a DMA can't read; pad it less"
            return Diagnostic("padding", message, self._where)
        message = (
            f"{subject} needs {needed:,} bytes on a tile, which has {splitter.room:,} to spare, even when it is cut "
            f"as finely as the {splitter.fan} DMA channels of a buffer allow"
        )
        return Diagnostic("memory", message, self._where, needed, splitter.room, "bytes")

    def smallest(self) -> Splits:
        return {layer: splitter.fitting[0] for layer, splitter in self._splitters.items()}

    def learn(self, splits: Splits, busy: Mapping[Layer, float]) -> None:
        """`busy` has the cycles that a kernel of each layer took for an image, when it was split so."""
        for layer, split in splits.items():
            self._measured[split] = busy[layer]
            self._cycles.setdefault(layer, []).append(busy[layer] / self._splitters[layer].work(split))

    def period(self, split: Split) -> float:
        """This estimates the cycles between images, if nothing else held the layer back."""
        layer = split.layer
        core = self._measured.get(split) or fmean(self._cycles[layer]) * self._splitters[layer].work(split)
        transfers = [nbytes / self._machine.stream.width for nbytes in split.traffic]
        return max(core, *transfers) if split.depth > 1 else core + max(transfers)

    def fastest(self, tiles: int, goal: float, fan: int) -> Splits:
        """The slowest layer gets more tiles, until it meets the `goal` period or can have no more."""
        splits, goal = self.smallest(), max(goal, self.floor())
        while splits:
            slowest = max(splits.values(), key=self.period)
            period = self.period(slowest)
            faster = period > goal and self._cheapest(splits, slowest.layer, period * _GAIN, tiles, fan)
            if not faster:
                break
            splits[slowest.layer] = faster
        # Tiles that made one of two equally slow layers faster have bought nothing.
        reached = max([goal, *map(self.period, splits.values())])
        for layer, split in splits.items():
            splits[layer] = self._cheapest(splits, layer, reached, tiles, fan) or split
        return splits

    def _cheapest(self, splits: Splits, layer: Layer, period: float, tiles: int, fan: int) -> Split | None:
        """This split meets `period` on the fewest tiles, within `tiles` in all and `fan` links a buffer."""
        spare = tiles - sum(split.tiles for split in splits.values())

        def links(split: Split) -> int:
            plan = Plan(self._network, splits | {layer: split}, {})
            sources = [skip.inputs[0] for skip in self._skips if skip.output in layer.inputs]
            reading = map(plan.links, (*layer.inputs, *sources))
            return max(*reading, split.writers, split.gathered * split.rows * split.cols)

        most = max(fan, links(splits[layer]))
        options = [
            split
            for split in self._splitters[layer].fitting
            if split.tiles <= splits[layer].tiles + spare and self.period(split) <= period
        ]
        options.sort(key=lambda split: (split.tiles, self.period(split)))
        return next((split for split in options if links(split) <= most), None)

    @cached_property
    def longest(self) -> Tensor:
        """This is the longest of the tensors that go down one stream, whatever the splits."""
        network = self._network
        whole = [port.tensor for port in (*network.inputs, *network.outputs)]
        whole += [layer.output for layer in network.layers if type(layer) is Move]
        return max(whole, key=lambda tensor: tensor.nbytes)

    def floor(self) -> float:
        """No split can beat this period."""
        return self.longest.nbytes / self._machine.stream.width

    def plan(self, splits: Splits, deepest: int) -> Plan:
        """A buffer has a copy for each frame that is in flight between its writer and its last reader."""
        plan, dma = Plan(self._network, splits, {}), self._machine.memory_tile.dma
        depths = {}
        for tensor, stage in self._stages.items():
            readers = [layer for layer in self._network.layers for each in layer.inputs if each is tensor]
            wanted = 1 + max((self._stages[layer.output] - stage for layer in readers), default=1)
            chain = max((splits[layer].descriptors for layer in readers if layer in splits), default=1)
            by_descriptors = dma.descriptors // dma.pools // (plan.links(tensor) + chain)
            by_memory = self._buffer_room // (tensor.pixels * plan.pitch(tensor) * tensor.dtype.bytes)
            depths[tensor] = max(1, min(wanted, by_descriptors, by_memory, deepest))
        return replace(plan, depths=depths)
