"""A machine is a tile array, or an accelerator that a host drives by commands."""

from fractions import Fraction
from math import ceil
from typing import ClassVar

from tilesim.machine.model import Machine, Tile
from tilesim.spec.schema import Clock, Format, Schema, Words

MEMORY_ROW, COMPUTE_ROW = 0, 1  # on an accelerator, a report's `tile` is [number, row]

# By a machine's `kind`: what it is, and the key under which its workloads move their data.
NOUNS = {"array": "a tile array", "torq": "a Torq NPU", "fpga": "an FPGA card"}
DATA_KEYS = {"array": "links", "torq": "sequencer", "fpga": "queue"}


class Datapath(Schema):
    """A datapath runs an accelerator's kernels, as a core runs an array's."""

    noun: ClassVar[str]
    general: ClassVar[bool]  # whether it does whatever arithmetic a kernel asks for


class Accelerator(Schema):
    """Each kind is in `accelerators`, which a run on an array never imports."""

    memory_rows: ClassVar[tuple[int, ...]] = (MEMORY_ROW,)
    compute_rows: ClassVar[tuple[int, ...]] = (COMPUTE_ROW,)

    format: Format = 1
    name: Words
    kind: Words
    clock: Clock

    def kind_name(self, tile: Tile) -> str:
        return "memory" if tile.row == MEMORY_ROW else "compute"

    def cycles(self, seconds: Fraction) -> int:
        return ceil(seconds * self.clock)


Device = Machine | Accelerator


def kind_of(device: Device) -> str:
    return device.kind if isinstance(device, Accelerator) else "array"
