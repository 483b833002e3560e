"""From a kernel's IR to its cycles on a Torq slice.

rules     what a kernel may hold
ndl       the address streams that the hardware is loaded with
streams   those streams run together, contending for LRAM
"""

from tilesim.offload.slice.ndl import Ndl
from tilesim.offload.slice.rules import SliceKernel, derive
from tilesim.offload.slice.streams import Placed, SliceTime, run_together

__all__ = ["Ndl", "Placed", "SliceKernel", "SliceTime", "derive", "run_together"]
