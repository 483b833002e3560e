"""The rule that sets a third of each set of figures aside. No value is fitted to those.

The rule reads only names, and was fixed before any of the figures was simulated.
"""

import hashlib
from collections.abc import Iterable

# The families of each set. Clocks and the host's costs are in none, since they state machine values outright.
SETS = {
    "kernels": ("ci-kernel-cycles",),
    "libraries": ("dsplib-fft", "dsplib-fir", "phoenix-l1-gemm"),
    "systems": ("array-gemm", "ci-kernel-runs", "iron-operators", "npu1-dram", "npu2-dram", "whole-models"),
}


def set_aside(designs: Iterable[str]) -> set[str]:
    """Every third design of a set is set aside, in the order of its family and then its name's SHA-256."""
    shuffled = sorted(
        set(designs), key=lambda name: (name.split(".")[0], hashlib.sha256(name.encode()).digest())
    )
    return set(shuffled[2::3])
