"""Each module here holds a family of operations: how they are assembled, their state, and what they do.

The compiled engine compiles `execute` and all that it calls. compiled/compiler.py says what such code may use.
"""

from tilesim.sim.instructions import calls, control, locks, scalars, tasks, transfers

__all__ = ["calls", "control", "locks", "scalars", "tasks", "transfers"]
