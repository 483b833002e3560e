"""These are the nodes of a workload whose data moves by commands, and not along links."""

from collections.abc import Mapping

from tilesim.design.patterns import Pattern
from tilesim.graph.model import Input, Node, Output
from tilesim.kernel.ir import Program
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen


@frozen(eq=False, kw_only=True)
class DeviceBuffer(Node):
    """A buffer lies in LRAM, or in a bank of DDR."""

    dtype: DType
    size: int
    bank: int


@frozen(eq=False, kw_only=True)
class DeviceKernel(Node):
    program: Program
    function: object  # equal for kernels with one `use`
    arguments: Mapping[str, object]
    unit: int  # which slice, or which copy of the function's compute unit
    buffers: Mapping[str, DeviceBuffer]  # by port
    cycles: int | None


@frozen(eq=False, kw_only=True)
class Command:
    name: str
    family: str  # the name that it shares with its repeats, and with its copies from a `for`
    location: Location
    after: tuple["Command", ...] = ()  # its wait list: earlier commands of the same list


@frozen(eq=False, kw_only=True)
class Copy(Command):
    """A copy uploads from an input, or downloads to an output."""

    port: Input | Output
    pattern: Pattern  # in the port's array
    aligned: bool  # whether that array starts on a page
    buffer: DeviceBuffer
    offset: int  # in the buffer, where the elements lie in order

    @property
    def upward(self) -> bool:
        return isinstance(self.port, Input)


@frozen(eq=False, kw_only=True)
class Launch(Command):
    kernel: DeviceKernel


@frozen(eq=False, kw_only=True)
class Finish(Command):
    """The host waits for all that it has started."""


@frozen(eq=False, kw_only=True)
class Script(Node):
    """Each list ends as if with a `Finish`."""

    setup: tuple[Command, ...]
    iteration: tuple[Command, ...]
