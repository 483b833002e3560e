"""A host's clock sees more than the array's cycles: each launch has a cost, and so has loading the design."""

from tilesim.design.tables import Design
from tilesim.kernel.schedule import Schedule
from tilesim.machine.model import Machine
from tilesim.spec.frozen import frozen


@frozen
class Launch:
    """None of this is in the run's cycles."""

    launches: int
    seconds_each: float
    total_seconds: float  # of the array's cycles and all the launches
    reconfiguration_seconds: float | None  # to load this design in place of another


def launch_of(design: Design, machine: Machine, cycles: int) -> Launch | None:
    """A design with a host program is launched in each iteration. Any other streams them all in one launch."""
    host = machine.host
    if host.launch_time is None:
        return None
    launches = design.iterations if design.actors_of("host") else 1
    total = cycles / design.clock + launches * host.launch_time
    loading = None
    if host.reset_time is not None and host.load_bytes_per_cycle:
        loading = float(host.reset_time + _loaded_bytes(design) / host.load_bytes_per_cycle / design.clock)
    return Launch(launches, float(host.launch_time), float(total), loading)


def _loaded_bytes(design: Design) -> int:
    """These are the cores' programs and the tiles' first contents. The run itself loads an overlay."""
    resident = (each.schedule for each in design.kernels.values() if each.overlay is None)
    programs = sum(each.program_bytes for each in resident if isinstance(each, Schedule))
    return programs + sum(
        each.nbytes for each in design.memories.values() if each.initial and not each.in_dram
    )
