"""The Torq NPU has slices that share LRAM, two DMA channels, and a sequencer that works in order."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from math import ceil

from tilesim.graph.model import Graph
from tilesim.kernel.schedule import Cost
from tilesim.kernel.schedule.fixed import FixedCost
from tilesim.machine.accelerators import Torq
from tilesim.machine.device import COMPUTE_ROW, MEMORY_ROW
from tilesim.machine.model import Tile
from tilesim.offload.commands.model import DeviceBuffer, DeviceKernel, Launch
from tilesim.offload.lowering.order import Order
from tilesim.offload.lowering.target import Driver, Link, Operands, Space, Unit, constants_of
from tilesim.offload.torq.rules import SliceKernel, derive
from tilesim.offload.torq.streams import Placed, SliceTime, run_together
from tilesim.spec.diagnostics import Diagnostic, Faults


class TorqTarget:
    def __init__(self, graph: Graph, machine: Torq) -> None:
        self._graph = graph
        self.machine = machine
        self.kernels: dict[DeviceKernel, SliceKernel] = {}
        self._times: dict[tuple[DeviceKernel, ...], list[SliceTime]] = {}
        faults, derived = Faults(), cache(partial(derive, machine=machine))
        for kernel in graph.every(DeviceKernel):
            with faults.gathering():
                self.kernels[kernel] = derived(kernel.program)
            if kernel.unit >= machine.slices:
                message = (
                    f"`{kernel.name}` is on slice {kernel.unit}, and they run from 0 to {machine.slices - 1}"
                )
                faults.add(
                    Diagnostic(
                        "placement", message, kernel.location, kernel.unit + 1, machine.slices, "slices"
                    )
                )
        faults.raise_if_failed()

    @property
    def driver(self) -> Driver:
        dma = self.machine.dma
        upload, download = (Link(name, dma.bytes_per_cycle, dma.latency) for name in ("dma.in", "dma.out"))
        sequencer = self.machine.sequencer
        return Driver(
            upload,
            download,
            dma.dimensions,
            in_order=True,
            enqueue=sequencer.start_cycles,
            uploads_constants=sequencer.uploads_constants,
        )

    def space(self, buffer: DeviceBuffer | None) -> Space:
        return Space("LRAM", Tile(0, MEMORY_ROW), self.machine.lram.size, self.machine.lram.bank_width)

    def unit(self, kernel: DeviceKernel) -> Unit:
        return Unit(f"slice.{kernel.unit}", Tile(kernel.unit, COMPUTE_ROW))

    def time(self, kernels: Sequence[DeviceKernel], operands: Operands) -> SliceTime:
        """The first of some kernels that start together takes this time."""
        key = tuple(sorted(kernels, key=lambda kernel: kernel.unit))
        if key not in self._times:
            calls = [
                Placed(
                    self.kernels[kernel], {name: each.address or 0 for name, each in operands[kernel].items()}
                )
                for kernel in key
            ]
            self._times[key] = run_together(calls, self.machine)
        return self._times[key][key.index(kernels[0])]

    def cost(self, launch: Launch, order: Order, operands: Operands) -> FixedCost:
        kernel, time = self.kernels[launch.kernel], self.time(_company(launch, order), operands)
        call = Cost(time.steps + time.fill, time.contention, kernel.macs, kernel.alu.runs)
        return FixedCost(call, kernel.peak_macs(self.machine))

    def remarks(self, order: Order, operands: Operands) -> Iterator[Diagnostic]:
        slowest: dict[str, tuple[SliceTime, Launch]] = {}
        for launch in order.launches:
            time, name = self.time(_company(launch, order), operands), self._graph.family(launch.kernel.name)
            if launch.kernel.cycles is None and (
                name not in slowest or time.cycles > slowest[name][0].cycles
            ):
                slowest[name] = time, launch
        for name, (time, launch) in slowest.items():
            yield Diagnostic("bound", f"`{name}` is {time}", launch.kernel.location, severity="note")
        if nbytes := sum(memory.nbytes for memory in constants_of(order.launches, operands)):
            how = "are uploaded in each iteration, which takes"
            if not self.machine.sequencer.uploads_constants:
                how = "are taken to lie in LRAM from reset; uploading them would take"
            cycles = ceil(nbytes / self.machine.dma.bytes_per_cycle)
            message = f"the kernels' {nbytes:,} B of constants {how} {cycles:,} cycles of DMA"
            yield Diagnostic("constants", message, order.launches[0].kernel.location, severity="note")


def _company(launch: Launch, order: Order) -> list[DeviceKernel]:
    """A launch runs beside one on each other slice: that which is nearest its turn, and not ordered with it."""
    turns: dict[int, list[Launch]] = {}
    for each in order.launches:
        turns.setdefault(each.kernel.unit, []).append(each)
    own, company = turns[launch.kernel.unit].index(launch), [launch.kernel]
    for queue in turns.values():
        if free := [turn for turn, other in enumerate(queue) if order.unordered(launch, other)]:
            company.append(queue[min(free, key=lambda turn: abs(turn - own))].kernel)
    return company
