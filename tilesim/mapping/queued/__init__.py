"""From commands to a Design, for the machines that a host drives.

target        what the rest asks of a device; `torq` and `fpga` answer
order         which commands are sure to end before which start
hazards       data that this order leaves to luck
memories      the buffers and the kernels' own memory
lowering      an actor for each command, and locks for the queue
"""

from tilesim.mapping.queued.lowering import map_queued, target_for

__all__ = ["map_queued", "target_for"]
