"""The Torq NPU and the FPGA each have a kernel library, which their machine's `kind` names."""

from collections.abc import Mapping

from tilesim.dsl import Kernel
from tilesim.kernel.library.accelerators import fpga, torq

LIBRARIES: Mapping[str, Mapping[str, Kernel]] = {
    kind: {name: member for name, member in vars(module).items() if isinstance(member, Kernel)}
    for kind, module in {"torq": torq, "fpga": fpga}.items()
}
