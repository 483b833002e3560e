"""The host's own vector registers decide how multiplies are best laid out."""

from collections.abc import Sequence

from llvmlite import binding

_IS_WIDE = bool(binding.get_host_cpu_features().get("avx512bw"))

LANES = 16 if _IS_WIDE else 8  # of 32 bits, in one register
REGISTERS = 32 if _IS_WIDE else 16
CACHE_LINE = 64  # bytes


def is_run(lanes: Sequence[int]) -> bool:
    """Says whether each host register holds only a run of neighbouring lanes, once or repeated. A load gives that."""
    registers = [lanes[start : start + LANES] for start in range(0, len(lanes), LANES)]
    length = len(set(registers[0]))
    repeats = all(lane == each[0] + n % length for each in registers for n, lane in enumerate(each))
    return repeats and length.bit_count() == 1


def is_repeat(lanes: Sequence[int]) -> bool:
    """Says whether that run is shorter than the register."""
    return is_run(lanes) and len(set(lanes[:LANES])) < len(lanes[:LANES])
