"""The scheduler turns a kernel's IR into its cycles.

lowering, selection   operations become instructions, in blocks
order, registers      crowded code is reordered, and what still doesn't fit goes to the stack
modulo, segments      each instruction gets a cycle and a slot
pipelining, peano     a loop gets its interval, as the chosen compiler would find it
outer                 passes of outer loops overlap
cost, timeline        what the simulator needs to know of a call
"""

from tilesim.kernel.schedule.cost import Cost
from tilesim.kernel.schedule.timeline import Move, Repeat, Run, Step
from tilesim.kernel.schedule.vliw import Schedule, schedule

__all__ = ["Cost", "Move", "Repeat", "Run", "Schedule", "Step", "schedule"]
