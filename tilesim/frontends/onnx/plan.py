"""The planner gives every layer the fewest tiles that hold it, and every buffer its depth."""

from collections.abc import Mapping
from dataclasses import replace

from tilesim.frontends.onnx.layers import Layer, Move, Network, Skip, Tensor, Weighted
from tilesim.frontends.onnx.lowering import stages
from tilesim.frontends.onnx.splits import Split, Splitter
from tilesim.machine.model import Machine
from tilesim.mapping.memory_tiles import window
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, Refused
from tilesim.spec.frozen import frozen

Splits = dict[Layer, Split]


@frozen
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
        self._buffer_room = machine.memory_tile.memory * window(machine, True)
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

    def finer(self, splits: Splits, name: str) -> Splits | None:
        """Shares a layer's filters among twice the tiles or more. Only the importer can cut up its weights."""
        own = next((split for layer, split in splits.items() if layer.name == name), None)
        fitting = self._splitters[own.layer].fitting if own else []
        wider = (
            s
            for s in fitting
            if own and (s.rows, s.cols) == (own.rows, own.cols) and s.width * 2 <= own.width + 1
        )
        return next(({**splits, split.layer: split} for split in wider), None)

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
