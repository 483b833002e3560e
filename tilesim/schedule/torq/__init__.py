"""From a kernel's IR to its cycles on a Torq slice.

rules     what a kernel may hold
ndl       the address streams that the hardware is loaded with
streams   those streams run together, contending for LRAM
"""

from tilesim.schedule.torq.ndl import Ndl
from tilesim.schedule.torq.rules import SliceKernel, derive
from tilesim.schedule.torq.streams import Placed, SliceTime, run_together

__all__ = ["Ndl", "Placed", "SliceKernel", "SliceTime", "derive", "run_together"]
