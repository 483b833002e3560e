"""A host drives the Torq NPU and an FPGA card by commands. Their values are in configs/."""

from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tilesim.machine.core import Cycles, Steps
from tilesim.machine.device import Accelerator, Datapath
from tilesim.machine.model import Size
from tilesim.spec.schema import Bandwidth, Count, Flag, Number, Schema, Seconds, one_of

Few = Annotated[Count, Field(le=256)]
Small = Annotated[Size, Field(le=1024)]
Duration = Annotated[Seconds, Field(ge=0, le=1)]


class Ram(Schema):
    size: Small
    row: Small  # a load takes whole rows
    bus: Annotated[Small, Field(ge=4)]  # bytes that arrive from LRAM in a step


class Products(Schema):
    """The ALU multiplies a pair of types, data then weight, in these shapes."""

    lanes: Few
    results: Few  # that the activation unit gives in a step
    outer: tuple[tuple[Few, Few], ...] = ()  # data by weights


class Alu(Schema):
    latency: Steps
    accumulations: Count
    weight_bytes: Size  # of an elementwise product
    products: dict[str, Products]


class Activation(Schema):
    latency: Steps
    partials: Few
    bias_pairs: Few  # integer results a step, if each has a bias and a scale of its own
    store_bus: Small
    store_queue: Few


class Pram(Schema):
    partials: Annotated[Count, Field(le=4096)]  # in a bank
    banks: Few


class NdlLimits(Schema):
    dimensions: Count  # in time, of a memory NDL
    levels: Annotated[Count, Field(le=2)]  # of strides, and of repeats, in a register NDL
    strided: dict[str, Count]  # the longest S loop of some register NDLs
    widths: dict[str, tuple[Count, ...]] = Field(default={})  # that they can encode: D, or bytes for CEDR
    strides: dict[str, tuple[Count, ...]] = Field(default={})  # likewise, of their S loops, in bytes

    def padded(self, name: str, width: int) -> int:
        """An NDL runs at the next width that it can encode, and the further lanes are dropped."""
        return min((each for each in self.widths.get(name, ()) if each >= width), default=width)

    def can_stride(self, name: str, stride: int) -> bool:
        return stride in self.strides.get(name, (stride,))


class Slice(Datapath):
    noun = "a Torq slice"
    general = False

    iram: Ram
    wram: Ram
    bram: Ram
    pram: Pram
    alu: Alu
    activation: Activation
    ndl: NdlLimits


class Lram(Schema):
    size: Size
    bank_width: Small
    banks: Few
    ports: Few  # accesses that one slice can make in a cycle
    latency: Steps


class TorqDma(Schema):
    bytes_per_cycle: Annotated[Number, Field(ge=Fraction(1, 1000), le=4096)]
    dimensions: Count
    latency: Cycles


class Sequencer(Schema):
    start_cycles: Cycles
    uploads_constants: Flag = False  # in each iteration; otherwise they lie in LRAM from reset


class Torq(Accelerator):
    kind: Annotated[Literal["torq"], one_of("torq")]
    slices: Few
    slice: Slice
    lram: Lram
    dma: TorqDma
    sequencer: Sequencer


class Latencies(Schema):
    """A kernel is built from operators with these latencies."""

    integer: Cycles
    integer_multiply: Cycles
    float_add: Cycles
    float_multiply: Cycles
    float_divide: Cycles
    float_compare: Cycles
    float_exp: Cycles


class Fabric(Datapath):
    noun = "an FPGA"
    general = True

    port_width: Annotated[Small, Field(ge=8)]
    store_to_load: Cycles
    latencies: Latencies
    ram: Size
    ram_latency: Steps


class Ddr(Schema):
    banks: Few
    size: Size  # of a bank, as is the bandwidth
    bandwidth: Bandwidth
    line: Size
    burst: Annotated[Size, Field(ge=64)]
    read_latency: Steps
    write_latency: Steps


class Pcie(Schema):
    bandwidth: Bandwidth  # each way
    dimensions: Count
    latency: Duration


class Runtime(Schema):
    enqueue: Duration
    launch: Duration
    copy_bandwidth: Bandwidth


class Fpga(Accelerator):
    kind: Annotated[Literal["fpga"], one_of("fpga")]
    fabric: Fabric
    ddr: Ddr
    pcie: Pcie
    host: Runtime

    @model_validator(mode="after")
    def _sane_rates(self) -> Self:
        if min(self.ddr.bandwidth, self.pcie.bandwidth, self.host.copy_bandwidth) * 1000 < self.clock:
            raise ValueError("a bandwidth is under a byte in 1,000 cycles; write it like `17 GB/s`")
        return self


ACCELERATORS: dict[str, type[Torq | Fpga]] = {"torq": Torq, "fpga": Fpga}
