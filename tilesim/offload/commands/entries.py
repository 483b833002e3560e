"""These are the keys of a Torq or FPGA workload, as written. docs/fpga.md says what each means."""

from pydantic import Field

from tilesim.design.patterns import PatternField
from tilesim.frontends.tiles.entries import Reference
from tilesim.frontends.workload.entries import (
    Bounds,
    InputEntry,
    Iterations,
    OutputEntry,
    PortEntry,
)
from tilesim.machine.dtypes import DTypeField
from tilesim.spec.schema import Count, Flag, Format, Natural, OneOrMore, Raw, Schema, Words


class _OnHost(Schema):
    """An array in the host's memory has none of the keys of an array's port."""

    aligned: Flag = True

    @classmethod
    def keys(cls) -> list[str]:
        ours = super().keys()
        return [key for key in ours if key not in PortEntry.model_fields]


class HostInputEntry(_OnHost, InputEntry):
    pass


class HostOutputEntry(_OnHost, OutputEntry):
    pass


class LramBufferEntry(Schema):
    dtype: DTypeField
    size: Count


class DdrBufferEntry(LramBufferEntry):
    bank: Natural = 0


class KernelEntry(Schema):
    use: Words
    arguments: dict[str, Raw] = Field({}, alias="with")
    buffers: dict[str, Raw] = Field({})
    cycles: Natural | None = None


class SliceKernelEntry(KernelEntry):
    unit: Natural = Field(0, alias="slice")


class FpgaKernelEntry(KernelEntry):
    unit: Natural = 0


class GroupEntry(Schema):
    do: tuple[Raw, ...]
    when: Natural = 1


class CommandEntry(Schema):
    after: OneOrMore[Reference] = ()
    when: Natural = 1


class CopyEntry(CommandEntry):
    to: Reference
    offset: Natural = 0


class UploadEntry(CopyEntry):
    upload: Reference
    read: PatternField | None = None


class DownloadEntry(CopyEntry):
    download: Reference
    write: PatternField | None = None


class LaunchEntry(CommandEntry):
    launch: Reference


class WorkloadEntry(Schema):
    format: Format = 1
    name: Words | None = None
    params: dict[str, Raw] = Field({})
    iterations: Iterations = 1
    inputs: dict[str, Raw] = Field({})
    buffers: dict[str, Raw] = Field({})
    kernels: dict[str, Raw] = Field({})
    outputs: dict[str, Raw] = Field({})
    setup: tuple[Raw, ...] = ()
    queue: tuple[Raw, ...] = ()
    sequencer: tuple[Raw, ...] = ()
    expect: dict[str, Bounds] = Field({})
