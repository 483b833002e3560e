"""An FPGA card has a compute unit for each kernel function, DDR banks, PCIe and an out-of-order queue."""

from collections.abc import Iterator

from tilesim.design.dram import Dram
from tilesim.graph.model import Graph
from tilesim.kernel.schedule.fixed import FixedCost
from tilesim.machine.accelerators import Fpga
from tilesim.machine.device import COMPUTE_ROW, MEMORY_ROW
from tilesim.machine.model import Tile
from tilesim.offload.commands.model import DeviceBuffer, DeviceKernel, Launch
from tilesim.offload.fpga.hls import Pipeline, synthesise
from tilesim.offload.lowering.footprints import of_command
from tilesim.offload.lowering.order import Order
from tilesim.offload.lowering.target import Driver, Link, Operands, Space, Unit
from tilesim.spec.diagnostics import Diagnostic, Refused


class FpgaTarget:
    def __init__(self, graph: Graph, machine: Fpga) -> None:
        self.machine = machine
        self._banks = {buffer.bank for buffer in graph.every(DeviceBuffer)}
        self._units: dict[tuple[object, int], Unit] = {}
        self.pipelines: dict[DeviceKernel, Pipeline] = {}
        if misplaced := list(_misplaced(graph, machine.ddr.banks)):
            raise Refused(*misplaced)
        for kernel in graph.every(DeviceKernel):
            banks = {port: buffer.bank for port, buffer in kernel.buffers.items()}
            self.pipelines[kernel] = synthesise(kernel.program, machine, banks)

    @property
    def driver(self) -> Driver:
        machine, ddr, host = self.machine, self.machine.ddr, self.machine.host
        rate = min(machine.pcie.bandwidth, ddr.bandwidth) / machine.clock
        latency = machine.cycles(machine.pcie.latency)
        return Driver(
            upload=Link("pcie.in", rate, latency, dram=True),
            download=Link("pcie.out", rate, latency, dram=True),
            dimensions=machine.pcie.dimensions,
            in_order=False,
            enqueue=machine.cycles(host.enqueue),
            launch=machine.cycles(host.launch),
            staging=Link("host.copy", host.copy_bandwidth / machine.clock),
            dram=Dram(len(self._banks) * ddr.bandwidth / machine.clock, ddr.burst),
        )

    def space(self, buffer: DeviceBuffer | None) -> Space:
        ddr = self.machine.ddr
        if buffer is None:
            return Space("the chip's RAM", Tile(ddr.banks, MEMORY_ROW), self.machine.fabric.ram, 1)
        return Space(f"DDR bank {buffer.bank}", Tile(buffer.bank, MEMORY_ROW), ddr.size, ddr.line)

    def unit(self, kernel: DeviceKernel) -> Unit:
        number = len(self._units)
        fresh = Unit(f"unit{number}.{kernel.program.name}", Tile(number, COMPUTE_ROW))
        return self._units.setdefault((kernel.function, kernel.unit), fresh)

    def cost(self, launch: Launch, order: Order, operands: Operands) -> FixedCost:
        pipeline = self.pipelines[launch.kernel]
        return FixedCost(pipeline.cost, pipeline.multipliers)

    def remarks(self, order: Order, operands: Operands) -> Iterator[Diagnostic]:
        launches, overhead = order.launches, self.driver.launch
        if total := sum(map(self._cycles, launches)):
            longest = max(launches, key=self._cycles)
            stage = max(self.pipelines[longest.kernel].stages, key=lambda stage: stage.cycles, default=None)
            message = (
                f"`{longest.name}` takes {self._cycles(longest) / total:.1%} of the kernels' {total:,} cycles"
            )
            if stage and stage.trips and longest.kernel.cycles is None:
                message += f", at an interval of {stage.interval} set by {stage.bound}"
            message += f"; launching adds {len(launches)} x {overhead:,}"
            yield Diagnostic("bound", message, longest.kernel.location, severity="note")
        for launch in launches:
            for earlier in launch.after:
                if isinstance(earlier, Launch):
                    yield from self._fusion(earlier, launch, overhead)

    def _cycles(self, launch: Launch) -> int:
        stated = launch.kernel.cycles
        return self.pipelines[launch.kernel].cycles if stated is None else stated

    def _fusion(self, first: Launch, second: Launch, overhead: int) -> Iterator[Diagnostic]:
        """Two kernels in a row that only update the same elements in place could be one."""
        if self.pipelines[first.kernel].macs or self.pipelines[second.kernel].macs:
            return
        theirs = of_command(first)
        for buffer, own in of_command(second).items():
            if own.reads == own.writes != 0 and theirs.get(buffer) == own:
                message = (
                    f"`{first.name}` and `{second.name}` each read and write `{buffer.name}`; fusing them saves "
                    f"a launch ({overhead:,} cycles) and a pass over {own.reads.bit_count() * buffer.dtype.bytes:,} B "
                    f"(up to {min(self._cycles(first), self._cycles(second)):,} cycles)"
                )
                yield Diagnostic("fusion", message, second.location, severity="note")


def _misplaced(graph: Graph, banks: int) -> Iterator[Diagnostic]:
    for buffer in graph.every(DeviceBuffer):
        if buffer.bank >= banks:
            message = f"`{buffer.name}` is in DDR bank {buffer.bank}, and they run from 0 to {banks - 1}"
            yield Diagnostic("placement", message, buffer.location, buffer.bank + 1, banks, "banks")
